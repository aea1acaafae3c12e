"""Pictures of images and maps."""

import numpy as np
from PIL import Image

_BRIGHTEST_PERCENTILE = 99.5  # a few extreme pixels would otherwise leave a gradient map black


def picture(pixels: np.ndarray, limits: tuple[float, float] = (0.0, 1.0)) -> Image.Image:
    """A (C, H, W) array as an RGB image. Other channel counts than three show their mean."""
    low, high = limits
    shown = pixels if len(pixels) == 3 else np.repeat(pixels.mean(axis=0, keepdims=True), 3, axis=0)
    levels = ((shown - low) / ((high - low) or 1)).clip(0, 1) * 255
    return Image.fromarray(levels.round().astype(np.uint8).transpose(1, 2, 0))


def display_limits(pixels: np.ndarray) -> tuple[float, float]:
    """Black and white levels: 0 and 1 where the image fits them, otherwise its own."""
    low, high = float(pixels.min()), float(pixels.max())
    return (0.0, 1.0) if low >= 0 and high <= 1 else (low, high)


def overlay(photo: Image.Image, values: np.ndarray) -> Image.Image:
    """A map of the photo's size over a grey copy of it: warm for positive values, blue for negative ones."""
    from matplotlib import colormaps  # slow to import

    size = np.abs(values)
    scale = float(np.percentile(size, _BRIGHTEST_PERCENTILE)) or float(size.max()) or 1.0
    strength = (size / scale).clip(0, 1).astype(np.float32)
    warm = colormaps["inferno"](0.25 + 0.72 * strength, bytes=True)[..., :3]
    color = np.where((values < 0)[..., None], np.array([64, 170, 255], np.uint8), warm)
    opacity = Image.fromarray((205 * strength**0.6).astype(np.uint8))
    return Image.composite(Image.fromarray(color), photo.convert("L").point(lambda v: v * 0.8).convert("RGB"), opacity)
