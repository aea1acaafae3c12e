"""Fills the removed pixels of a batch of images, on all cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import config

from regard.faithfulness.multigrid import fill_holes, tolerance, workspace
from regard.faithfulness.noise import add_noise, noise_pool
from regard.kernels import kernel

_PIXELS_WORTH_A_THREAD = 8192


@kernel
def survey(images: np.ndarray, removed: np.ndarray, extremes: np.ndarray, checksums: np.ndarray) -> None:
    """For (N, C, H * W) float32 images viewed as int32, the lowest and highest kept value, and channels' checksums.

    Flipping a negative float's lower bits makes the integers sort as the floats do, with NaN at the ends.
    """
    sign, top = np.int32(31), np.int32(0x7FFFFFFF)
    for n in range(len(images)):
        low, high = top, np.int32(~top)
        for channel in range(images.shape[1]):
            total = np.int32(0)
            for j in range(images.shape[2]):
                bits, kept = images[n, channel, j], removed[n, j] == 0
                ordered = np.int32(bits ^ ((bits >> sign) & top))
                low, high = min(low, ordered if kept else top), max(high, ordered if kept else np.int32(~top))
                total = np.int32(total + (bits ^ (bits >> 16)) * np.int32(2 * j + 1) * kept)
            checksums[n, channel] = total
        extremes[n, 0], extremes[n, 1] = low ^ ((low >> sign) & top), high ^ ((high >> sign) & top)


def fill_linear(images: np.ndarray, removed: np.ndarray, spans: np.ndarray, keys: np.ndarray, noise: float) -> None:
    """Noisy linear imputation in place, on this thread. An image with every pixel removed is left for the caller."""
    holes = removed.view(np.uint8)
    fill_holes(images, holes, spans, tolerance(*images.shape[2:]), workspace(*images.shape[2:]))
    if noise:
        sigmas = (noise * spans).astype(np.float32)
        add_noise(images.reshape(*images.shape[:2], -1), holes.reshape(len(holes), -1), keys, sigmas, noise_pool())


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
