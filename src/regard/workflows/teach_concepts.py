"""`find_concepts`: runs the model once, and writes the folder that lessons are made from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regard.data.files import save_jpeg, write_text
from regard.data.framing import resample
from regard.data.layouts import open_images
from regard.data.results import REPORT_FILE, ResultFolder, StageProgress
from regard.data.splits import with_saved_splits
from regard.data.staging import staged
from regard.nn.loading import resolve_model
from regard.render.overlays import overlay
from regard.render.page import Example
from regard.report.teach import concepts_page
from regard.stats.intervals import estimate_accuracy
from regard.teaching.activations import Activations
from regard.teaching.capture import DEFAULT_LIMIT, Selection, capture, select
from regard.teaching.concepts import CONCEPTS_FILE, Concepts
from regard.teaching.diagnosis import describe_concepts
from regard.teaching.discovery import check_discovery, choose_concepts
from regard.teaching.teacher import KIND, Teacher
from regard.workflows.teach_gallery import Pictures, concept_gallery, model_views

_LOW_FIDELITY = 0.8
_FEW_TEST_IMAGES = 50


@dataclass(frozen=True)
class Discovery:
    """The part that finding concepts and simulating lessons share."""

    activations: Activations
    concepts: Concepts
    counts: pd.DataFrame
    pictures: Pictures
    settings: dict[str, Any]

    def gallery(self) -> list[Example]:
        return concept_gallery(self.concepts, cache(self.pictures))

    def info(self) -> dict[str, Any]:
        catalog = self.concepts.catalog
        test = catalog.rows("test")
        fidelity = estimate_accuracy(self.concepts.agrees(test)[None], catalog.groups[test])
        found = self.activations.info | {
            "classes": catalog.classes.tolist(),
            "concepts": len(self.concepts),
            "accuracy": float((catalog.predicted == catalog.labels)[test].mean()),
            "fidelity": {"mean": fidelity.mean, "low": fidelity.low, "high": fidelity.high},
            "settings": self.settings,
        }
        return found | {"notes": _notes(found)}


def _notes(info: dict[str, Any]) -> list[str]:
    counts, notes = info["images"], []
    used = counts["train"] + counts["val"] + counts["test"]
    if info["head"] == "new":
        notes.append(
            f"The model taught here is a new linear head on the features of {info['model']['name']}, right on "
            f"{info['accuracy']:.0%} of the test images. To teach a classifier's own decisions, give one that knows "
            "these classes: a folder from `regard train`, or a model whose outputs you name with --model-classes."
        )
    if info["fidelity"]["mean"] < _LOW_FIDELITY:
        notes.append("The concepts follow the model poorly, which limits any lesson. More images would help.")
    if counts["test"] < _FEW_TEST_IMAGES:
        notes.append(f"There are only {counts['test']} test images, so the figures are rough.")
    if used + len(info["skipped"]) < counts["total"]:
        notes.append(f"{used:,} of the {counts['total']:,} images were used, at random. Raise --limit for more.")
    return notes + list(info["skipped"].values())


def select_images(model: Any, images: Any, classes: Sequence[object] | None, limit: int, seed: int) -> Selection:
    """A model from `regard train` is tested on the images that it was tested on then."""
    opened = open_images(images)
    saved = with_saved_splits(opened, Path(model)) if isinstance(model, str | os.PathLike) else opened
    return select(saved, classes, limit, seed)


def run_discovery(
    model: Any,
    chosen: Selection,
    *,
    concepts: int | None,
    head: str,
    preset: str | None,
    seed: int,
    cache: str | os.PathLike[str] | None,
    batch_size: int | None,
    progress: StageProgress | None,
) -> Discovery:
    check_discovery(concepts, preset)
    model, kept = resolve_model(model), None if cache is None else Path(cache).expanduser()
    activations = capture(model, chosen, head=head, seed=seed, batch_size=batch_size, cache=kept, progress=progress)
    if progress:
        progress("Finding concepts", 0, 1)
    found, counts = choose_concepts(activations, concepts, preset=preset, seed=seed)
    pictures = model_views(chosen.images, model.spec, activations.catalog.ids)
    return Discovery(activations, found, counts, pictures, {"concepts": concepts, "head": head, "preset": preset})


def find_concepts(
    model: Any,
    images: Any,
    out: str | os.PathLike[str],
    *,
    classes: Sequence[object] | None = None,
    concepts: int | None = None,
    head: str = "auto",
    preset: str | None = None,
    limit: int = DEFAULT_LIMIT,
    cache: str | os.PathLike[str] | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: StageProgress | None = None,
) -> Teacher:
    """Find the concepts by which a model tells a few classes apart, and save all that a lesson needs to `out`.

    Args:
        classes: the classes to teach, by name or number. By default all.
        concepts: how many to find. By default 8, 16, 32 or 64, chosen on the validation images.
        head: "own" uses the model's outputs, and "new" fits a linear head on its features. "auto" does that only
            where the model does not know the classes.
        preset: "paper" takes the dissertation's concept network.
        limit: use at most this many images, chosen at random.
        cache: a folder in which to keep the activations for later runs.
    """
    folder = ResultFolder(out, KIND)
    folder.claim(overwrite=overwrite, names=[CONCEPTS_FILE, REPORT_FILE, "images.csv", "pictures", "maps"])
    chosen = select_images(model, images, classes, limit, seed)
    folder.spare(chosen.whole, ["pictures/any.jpg", "images.csv"])
    found = run_discovery(
        model,
        chosen,
        concepts=concepts,
        head=head,
        preset=preset,
        seed=seed,
        cache=cache,
        batch_size=batch_size,
        progress=progress,
    )
    catalog, info = found.concepts.catalog, found.info()
    teacher = Teacher(found.concepts, folder=folder.path)
    listing = {
        "image": catalog.ids,
        "picture": [teacher.picture_files(row)[0] for row in range(len(catalog.ids))],
        "split": catalog.splits,
        "true_label": catalog.classes[catalog.labels],
        "model_label": catalog.classes[catalog.predicted],
    }
    with staged(folder) as draft:
        for row, values in enumerate(found.activations.maps.astype(np.float32)):
            photo = found.pictures(row)
            shown = (photo, overlay(photo, resample(values, (photo.height, photo.width))))
            for name, image in zip(teacher.picture_files(row), shown, strict=True):
                save_jpeg(image, draft.file(name), 90)
            if progress:
                progress("Writing pictures", row + 1, len(catalog.ids))
        found.concepts.save(draft.file(CONCEPTS_FILE))
        draft.write_table("images.csv", pd.DataFrame(listing))
        draft.write_table("concepts.csv", describe_concepts(found.concepts))
        draft.write_table("concept_counts.csv", found.counts)
        write_text(draft.file(REPORT_FILE), concepts_page(info, found.counts, found.gallery()))
        draft.finish(seed=seed, **info)
    return teacher
