"""`train`: a classifier, with or without human attention as its guide."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from regard.data.contents import content_digest
from regard.data.files import write_text
from regard.data.layouts import open_images
from regard.data.results import ResultFolder, StageProgress
from regard.data.staging import staged
from regard.errors import check_count
from regard.gaze import GazeMaps, open_gaze
from regard.guidance.guide_maps import GuideMaps
from regard.guidance.recipes import make_recipe
from regard.guidance.result import Training, validation_scores
from regard.guidance.runs import Run, Runs
from regard.guidance.workbench import Workbench
from regard.nn.checkpoints import weights_of
from regard.nn.devices import pick_device
from regard.nn.parallel import connected
from regard.nn.saved import MODEL_FILE, save_weights
from regard.nn.team import SOLO, together
from regard.report.training import training_page
from regard.workflows.train_guides import chosen_variants, cub_boxes, given_maps
from regard.workflows.work_folder import working_in

_COMPARED_SEEDS = 3
_FILES = (MODEL_FILE, "report.html", "history.csv", "predictions.csv", "summary.csv", "comparisons.csv", "splits.csv")


def train(
    data: Any,
    out: str | os.PathLike[str],
    *,
    model: str | None = None,
    freeze: bool = False,
    gaze: Any = None,
    sigma_px: float | None = None,
    guide: str | Sequence[str] | None = None,
    maps: Mapping[str, Any] | None = None,
    boxes: str | os.PathLike[str] | None = None,
    compare: bool = False,
    seeds: int | None = None,
    labels: Any = None,
    preset: str | None = None,
    device: str = "auto",
    seed: int = 0,
    overwrite: bool = False,
    progress: StageProgress | None = None,
    **options: Any,
) -> Training:
    """Train a classifier on a timm backbone, and write it to `out`, which `load_model` then opens.

    A job that was killed continues when it is run again. Under a launcher the processes share each batch, or with
    `freeze` the computing of features.

    Args:
        freeze: train only the new layers, on cached features.
        guide: such as "zoom", "gat" or "zoom:boxes". Of several, the best on validation data is kept. With gaze and
            no guide, those that need no gaze at test time are tried.
        maps: further maps by name, for guides such as "zoom:NAME".
        compare: test every guide, beside no guide, over several `seeds`.
        options: epochs, batch_size, lr, size, flip, folds, crops, windows and pretrained, as on the command line.
    """
    check_count("The seed", seed, 0)
    seeds = (_COMPARED_SEEDS if compare else 1) if seeds is None else seeds
    check_count("The number of seeds", seeds, 1, 100)
    recipe = make_recipe(preset, model=model, freeze=freeze, **options)
    variants = chosen_variants(guide, gaze is not None, compare, recipe)
    folder = ResultFolder(out, "train")
    images = open_images(data, photos=True).with_labels(labels)
    folder.spare(images, _FILES)
    folder.claim(overwrite=overwrite, names=_FILES)
    if gaze is not None:
        gaze = open_gaze(gaze, images, sigma_px=sigma_px, weight=recipe.gaze_weight)
    given = given_maps(variants, images, gaze, maps or {}, boxes or cub_boxes(data))
    place = pick_device(device)
    with (
        together() as team,
        working_in(folder, overwrite, team) as work,
        connected(SOLO if recipe.freeze else team, place),
    ):
        bench = Workbench(images, recipe, recipe.architecture(variants[0]), work.path, place, progress, team)
        sources = {name: GuideMaps(each, images, bench.any_photos) for name, each in given.items()}
        numbers = range(seed, seed + seeds)
        splits = {each: bench.splits(each) for each in numbers}
        settings = {**asdict(recipe), "guides": list(map(str, variants)), "seeds": list(numbers), "preset": preset}
        work.begin(
            bench.fingerprint() | settings | {"maps": {name: each.fingerprint() for name, each in sources.items()}}
        )

        runs = Runs(bench, splits, sources)
        every = [
            Run(variant, each, fold) for variant in variants for each in numbers for fold in range(len(splits[seed]))
        ]
        history = pd.concat([_about(run, runs.history(run)) for run in every], ignore_index=True)
        chosen = validation_scores(history).index[0]
        tested = [run for run in every if compare or str(run.variant) == chosen]
        result = Training(
            folder.path, history, pd.concat([_predictions(bench, runs, run) for run in tested], ignore_index=True)
        )
        saved = next(run for run in every if str(run.variant) == chosen)
        network = runs.network(saved)
        counts = {name: len(rows) for name, rows in runs.split(saved)._asdict().items()}
        counts["repeats"] = len(bench.usable) - sum(counts.values())
        counts["named_test"] = recipe.folds is None and "test" in (images.splits or ())
        drawn = {"gaze_sigma_px": gaze.given_sigma_px, "gaze_weight": gaze.weight} if isinstance(gaze, GazeMaps) else {}
        if saved.variant.follows_maps and saved.variant.source in sources:
            counts["train_with_maps"] = sources[saved.variant.source].present(runs.split(saved).train).sum()
        result.info = {
            "status": "complete",
            "guide": chosen,
            "accuracy": result.summary.loc[chosen, "accuracy"],
            "images": {"name": images.name, "total": len(images), **counts},
            "seed": seed,
            "settings": settings,
            "architecture": asdict(network.architecture) | drawn,
            "gaze": gaze.describe() if "gaze" in given and gaze is not None else None,
            "skipped": bench.any_photos.skipped,
        }
        parts = [(images.ids[row], name) for name, rows in runs.split(saved)._asdict().items() for row in rows]
        used = pd.DataFrame(parts, columns=["image", "split"])
        result.info = team.lead(lambda: _write(folder, result, weights_of(network), used))
    return result


def _about(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"variant": str(run.variant), "seed": run.seed, "fold": run.fold + 1}, table.index).join(table)


def _predictions(bench: Workbench, runs: Runs, run: Run) -> pd.DataFrame:
    rows, names = runs.split(run).test, np.array(bench.classes)
    with_maps = runs.has_test_maps(run)
    probabilities, labels = runs.test(run, with_maps), bench.labels[rows]
    table = {
        "image": [bench.images.ids[row] for row in rows],
        "label": names[labels],
        "predicted": names[probabilities.argmax(axis=1)],
        "confidence": probabilities.max(axis=1),
        "correct": probabilities.argmax(axis=1) == labels,
        "content": [content_digest(bench.images, row) for row in rows],
    }
    if with_maps:
        table["correct_without_maps"] = runs.test(run, False).argmax(axis=1) == labels
    if bench.images.groups is not None:
        table["group"] = [bench.images.groups[row] for row in rows]
    return _about(run, pd.DataFrame(table))


def _write(folder: ResultFolder, result: Training, weights: dict[str, Any], splits: pd.DataFrame) -> dict[str, Any]:
    headline = {"summary": result.summary.reset_index(), "comparisons": result.comparisons}
    tables = {**headline, "history": result.history, "predictions": result.predictions, "splits": splits}
    with staged(folder) as draft:
        save_weights(weights, draft.file(MODEL_FILE))
        for name, table in tables.items():
            draft.write_table(f"{name}.csv", table)
        write_text(draft.file(result.report.name), training_page(result))
        return draft.finish(**result.info, findings=result.findings, notes=result.notes, **headline)
