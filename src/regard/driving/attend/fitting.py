"""Trains a head on cached features, and scores it beside the mean map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from regard.data.images import ImageSet
from regard.data.map_metrics import GazeTarget
from regard.data.results import Progress
from regard.data.splits import Split, training_splits
from regard.driving.attend.cache import Entry, FrameCache
from regard.driving.attend.heads import AttentionHead, HeadDesign, as_scored
from regard.driving.attend.scores import MAP_METRICS, OBJECT_COLUMNS, box_maxima, is_central
from regard.errors import RegardError
from regard.nn.gaze_head import unit_range
from regard.nn.grid_head import LOOKED_AT, MAP_SHAPE
from regard.nn.training import PairTask, Schedule, fit, seeded

PAPER_SCHEDULE = Schedule(40, 64, 0.01, "adam", weight_decay=1e-4, drops=(10, 20, 30), choose_by="loss")
CONV_SCHEDULE = Schedule(15, 8, 3e-3, weight_decay=0.05, choose_by="loss")
_CONV_EXAMPLES = 150_000  # a large set needs fewer epochs
_KL_FLOOR = 1e-7 * math.prod(MAP_SHAPE)  # the paper adds 1e-7 to each pixel; the grid head's border is zero
_FEWEST_GROUPS = 3


class Scored(NamedTuple):
    frames: pd.DataFrame
    objects: pd.DataFrame


@dataclass(frozen=True)
class Examples:
    """Cached frames, those of each clip together and in order."""

    cache: FrameCache
    entries: Sequence[Entry]

    def split(self, name: str, seed: int) -> Split:
        """The set's own splits, or new ones that keep groups together. Copies of held-out frames are not trained on."""
        clips = [entry.clip for entry in self.entries]
        groups, splits = [clip.group for clip in clips], [clip.split or "train" for clip in clips]
        if len(set(groups)) < _FEWEST_GROUPS:
            raise RegardError(
                f"Fitting needs at least {_FEWEST_GROUPS} videos or photos with gaze, to train, validate and test on, "
                f"and {name} has {len(set(groups))}. Add more."
            )
        frames = ImageSet([e.id for e in self.entries], lambda _: (None, None), name, groups=groups, splits=splits)
        contents = {row: entry.pixels for row, entry in enumerate(self.entries)}
        return training_splits(frames, ["frame"], np.zeros(len(frames), int), contents, seed=seed)[0]

    def features(self, head: AttentionHead, rows: Sequence[int] | np.ndarray) -> Tensor:
        return head.stack([[self.cache.features(e) for e in head.design.steps(self._past(head, r))] for r in rows])

    def _past(self, head: AttentionHead, row: int) -> list[tuple[float, Entry]]:
        now, first = self.entries[row], row
        while first and self.entries[first - 1].clip is now.clip:
            if now.time - self.entries[first - 1].time > head.design.seconds:
                break
            first -= 1
        return [(entry.time, entry) for entry in self.entries[first : row + 1]]

    def gaze(self, rows: Sequence[int] | np.ndarray) -> Tensor:
        return self.cache.gaze([self.entries[row] for row in rows])

    @torch.no_grad()
    def maps(self, head: AttentionHead, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The predicted and the true map. One frame at a time, so that its neighbors' shapes do not matter."""
        return head(self.features(head, [row]))[0].cpu().numpy(), as_scored(self.gaze([row]))[0].numpy()

    def score(
        self, head: AttentionHead, rows: np.ndarray, confidence: float, progress: Progress | None = None
    ) -> Scored:
        mean_map, frames, objects = head.mean_map.cpu().numpy(), [], []
        for done, row in enumerate(rows, 1):
            entry, (predicted, truth) = self.entries[row], self.maps(head, row)
            target = GazeTarget(truth, uniform=_KL_FLOOR, rank=False)
            scores = [each[name] for each in map(target.score, (predicted, mean_map)) for name in MAP_METRICS]
            frames.append((entry.id, entry.clip.group, *scores))
            boxes = self.cache.objects(entry)
            boxes = boxes[boxes[:, 4] >= confidence]
            maxima = [box_maxima(values, boxes) for values in (predicted, mean_map, truth)]
            corners = boxes[:, :4] * np.tile([entry.width, entry.height], 2)
            place = np.full(len(boxes), done - 1)
            objects.append(np.column_stack([place, corners, boxes[:, 4:], *maxima, is_central(mean_map, boxes)]))
            if progress:
                progress(done, len(rows))
        by_frame = pd.DataFrame(
            frames, columns=["frame", "group", *MAP_METRICS, *(f"baseline_{m}" for m in MAP_METRICS)]
        )
        columns = ["place", *OBJECT_COLUMNS, "score", "baseline_score", "gaze", "central"]
        found = pd.DataFrame(np.concatenate(objects), columns=columns)
        owners = by_frame[["frame", "group"]].iloc[found.pop("place").astype(int)].reset_index(drop=True)
        region = np.where(found.pop("central"), "center", "periphery")
        return Scored(by_frame, owners.join(found).assign(attended=found["gaze"] > LOOKED_AT, region=region))


def usual_schedule(design: HeadDesign, frames: int, epochs: int | None = None) -> Schedule:
    if design.kind == "conv":
        usual = min(CONV_SCHEDULE.epochs, math.ceil(_CONV_EXAMPLES / frames))
        return replace(CONV_SCHEDULE, epochs=usual if epochs is None else epochs)
    if epochs is None:
        return PAPER_SCHEDULE
    return replace(PAPER_SCHEDULE, epochs=epochs, drops=tuple(math.ceil(epochs * part / 4) for part in (1, 2, 3)))


def fit_head(
    examples: Examples,
    split: Split,
    design: HeadDesign,
    schedule: Schedule,
    *,
    seed: int,
    progress: Progress | None = None,
) -> tuple[AttentionHead, pd.DataFrame]:
    """The head with its best epoch's weights and the training frames' mean map, and a row for each epoch."""
    looker, channels = examples.cache.looker, len(examples.cache.features(examples.entries[0]))
    with seeded(seed, "attention head"):
        head = AttentionHead(design, channels, len(looker.detector.layer_names))
    for row in split.train:
        head.mean_map += as_scored(examples.gaze([row]))[0]
    head.mean_map = unit_range(head.mean_map)
    head.to(looker.device)

    def pairs(rows: np.ndarray) -> tuple[Tensor, Tensor]:
        return examples.features(head, rows), examples.gaze(rows)

    task = PairTask(pairs, AttentionHead.loss, split.train, split.val, schedule.batch_size)
    return head, fit(head, task, schedule, seed=seed, progress=progress)
