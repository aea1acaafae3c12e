"""From a map to masks that remove an exact number of pixels."""

import math
from collections.abc import Sequence

import numpy as np

from regard.data.arrays import sortable_bits
from regard.data.images import Sample
from regard.data.seeds import stream

Cut = tuple[str, float]  # "morf" or "lerf", and the fraction removed


def removed_count(fraction: float, pixels: int) -> int:
    return math.floor(fraction * pixels + 1e-7)  # 0.29 * 100 is 28.999999999999996


def tie_break(sample: Sample, seed: int) -> np.ndarray:
    return stream(seed, sample.key, "ties").permutation(sample.pixels[0].size)


def _ordered_bits(values: np.ndarray) -> np.ndarray:
    """32-bit integers that sort as the values do."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)  # adding zero turns -0 into 0
    if values.dtype != np.float32 and not np.array_equal(single, values):
        return np.unique(values, return_inverse=True)[1]
    return sortable_bits(single)


def ranking_keys(values: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """Distinct integers that sort as the map does. `ties` is a permutation of the pixels."""
    return ((_ordered_bits(values.ravel()).astype(np.int64) << 32) | ties).reshape(values.shape)


def cut_ranks(cuts: Sequence[Cut], pixels: int) -> np.ndarray:
    """How many pixels rank below each cut. Both orders read one ranking: MoRF removes the rest, and LeRF these."""
    counts = [(order, removed_count(fraction, pixels)) for order, fraction in cuts]
    return np.array([pixels - count if order == "morf" else count for order, count in counts])


def cut_masks(keys: np.ndarray, cuts: Sequence[Cut]) -> np.ndarray:
    """One bool mask for each cut."""
    ranked = np.append(np.sort(keys, axis=None), np.iinfo(np.int64).max)
    masks = np.empty((len(cuts), *keys.shape), bool)
    for mask, (order, _), rank in zip(masks, cuts, cut_ranks(cuts, keys.size), strict=True):
        (np.greater_equal if order == "morf" else np.less)(keys, ranked[rank], out=mask)
    return masks


def removal_masks(values: np.ndarray, cuts: Sequence[Cut], ties: np.ndarray) -> np.ndarray:
    return cut_masks(ranking_keys(values, ties), cuts)
