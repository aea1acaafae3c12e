"""The grid head of Rong et al., "Where and What: Driver Attention-based Object Detection" (2022)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.data.framing import Shape
from regard.nn.gaze_head import unit_range

MAP_SHAPE = (36, 64)
LOOKED_AT = 0.15  # of a gaze map's peak
_POOLED, _CHANNELS, _HIDDEN = (6, 10), 16, 256
_FILL_SCALE = 16  # cells are filled in at 576x1024
_BLUR_RADIUS = 2


class GridHead(nn.Module):
    """From (N, T, C, h, w) features, oldest first, to a logit for each cell. Only the LSTM reads more than the last."""

    down: Tensor
    across: Tensor

    def __init__(self, channels: int, grid: Shape, *, lstm: bool = False) -> None:
        super().__init__()
        self.grid, width = grid, _CHANNELS * _POOLED[0] * _POOLED[1]
        self.narrow = nn.Conv2d(channels, _CHANNELS, 1)
        self.lstm = nn.LSTM(width, _HIDDEN, batch_first=True) if lstm else None
        self.cells = nn.Linear(_HIDDEN if lstm else width, grid[0] * grid[1])
        for name, cells, pixels in zip(("down", "across"), grid, MAP_SHAPE, strict=True):
            self.register_buffer(name, _spreading(cells, pixels), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        # Pooling commutes with the 1x1 convolution, and is cheaper first. It shrinks the paper's unit noise.
        pooled = functional.adaptive_avg_pool2d(features.flatten(0, 1), _POOLED)
        if self.training:
            pooled = pooled + torch.randn_like(pooled) * min(1, pooled.numel() / features.numel()) ** 0.5
        steps = self.narrow(pooled).reshape(*features.shape[:2], -1)
        steps = steps if self.lstm is None else self.lstm(steps)[0]
        return self.cells(steps[:, -1]).view(-1, *self.grid)

    def smooth(self, logits: Tensor) -> Tensor:
        """(N, 36, 64) maps that sum to one."""
        blurred = self.down.T @ logits.sigmoid() @ self.across
        return blurred.flatten(1).softmax(dim=1).view_as(blurred)


def _spreading(cells: int, pixels: int) -> Tensor:
    """The paper's fill, resize, unpadded blur and zero border along one axis, as a (cells, pixels) matrix."""
    filled = torch.eye(cells)[:, None, torch.arange(pixels * _FILL_SCALE) * cells // (pixels * _FILL_SCALE)]
    kernel = (-(torch.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1) ** 2) / 4).softmax(dim=0)  # sigma is the root of 2
    blurred = functional.conv1d(functional.interpolate(filled, pixels, mode="linear"), kernel[None, None])
    return functional.pad(blurred[:, 0], (_BLUR_RADIUS, _BLUR_RADIUS))


def grid_labels(maps: Tensor, grid: Shape) -> Tensor:
    """1 for each cell that holds more than an even share of the pixels that were looked at."""
    # Whole numbers, so that a cell with exactly its share is never rounded up. A pixel on an edge counts in part.
    down, across = (
        torch.eye(cells).repeat_interleave(pixels, dim=1).view(cells, pixels, cells).sum(dim=2)
        for cells, pixels in zip(grid, maps.shape[1:], strict=True)
    )
    marked = (unit_range(maps) > LOOKED_AT).float()
    return (down @ marked @ across.T > marked.sum(dim=(1, 2), keepdim=True)).float()
