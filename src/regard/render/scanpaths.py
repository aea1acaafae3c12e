"""Scan paths: each viewer's fixations in order, as discs whose area follows their duration."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from regard.render.plots import line_styles

_OVERSAMPLING = 2  # Pillow draws without antialiasing
_USUAL_MS = 250
_MOST_VIEWERS_NUMBERED = 3


def scanpath(photo: Image.Image, fixations: pd.DataFrame) -> Image.Image:
    """`fixations` has viewer, x, y and duration_ms, in the photo's pixels and in viewing order."""
    canvas = photo.convert("RGB").resize((photo.width * _OVERSAMPLING, photo.height * _OVERSAMPLING))
    canvas = Image.blend(canvas, Image.new("RGB", canvas.size, "white"), 0.3)
    pen, styles = ImageDraw.Draw(canvas, "RGBA"), line_styles(list(fixations["viewer"].unique()))
    numbered = len(styles) <= _MOST_VIEWERS_NUMBERED
    unit = max(canvas.size) / (50 if numbered else 90)
    font, stroke = ImageFont.load_default(max(unit, 1)), max(1, round(unit / 8))
    paths = [
        (
            styles[str(viewer)]["color"],
            rows[["x", "y"]].to_numpy() * _OVERSAMPLING,
            rows["duration_ms"].fillna(_USUAL_MS),
        )
        for viewer, rows in fixations.groupby("viewer", sort=False)
    ]
    for color, points, _ in paths:
        pen.line(points.ravel().tolist(), color + "b0", stroke)
    for color, points, durations in paths:
        radii = unit * np.sqrt(durations / _USUAL_MS).clip(0.6, 3)
        for number, ((x, y), radius) in enumerate(zip(points, radii, strict=True), 1):
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), color + "c0", "white", stroke)
            if numbered:
                pen.text((x, y), str(number), "white", font, "mm")
    return canvas.reduce(_OVERSAMPLING)
