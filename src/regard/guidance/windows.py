"""Finds the windows that hold the most attention, as Gaze Augmentation Training does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regard.data.arrays import to_numpy
from regard.errors import RegardError, check_count
from regard.kernels import kernel

Sizes = tuple[tuple[tuple[int, int], ...], ...]  # for each scale, large to small, its windows' widths and heights


def _around(short: int, long: int) -> tuple[tuple[int, int], ...]:
    return (short, long), (long, short), (short, short), (long, long)


@dataclass(frozen=True)
class WindowPlan:
    """Window sizes and the stride at an input of `side` px, which scale with the input. The defaults are CUB's."""

    counts: tuple[int, ...] = (2, 3, 4)
    sizes: Sizes = (_around(246, 269)[:2], _around(174, 190), _around(123, 134))
    side: int = 448
    stride: int = 8
    overlap: float = 0.25  # the IoU above which a window is suppressed

    def __post_init__(self) -> None:
        if len(self.counts) != len(self.sizes) or not sum(self.counts):
            raise RegardError(
                f"Give a number of crops for each of {len(self.sizes)} scales, large to small, such as (2, 3, 4)."
            )
        for count in self.counts:
            check_count("The number of crops at a scale", count, 0, 100)

    def scaled(self, height: int, width: int) -> tuple[list[np.ndarray], int]:
        """Each scale's sizes, and the stride, for a map of this shape."""
        factors = np.array([width, height]) / self.side
        sizes = [np.rint(np.array(scale) * factors).astype(np.int64).clip(1, [width, height]) for scale in self.sizes]
        return sizes, max(1, round(self.stride * min(factors)))


CXR_WINDOWS = WindowPlan(sizes=(_around(180, 190)[:2], _around(123, 135), _around(87, 95)), side=224, stride=2)


@kernel
def _integral(values: np.ndarray) -> np.ndarray:
    sums = np.zeros((values.shape[0] + 1, values.shape[1] + 1))
    for i in range(values.shape[0]):
        row = 0.0
        for j in range(values.shape[1]):
            row += values[i, j]
            sums[i + 1, j + 1] = sums[i, j + 1] + row
    return sums


@kernel
def _best_windows(sums: np.ndarray, sizes: np.ndarray, stride: int, overlap: float, chosen: np.ndarray) -> None:
    """Greedy non-maximum suppression over every place of every size. If none is left, the last pick repeats."""
    height, width = sums.shape[0] - 1, sums.shape[1] - 1
    for pick in range(len(chosen)):
        best = -np.inf
        for column in range(4):
            chosen[pick, column] = chosen[max(pick - 1, 0), column]
        for wide, tall in sizes:
            for top in range(0, height - tall + 1, stride):
                for left in range(0, width - wide + 1, stride):
                    bottom, right = top + tall, left + wide
                    mean = (sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]) / (
                        wide * tall
                    )
                    free = mean > best
                    for earlier in range(pick if free else 0):
                        x0, y0, x1, y1 = chosen[earlier]
                        shared = max(0, min(right, x1) - max(left, x0)) * max(0, min(bottom, y1) - max(top, y0))
                        free &= shared <= overlap * (wide * tall + (x1 - x0) * (y1 - y0) - shared)
                    if free:
                        best = mean
                        chosen[pick, 0], chosen[pick, 1], chosen[pick, 2], chosen[pick, 3] = left, top, right, bottom


def gaze_windows(maps: Any, plan: WindowPlan = WindowPlan()) -> np.ndarray:
    """For (N, H, W) maps, (N, crops, 4) boxes of left, top, right and bottom in pixels, large scale first."""
    values = np.ascontiguousarray(to_numpy(maps), np.float32)
    if values.ndim != 3 or not np.isfinite(values).all():
        raise RegardError(f"Windows need finite maps shaped (N, H, W), but these are shaped {values.shape}.")
    sizes, stride = plan.scaled(*values.shape[1:])
    boxes = np.zeros((len(values), sum(plan.counts), 4), np.int64)
    for single, found in zip(values, boxes, strict=True):
        sums = _integral(single)
        parts: Sequence[np.ndarray] = np.split(found, np.cumsum(plan.counts)[:-1])
        for scale, chosen in zip(sizes, parts, strict=True):
            _best_windows(sums, scale, stride, plan.overlap, chosen)
    return boxes
