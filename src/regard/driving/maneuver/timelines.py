"""What was seen at each step, and the fixed-length windows that predictions are made from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from regard.driving.maneuver import flow
from regard.driving.maneuver.design import FLOWS_SEEN, Design


class Timeline(NamedTuple):
    values: Tensor  # (clips, views, steps, ...). A cabin's second view is of the mirrored video.
    present: np.ndarray  # (clips, steps)

    def windows(self, rows: np.ndarray, ends: np.ndarray, length: int, views: np.ndarray | int = 0) -> Tensor:
        """The `length` steps up to each end, and nothing after it. A missing step repeats the one before it.

        Steps before the first that is present repeat that one, so no window shows how long its clip is.
        """
        steps = np.arange(self.present.shape[1])
        known = self.present[rows] & (steps <= ends[:, None])
        held = np.maximum.accumulate(np.where(known, steps, known.argmax(axis=1)[:, None]), axis=1)
        taken = np.take_along_axis(held, (ends[:, None] + np.arange(1 - length, 1)).clip(0), axis=1)
        values = self.values[rows[:, None], np.broadcast_to(views, rows.shape)[:, None].copy(), taken]
        values[~known.any(axis=1)] = 0
        return values


def timeline_of(views: Sequence[Sequence[Tensor | None]], blank: Tensor) -> Timeline:
    """One clip's."""
    values = torch.stack([torch.stack([blank if each is None else each for each in view]) for view in views])
    return Timeline(values[None], np.array([[each is not None for each in views[0]]]))


def windows_of(
    timelines: Mapping[str, Timeline], rows: np.ndarray, ends: np.ndarray, mirrored: np.ndarray | None = None
) -> dict[str, Tensor]:
    mirrored = np.zeros(len(rows), bool) if mirrored is None else mirrored
    windows = {}
    if cabin := timelines.get("cabin"):
        windows["cabin"] = cabin.windows(rows, ends, cabin.present.shape[1], mirrored.astype(int))
    if road := timelines.get("road"):
        windows["road"] = flows = road.windows(rows, ends, FLOWS_SEEN).float()
        flows[mirrored] = flow.mirrored(flows[mirrored])
    return windows


@dataclass(frozen=True)
class SeenClips:
    """`clips` has the columns clip, label, recording, content (a digest for each stream) and begins (a step)."""

    design: Design
    clips: pd.DataFrame
    timelines: Mapping[str, Timeline]
    skipped: Mapping[str, str]

    def windows(
        self,
        rows: np.ndarray,
        ends: np.ndarray | int,
        device: torch.device,
        streams: Collection[str] = (),
        mirrored: np.ndarray | None = None,
    ) -> dict[str, Tensor]:
        chosen = {stream: self.timelines[stream] for stream in streams or self.timelines}
        found = windows_of(chosen, rows, np.broadcast_to(ends, rows.shape), mirrored)
        return {stream: window.to(device) for stream, window in found.items()}
