"""How a photo becomes a model's input: a resize, then a center crop."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from regard.errors import UnreadableImageError

Shape = tuple[int, int]  # height, width

MAX_RESIZED_PIXELS = 100_000_000


class Window(NamedTuple):
    """A rectangle in fractions of a photo's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0


WHOLE = Window()


@dataclass(frozen=True)
class Framing:
    """Resize the shorter side to `resize` (or both sides, if it is a shape), then crop the center to `size`."""

    size: Shape
    resize: int | Shape
    interpolation: str = "bilinear"

    def _layout(self, photo: Shape) -> tuple[Shape, int, int]:
        if isinstance(self.resize, int):
            height, width = (side * self.resize // min(photo) for side in photo)
        else:
            height, width = self.resize
        grow = max(1.0, self.size[0] / height, self.size[1] / width)
        height, width = round(height * grow), round(width * grow)
        return (height, width), round((height - self.size[0]) / 2), round((width - self.size[1]) / 2)

    def resized_shape(self, photo: Shape) -> Shape:
        return self._layout(photo)[0]

    def window(self, photo: Shape) -> Window:
        """The part of the photo that the model sees."""
        (height, width), top, left = self._layout(photo)
        return Window(left / width, top / height, (left + self.size[1]) / width, (top + self.size[0]) / height)

    def apply(self, image: Image.Image) -> Image.Image:
        (height, width), top, left = self._layout((image.height, image.width))
        if height * width > MAX_RESIZED_PIXELS:
            raise UnreadableImageError(f"at {image.width}x{image.height} px it is too narrow to resize")
        resized = image.resize((width, height), Image.Resampling[self.interpolation.upper()])
        return resized.crop((left, top, left + self.size[1], top + self.size[0]))

    def describe(self) -> str:
        size = f"{self.size[1]}x{self.size[0]} px"
        if self.resize == self.size:
            return f"resized to {size} ({self.interpolation})"
        first = f"shorter side {self.resize}" if isinstance(self.resize, int) else "{1}x{0}".format(*self.resize)
        return f"resized ({first} px, {self.interpolation}) and center-cropped to {size}"


def resample(values: np.ndarray, shape: Shape, window: Window = WHOLE) -> np.ndarray:
    """Resize a window of a map bilinearly. Plateaus stay exactly level, so ties stay ties."""
    if values.shape == tuple(shape) and window == WHOLE:
        return values
    height, width = values.shape
    # Pillow works in float32; scaling by a power of two keeps tiny and huge maps in its range without rounding.
    _, exponent = np.frexp(float(np.abs(values).max()))
    image = Image.fromarray(np.ldexp(values, -exponent).astype(np.float32))
    box = (window.left * width, window.top * height, window.right * width, window.bottom * height)
    resized = np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR, box))
    return np.ldexp(resized.astype(values.dtype), exponent)
