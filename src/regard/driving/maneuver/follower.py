"""Follows a drive step by step. It holds five seconds of features and nothing else, however long the drive."""

from collections import deque
from collections.abc import Mapping

import numpy as np
from torch import Tensor

from regard.data.video import Frame
from regard.driving.maneuver.network import Anticipator
from regard.driving.maneuver.senses import Senses
from regard.driving.maneuver.timelines import timeline_of, windows_of


class Follower:
    def __init__(self, network: Anticipator, road_fps: float) -> None:
        self._network, self._senses, self._road_fps = network, Senses(network), road_fps
        steps = network.design.steps
        self._seen: dict[str, deque[Tensor | None]] = {s: deque([None] * steps, steps) for s in network.design.streams}

    def step(self, frames: Mapping[str, Frame]) -> dict[str, np.ndarray]:
        """Each output's probabilities, given the next frames. They are NaN while a stream has shown nothing."""
        timelines = {}
        for stream, frame in frames.items():
            seen, senses = self._seen[stream], self._senses
            seen.append(senses.cabin([frame.pixels])[0] if stream == "cabin" else senses.road(frame, self._road_fps))
            timelines[stream] = timeline_of([list(seen)], senses.blank(stream))
        windows = windows_of(timelines, np.array([0]), np.array([self._network.design.step_at(0)]))
        found = self._network({stream: window.to(self._network.device) for stream, window in windows.items()})
        blind = {stream for stream, timeline in timelines.items() if not timeline.present.any()}
        return {
            output: values[0].cpu().numpy() * (np.nan if blind & self._network.heads[output].branches.keys() else 1)
            for output, values in found.items()
        }
