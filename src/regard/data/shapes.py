"""A synthetic set with simulated gaze: red and orange cubes and cylinders, in random poses on random backgrounds."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("orange-cube", "orange-cylinder", "red-cube", "red-cylinder")
VIEWERS = ("simulated-1", "simulated-2", "simulated-3")
_COLORS = {"red": (205, 35, 35), "orange": (240, 135, 25)}
_OVERSAMPLING = 3
_LIGHT = np.array([-0.4, -0.6, 0.7])
_FIXATIONS = 4  # of each viewer: one at the center of the screen, as people start, and the rest on the object


def _faces(shape: str, random: np.random.Generator) -> list[np.ndarray]:
    """A prism's faces, turned at random. A cube has four sides, and a cylinder many."""
    sides, radius = (4, 1.0) if shape == "cube" else (48, 0.75)
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False) + random.uniform(0, 2 * np.pi)
    top = np.stack([radius * np.cos(angles), np.full(sides, -(0.5**0.5)), radius * np.sin(angles)], axis=1)
    bottom = top * [1, -1, 1]
    faces = [top, bottom, *(np.array([top[i - 1], top[i], bottom[i], bottom[i - 1]]) for i in range(sides))]
    tilt, roll = random.uniform(0.35, 0.9), random.uniform(-0.6, 0.6)
    toward = np.array([[1, 0, 0], [0, np.cos(tilt), np.sin(tilt)], [0, -np.sin(tilt), np.cos(tilt)]])
    around = np.array([[np.cos(roll), -np.sin(roll), 0], [np.sin(roll), np.cos(roll), 0], [0, 0, 1]])
    return [face @ (around @ toward).T for face in faces]


def draw_shape(
    label: str, side: int, random: np.random.Generator
) -> tuple[Image.Image, list[tuple[str, float, float, int]]]:
    """One image of a class, and simulated fixations on it as viewer, x, y and duration in milliseconds."""
    color, shape = label.split("-")
    corners = [
        colorsys.hsv_to_rgb(random.random(), random.uniform(0.05, 0.35), random.uniform(0.5, 0.95)) for _ in range(4)
    ]
    canvas = _OVERSAMPLING * side
    image = Image.fromarray((np.reshape(corners, (2, 2, 3)) * 255).astype(np.uint8))
    image = image.resize((canvas, canvas), Image.Resampling.BILINEAR)
    size, center = random.uniform(0.1, 0.18), random.uniform(0.25, 0.75, 2)
    pen = ImageDraw.Draw(image)
    for face in _faces(shape, random):
        normal = face.mean(axis=0) / np.linalg.norm(face.mean(axis=0))
        if normal[2] > 0:
            shade = 0.55 + 0.45 * max(0, normal @ _LIGHT)
            outline = [tuple(point) for point in (center + size * face[:, :2]) * canvas]
            pen.polygon(outline, tuple(round(shade * level) for level in _COLORS[color]))
    fixations = []
    for viewer in VIEWERS:
        for turn in range(_FIXATIONS):
            x, y = (side * random.normal(center if turn else (0.5, 0.5), size / 2.5)).clip(0, side - 1).round(1)
            fixations.append((viewer, float(x), float(y), round(random.gamma(6, 50 if turn else 15))))
    return image.resize((side, side), Image.Resampling.LANCZOS), fixations
