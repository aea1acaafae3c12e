"""`init_study`: writes a working study from a model and its images."""

import math
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from regard.attribution.names import BUILT_IN, ENSEMBLES
from regard.data.files import write_text
from regard.data.images import ImageSet
from regard.data.layouts import open_images
from regard.data.results import ResultFolder, StageProgress
from regard.errors import RegardError, check_choice, check_count
from regard.nn.classifier import Classifier
from regard.nn.loading import resolve_model
from regard.render.overlays import display_limits, picture
from regard.study.design_file import DESIGN_FILE, read_design
from regard.study.preregistration import render_text
from regard.study.registration import sample_size, to_recruit
from regard.study.stimuli import MAX_STIMULI, read_stimuli
from regard.teaching.strategies import DEFAULT_STRATEGY
from regard.workflows.audit import audit
from regard.workflows.explain import save_explanations
from regard.workflows.study_stimuli import FEWEST_IMAGES, chosen_stimuli, teaching_stimuli

TEMPLATES = ("theory", "teaching", "advice", "attention")
STIMULI_FILE = "stimuli.csv"
_AUDITED_IMAGES = 40
_VIEWERS_OF_EACH_IMAGE = 5


def init_study(
    model: Any,
    images: Any,
    out: str | os.PathLike[str],
    *,
    template: str = "theory",
    method: str = "gradcam",
    classes: Sequence[object] | None = None,
    count: int = 60,
    audited: bool = True,
    batch_size: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: StageProgress | None = None,
) -> dict[str, Any]:
    """Write study.yaml, stimuli.csv, the photos, their explanations and an audit. Returns what result.json says.

    Args:
        template: "theory" (control, explanation and drawing groups), "teaching" (I-CEE, taught live), "advice"
            (accept or reject, within subjects) or "attention" (clicks on blurred images).
        classes: use only images of these classes, by name or number.
        count: how many test images to choose. Half are errors of the model, as far as it makes any.
        audited: whether to audit the explanation, which `check_study` asks for.
    """
    check_choice("template", template, TEMPLATES)
    check_count("The number of images", count, FEWEST_IMAGES, MAX_STIMULI)
    stage: StageProgress = progress or (lambda *_: None)
    folder = ResultFolder(out, "study init")
    folder.claim(overwrite=overwrite, names=[DESIGN_FILE, STIMULI_FILE, "photos", "explanations", "audit", "teacher"])
    images, model = open_images(images), resolve_model(model)
    if images.source and images.source.is_relative_to(folder.path.resolve()):
        raise RegardError(f"{folder.path} holds the images themselves. Write the study to a folder of its own.")
    explains = template != "attention"
    if explains:
        check_choice("method", method, [base + end for end in ("", *(f"-{e}" for e in ENSEMBLES)) for base in BUILT_IN])
    if template == "teaching":
        table = teaching_stimuli(model, images, folder.path / "teacher", classes, count, batch_size, seed, stage)
    else:
        table = chosen_stimuli(model, images, classes, count, explains, batch_size, seed, stage)
    positions = [images.find(image) for image in table["image"]]
    chosen = images.subset(position for position in positions if position is not None)
    if explains:
        _explain(model, chosen, table, folder, method, audited, batch_size, seed, stage)
    folder.clear()
    _copy_photos(chosen, folder)
    folder.write_table(STIMULI_FILE, table.drop(columns="target"))
    sizes = table["set"].value_counts()
    values = {"method": method, "audited": audited, "seed": seed, "count": sizes["test"], "pool": sizes.get("pool", 0)}
    per_condition = _write_design(folder, template, values | {"strategy": DEFAULT_STRATEGY})
    test = table[table["set"] == "test"]
    return folder.finish(
        model=model.describe(),
        images={"name": images.name, "test": len(test), "errors": (test["label"] != test["predicted"]).sum()},
        seed=seed,
        settings={"template": template, "method": method if explains else None, "per_condition": per_condition},
    )


def _explain(
    model: Classifier,
    chosen: ImageSet,
    table: pd.DataFrame,
    folder: ResultFolder,
    method: str,
    audited: bool,
    batch_size: int | None,
    seed: int,
    stage: StageProgress,
) -> None:
    shared: dict[str, Any] = {"labels": False, "batch_size": batch_size, "seed": seed, "overwrite": True}
    out = folder.path / "explanations"
    save_explanations(
        model,
        chosen,
        out,
        methods=[method],
        target=table["target"].to_numpy(),
        overlays=False,
        progress=lambda *done: stage("Explaining", *done),
        **shared,
    )
    if audited:
        audit(
            model,
            chosen,
            folder.path / "audit",
            methods=[],
            maps={method: out / f"{method}.npz"},
            limit=_AUDITED_IMAGES,
            progress=lambda *done: stage("Auditing", *done),
            **shared,
        )


def _copy_photos(images: ImageSet, folder: ResultFolder) -> None:
    for position, image in enumerate(images.ids):
        if isinstance(source := images.fetch(position)[0], Path):
            shutil.copyfile(source, folder.file(f"photos/{image}"))
        else:
            pixels = images.load(position).pixels
            picture(pixels, display_limits(pixels)).save(folder.file(f"photos/{image}.png"))


def _write_design(folder: ResultFolder, template: str, values: dict[str, Any]) -> int:
    """Write the design twice: the power analysis of the first gives the second its number of participants."""
    path = folder.file(DESIGN_FILE)
    write_text(path, render_text(f"{template}.yaml", per_condition=1, **values))
    design = read_design(path)
    if size := sample_size(design, read_stimuli(folder.path / STIMULI_FILE, design)):
        people = to_recruit(design, size) or 100  # with too few images no number is enough, as `check` will say
    else:
        people = math.ceil(_VIEWERS_OF_EACH_IMAGE * values["count"] / (design.trial_pages[0].count or 1))
    write_text(path, render_text(f"{template}.yaml", per_condition=people, **values))
    return people
