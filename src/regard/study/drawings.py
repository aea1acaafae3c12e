"""Drawings and predictions in the layout that `regard reader fit` reads."""

import shutil
from collections.abc import Collection

import pandas as pd
from PIL import Image, ImageDraw

from regard.data.files import replacing
from regard.data.results import ResultFolder
from regard.study.bundle import MAP_SIDE, MAPS_FOLDER
from regard.study.design import NO_EXPLANATION, PLACEBO
from regard.study.export import Responses
from regard.study.stimuli import Stimulus, fitted
from regard.study.trials import options_of

_SHARPNESS = 2  # masks are drawn finer than the maps that they are compared with


def mask_of(regions: list[list[list[float]]], stimulus: Stimulus) -> Image.Image:
    height, width = fitted(stimulus.shape, _SHARPNESS * MAP_SIDE)
    mask = Image.new("L", (width, height))
    for corners in regions:
        ImageDraw.Draw(mask).polygon([(x * (width - 1), y * (height - 1)) for x, y in corners], fill=255)
    return mask


def _write_drawings(responses: Responses, people: Collection[str], folder: ResultFolder, prefix: str) -> None:
    rows = []
    for person, records in responses.records.items():
        drawn = [record for record in records if "regions" in record and person.pseudonym in people]
        for number, record in enumerate(drawn, 1):
            image, file = record["images"][0], f"drawings/{person.pseudonym}-{number:03}.png"
            mask_of(record["regions"], responses.bundle.stimuli[image]).save(
                folder.file(prefix + file), compress_level=1
            )
            rows.append((person.pseudonym, image, record["about"], file))
    table = pd.DataFrame(rows, columns=["participant", "image", "class", "file"])
    folder.write_table(f"{prefix}drawings.csv", table.assign(geometry="input", simulated=int(responses.simulated)))


def write_for_reader(responses: Responses, trials: pd.DataFrame, people: Collection[str], folder: ResultFolder) -> None:
    """The first explanation's files go in the folder itself, and each other's in reader-NAME."""
    bundle, design = responses.bundle, responses.bundle.design
    drawn_sets = {page.set for page in design.trial_pages if page.task == "draw"}
    if not drawn_sets:
        return
    _write_drawings(responses, people, folder, "")
    pages = {p.name: p for p in design.trial_pages if p.task == "predict" and not p.feedback and p.set in drawn_sets}
    shown = {name for page in pages.values() for name in design.explanations_on(page)}
    names = [name for name, source in design.explanations.items() if source.maps] + [PLACEBO]
    trials = trials[trials["block"].isin(list(pages)) & trials["participant"].isin(list(people))]
    for at, name in enumerate(name for name in names if name in shown):
        prefix = f"reader-{name}/" if at else ""
        if prefix:
            _write_drawings(responses, people, folder, prefix)
        rows = trials[trials["explanation"].isin([NO_EXPLANATION, name])]
        options = [options_of(bundle, pages[row.block], row.image, "") for row in rows.itertuples()]
        table = rows[["participant", "image", "label", "response", "simulated"]].assign(
            condition=rows["explanation"].map({NO_EXPLANATION: "control", name: "explanation"}),
            prediction=rows["predicted"],
            options=["|".join(sorted(each)) for each in options],
        )
        folder.write_table(f"{prefix}responses.csv", table)
        with replacing(folder.file(f"{prefix}maps.npz")) as draft:
            shutil.copyfile(bundle.folder / MAPS_FOLDER / f"{name}.npz", draft)
