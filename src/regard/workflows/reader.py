"""`fit_reader`, `predict_reader` and `simulate_reader_study`: the reader model's result folders."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from regard.data.files import save_arrays, write_text
from regard.data.results import REPORT_FILE, Progress, ResultFolder
from regard.data.staging import staged
from regard.errors import RegardError
from regard.reader.fit import ReaderFit
from regard.reader.fitted import DRAWINGS_FILE, FIT_KIND, Reader, load_reader
from regard.reader.opening import STUDY_DRAWINGS, STUDY_MAPS, STUDY_RESPONSES, open_study
from regard.reader.pictures import Pictures
from regard.reader.prediction import PREDICTION_TABLES, ReaderPrediction
from regard.reader.readings import misleading_examples, predict_from_maps, predict_from_table
from regard.reader.simulation import simulate_study
from regard.report.reader import fit_page, prediction_page

Folder = str | os.PathLike[str]
_FIT_TABLES = ("predictions", "models", "fidelity", "hypotheses")


def _claim(out: Folder | None, kind: str, files: list[str], overwrite: bool, inputs: list[Any]) -> ResultFolder | None:
    if out is None:
        return None
    folder = ResultFolder(out, kind)
    folder.claim(overwrite=overwrite, names=files)
    read = {Path(each).expanduser().resolve() for each in inputs if isinstance(each, str | os.PathLike)}
    if lost := [name for name in files if (folder.path / name).resolve() in read]:
        raise RegardError(f"The result would replace its own input, {lost[0]}. Choose another output folder.")
    return folder


def _write(folder: ResultFolder, tables: Mapping[str, pd.DataFrame], page: str) -> None:
    for name, table in tables.items():
        folder.write_table(f"{name}.csv", table)
    write_text(folder.file(REPORT_FILE), page)


def _names(**sources: Any) -> dict[str, str]:
    paths = {what: source for what, source in sources.items() if isinstance(source, str | os.PathLike)}
    return {what: Path(path).resolve().name for what, path in paths.items()}


def fit_reader(
    trials: Any,
    out: Folder | None = None,
    *,
    drawings: Any = None,
    maps: Any = None,
    maps_geometry: str | None = None,
    baseline: str = "control",
    treatment: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> ReaderFit:
    """Fit lambda and test the theory's hypotheses. With `out`, write the report and all that prediction needs.

    Args:
        trials: a study's folder, or a file or DataFrame of its answers or of ready-made similarities.
        drawings: a table with image, class and file, or a dict by class of `Maps` whose ids name the images.
        maps: the AI's maps that people saw, as `Maps` or a path; or one for each class, given as drawings are.
        baseline: the condition that saw no explanation.
        treatment: the one that saw these maps, where there are several.
    """
    files = [REPORT_FILE, DRAWINGS_FILE, *(f"{name}.csv" for name in _FIT_TABLES)]
    folder = _claim(out, FIT_KIND, files, overwrite, [trials, drawings, maps])
    fit = ReaderFit(open_study(trials, drawings, maps, maps_geometry, baseline, treatment, progress))
    if folder:
        inputs, reader = _names(trials=trials, drawings=drawings, maps=maps), Reader.of(fit)
        tables = [fit.predictions, fit.models.reset_index(), fit.fidelity, fit.hypotheses.reset_index()]
        named = dict(zip(_FIT_TABLES, tables, strict=True))
        described = reader.describe()
        stimuli = described.pop("stimuli")
        with staged(folder) as draft:
            _write(draft, named, fit_page(fit, inputs.get("trials")))
            if reader.has_drawings:
                reader.save_drawings(draft.file(DRAWINGS_FILE))
            draft.finish(
                **described,
                lambda_uncorrected=fit.uncorrected_rate,
                beats_prior=fit.beats_prior,
                images=len(fit.trials),
                findings=fit.findings,
                notes=fit.notes,
                **{name: named[name] for name in _FIT_TABLES[1:]},
                inputs=inputs,
                settings={"baseline": baseline, "treatment": treatment, "maps_geometry": maps_geometry},
                stimuli=stimuli,
            )
    return fit


def predict_reader(
    fit: Folder | ReaderFit | Reader,
    maps: Any = None,
    out: Folder | None = None,
    *,
    similarities: Any = None,
    maps_geometry: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> ReaderPrediction:
    """Rank explanation methods by how well people are predicted to anticipate the model, with no new study.

    Args:
        fit: what `fit_reader` returned, or its folder.
        maps: each method's maps by name, in any form that `fit_reader` takes.
        similarities: in place of maps, a table with method, image, similarity and foil_similarity.
    """
    named = dict(maps) if isinstance(maps, Mapping) else {} if maps is None else {"map": maps}
    if bool(named) == (similarities is not None):
        raise RegardError("Give either the methods' maps, as in --maps mine=maps.npz, or a table with --similarities.")
    files = [REPORT_FILE, *(f"{name}.csv" for name in PREDICTION_TABLES)]
    folder = _claim(out, "reader predict", files, overwrite, [similarities, *named.values()])
    reader = load_reader(fit)
    if named:
        reader.check_drawings()
    images = list(reader.stimuli)
    opened = {str(name): Pictures(each, images, f"the maps {name!r}", maps_geometry) for name, each in named.items()}
    prediction = predict_from_maps(reader, opened, progress) if named else predict_from_table(reader, similarities)
    if folder:
        inputs = _names(fit=fit, similarities=similarities) | {"maps": _names(**{str(k): v for k, v in named.items()})}
        examples = misleading_examples(prediction, reader, opened) if named else []
        with staged(folder) as draft:
            _write(draft, prediction.tables(), prediction_page(prediction, examples))
            draft.finish(
                **reader.rates(),
                findings=prediction.findings,
                notes=prediction.notes,
                summary=prediction.summary.reset_index(),
                comparisons=prediction.comparisons,
                inputs=inputs,
                settings={"maps_geometry": maps_geometry},
            )
    return prediction


def simulate_reader_study(
    out: Folder,
    rate: float = 5.0,
    *,
    count: int = 90,
    per_condition: int = 50,
    choices: int = 2,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a study of simulated people, with the maps of two more methods.

    It has `count` images, each with `choices` classes, and `per_condition` people in each of three conditions.
    """
    design = {"count": count, "per_condition": per_condition, "choices": choices}
    study = simulate_study(rate, images=count, people=per_condition, classes=choices, seed=seed)
    archives = {STUDY_MAPS if name == "shown" else f"{name}.npz": values for name, values in study.maps.items()}
    folder = ResultFolder(out, "reader simulate")
    folder.claim(overwrite=overwrite, names=[STUDY_RESPONSES, STUDY_DRAWINGS, "drawings", *archives])
    with staged(folder) as draft:
        rows = []
        for image, place, person in np.ndindex(study.drawings.shape[:3]):
            name = f"drawings/{image}/{place}-{person}.png"
            Image.fromarray(study.drawings[image, place, person] * np.uint8(255)).save(draft.file(name))
            rows.append((f"drawing-{person}", study.images[image], study.classes[place], name, "input"))
        draft.write_table(
            STUDY_DRAWINGS, pd.DataFrame(rows, columns=["participant", "image", "class", "file", "geometry"])
        )
        draft.write_table(STUDY_RESPONSES, study.responses())
        for name, values in archives.items():
            save_arrays(draft.file(name), {"maps": values, "ids": study.images, "geometry": "input"})
        truth = {name: values.mean() for name, values in study.true_fidelity.items()}
        return draft.finish(simulated=True, true_lambda=rate, true_fidelity=truth, settings=design, seed=seed)
