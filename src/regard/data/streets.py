"""Simulated street scenes of red pedestrians and blue cars, where the simulated driver looks at the pedestrian."""

import numpy as np
from PIL import Image, ImageDraw

COLORS = {"pedestrian": (225, 45, 45), "car": (35, 70, 215)}
_SIZES = {"pedestrian": (9, 26), "car": (30, 16)}
_WIDTH, _HEIGHT, _HORIZON = 256, 144, 56
_PLACES = 4
_SIGMA_PX = 10


def draw_street(random: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """A frame, and its gaze heatmap."""
    frame = Image.new("RGB", (_WIDTH, _HEIGHT), (205, 222, 235))
    pen = ImageDraw.Draw(frame)
    pen.rectangle((0, _HORIZON, _WIDTH, _HEIGHT), (140, 165, 125))
    pen.polygon([(0, _HEIGHT), (_WIDTH * random.uniform(0.4, 0.6), _HORIZON), (_WIDTH, _HEIGHT)], (110, 110, 115))
    xs = (random.permutation(_PLACES) + random.uniform(0.3, 0.7, _PLACES)) * _WIDTH / _PLACES
    ys = random.uniform(_HORIZON + 10, _HEIGHT - 18, _PLACES)
    for kind, x, y in zip(["pedestrian", "car", "car"], xs, ys, strict=False):
        width, height = _SIZES[kind]
        pen.rounded_rectangle((x - width / 2, y - height / 2, x + width / 2, y + height / 2), 3, COLORS[kind])
    rows, columns = np.mgrid[:_HEIGHT, :_WIDTH]
    x, y = random.normal((xs[0], ys[0]), _SIGMA_PX / 3)
    gaze = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * _SIGMA_PX**2))
    return frame, Image.fromarray(gaze.astype(np.uint8))
