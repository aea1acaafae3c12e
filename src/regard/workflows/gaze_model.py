"""Learns where people look, and predicts it for new photos."""

import os
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image

from regard.data.files import file_stems
from regard.data.framing import resample
from regard.data.layouts import open_images
from regard.data.map_files import LazyMaps
from regard.data.map_metrics import map_metrics
from regard.data.maps import Maps
from regard.data.results import Progress, ResultFolder, StageProgress
from regard.data.splits import Split, split_images
from regard.data.staging import staged
from regard.errors import RegardError, check_count
from regard.gaze import open_gaze
from regard.guidance.frozen import FrozenTrainer
from regard.guidance.guide_maps import GuideMaps
from regard.guidance.recipes import make_recipe
from regard.guidance.workbench import Workbench
from regard.nn.checkpoints import weights_of
from regard.nn.devices import pick_device
from regard.nn.gaze_head import as_density
from regard.nn.saved import MODEL_FILE, load_network, save_weights
from regard.nn.training import in_batches
from regard.stats.intervals import estimate_mean
from regard.workflows.work_folder import working_in

_KIND = "gaze fit"
_SCORED_SIDE = 112
_METRICS = ("kl", "cc", "sim")
_BATCH = 8


def fit_gaze(
    images: Any,
    gaze: Any,
    out: str | os.PathLike[str],
    *,
    model: str | None = None,
    size: int | None = None,
    pretrained: bool = True,
    device: str = "auto",
    seed: int = 0,
    overwrite: bool = False,
    progress: StageProgress | None = None,
) -> dict[str, Any]:
    """Fit a small head on a frozen timm backbone, test it beside the mean map, and return what result.json says."""
    check_count("The seed", seed, 0)
    # Stretching keeps the whole photo in view, so that a prediction covers all of it.
    recipe = make_recipe(None, model=model, size=size, pretrained=pretrained, freeze=True, stretch=True)
    design, folder = recipe.architecture(None), ResultFolder(out, _KIND)
    folder.claim(overwrite=overwrite, names=[MODEL_FILE, "history.csv", "scores.csv"])
    images = open_images(images, photos=True)
    gaze = gaze if isinstance(gaze, Maps) else open_gaze(gaze, images)
    with working_in(folder, overwrite) as work:
        bench = Workbench(images, recipe, design, work.path, pick_device(device), progress)
        maps = GuideMaps(gaze, images, bench.any_photos)
        viewed = bench.usable[maps.present(bench.usable)]
        if len(viewed) < 5:
            raise RegardError(f"Only {len(viewed)} of the images have gaze, and fitting needs at least 5. Add more.")
        (split,) = split_images(images, np.zeros(len(images), int), viewed, seed=seed)
        work.begin(bench.fingerprint() | {"size": design.size})
        network: Any = bench.network(design, seed)
        trainer = FrozenTrainer(bench, network, maps, "Gaze")
        history = trainer.fit_gaze_head(split, seed)
        with torch.no_grad():
            predicted = in_batches(lambda rows: network.gaze_head(trainer.grids(rows)).exp(), split.test, 256)
        scores = _scores(predicted.cpu().numpy(), maps, split).assign(image=[images.ids[r] for r in split.test] * 2)
        groups = None if images.groups is None else [images.groups[row] for row in split.test]
        found: dict[str, Any] = {}
        for name, rows in scores.groupby("map"):
            estimates = {metric: estimate_mean(rows[metric], groups) for metric in _METRICS}
            found[name] = {metric: each.mean for metric, each in estimates.items()}
            found[name]["intervals"] = {metric: [each.low, each.high] for metric, each in estimates.items()}
        with staged(folder) as draft:
            save_weights(weights_of(network), draft.file(MODEL_FILE))
            draft.write_table("history.csv", history)
            draft.write_table("scores.csv", scores[["image", "map", *_METRICS]])
            return draft.finish(
                status="complete",
                **found["predicted"],
                baseline=found["mean map"],
                images={"name": images.name, **{name: len(rows) for name, rows in split._asdict().items()}},
                seed=seed,
                gaze=gaze.describe() if hasattr(gaze, "describe") else None,
                architecture=asdict(design),
                skipped=bench.any_photos.skipped,
            )


def _scores(predicted: np.ndarray, maps: GuideMaps, split: Split) -> pd.DataFrame:
    def truth(row: int) -> torch.Tensor:
        return maps.cut(np.array([row]), _SCORED_SIDE)

    mean_map = sum(as_density(truth(row), _SCORED_SIDE)[0].numpy() for row in split.train)
    people = LazyMaps(len(split.test), lambda at: truth(split.test[at])[0].numpy())
    guesses = {
        "predicted": LazyMaps(len(people), lambda at: resample(predicted[at], (_SCORED_SIDE, _SCORED_SIDE))),
        "mean map": [mean_map] * len(people),
    }
    return pd.concat([map_metrics(each, people, rank=False).assign(map=name) for name, each in guesses.items()])


def predict_gaze(
    model: str | os.PathLike[str],
    images: Any,
    out: str | os.PathLike[str],
    *,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write a grey `<image id>.png` of each photo's size. The folder then serves wherever gaze is taken."""
    folder, images = ResultFolder(out, "gaze predict"), open_images(images, photos=True)
    names = [f"{stem}.png" for stem in file_stems(list(images.ids))]
    folder.claim(overwrite=overwrite, names=names)
    folder.spare(images, names)
    network = load_network(Path(model).expanduser(), _KIND).to(pick_device(device))
    reader, done, skipped = network.with_preprocessing(), 0, dict[str, str]()
    for batch in images.batches(reader.spec, lambda _: _BATCH, skipped):
        with torch.no_grad():
            maps = network(reader.normalize(torch.from_numpy(np.stack([sample.pixels for sample in batch]))))
        if not done:
            folder.clear()
        for sample, values in zip(batch, maps.cpu().numpy(), strict=True):
            levels = resample(values * (255 / values.max()), sample.photo_shape).round().astype(np.uint8)
            Image.fromarray(levels).save(folder.file(names[sample.index]), compress_level=1, compress_type=zlib.Z_RLE)
        done += len(batch)
        if progress:
            progress(done + len(skipped), len(images))
    counts = {"name": images.name, "total": len(images), "finished": done, "skipped": len(skipped)}
    return folder.finish(
        status="complete", predicted=True, model=Path(model).resolve().name, images=counts, skipped=skipped
    )
