"""Scores one image's maps against gaze, between a floor and a ceiling."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from pandas.util import hash_pandas_object

from regard.data.framing import WHOLE, Shape, Window, resample
from regard.data.map_metrics import METRICS, GazeTarget, ShuffledFixations, density, pixels_under
from regard.data.maps import Maps
from regard.data.results import plain
from regard.data.seeds import digest
from regard.errors import RegardError, UnreadableImageError, check_choice
from regard.gaze.heatmaps import GazeMaps, Looks, gaussians, in_window
from regard.gaze.opening import Heatmaps
from regard.gaze.setup import check_amount, cub_sigma

FLOOR = "mean map"
"""The method name of the other images' mean heatmap."""
CEILING = "other viewers"
"""The method name of each viewer's prediction from the rest."""
SIGNED_RULES = ("positive", "abs", "shift")
_MEAN_SHAPE = (96, 96)


class GazeReference:
    """What maps are compared with. Making it visits each image's gaze once; `compare` then changes nothing.

    Args:
        gaze: from `open_gaze`. Give all the gaze there is, even to score only some images: the floor rests on it.
        signed: how a map with negative values becomes a density. "positive" keeps the evidence for the class, "abs"
            takes magnitudes, and "shift" subtracts the minimum, as pysaliency does.
        blur: smooth each map as fixations are smoothed, so that a pixel-level method is not marked down for its grain.
        uniform: the share of every density that is spread evenly for KL and information gain. With 0, as in
            pysaliency, one fixation on a zero costs over 30 bits.
    """

    def __init__(self, gaze: Maps, *, signed: str = "positive", blur: bool = False, uniform: float = 0.01) -> None:
        check_choice("rule for signed maps", signed, SIGNED_RULES)
        check_amount("uniform", uniform, zero=True, most=0.5)
        self.gaze = gaze if isinstance(gaze, GazeMaps | Heatmaps) else Heatmaps(gaze)
        self.signed, self.blur, self.uniform = signed, blur, uniform
        self._positions = {image: position for position, image in enumerate(self.gaze.ids)}
        self._total, self._count = np.zeros(_MEAN_SHAPE), 0
        points = [np.empty((0, 2))] * len(gaze)
        for position in range(len(gaze)):
            # A damaged photo or heatmap is named when its own turn comes.
            with contextlib.suppress(UnreadableImageError):
                if isinstance(gaze, GazeMaps):
                    points[position] = gaze.looks(position).points
                own = self._share(position)
                self._total += own
                self._count += bool(own.any())
        self._shuffled = ShuffledFixations(points)

    def __contains__(self, image: str) -> bool:
        return image in self._positions

    def settings(self) -> dict[str, Any]:
        return {**self.gaze.describe(), "signed": self.signed, "blur": self.blur, "uniform": self.uniform}

    def fingerprint(self) -> str:
        """Changes with the gaze and the settings, so that a resumed run never mixes old records with new."""
        content: tuple[object, ...] = (self._total,)
        if isinstance(self.gaze, GazeMaps):
            # The fixations themselves: the last digits of a drawn map may depend on the machine.
            rows = hash_pandas_object(self.gaze.fixations.to_frame()).to_numpy()
            content = (rows, self.gaze.given_sigma_px, self.gaze.weight)
        return digest(self.gaze.ids, *content, self.signed, self.blur, self.uniform)

    def _share(self, position: int) -> np.ndarray:
        """An image's part in the mean map. Every image weighs the same, however long it was viewed."""
        values = self.gaze.render(position, _MEAN_SHAPE)
        return density(values) if values.any() else np.zeros(_MEAN_SHAPE)

    def _mean_of_others(self, position: int, shape: Shape, window: Window) -> np.ndarray | None:
        if self._count < 2:
            return None
        return resample(np.maximum(self._total - self._share(position), 0), shape, window)

    def _attention(self, values: np.ndarray, sigma: tuple[float, float]) -> np.ndarray:
        if self.signed != "shift":
            values = np.maximum(values, 0) if self.signed == "positive" else np.abs(values)
        if not self.blur or values.min() == values.max():
            return values
        across, down = (
            gaussians(np.arange(count) + 0.5, share * count, count)
            for share, count in zip(sigma, values.shape[::-1], strict=True)
        )
        return down @ density(values).astype(np.float32) @ across

    def compare(self, image: str, shape: Shape, window: Window, maps: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """A small JSON record of every metric for each map, the floor and the ceiling, or of why there is none.

        Args:
            image: an id of the set that the gaze was opened with.
            shape, window: the maps' size, and the part of the photo that they cover.
        """
        if taken := {FLOOR, CEILING} & set(maps):
            raise RegardError(f"The name {taken.pop()!r} belongs to a reference row. Give that map another name.")
        if image not in self:
            return {"image": image, "skipped": "no gaze"}
        position, window = self._positions[image], WHOLE if self.gaze.geometry == "input" else window
        looks = self.gaze.looks(position) if isinstance(self.gaze, GazeMaps) else None
        heatmap = self.gaze.render(position, shape, window)
        fixated = None if looks is None else pixels_under(in_window(looks.points, window), shape)
        if not heatmap.any() or (fixated is not None and not len(fixated)):
            return {"image": image, "skipped": "no gaze inside the crop" if window != WHOLE else "an empty gaze map"}
        floor = self._mean_of_others(position, shape, window)
        others = pixels_under(in_window(self._shuffled.without(position), window), shape)
        shared: dict[str, Any] = {"shuffled": others, "baseline": floor, "uniform": self.uniform}
        target, scores = GazeTarget(heatmap, fixated, **shared), {}
        sigma = self._sigma(position, looks, window) if self.blur else (0.0, 0.0)
        for name, values in maps.items():
            if not np.isfinite(values).all():
                raise RegardError(f"The map {name!r} for image {image!r} holds NaN or infinite values. Fix its method.")
            scores[name] = target.score(self._attention(values, sigma))
        if floor is not None:
            scores[FLOOR] = target.score(floor)
        if looks is not None and (ceiling := _each_against_the_rest(looks, shape, window, shared)):
            scores[CEILING] = ceiling
        counts = (
            {}
            if looks is None or fixated is None
            else {"fixations": len(fixated), "outside": len(looks) - len(fixated)}
        )
        counts |= {"off_photo": self.gaze.off_photo(position)} if isinstance(self.gaze, GazeMaps) else {}
        return plain({"image": image, **counts, "scores": scores})

    def _sigma(self, position: int, looks: Looks | None, window: Window) -> tuple[float, float]:
        """In fractions of the window. Ready-made heatmaps state none, so the default stands in."""
        height, width = self.gaze.shape(position)
        across, down = looks.sigma if looks else cub_sigma(width, height) / np.array([width, height])
        return across / (window.right - window.left), down / (window.bottom - window.top)


def _each_against_the_rest(looks: Looks, shape: Shape, window: Window, shared: dict[str, Any]) -> dict[str, float]:
    """How well the other viewers' heatmap predicts each viewer, averaged with every fixation counting once."""
    viewers = [own for _, own in looks.by_viewer()]
    if len(viewers) < 2:
        return {}
    total, rows, weights = np.zeros(shape), [], []
    rest = np.empty(shape, np.float32)
    for own in viewers:
        total += own.draw(shape, window)
    for own in viewers:
        if len(fixated := pixels_under(in_window(own.points, window), shape)):
            heatmap = own.draw(shape, window)
            np.maximum(np.subtract(total, heatmap, out=rest), 0, out=rest)
            rows.append(list(GazeTarget(heatmap, fixated, **shared).score(rest).values()))
            weights.append(len(fixated))
    return dict(zip(METRICS, np.average(rows, axis=0, weights=weights), strict=True))
