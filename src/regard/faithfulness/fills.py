"""Fills the removed pixels of a batch of images, on all cores."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from numba import config

from regard.faithfulness.multigrid import fill_holes, workspace
from regard.kernels import at, f32, kernel

_POOL_SIZE, _RUN = 2**16, 128
_PIXELS_WORTH_A_THREAD = 8192


@cache
def _noise_pool() -> np.ndarray:
    """Normal values of variance 1/2. Adding two runs of them is ten times faster than drawing new ones."""
    pool = np.random.default_rng(0).standard_normal(_POOL_SIZE + _RUN)
    return ((pool - pool.mean()) / (pool.std() * math.sqrt(2))).astype(np.float32)


@kernel
def _mix(state: np.uint64) -> np.uint64:
    """The SplitMix64 hash."""
    state = (state ^ (state >> at(30))) * at(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> at(27))) * at(0x94D049BB133111EB)
    return state ^ (state >> at(31))


@kernel
def _add_noise(images: np.ndarray, removed: np.ndarray, keys: np.ndarray, sigmas: np.ndarray, pool: np.ndarray) -> None:
    """`images` are (N, C, H * W). A pixel's noise depends on its image's key and its place, not on the mask."""
    for n in range(len(images)):
        key, sigma, holes = keys[n], sigmas[n], removed[n]
        for channel in range(images.shape[1]):
            plane = images[n, channel]
            for start in range(0, len(plane), _RUN):
                key += at(0x9E3779B97F4A7C15)
                bits = _mix(key)
                first, second = bits % at(_POOL_SIZE), (bits >> at(32)) % at(_POOL_SIZE)
                for j in range(min(_RUN, len(plane) - start)):
                    noise = sigma * (pool[first + at(j)] + pool[second + at(j)])
                    plane[at(start + j)] += noise * f32(holes[at(start + j)] != 0)


@kernel
def survey(images: np.ndarray, removed: np.ndarray, extremes: np.ndarray, keys: np.ndarray) -> None:
    """For (N, C, H * W) float32 images viewed as int32, the lowest and highest kept value and a hash of them all.

    Flipping a negative float's lower bits makes the integers sort as the floats do, with NaN at the ends.
    """
    sign, top = np.int32(31), np.int32(0x7FFFFFFF)
    for n in range(len(images)):
        low, high, key = top, np.int32(~top), at(0)
        for channel in range(images.shape[1]):
            total = np.int32(0)
            for j in range(images.shape[2]):
                bits, kept = images[n, channel, j], removed[n, j] == 0
                ordered = np.int32(bits ^ ((bits >> sign) & top))
                low, high = min(low, ordered if kept else top), max(high, ordered if kept else np.int32(~top))
                total = np.int32(total + (bits ^ (bits >> 16)) * np.int32(2 * j + 1) * kept)
            key = _mix(key + at(total))
        extremes[n, 0], extremes[n, 1] = low ^ ((low >> sign) & top), high ^ ((high >> sign) & top)
        keys[n] = key


def fill_linear(images: np.ndarray, removed: np.ndarray, spans: np.ndarray, keys: np.ndarray, noise: float) -> None:
    """Noisy linear imputation in place, on this thread. An image with every pixel removed is left for the caller."""
    holes = removed.view(np.uint8)
    fill_holes(images, holes, spans, workspace(*images.shape[2:]))
    if noise:
        sigmas = (noise * spans).astype(np.float32)
        _add_noise(images.reshape(*images.shape[:2], -1), holes.reshape(len(holes), -1), keys, sigmas, _noise_pool())


def in_parallel(work: Callable[[slice], None], count: int, pixels: int) -> None:
    """Run `work` on slices of `count` images. Holes differ in cost, so slices are small and taken in turn."""
    threads = min(config.NUMBA_NUM_THREADS, count, count * pixels // _PIXELS_WORTH_A_THREAD)
    if threads < 2:
        return work(slice(0, count))
    step = min(-(-count // threads), max(1, 2**16 // pixels))
    pending = iter([slice(start, start + step) for start in range(0, count, step)][::-1])

    def drain() -> None:
        for part in pending:
            work(part)

    with ThreadPoolExecutor(threads - 1) as pool:
        helpers = [pool.submit(drain) for _ in range(threads - 1)]
        drain()
        for helper in helpers:
            helper.result()
