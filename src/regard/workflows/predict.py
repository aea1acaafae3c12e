"""`predict`: labels new images with any classifier."""

import os
from typing import Any

import numpy as np
import pandas as pd
import torch

from regard.data.images import Sample, warn_of_skipped
from regard.data.layouts import open_images
from regard.data.maps import Maps
from regard.data.results import Progress, ResultFolder
from regard.data.staging import staged
from regard.errors import RegardError
from regard.gaze import GazeMaps, open_gaze
from regard.nn.classifier import evaluating
from regard.nn.loading import resolve_model
from regard.nn.networks import FusionNet
from regard.nn.runner import Runner


def predict(
    model: Any,
    images: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    gaze: Any = None,
    batch_size: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """A row for each image: the predicted class, its index and its probability. With `out`, also predictions.csv.

    Arrays go through the model's resize and crop, as they do in `train`. `gaze` is for a fusion network, which
    otherwise predicts its own.
    """
    folder = None if out is None else ResultFolder(out, "predict")
    images = open_images(images, photos=True)
    if folder:
        folder.spare(images, ["predictions.csv"])
        folder.claim(overwrite=overwrite, names=["predictions.csv"])
    model = resolve_model(model)
    if gaze is not None:
        if not isinstance(model.module, FusionNet):
            raise RegardError("Only a model trained with --guide kfn or gat+kfn takes gaze. Leave --gaze out.")
        gaze, design = open_gaze(gaze, images), model.module.architecture
        if isinstance(gaze, GazeMaps):
            gaze = open_gaze(gaze, sigma_px=gaze.given_sigma_px or design.gaze_sigma_px, weight=design.gaze_weight)
        positions = gaze.locate(images)
    rows: list[tuple[str, str, int, float]] = []
    skipped: dict[str, str] = {}
    with evaluating(model):
        runner = Runner(model, images, batch_size, passes=len(images))
        for batch in images.batches(model.spec, runner.batch_size, skipped):
            if gaze is None:
                found = runner.probabilities(np.stack([sample.pixels for sample in batch]))
            else:
                found = _with_gaze(runner, batch, gaze, positions)
            for sample, best, confidence in zip(batch, found.argmax(axis=1), found.max(axis=1), strict=True):
                rows.append((sample.id, model.classes[best] if model.classes else str(best), best, confidence))
            if progress:
                progress(len(rows) + len(skipped), len(images))
    table = pd.DataFrame(rows, columns=["image", "predicted", "index", "confidence"])
    table.attrs["skipped"] = skipped
    if folder:
        with staged(folder) as draft:
            draft.write_table("predictions.csv", table)
            counts = {"name": images.name, "total": len(images), "finished": len(table), "skipped": len(skipped)}
            draft.finish(status="complete", model=model.describe(), images=counts, skipped=skipped)
    else:
        warn_of_skipped(skipped)
    return table


@torch.no_grad()
def _with_gaze(runner: Runner, batch: list[Sample], gaze: Maps, positions: np.ndarray) -> np.ndarray:
    maps = [np.zeros(s.shape) if positions[s.index] < 0 else gaze.on_input(positions[s.index], s) for s in batch]
    inputs = runner.inputs(batch)
    return runner.module(inputs, torch.from_numpy(np.stack(maps)).to(inputs)).softmax(dim=1).cpu().numpy()
