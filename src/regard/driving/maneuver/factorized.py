"""The light cabin network: a ResNet split into frozen stages over space and trained blocks over time.

Each frame passes the costly part once, however many windows and epochs it is in.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_REDUCED, _WIDTH, _SPANS = 16, 32, 3


class FrameMoments(nn.Module):
    """From (N, 3, H, W) levels of 0 to 255 to each early feature's strength and center, which follow the head."""

    def __init__(self, resnet: Any) -> None:
        super().__init__()
        self.scales: Tensor
        settings = resnet.pretrained_cfg
        self.register_buffer("scales", 255 * torch.tensor([settings["mean"], settings["std"]]).view(2, 3, 1, 1))
        names = ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2")
        self.stages = nn.Sequential(*map(resnet.get_submodule, names)).requires_grad_(False)
        self.width = 3 * resnet.feature_info[2]["num_chs"]

    def forward(self, frames: Tensor) -> Tensor:
        features = self.stages((frames - self.scales[0]) / self.scales[1])
        energy = features.square()
        profiles = (energy.mean(dim=2), energy.mean(dim=3))
        total = profiles[0].mean(dim=2) + 1e-3
        centers = [(each * torch.linspace(-1, 1, each.shape[2]).to(each)).mean(dim=2) / total for each in profiles]
        return torch.cat([features.mean(dim=(2, 3)), *centers], dim=1)


def _over_time(inputs: int, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv1d(inputs, _WIDTH, 3, 1, dilation, dilation, bias=False, padding_mode="replicate")
    return nn.Sequential(convolution, nn.BatchNorm1d(_WIDTH))


class TemporalResNet(nn.Module):
    """From (N, T, C) moments to a vector. It sees only how they change, not who drives or where the camera is."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(
            nn.BatchNorm1d(channels, eps=1e-8, affine=False), nn.Dropout1d(0.3), nn.Conv1d(channels, _REDUCED, 1)
        )
        self.stem = _over_time(2 * _REDUCED)
        self.blocks = nn.ModuleList(
            nn.Sequential(_over_time(_WIDTH, dilation), nn.ReLU(), _over_time(_WIDTH, dilation)) for dilation in (1, 2)
        )
        self.width = (1 + _SPANS) * _WIDTH

    def forward(self, moments: Tensor) -> Tensor:
        changes = (moments - moments.mean(dim=1, keepdim=True)).transpose(1, 2)
        if self.training:  # some drivers move more than others
            changes = changes * (0.3 * torch.randn_like(changes[:, :1, :1])).exp()
        poses = self.reduce(changes)
        features = self.stem(torch.cat([poses, 2 * poses.diff(dim=2, prepend=poses[..., :1])], dim=1)).relu()
        for block in self.blocks:
            features = (features + block(features)).relu()
        return torch.cat([features.amax(dim=2), functional.adaptive_avg_pool1d(features, _SPANS).flatten(1)], dim=1)
