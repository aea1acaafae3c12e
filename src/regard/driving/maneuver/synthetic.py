"""Simulated drives in which the cabin tells the side and the road the kind, so that neither alone passes 60%."""

from collections.abc import Iterator

import numpy as np

from regard.driving.maneuver.design import SECONDS
from regard.driving.maneuver.labels import MANEUVERS
from regard.errors import import_extra

FPS = 10
_HEIGHT, _WIDTH = 96, 160
_TIMES = np.arange(SECONDS * FPS) / FPS
_SUBPIXEL_BITS = 4


def _texture(random: np.random.Generator, height: int, width: int) -> np.ndarray:
    cv2 = import_extra("cv2", "drive")
    coarse = (random.uniform(30, 200, (height // 6, width // 6, 1)) * random.uniform(0.9, 1.2, 3)).astype(np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def _ramp(start: float, seconds: float) -> np.ndarray:
    share = ((_TIMES - start) / seconds).clip(0, 1)
    return share * share * (3 - 2 * share)


def cabin_frames(label: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """A face that sways, and turns toward the side of the maneuver. A camera that faces it sees left as right."""
    cv2 = import_extra("cv2", "drive")
    side = {"left": 1, "right": -1}.get(MANEUVERS[label].split("_")[0], 0)
    sway = 0.15 * np.sin(random.uniform(1, 3) * _TIMES + random.uniform(0, 7))
    yaws = sway + side * random.uniform(0.7, 1) * _ramp(random.uniform(1, 3.5), 0.8)
    seat, skin = random.uniform((65, 42), (95, 54)), random.uniform(120, 235) * np.array([1, 0.82, 0.7])
    interior = _texture(random, _HEIGHT, _WIDTH) // 8 + 30
    parts = [(0, 0, 0, 21, 27, skin), (11, -8, -6, 3, 3, skin / 5), (11, 8, -6, 3, 3, skin / 5)]
    parts += [(15, 0, 3, 2, 5, skin * 0.7), (11, 0, 14, 7, 2, skin / 2)]
    for yaw in yaws:
        frame = interior.copy()
        for depth, x, y, across, down, color in parts:
            center = (seat + np.array([(10 + depth) * yaw + x, y])) * 2**_SUBPIXEL_BITS
            axes = (across << _SUBPIXEL_BITS, down << _SUBPIXEL_BITS)
            cv2.ellipse(frame, center.astype(int), axes, 0, 0, 360, color.tolist(), -1, cv2.LINE_AA, _SUBPIXEL_BITS)
        yield frame


def road_frames(label: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Ground that rolls past, faster before a lane change and slower before a turn, while a patch crosses it."""
    cv2 = import_extra("cv2", "drive")
    change = {"change": 18, "turn": -16}.get(MANEUVERS[label].split("_")[-1], 0)
    travelled = np.cumsum(random.uniform(18, 22) + change * _ramp(random.uniform(1, 3), 1)) / FPS
    crossing = random.uniform(0, _WIDTH) + random.choice([-1, 1]) * random.uniform(30, 45) * _TIMES
    ground, patch, lane = _texture(random, 2 * _HEIGHT, _WIDTH), _texture(random, 36, 42), random.integers(10, 50)
    for distance, x in zip(travelled, crossing % (_WIDTH + 42) - 42, strict=True):
        rolled = np.array([[1, 0, 0], [0, 1, distance]])
        frame = cv2.warpAffine(ground, rolled, (_WIDTH, _HEIGHT), borderMode=cv2.BORDER_REFLECT)
        cv2.warpAffine(patch, np.array([[1, 0, x], [0, 1, lane]]), (_WIDTH, _HEIGHT), frame, 1, cv2.BORDER_TRANSPARENT)
        yield frame
