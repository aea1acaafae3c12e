"""The passes over pixels that the map metrics need. They make no arrays: fresh memory costs more than the sums do."""

import numpy as np

from regard.kernels import at, kernel

Scaling = tuple[float, float, float]  # a map's density is (value - first) * second + third
_POSITION = 0xFFFFFFFF


@kernel
def sum_above(values: np.ndarray, low: float) -> float:
    total = 0.0
    for pixel in range(len(values)):
        total += np.float64(values[pixel]) - low
    return total


@kernel
def pack(bits: np.ndarray, keys: np.ndarray) -> None:
    """Each float32's `sortable_bits` above its position, in one pass."""
    for pixel in range(len(bits)):
        value = np.int64(bits[pixel])
        keys[pixel] = (value ^ ((value >> 31) & 0x7FFFFFFF)) << 32 | pixel


@kernel
def spread_ranks(values: np.ndarray, keys: np.ndarray, ranks: np.ndarray) -> float:
    """Ranks centered on zero, from sorted keys, and their length. Ties share the mean of theirs."""
    count, first, squares = len(values), 0, 0.0
    while first < count:
        value, stop = values[at(keys[at(first)] & _POSITION)], first + 1
        while stop < count and values[at(keys[at(stop)] & _POSITION)] == value:
            stop += 1
        rank = (first + stop - count) * 0.5
        squares += rank * rank * (stop - first)
        while first < stop:
            ranks[at(keys[at(first)] & _POSITION)] = rank
            first += 1
    return squares**0.5


@kernel
def pair_sums(
    model: np.ndarray,
    model_scaling: Scaling,
    gaze: np.ndarray,
    gaze_scaling: Scaling,
    uniform: float,
    eps: float,
    softened: np.ndarray,
    ratios: np.ndarray,
) -> tuple[float, float, float, float]:
    """Of two densities: the product and both squares after centering, and the overlap.

    Also fills in KL's two factors: the `softened` gaze, and the `ratios` whose logarithm it weighs.
    """
    even, product, model_square, gaze_square, overlap = 1 / len(model), 0.0, 0.0, 0.0, 0.0
    for pixel in range(len(model)):
        said = (model[pixel] - model_scaling[0]) * model_scaling[1] + model_scaling[2]
        seen = (gaze[pixel] - gaze_scaling[0]) * gaze_scaling[1] + gaze_scaling[2]
        product += (said - even) * (seen - even)
        model_square += (said - even) ** 2
        gaze_square += (seen - even) ** 2
        overlap += min(said, seen)
        softened[pixel] = share = (1 - uniform) * seen + uniform * even
        ratios[pixel] = eps + share / ((1 - uniform) * said + uniform * even + eps)
    return product, model_square, gaze_square, overlap
