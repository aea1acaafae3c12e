"""`fit_gain`: train a GAIN imputer on a set of images."""

import os
from typing import Any

import numpy as np
import torch

from regard.data.framing import Shape
from regard.data.layouts import open_images
from regard.data.results import Progress, ResultFolder
from regard.data.seeds import digest
from regard.data.staging import staged
from regard.errors import RegardError, check_count
from regard.faithfulness.gain import Gain
from regard.faithfulness.imputers import Imputer
from regard.nn.checkpoints import weights_of
from regard.nn.devices import pick_device
from regard.nn.gain_networks import WIDTH
from regard.nn.saved import MODEL_FILE, save_weights
from regard.nn.training import Schedule, fit, seeded
from regard.retraining.gain_training import GainTask, Players, fill_errors
from regard.retraining.stock import Stock, own_spec, unlabelled_split
from regard.workflows.work_folder import working_in

_FILES = (MODEL_FILE, "history.csv", "errors.csv")
_BATCH, _STEPS, _MOST_EPOCHS = 16, 2000, 100


def fit_gain(
    images: Any,
    out: str | os.PathLike[str],
    *,
    size: int | Shape | None = None,
    resize: int | Shape | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    lr: float = 2e-3,
    error_weight: float = 100.0,
    hint_rate: float = 0.01,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Gain:
    """Train an imputer that fills removed pixels so that a discriminator cannot tell them from real ones.

    It needs no labels. A job that was killed continues when it is run again.

    Args:
        epochs: by default as many as give about 2,000 steps.
        error_weight: the weight of the squared error on kept pixels, beside the adversarial loss.
        hint_rate: the share of pixels for which the discriminator is told the answer.
    """
    check_count("The seed", seed, 0)
    if not (0 <= error_weight < np.inf and 0 <= hint_rate < 1):
        raise RegardError(
            f"The error's weight is 0 or more, and the hint rate from 0 to below 1, not {error_weight} and {hint_rate}."
        )
    folder, place = ResultFolder(out, "gain"), pick_device(device)
    images = open_images(images, photos=True)
    folder.spare(images, _FILES)
    folder.claim(overwrite=overwrite, names=_FILES)
    stock = Stock(images, own_spec(images, size, resize))
    split, channels = unlabelled_split(stock, seed), len(stock.example.pixels)
    enough = int(np.clip(round(_STEPS * _BATCH / len(split.train)), 1, _MOST_EPOCHS))
    schedule = Schedule(
        enough if epochs is None else epochs,
        _BATCH if batch_size is None else batch_size,
        lr,
        "adam-gan",
        choose_by="loss",
    )
    settings = {
        **vars(schedule),
        "error_weight": error_weight,
        "hint_rate": hint_rate,
        "size": stock.example.shape,
    }
    with working_in(folder, overwrite) as work:
        work.begin({"images": digest(stock.contents, *split), "seed": seed, **settings})
        with seeded(seed, "gain"):
            players = Players(channels).to(place, memory_format=torch.channels_last)  # type: ignore[call-overload]
        task = GainTask(stock, split.train, split.val, error_weight, hint_rate, place)
        history = fit(players, task, schedule, seed=seed, checkpoint=work.path / "run-gain", progress=progress)
        gain = Gain(
            players.generator, {"architecture": {"channels": channels, "width": WIDTH}, "images": stock.counts(split)}
        )
        errors = fill_errors(stock, split.test, [Imputer(fill) for fill in (gain, "linear", "mean")], seed)
        with staged(folder) as draft:
            save_weights(weights_of(players.generator), draft.file(MODEL_FILE))
            draft.write_table("history.csv", history)
            draft.write_table("errors.csv", errors)
            gain.info = draft.finish(
                status="complete", errors=errors, **gain.info, seed=seed, settings=settings, skipped=stock.skipped
            )
    return gain
