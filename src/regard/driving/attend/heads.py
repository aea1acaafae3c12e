"""The gaze heads behind one interface, with the mean map that each is measured against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.data.framing import Shape
from regard.errors import RegardError, check_choice, check_count
from regard.nn.gaze_head import GazeHead, gaze_loss, unit_range
from regard.nn.grid_head import MAP_SHAPE, GridHead, grid_labels

T = TypeVar("T")

HEADS = ("conv", "grid", "grid-lstm")
_PAPER_GRID, _PAPER_HISTORY, _LONGEST_HISTORY = (16, 16), 8, 64


@dataclass(frozen=True)
class HeadDesign:
    kind: str = "conv"
    grid: Shape | None = None
    history: int = 1  # frames that the head reads, `1 / rate` seconds apart
    rate: float | None = None

    def steps(self, seen: Sequence[tuple[float, T]]) -> list[T]:
        """What the head reads for the last of these timed frames. As in the paper, that one stands in for any gap."""
        (now, latest), gap = seen[-1], 1 / (self.rate or 1)
        chosen = []
        for back in range(self.history - 1, 0, -1):
            error, nearest = min((abs(now - back * gap - time), at) for at, (time, _) in enumerate(seen))
            chosen.append(seen[nearest][1] if error <= gap / 2 else latest)
        return [*chosen, latest]

    @property
    def seconds(self) -> float:
        """How far back `steps` looks."""
        return 0 if self.history == 1 else (self.history - 0.5) / (self.rate or 1)


def design_head(kind: str, grid: int | Sequence[int] | None, history: int | None, rate: float | None) -> HeadDesign:
    check_choice("head", kind, HEADS)
    if kind == "conv" and grid is not None:
        raise RegardError("The conv head has no grid. Pass --head grid, or leave --grid out.")
    if kind != "grid-lstm" and history is not None:
        raise RegardError(f"The {kind} head reads one frame. Pass --head grid-lstm, or leave --history out.")
    if kind == "conv":
        return HeadDesign()
    rows, columns = _PAPER_GRID if grid is None else grid if isinstance(grid, Sequence) else (grid, grid)
    check_count("The grid's height", rows, 2, MAP_SHAPE[0])
    check_count("The grid's width", columns, 2, MAP_SHAPE[1])
    if kind == "grid":
        return HeadDesign(kind, (rows, columns))
    if rate is None:
        raise RegardError("The grid-lstm head learns from videos, and these are separate photos. Pass --head grid.")
    history = _PAPER_HISTORY if history is None else history
    check_count("The history", history, 1, _LONGEST_HISTORY)
    return HeadDesign(kind, (rows, columns), history, rate)


class AttentionHead(nn.Module):
    """From (N, T, C, h, w) features to (N, 36, 64) maps that run from 0 to 1."""

    mean_map: Tensor

    def __init__(self, design: HeadDesign, channels: int, layers: int) -> None:
        super().__init__()
        self.design, self.channels = design, channels
        self.net: GazeHead | GridHead = (
            GazeHead(channels, layers, MAP_SHAPE)
            if design.grid is None
            else GridHead(channels, design.grid, lstm=design.kind == "grid-lstm")
        )
        self.register_buffer("mean_map", torch.zeros(MAP_SHAPE))

    def stack(self, batch: Sequence[Sequence[Tensor]]) -> Tensor:
        """The (C, h, w) features of each example's steps. Those of another shape are stretched to the first's."""
        shape = batch[0][-1].shape[1:]
        frames = [
            each if each.shape[1:] == shape else functional.interpolate(each[None].float(), shape, mode="bilinear")[0]
            for steps in batch
            for each in steps
        ]
        return torch.stack(frames).to(self.mean_map.device).float().unflatten(0, (len(batch), -1))

    def loss(self, features: Tensor, gaze: Tensor) -> Tensor:
        if isinstance(self.net, GazeHead):
            return gaze_loss(self.net(features[:, -1]), gaze.to(features.device))
        labels = grid_labels(gaze, self.net.grid).to(features.device)
        return functional.binary_cross_entropy_with_logits(self.net(features), labels)

    def forward(self, features: Tensor) -> Tensor:
        if isinstance(self.net, GazeHead):
            return unit_range(self.net(features[:, -1]).exp())
        return unit_range(self.net.smooth(self.net(features)))


def as_scored(gaze: Tensor) -> Tensor:
    """(N, H, W) gaze as the maps that heads are scored against."""
    return unit_range(functional.adaptive_avg_pool2d(gaze, MAP_SHAPE))
