"""The audit's prediction of how people will read each method's maps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regard.data.images import ImageSet, Sample
from regard.errors import RegardError, some_of
from regard.faithfulness.scorer import Explained
from regard.reader.columns import fold
from regard.reader.fitted import Stimulus, load_reader
from regard.reader.pictures import Picture


def as_shown(values: np.ndarray, sample: Sample) -> Picture:
    return Picture(values.clip(0), "input", sample.window)


class AuditReader:
    def __init__(self, source: Any, images: ImageSet, class_names: Sequence[str] | None) -> None:
        self.fitted = load_reader(source)
        self.fitted.check_drawings()
        self._studied = {at: image for image in self.fitted.stimuli if (at := images.find(image)) is not None}
        if not self._studied:
            raise RegardError(
                f"None of the images in {images.name} is in the reader's study, which has "
                f"{some_of(self.fitted.stimuli)}. Priors and drawings belong to their images, so audit those."
            )
        self.positions = list(self._studied)
        self._names = [fold(name) for name in class_names or ()]
        stimuli = [self.fitted.stimuli[image] for image in self._studied.values()]
        offered = dict.fromkeys(fold(name) for stimulus in stimuli for name in stimulus.classes)
        named = any(name in self._names or name.isdecimal() for name in offered)
        if not named and all(stimulus.target is None for stimulus in stimuli):
            raise RegardError(
                f"The reader's study offers the classes {some_of(offered)}, and the model has none of those names. "
                "Name the model's classes with --model-classes."
            )

    def stimulus(self, sample: Sample) -> Stimulus:
        return self.fitted.stimuli[self._studied[sample.index]]

    def _place(self, stimulus: Stimulus, predicted: int) -> int | None:
        """Which of the study's options the model's prediction is. Priors and drawings hold for any model."""
        offered = [fold(name) for name in stimulus.classes]
        for name in (*self._names[predicted : predicted + 1], str(predicted)):
            if name in offered:
                return offered.index(name)
        return 0 if predicted == stimulus.target and offered[0] not in self._names else None

    def read(self, sample: Sample, n: int, explained: Mapping[str, Explained], scores: Any) -> dict[str, Any] | None:
        """The reading of image `n` of a batch, unless its maps explain something that people were not asked about."""
        image, stimulus = self._studied[sample.index], self.stimulus(sample)
        place = self._place(stimulus, scores.predicted)
        if place is None or any(made.targets[n] != scores.predicted for made in explained.values()):
            return None
        similarities = {
            name: self.fitted.similarities(image, [as_shown(made.maps[n], sample)] * len(stimulus.classes))
            for name, made in explained.items()
        }
        reading = self.fitted.reading(image, similarities, place)
        return reading | ({} if scores.label is None else {"right": scores.label == scores.predicted})
