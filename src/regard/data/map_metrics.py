"""How well a map predicts gaze. The conventions are the MIT/Tuebingen benchmark's, as pysaliency implements them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from regard.data.arrays import to_numpy
from regard.data.map_files import as_maps
from regard.data.threads import thread_pool
from regard.errors import RegardError

METRICS = {
    "cc": "CC",
    "kl": "KL",
    "sim": "SIM",
    "rank": "Rank correlation",
    "nss": "NSS",
    "auc": "AUC",
    "sauc": "Shuffled AUC",
    "info_gain": "Information gain",
}
"""Each metric's column and title."""
LOWER_IS_CLOSER = frozenset({"kl"})
MAX_SHUFFLED = 10_000  # other images' fixations that shuffled AUC draws on; all of them would take quadratic time
_EPS = 2.2204e-16
_MAPS_AT_ONCE = 32


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    # BLAS splits a long sum among its threads, so its last digits would depend on the machine.
    return float(np.einsum("i,i", first, second))


def _area_under_curve(hits: np.ndarray, others: np.ndarray) -> float:
    """The chance that a hit exceeds one of the others, with ties counting half."""
    others = np.sort(others)
    below = np.searchsorted(others, hits, "left") + np.searchsorted(others, hits, "right")
    return float(below.mean() / (2 * len(others)))


class _Profile:
    """What the metrics need of one map: the `scaling` that makes it a `density`, and its ranks."""

    def __init__(self, values: np.ndarray) -> None:
        from regard.data.map_kernels import sum_above  # Numba loads slowly, and many only want METRICS

        self.values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64).ravel()
        low = float(self.values.min())
        self.varies = low != float(self.values.max())
        low = min(low, 0.0)
        self.scaling = (low, 1 / sum_above(self.values, low), 0.0) if self.varies else (0.0, 0.0, 1 / values.size)

    def density_at(self, pixels: np.ndarray) -> np.ndarray:
        low, scale, even = self.scaling
        return (self.values[pixels].astype(np.float64) - low) * scale + even

    def rank(self, ranks: np.ndarray, work: np.ndarray) -> float:
        """Fill in `ranks`, centered on zero, and return their length. `work` is overwritten."""
        from regard.data.map_kernels import pack, spread_ranks

        if self.values.dtype != np.float32:
            return spread_ranks(self.values, np.argsort(self.values), ranks)
        # Sorting integers that hold a value above its position is twice as fast as an argsort.
        pack(self.values.view(np.int32), keys := work.view(np.int64))
        keys.sort()
        return spread_ranks(self.values, keys, ranks)


def density(values: np.ndarray) -> np.ndarray:
    """Scale a map to sum to one, after raising it so that nothing is negative. A constant map becomes uniform."""
    low, high = float(values.min()), float(values.max())
    if low == high:
        return np.full(values.shape, 1 / values.size)
    shares = values.astype(np.float64)
    if low < 0:
        shares -= low
    shares /= shares.sum()
    return shares


def _correlation(product: float, lengths: float) -> float:
    return min(1.0, max(-1.0, product / lengths)) if lengths else 0.0


class GazeTarget:
    """One image's gaze, prepared so that any number of maps can be scored against it.

    Args:
        heatmap: the gaze map.
        fixated: the flat index of the pixel under each fixation. NSS, AUC and information gain need it.
        shuffled: the same for other images' fixations. Shuffled AUC needs it.
        baseline: the map over which information is gained; uniform by default.
        uniform: the share of each density that is spread evenly for KL and information gain.
        rank: whether to compute the rank correlation, which takes longer than all the others together.
    """

    def __init__(
        self,
        heatmap: np.ndarray,
        fixated: np.ndarray | None = None,
        shuffled: np.ndarray | None = None,
        *,
        baseline: np.ndarray | None = None,
        uniform: float = 0.0,
        rank: bool = True,
    ) -> None:
        self._shape, self._uniform, self._rank = heatmap.shape, uniform, rank
        self._gaze = _Profile(heatmap)
        if rank:
            self._ranks = np.empty(heatmap.size)
            self._rank_length = self._gaze.rank(self._ranks, np.empty(heatmap.size))
        self._fixated, self._shuffled = (np.empty(0, int) if each is None else each for each in (fixated, shuffled))
        expected = 1 / heatmap.size if baseline is None else _Profile(baseline).density_at(self._fixated)
        self._baseline_bits = self._bits(expected)

    def _bits(self, shares: np.ndarray | float) -> np.ndarray:
        return np.log2(_EPS + (1 - self._uniform) * shares + self._uniform / len(self._gaze.values))

    def score(self, values: np.ndarray) -> dict[str, float]:
        """Every metric in METRICS. Those turned off, or whose fixations are lacking, are NaN."""
        from regard.data.map_kernels import pair_sums

        if values.shape != self._shape:
            raise RegardError(f"A map shaped {values.shape} cannot be scored on gaze shaped {self._shape}. Resize it.")
        gaze, model = self._gaze, _Profile(values)
        softened, work, ranks = np.empty((3, values.size))  # one block, which the allocator keeps for the next map
        product, square, gaze_square, overlap = pair_sums(
            model.values, model.scaling, gaze.values, gaze.scaling, float(self._uniform), _EPS, softened, work
        )
        scores = dict.fromkeys(METRICS, np.nan) | {
            "cc": _correlation(product, (square * gaze_square) ** 0.5) if model.varies and gaze.varies else 0.0,
            "kl": _dot(softened, np.log(work, out=work)),
            "sim": overlap,
        }
        if self._rank:
            lengths = model.rank(ranks, work) * self._rank_length
            scores["rank"] = _correlation(_dot(ranks, self._ranks), lengths)
        if not len(self._fixated):
            return scores
        hits, shares = model.values[self._fixated], model.density_at(self._fixated)
        spread = model.varies * (square / values.size) ** 0.5
        scores["nss"] = float((shares - 1 / values.size).mean() / spread) if spread else 0.0
        if self._rank:  # a mid-rank counts the pixels below and half the ties, which saves a sort
            scores["auc"] = float(0.5 + ranks[self._fixated].mean() / values.size)
        else:
            scores["auc"] = _area_under_curve(hits, model.values)
        scores["info_gain"] = float((self._bits(shares) - self._baseline_bits).mean())
        if len(self._shuffled):
            scores["sauc"] = _area_under_curve(hits, model.values[self._shuffled])
        return scores


