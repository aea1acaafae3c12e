"""SmoothGrad, its square and its variance, all three from one set of noisy passes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from regard.attribution.methods import Method
from regard.nn.transfer import upload


def noisy_moments(
    method: Method,
    inputs: Tensor,
    targets: Tensor,
    streams: Sequence[np.random.Generator],
    noise: Sequence[float],
    samples: int,
    batch_size: int,
) -> dict[str, Tensor]:
    """The mean, mean square and variance of a method's maps. Each image has its own stream and noise level."""
    total = squares = torch.empty(0)
    for start in range(0, len(inputs) * samples, batch_size):
        owners = [job // samples for job in range(start, min(start + batch_size, len(inputs) * samples))]
        draws = np.stack(
            [streams[i].standard_normal(inputs.shape[1:], np.float32) * np.float32(noise[i]) for i in owners]
        )
        rows = upload(np.array(owners), inputs.device)
        maps = method(inputs[rows] + upload(draws, inputs.device).to(inputs.dtype), targets[rows]).detach()
        # Sums in float64 keep a small variance from cancelling, and MPS has no float64.
        maps = maps.cpu() if maps.is_mps else maps
        if not start:
            total, squares = maps.new_zeros((2, len(inputs), *maps.shape[1:]), dtype=torch.float64)
        for owner, values in zip(owners, maps, strict=True):
            precise = values.double()
            total[owner] += precise
            squares[owner].addcmul_(precise, precise)
    mean, mean_square = total.cpu() / samples, squares.cpu() / samples
    return {"sg": mean, "sq": mean_square, "var": (mean_square - mean**2).clamp_min(0)}
