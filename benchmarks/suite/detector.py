"""An untrained detector, so small that the work around it shows."""

import torch

import regard
from regard.nn.small import conv_block

_BOXES = torch.tensor([[0.1 * n, 0.1 * n, 0.1 * n + 0.3, 0.1 * n + 0.3] for n in range(6)])


def decode(features, shape):
    """The same six boxes in every image."""
    rows = torch.cat([_BOXES * torch.tensor(shape[::-1] * 2), torch.ones(6, 1), torch.zeros(6, 1)], dim=1)
    return [rows] * len(features)


def build():
    torch.manual_seed(0)
    module = torch.nn.Sequential(*conv_block(3, 16, 5, 4), *conv_block(16, 32, 3, 2), *conv_block(32, 64, 3, 2))
    return regard.Detector(module.eval(), "8", decode, size=128)
