"""An `Imputer`'s fills on tensors, which stay on their device."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from regard.data.arrays import to_numpy
from regard.faithfulness.imputers import Imputer, mid_greys
from regard.faithfulness.noise import RUN, noise_pool, run_starts
from regard.faithfulness.tensor_multigrid import filled_holes
from regard.nn.transfer import upload

PIXELS_AT_ONCE = 256 * 224 * 224  # the solver holds about ten copies of them


def fill_tensors(imputer: Imputer, images: Tensor, removed: Tensor, spans: np.ndarray, keys: np.ndarray) -> Tensor:
    """What `imputer.fill_in_place` would make of contiguous float32 images, as a new tensor."""
    holes = removed[:, None]
    if imputer.fill == "linear":
        ranges = per_image(spans, images)
        filled = filled_holes(images, holes, ranges)
        if imputer.noise:
            filled.addcmul_(_noise(images, keys), holes * (imputer.noise * ranges))
    elif imputer.fill == "mean":
        filled = torch.where(holes, images.mean(dim=(2, 3), keepdim=True), images)
    elif hasattr(imputer.fill, "fill_tensors"):
        return imputer.fill.fill_tensors(images, removed, spans, keys)
    elif callable(imputer.fill):  # a user's function is written for arrays
        values = imputer.values(to_numpy(images), to_numpy(removed))
        return torch.where(holes, upload(values.astype(np.float32), images.device), images)
    else:
        return images.masked_fill(holes, imputer.level)
    return torch.where(holes.all(dim=(2, 3), keepdim=True), per_image(mid_greys(spans), images), filled)


def per_image(values: np.ndarray, images: Tensor) -> Tensor:
    return upload(values.astype(np.float32).reshape(-1, 1, 1, 1), images.device)


@cache
def _runs(device: torch.device) -> Tensor:
    return upload(noise_pool(), device).unfold(0, RUN, 1)


def _noise(images: Tensor, keys: np.ndarray) -> Tensor:
    pixels, runs = images.shape[2:].numel(), _runs(images.device)
    first, second = upload(run_starts(keys, images.shape[1], pixels), images.device)
    return runs[first].add_(runs[second]).flatten(2)[:, :, :pixels].unflatten(2, images.shape[2:])


def survey_tensors(images: Tensor, removed: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The extremes and checksums of `fills.survey`, bit for bit."""
    values, holes = images.flatten(2), removed.flatten(1)[:, None]
    low, high = values.masked_fill(holes, torch.inf).amin((1, 2)), values.masked_fill(holes, -torch.inf).amax((1, 2))
    bits = values.view(torch.int32).masked_fill(holes, 0)
    odd = torch.arange(1, 2 * values.shape[2], 2, dtype=torch.int32, device=images.device)
    checksums = (bits ^ (bits >> 16)).mul_(odd).sum(dim=2)
    return to_numpy(torch.stack([low, high], dim=1)), to_numpy(checksums).astype(np.int32)