def pixels_under(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The flat index of the pixel under each (x, y), given in fractions of the map. Points off it are left out."""
    # The nudge keeps a whole pixel coordinate, divided by the size and multiplied again, in its own pixel.
    x, y = np.floor(points * shape[::-1] + 1e-7).astype(int).T
    return (y * shape[1] + x)[(x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])]


class ShuffledFixations:
    """Where people look on other images: an even sample of all fixations, in fractions of their images."""

    def __init__(self, points: Sequence[np.ndarray]) -> None:
        owners = np.arange(len(points)).repeat([len(each) for each in points])
        kept = np.linspace(0, len(owners), min(len(owners), MAX_SHUFFLED), endpoint=False).astype(int)
        self._owners, self._points = owners[kept], np.concatenate([np.empty((0, 2)), *points])[kept]

    def without(self, position: int) -> np.ndarray:
        first, stop = np.searchsorted(self._owners, [position, position + 1])
        return np.concatenate([self._points[:first], self._points[stop:]])


def map_metrics(
    maps: Any, gaze: Any, fixations: Sequence[Any] | None = None, *, baseline: Any = None, rank: bool = True
) -> pd.DataFrame:
    """Score each map against the gaze map at the same position: a row for each image, a column for each metric.

    Args:
        maps, gaze: anything that `Maps` takes, such as (N, H, W) arrays.
        fixations: for each image, an (n, 2) array of x and y in the map's pixels.
        baseline: one (H, W) map over which information is gained; uniform by default.
        rank: whether to compute the rank correlation.
    """
    maps, gaze = as_maps(maps), as_maps(gaze)
    counts = {"maps": len(maps), "gaze maps": len(gaze)} | (
        {} if fixations is None else {"fixation lists": len(fixations)}
    )
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{count:,} {what}" for what, count in counts.items())
        raise RegardError(f"There are {listed}. Give one of each for every image.")
    if maps.ids and gaze.ids and maps.ids != gaze.ids:
        raise RegardError("The maps and the gaze name different images. Order them alike, or use compare_with_gaze.")
    points = [np.empty((0, 2))] * len(gaze)
    for position, listed_points in enumerate([] if fixations is None else fixations):
        pixels = to_numpy(listed_points).astype(float)
        if pixels.size and (pixels.ndim != 2 or pixels.shape[1] != 2 or not np.isfinite(pixels).all()):
            raise RegardError(f"The fixations of image {position} must be rows of finite x and y, shaped (n, 2).")
        points[position] = pixels.reshape(-1, 2) / gaze.read(position).shape[::-1]
    shuffled, rows = ShuffledFixations(points), list[dict[str, float]]()
    baseline = None if baseline is None else as_maps(to_numpy(baseline)[None]).read(0)

    def score(position: int, values: np.ndarray, heatmap: np.ndarray) -> dict[str, float]:
        if baseline is not None and baseline.shape != heatmap.shape:
            raise RegardError(f"The baseline is shaped {baseline.shape}, and the gaze {heatmap.shape}. Resize it.")
        fixated, others = (pixels_under(each, heatmap.shape) for each in (points[position], shuffled.without(position)))
        return GazeTarget(heatmap, fixated, others, baseline=baseline, rank=rank).score(values)

    with thread_pool() as pool:
        for start in range(0, len(gaze), _MAPS_AT_ONCE):
            batch = range(start, min(start + _MAPS_AT_ONCE, len(gaze)))
            rows += pool.map(score, batch, map(maps.read, batch), map(gaze.read, batch))  # read on this thread
    return pd.DataFrame(rows, index=maps.ids or gaze.ids, columns=list(METRICS))
