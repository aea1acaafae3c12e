"""A frame with its attention map and its objects."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont, ImageOps

from regard.data.framing import Shape

_ATTENDED, _OTHER, _TEXT = (0, 230, 160), (225, 225, 225), (0, 0, 0)
_MOST_OPAQUE = 150


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


def annotate(
    frame: Image.Image, values: np.ndarray, objects: pd.DataFrame, shape: Shape, *, named: bool = True
) -> Image.Image:
    """Tint `frame` by the map, and box the objects, whose corners are on a frame of `shape`."""
    tint = colormaps["inferno"](0.35 + 0.62 * values, bytes=True)
    tint[..., 3] = _MOST_OPAQUE * np.sqrt(values)
    heat = Image.fromarray(tint).resize(frame.size, Image.Resampling.BILINEAR)
    frame.paste(heat, mask=heat)
    pen, line = ImageDraw.Draw(frame), max(2, round(max(frame.size) / 450))
    font, scale = _font(5 * line + 2), np.tile([frame.width / shape[1], frame.height / shape[0]], 2)
    ordered = objects.sort_values("score")  # so that the most attended is drawn on top
    corners = np.sort((ordered[["left", "top", "right", "bottom"]].to_numpy(float) * scale).reshape(-1, 2, 2), axis=1)
    for box, attended in zip(corners, ordered["attended"], strict=True):
        pen.rectangle(box.ravel().tolist(), outline=_ATTENDED if attended else _OTHER, width=line if attended else 1)
    taken: list[tuple[float, ...]] = []
    for (corner, _), row in zip(corners[::-1], ordered[::-1].to_dict("records"), strict=True):
        if named and row["attended"]:
            label = f" {row['class']}, attention {row['score']:.2f} "
            width, height = font.getlength(label), font.size + 4
            left, top = min(corner[0], frame.width - width), max(corner[1] - height, 0)
            if not any(left < r and l < left + width and abs(top - t) < height for l, t, r in taken):  # noqa: E741
                taken.append((left, top, left + width))
                pen.rectangle((left, top, left + width, top + height), fill=_ATTENDED)
                pen.text((left, top + 1), label, _TEXT, font)
    return frame


def video_frame(pixels: np.ndarray, values: np.ndarray, objects: pd.DataFrame, size: tuple[int, int]) -> np.ndarray:
    """The annotated frame on a canvas of this width and height, with black bars if its proportions differ."""
    frame = Image.fromarray(pixels)
    frame = frame if frame.size == size else ImageOps.contain(frame, size)
    drawn = annotate(frame, values, objects, (pixels.shape[0], pixels.shape[1]))
    return np.asarray(drawn if drawn.size == size else ImageOps.pad(drawn, size))
