"""The noise on filled pixels. It depends on an image's key and a pixel's place, not on the mask or the device."""

import math
from functools import cache

import numpy as np

from regard.data.seeds import digest
from regard.kernels import at, f32, kernel

RUN = 128
_POOL_SIZE = 2**16


def noise_key(*parts: object) -> np.uint64:
    return np.uint64(int(digest(*parts)[:16], 16))


@cache
def noise_pool() -> np.ndarray:
    """Normal values of variance 1/2. Adding two runs of them is ten times faster than drawing new ones."""
    pool = np.random.default_rng(0).standard_normal(_POOL_SIZE + RUN)
    return ((pool - pool.mean()) / (pool.std() * math.sqrt(2))).astype(np.float32)


@kernel
def _mix(state: np.uint64) -> np.uint64:
    """The SplitMix64 hash."""
    state = (state ^ (state >> at(30))) * at(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> at(27))) * at(0x94D049BB133111EB)
    return state ^ (state >> at(31))


@kernel
def keys_from(checksums: np.ndarray) -> np.ndarray:
    """A key for each image, from an int32 checksum of each of its channels."""
    keys = np.zeros(len(checksums), np.uint64)
    for n in range(len(checksums)):
        for channel in range(checksums.shape[1]):
            keys[n] = _mix(keys[n] + at(checksums[n, channel]))
    return keys


@kernel
def run_starts(keys: np.ndarray, channels: int, pixels: int) -> np.ndarray:
    """(2, N, C, runs): the two places in the pool whose sum is the noise on each run of pixels."""
    starts = np.empty((2, len(keys), channels, (pixels + RUN - 1) // RUN), np.int32)
    for n in range(len(keys)):
        key = keys[n]
        for channel in range(channels):
            for run in range(starts.shape[3]):
                key += at(0x9E3779B97F4A7C15)
                bits = _mix(key)
                starts[0, n, channel, run] = bits % at(_POOL_SIZE)
                starts[1, n, channel, run] = (bits >> at(32)) % at(_POOL_SIZE)
    return starts


@kernel
def add_noise(images: np.ndarray, removed: np.ndarray, keys: np.ndarray, sigmas: np.ndarray, pool: np.ndarray) -> None:
    """`images` are (N, C, H * W)."""
    starts = run_starts(keys, images.shape[1], images.shape[2])
    for n in range(len(images)):
        sigma, holes = sigmas[n], removed[n]
        for channel in range(images.shape[1]):
            plane = images[n, channel]
            for run in range(starts.shape[3]):
                start, first, second = run * RUN, at(starts[0, n, channel, run]), at(starts[1, n, channel, run])
                for j in range(min(RUN, len(plane) - start)):
                    noise = sigma * (pool[first + at(j)] + pool[second + at(j)])
                    plane[at(start + j)] += noise * f32(holes[at(start + j)] != 0)
