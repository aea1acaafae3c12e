"""Turns a photo or an array into the pixels that a model takes."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from regard.data.framing import Framing, resample
from regard.data.photos import photo_pixels
from regard.errors import RegardError

WHITE_LEVELS = {"uint8": 255.0, "uint16": 65535.0}

# Imputation noise and bicubic overshoot leave [0, 1] a little; normalized or 0-255 values leave it by far more.
_UNIT_SLACK = 0.25
_DARKEST_UNIT_IMAGE = 0.05


def value_span(low: float, high: float) -> float:
    """The pixel range of a float image: 1 if it looks like a [0, 1] image, otherwise its own."""
    if low >= 0 and (high == 0 or _DARKEST_UNIT_IMAGE <= high <= 1):
        return 1.0
    return high - low or abs(high)


@dataclass(frozen=True)
class InputSpec:
    """What a model takes. With `unit`, [0, 1] pixels; without, arrays as they are given."""

    framing: Framing | None = None
    channels: int = 3
    unit: bool = True


def photo_input(image: Image.Image, spec: InputSpec) -> np.ndarray:
    if not spec.unit:
        raise RegardError(
            "A bare module cannot be given image files, because its normalization is unknown. Pass --mean and --std, "
            "or wrap it as regard.Classifier(module, mean=..., std=...). Mean 0 and std 1 give it [0, 1] pixels."
        )
    if spec.channels not in (1, 3):
        raise RegardError(f"The model takes {spec.channels} channels, but photos have 1 or 3. Pass arrays instead.")
    return photo_pixels(image, spec.framing, spec.channels)


def array_input(array: np.ndarray, spec: InputSpec, photos: bool, name: str) -> tuple[np.ndarray, float]:
    white = WHITE_LEVELS.get(array.dtype.name)
    pixels = np.array(array, np.float32, order="C")
    low, high = float(pixels.min()), float(pixels.max())
    if not spec.unit:
        return pixels, white or value_span(low, high)
    if white:
        pixels /= np.float32(white)
    elif low < -_UNIT_SLACK or high > 1 + _UNIT_SLACK:
        raise RegardError(
            f"Image {name!r} has values from {low:.3g} to {high:.3g}, but a Classifier takes pixels in [0, 1] and "
            "normalizes them itself. Pass [0, 1] floats or uint8: leave out Normalize, or divide by 255."
        )
    if photos and spec.framing and pixels.shape[1:] != spec.framing.size:
        if white == 255 and len(array) in (1, 3):
            photo = Image.fromarray(array[0] if len(array) == 1 else array.transpose(1, 2, 0))
            return photo_pixels(photo, spec.framing, spec.channels), 1.0
        window = spec.framing.window(pixels.shape[1:])
        pixels = np.stack([resample(channel, spec.framing.size, window) for channel in pixels])
    return (np.repeat(pixels, 3, axis=0) if len(pixels) == 1 and spec.channels == 3 else pixels), 1.0
