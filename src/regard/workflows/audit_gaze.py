"""The audit's comparison with human attention."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regard.data.images import Sample
from regard.gaze import GazeReference
from regard.workflows.with_gaze import GAZE


class AuditGaze:
    def __init__(self, maps: Mapping[str, Any]) -> None:
        self.reference = GazeReference(maps[GAZE])

    def compare(self, sample: Sample, maps: Mapping[str, np.ndarray]) -> dict[str, Any]:
        models = {name: values for name, values in maps.items() if name != GAZE}
        return self.reference.compare(sample.id, sample.shape, sample.window, models)
