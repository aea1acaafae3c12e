"""The frames of `run`'s video: the streams side by side, above a bar for each maneuver."""

from collections.abc import Sequence

import numpy as np
import torch

from regard.data.framing import Shape
from regard.driving.maneuver.flow import colored, resized
from regard.driving.maneuver.labels import MANEUVERS, in_words
from regard.errors import import_extra

_HEIGHT, _PANEL, _LEAST_WIDTH, _WIDEST = 288, 96, 640, 768
_WARNING = (230, 159, 0)
_LEFT_TO_RIGHT = (2, 1, 0, 3, 4)
_GROUND, _TRACK, _BAR, _CHOSEN, _TEXT = (28, 36, 48), (58, 68, 82), (150, 160, 172), (86, 180, 233), (240, 243, 247)


def _shown(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] == 2:
        pixels = (255 * colored(torch.from_numpy(pixels).permute(2, 0, 1))).permute(1, 2, 0).byte().numpy()
    size: Shape = (_HEIGHT, min(_WIDEST, round(pixels.shape[1] * _HEIGHT / pixels.shape[0])))
    return pixels if pixels.shape[:2] == size else resized(pixels, size)


def annotated(
    streams: Sequence[np.ndarray], time: float, probabilities: np.ndarray, chosen: int | None, caption: str
) -> np.ndarray:
    cv2 = import_extra("cv2", "drive")
    views = np.hstack([_shown(pixels) for pixels in streams])
    width = max(_LEAST_WIDTH, views.shape[1])
    canvas = np.empty((_HEIGHT + _PANEL, width, 3), np.uint8)
    cv2.rectangle(canvas, (0, 0), (width, len(canvas)), _GROUND, -1)
    margin = (width - views.shape[1]) // 2
    canvas[:_HEIGHT, margin : margin + views.shape[1]] = views

    def write(text: str, x: int, y: int, color: tuple[int, ...] = _TEXT, scale: float = 0.42) -> None:
        cv2.putText(canvas, text, (x, _HEIGHT + y), cv2.FONT_HERSHEY_SIMPLEX, scale, color, 1, cv2.LINE_AA)

    verdict = "no prediction" if chosen is None else in_words(MANEUVERS[chosen])
    write(f"{int(time // 60)}:{time % 60:04.1f}   {verdict}", 10, 24, scale=0.6)
    write(caption, width - 330, 22, _WARNING)
    column = (width - 10) // len(MANEUVERS)
    for place, label in enumerate(_LEFT_TO_RIGHT):
        left, color = 10 + place * column, _CHOSEN if label == chosen else _BAR
        write(in_words(MANEUVERS[label]), left, 50, color)
        cv2.rectangle(canvas, (left, _HEIGHT + 57), (left + column - 12, _HEIGHT + 69), _TRACK, -1)
        if chosen is not None:
            filled = round((column - 12) * float(probabilities[label]))
            cv2.rectangle(canvas, (left, _HEIGHT + 57), (left + filled, _HEIGHT + 69), color, -1)
            write(f"{probabilities[label]:.0%}", left, 86, color)
    return canvas
