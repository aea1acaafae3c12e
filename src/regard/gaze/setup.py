"""How gaze was recorded: what a file does not say about its screen, its images and its units."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from regard.errors import RegardError, check_choice

MAX_SIDE_PX = 30_000
MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
PLACEMENTS = ("fit", "center", "stretch")
_CHOICES = {
    "origin": ("top-left", "bottom-left"),
    "coordinates": ("pixels", "fractions"),
    "time_unit": tuple(MS_PER_UNIT),
    "eye": ("left", "right"),
}
# CUB-GHA's display: images fitted to 1920x1080 px, on which two degrees are 75 px.
CUB_SCREEN_PX, CUB_SIGMA_PX = (1920, 1080), 75.0


def cub_sigma(width: Any, height: Any) -> Any:
    """Two degrees in image pixels, for an image shown as in CUB-GHA."""
    return CUB_SIGMA_PX * np.maximum(width / CUB_SCREEN_PX[0], height / CUB_SCREEN_PX[1])


def check_amount(name: str, value: object, *, zero: bool = False, most: float = math.inf) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= most and (zero or value)):
        span = ("of at least 0" if zero else "above 0") + (f" and at most {most:,}" if most < math.inf else "")
        raise RegardError(f"--{name.replace('_', '-')} must be a number {span}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Each field is also a command-line option. Sizes are (width, height).

    Args:
        screen_px, screen_mm, distance_mm: the screen and the eyes' distance from it. With `screen_px`, a plain
            table's x and y are screen pixels; without, image pixels.
        px_per_degree: stands in for `screen_mm` and `distance_mm`.
        image_px: the size of every image, where neither the file nor the photos give it.
        placement: how images sat on the screen: "fit" (letterboxed), "center" (at their own size), "stretch",
            or the rectangle (left, top, width, height) in screen pixels.
        origin, coordinates, time_unit: how to read a plain table.
        eye: which eye to use of two. By default both are combined, or for EyeLink's fixations the better one is used.
        image, viewer: the name for everything in the file.
        trial_var: the EyeLink TRIAL_VAR that names each trial's image.
        detect: find fixations by I-VT even where the tracker has marked its own.
        sigma_deg: a heatmap's sigma as a visual angle, used where the geometry is known.
    """

    screen_px: tuple[int, int] | None = None
    screen_mm: tuple[float, float] | None = None
    distance_mm: float | None = None
    px_per_degree: float | None = None
    image_px: tuple[int, int] | None = None
    placement: str | tuple[float, float, float, float] | None = None
    origin: str | None = None
    coordinates: str | None = None
    time_unit: str | None = None
    eye: str | None = None
    image: str | None = None
    viewer: str | None = None
    trial_var: str | None = None
    detect: bool = False
    sigma_deg: float = 2.0

    def __post_init__(self) -> None:
        for name in ("screen_px", "screen_mm", "image_px"):
            if (size := getattr(self, name)) is not None:
                if np.shape(size) != (2,):
                    raise RegardError(f"{name} must be a width and a height, such as (1920, 1080), not {size!r}.")
                for side in size:
                    check_amount(name, side, most=MAX_SIDE_PX)
        for name in ("distance_mm", "px_per_degree"):
            if getattr(self, name) is not None:
                check_amount(name, getattr(self, name))
        check_amount("sigma_deg", self.sigma_deg, most=45)
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                check_choice(name.replace("_", " "), getattr(self, name), choices)
        if isinstance(self.placement, str):
            check_choice("placement", self.placement, PLACEMENTS)
        elif (box := self.placement) is not None and not (
            len(box) == 4 and np.isfinite(box).all() and min(box[2:]) > 0
        ):
            raise RegardError(f"--placement must be {', '.join(PLACEMENTS)} or LEFT,TOP,WIDTH,HEIGHT, not {box!r}.")
        if (self.screen_mm is None) != (self.distance_mm is None):
            raise RegardError("--screen-mm and --distance-mm give visual angles only together. Pass both.")
        if self.screen_mm and self.px_per_degree:
            raise RegardError("Pass either --px-per-degree, or --screen-mm with --distance-mm, not both.")
        if self.distance_mm and self.screen_mm and not 0.2 <= self.distance_mm / self.screen_mm[0] <= 15:
            raise RegardError(
                f"A screen {self.screen_mm[0]:g} mm wide is not viewed from {self.distance_mm:g} mm. "
                "Give both in millimeters, or pass --px-per-degree."
            )

    def degrees(self, pixels: np.ndarray, axis: int, screen_side: float) -> np.ndarray:
        """Positions along one axis as angles from the screen's center, which the eyes face."""
        assert self.screen_mm and self.distance_mm
        return np.degrees(np.arctan((pixels / screen_side - 0.5) * (self.screen_mm[axis] / self.distance_mm)))

    def sigma_on_screen(self, screen_width: Any, px_per_degree: Any) -> Any:
        if self.screen_mm and self.distance_mm:
            return math.tan(math.radians(self.sigma_deg)) * self.distance_mm * screen_width / self.screen_mm[0]
        return self.sigma_deg * px_per_degree
