"""Predicts where people look from a grid of image features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.data.framing import Shape

GAZE_SIDE = 28  # of the predicted map; gaze is too smooth to gain from more


class GazeHead(nn.Module):
    """From (N, C, h, w) features to a log density of this `shape`. The channels may come from several `depths`."""

    def __init__(self, channels: int, depths: int = 1, shape: Shape = (GAZE_SIDE, GAZE_SIDE)) -> None:
        super().__init__()
        self.shape = shape
        self.layers = nn.Sequential(
            nn.GroupNorm(depths, channels, affine=False),  # layers differ a hundredfold in the scale of their features
            nn.Dropout2d(0.2),
            nn.Conv2d(channels, 64, 1),
            nn.ReLU(),
            nn.Conv2d(64, 32, 3, padding=1),
            nn.ReLU(),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Conv2d(32, 1, 3, padding=1),
        )
        self.prior = nn.Parameter(torch.zeros(1, 1, 7, 7))  # where people look whatever the image

    def forward(self, grid: Tensor) -> Tensor:
        seen, prior = (
            functional.interpolate(part, self.shape, mode="bilinear") for part in (self.layers(grid), self.prior)
        )
        return functional.log_softmax((seen + prior).flatten(1).float(), dim=1).view(-1, *self.shape)


def as_density(maps: Tensor, shape: int | Shape = GAZE_SIDE) -> Tensor:
    """(N, H, W) maps as densities of this shape, or side. A blank map stays blank."""
    small = functional.adaptive_avg_pool2d(maps[:, None].float(), shape)[:, 0]
    return small / small.sum(dim=(1, 2), keepdim=True).clamp_min(1e-30)


def gaze_loss(log_density: Tensor, maps: Tensor) -> Tensor:
    """The mean KL divergence from each map to its prediction. Blank maps, as of images without gaze, do not count."""
    truth = as_density(maps, (log_density.shape[1], log_density.shape[2]))
    return functional.kl_div(log_density, truth, reduction="sum") / truth.sum().clamp_min(1)


def unit_range(maps: Tensor) -> Tensor:
    """Scale each (H, W) map to run from 0 to 1. A constant one becomes blank."""
    raised = maps - maps.amin(dim=(-2, -1), keepdim=True)
    return raised / raised.amax(dim=(-2, -1), keepdim=True).clamp_min(1e-30)
