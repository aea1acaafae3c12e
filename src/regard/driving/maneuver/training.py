"""Trains one fold in the paper's order: the flow predictor, each stream alone, and then their fusion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.data.results import StageProgress, in_stage
from regard.data.splits import Split
from regard.driving.maneuver.design import BOTH, TIMES, Preset
from regard.driving.maneuver.flow import colored
from regard.driving.maneuver.labels import MIRRORED
from regard.driving.maneuver.network import Anticipator
from regard.driving.maneuver.timelines import SeenClips
from regard.errors import RegardError
from regard.nn.training import class_metrics, fit, in_batches

_JITTER_STEPS = 2


@dataclass
class _Task:
    network: Anticipator
    seen: SeenClips
    preset: Preset
    split: Split
    stage: str

    def __len__(self) -> int:
        return len(self.split.train)

    def _mirrored(self, count: int, random: np.random.Generator) -> np.ndarray:
        return (random.random(count) < 0.5) & self.preset.flip

    def _validated(self, compute: Callable[[np.ndarray], Tensor], rows: np.ndarray) -> Tensor:
        return in_batches(compute, rows, self.preset.schedules[self.stage].batch_size)


class _Classifying(_Task):
    """Half the windows end near the maneuver and half anywhere, so that one model serves every second."""

    def batch(self, positions: np.ndarray, random: np.random.Generator) -> Any:
        rows, design = self.split.train[positions], self.seen.design
        reach = np.where(random.random(len(rows)) < 0.5, _JITTER_STEPS, -TIMES[0] * design.rate)
        ends = np.maximum(design.step_at(0) - random.integers(reach + 1), self.seen.clips["begins"].to_numpy()[rows])
        return rows, ends, self._mirrored(len(rows), random)

    def _logits(self, rows: np.ndarray, ends: Any, mirrored: np.ndarray | None = None) -> Tensor:
        head = self.network.heads[self.stage]
        windows = self.seen.windows(rows, ends, self.network.device, head.branches, mirrored)
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.stage == "cabin"):
            features = self.network.features(windows)
        return head(features)

    def _labels(self, rows: np.ndarray, mirrored: Any = False) -> Tensor:
        labels = self.seen.clips["label"].to_numpy()[rows]
        return torch.from_numpy(np.where(mirrored, MIRRORED[labels], labels)).to(self.network.device)

    def loss(self, module: Any, batch: Any, epoch: int) -> Tensor:
        rows, _, mirrored = batch
        logits = self._logits(*batch).float()
        weights, smoothing = logits.new_tensor(self.preset.class_weights), self.preset.label_smoothing
        return functional.cross_entropy(logits, self._labels(rows, mirrored), weights, label_smoothing=smoothing)

    def validate(self, module: Any) -> dict[str, float]:
        logits = self._validated(partial(self._logits, ends=self.seen.design.step_at(0)), self.split.val)
        return class_metrics(logits, self._labels(self.split.val))


def next_flow(
    network: Anticipator, seen: SeenClips, rows: np.ndarray, targets: Any, mirrored: np.ndarray | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """As pictures: the predicted flow of the target steps, the flow just before them, and their true flow."""
    before, upto = (seen.windows(rows, targets - back, network.device, ["road"], mirrored)["road"] for back in (1, 0))
    pictures = colored(before)
    return network.flow(pictures), pictures[:, -1], colored(upto[:, -1])


def predictable(seen: SeenClips) -> np.ndarray:
    """For each clip and step, whether there is flow both at it and just before it."""
    present = seen.timelines["road"].present
    return present & np.pad(present[:, :-1], ((0, 0), (1, 0)))


class _PredictingFlow(_Task):
    def batch(self, positions: np.ndarray, random: np.random.Generator) -> Any:
        rows = self.split.train[positions]
        allowed = predictable(self.seen)[rows]
        return rows, (random.random(allowed.shape) * allowed).argmax(axis=1), self._mirrored(len(rows), random)

    def _errors(self, rows: np.ndarray, *batch: Any) -> Tensor:
        predicted, _, true = next_flow(self.network, self.seen, rows, *batch)
        return (predicted.float() - true).square().mean(dim=(1, 2, 3))

    def loss(self, module: Any, batch: Any, epoch: int) -> Tensor:
        return self._errors(*batch).mean()

    def validate(self, module: Any) -> dict[str, float]:
        last = self.seen.design.step_at(0)
        return {"loss": self._validated(lambda rows: self._errors(rows, last), self.split.val).mean().item()}


def train_fold(
    network: Anticipator,
    seen: SeenClips,
    split: Split,
    preset: Preset,
    *,
    seed: int,
    checkpoint: Path,
    progress: StageProgress | None = None,
) -> pd.DataFrame:
    """A row for each stage and epoch. Each stage continues from `checkpoint`, with its name as the suffix."""
    histories = []
    stages = (*(["flow"] if network.flow else []), *seen.design.outputs)
    for stage in stages:
        task: Any = _Classifying(network, seen, preset, split, stage)
        if stage == "flow":
            moving = Split(*(rows[predictable(seen)[rows].any(axis=1)] for rows in split))
            if len(moving.train) < 2 or not len(moving.val):
                raise RegardError("The road videos are blank or too short to show motion. Pass --streams cabin.")
            module, task = network.flow, _PredictingFlow(network, seen, preset, moving, stage)
        elif stage == "cabin":
            module = nn.ModuleList([network.cabin, network.heads[stage]])
        else:
            module = network.heads[stage]
        if stage == BOTH:
            module.branches["road"].load_state_dict(network.heads["road"].branches["road"].state_dict())
        shown = in_stage(progress, stage)
        schedule, saved = preset.schedule(stage, len(task)), checkpoint.with_suffix(f".{stage}")
        history = fit(module, task, schedule, seed=seed, checkpoint=saved, progress=shown)
        histories.append(history.assign(stage=stage))
    return pd.concat(histories)
