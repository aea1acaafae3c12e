"""`Reader`: what a study leaves behind, which is enough to read any new map of its images."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from regard.data.arrays import StoredArray
from regard.data.files import save_arrays
from regard.data.framing import Window
from regard.data.results import plain, read_result
from regard.data.seeds import digest
from regard.errors import RegardError
from regard.reader.fit import ReaderFit
from regard.reader.model import cosine_similarity
from regard.reader.pictures import Picture, lined_up

FIT_KIND, DRAWINGS_FILE = "reader fit", "drawings.npz"


@dataclass(frozen=True)
class Stimulus:
    """One image of the study."""

    classes: list[str]  # with the AI's label first
    prior: list[float]  # none is 0
    right: bool | None
    drawings: Picture | None  # the mean for each class

    @property
    def target(self) -> int | None:
        """The class index that the study's map explained, if it said."""
        return self.drawings.target if self.drawings else None


@dataclass(frozen=True, repr=False)
class Reader:
    """A saved fit: lambda as `rate`, with its interval, and each image's classes, priors and drawings."""

    rate: float
    low: float
    high: float
    stimuli: Mapping[str, Stimulus]
    simulated: bool = False

    def __repr__(self) -> str:
        return f"Reader(lambda {self.rate:.2f}, {len(self.stimuli):,} images)"

    @classmethod
    def of(cls, fit: ReaderFit) -> "Reader":
        """An image needs no answers from the explanation group to be kept."""
        trials, drawings = fit.all_trials, fit.all_trials.drawings
        rows = zip(trials.images, trials.classes, trials.movable_prior(trials.measures), trials.right, strict=True)
        stimuli = {
            image: Stimulus(
                names, prior[: len(names)].tolist(), None if np.isnan(ok) else bool(ok), drawings.get(image)
            )
            for image, names, prior, ok in rows
            if not np.isnan(prior).any() and (image in drawings or not drawings)
        }
        return cls(fit.rate, fit.low, fit.high, stimuli, trials.simulated)

    @cached_property
    def has_drawings(self) -> bool:
        return any(stimulus.drawings for stimulus in self.stimuli.values())

    def check_drawings(self) -> None:
        if not self.has_drawings:
            raise RegardError(
                "This reader was fitted on a table of similarities, so it has no drawings to compare new maps with. "
                "Fit it with --drawings and --maps, or give regard reader predict a table with --similarities."
            )

    def similarities(self, image: str, explanation: Sequence[Picture]) -> list[float]:
        """The cosine between each class's mean drawing and its map."""
        drawings, found = self.stimuli[image].drawings, []
        assert drawings is not None
        for mean, shown in zip(drawings.values, explanation, strict=True):
            drawn, values = lined_up(drawings._replace(values=mean[None]), shown, image)
            found.append(float(cosine_similarity(drawn.ravel(), values.ravel())))
        return found

    def reading(self, image: str, similarities: Mapping[str, Sequence[float]], place: int = 0) -> dict[str, Any]:
        """What `ReaderPrediction` needs of an image, for a model that chose the class at `place`."""
        stimulus = self.stimuli[image]

        def chosen_first(values: Sequence[Any]) -> list[Any]:
            return [values[place], *values[:place], *values[place + 1 :]]

        return {
            "classes": chosen_first(stimulus.classes),
            "prior": chosen_first(stimulus.prior),
            "right": stimulus.right if place == 0 else None,
            "similarities": {method: chosen_first(values) for method, values in similarities.items()},
        }

    def rates(self) -> dict[str, Any]:
        return {"lambda": self.rate, "low": self.low, "high": self.high, "simulated": self.simulated}

    def describe(self) -> dict[str, Any]:
        """All but the drawings' pixels, as result.json holds it."""
        stimuli = {image: vars(each) | {"drawings": _framing(each.drawings)} for image, each in self.stimuli.items()}
        return plain({**self.rates(), "stimuli": stimuli})

    def _pixels(self) -> dict[str, Any]:
        return {str(at): each.drawings.values for at, each in enumerate(self.stimuli.values()) if each.drawings}

    def fingerprint(self) -> str:
        return digest(self.describe(), *self._pixels().values())

    def save_drawings(self, path: Path) -> None:
        save_arrays(path, self._pixels())


def _framing(drawings: Picture | None) -> dict[str, Any] | None:
    return drawings and {"geometry": drawings.geometry, "window": drawings.window, "target": drawings.target}


def load_reader(source: str | os.PathLike[str] | ReaderFit | Reader) -> Reader:
    """Open the folder that `regard reader fit` wrote."""
    if isinstance(source, ReaderFit | Reader):
        return source if isinstance(source, Reader) else Reader.of(source)
    folder = Path(source).expanduser()
    info, stimuli = read_result(folder, FIT_KIND), {}
    try:
        for at, (image, fields) in enumerate(info["stimuli"].items()):
            if drawings := fields["drawings"]:
                geometry, window, target = drawings["geometry"], drawings["window"], drawings["target"]
                values = StoredArray(folder / DRAWINGS_FILE, str(at))[...]
                drawings = Picture(values, geometry, window and Window(*window), target)
            stimuli[image] = Stimulus(**fields | {"drawings": drawings})
        rate, low, high = (np.nan if info[key] is None else float(info[key]) for key in ("lambda", "low", "high"))
        return Reader(rate, low, high, stimuli, info["simulated"])
    except (KeyError, TypeError, FileNotFoundError) as error:
        raise RegardError(f"The fit in {folder} is damaged or lacks {DRAWINGS_FILE}. Fit it again.") from error
