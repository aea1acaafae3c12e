"""GAT's baselines, which mix pairs of images. Each returns the mixed images and soft labels."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import v2

MIXES = ("mixup", "cutmix", "snapmix")
_SNAPMIX_ALPHA = 5.0


def torchvision_mix(kind: str, images: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    return (v2.MixUp if kind == "mixup" else v2.CutMix)(num_classes=classes)(images, labels)


def _random_box(shape: torch.Size, share: float, random: np.random.Generator) -> tuple[slice, slice]:
    centers, halves = random.integers(0, shape), np.maximum(np.multiply(shape, share**0.5 / 2).astype(int), 1)
    rows, columns = (slice(max(center - half, 0), center + half) for center, half in zip(centers, halves, strict=True))
    return rows, columns


def snapmix(
    images: Tensor, labels: Tensor, classes: int, activation: Tensor, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """SnapMix (Huang et al., 2021): paste a box of one image into a box of another size in a second.

    Each label weighs as much as remains of its class activation map, so the weights need not sum to one.
    """
    shares = functional.interpolate(activation[:, None].float(), images.shape[2:], mode="bilinear")[:, 0]
    shares = shares - shares.amin(dim=(1, 2), keepdim=True) + 1e-12
    shares /= shares.sum(dim=(1, 2), keepdim=True)
    areas = random.beta(_SNAPMIX_ALPHA, _SNAPMIX_ALPHA, 2)
    (rows, columns), (from_rows, from_columns) = (_random_box(images.shape[2:], area, random) for area in areas)
    mixed = images.clone()
    hole = mixed[:, :, rows, columns]
    hole.copy_(
        functional.interpolate(images.roll(1, 0)[:, :, from_rows, from_columns], hole.shape[2:], mode="bilinear")
    )
    own = functional.one_hot(labels, classes).float()
    kept, given = 1 - shares[:, rows, columns].sum(dim=(1, 2)), shares[:, from_rows, from_columns].sum(dim=(1, 2))
    return mixed, own * kept[:, None] + (own * given[:, None]).roll(1, 0)
