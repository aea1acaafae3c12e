"""Small models and generated data with known answers."""

import numpy as np
import torch
from PIL import Image
from torch import nn

PATCH = (slice(4, 10), slice(3, 9))


class PatchReader(nn.Module):
    """Class 1 if one known patch is bright."""

    def forward(self, images):
        evidence = 12 * (images[:, :, PATCH[0], PATCH[1]].mean(dim=(1, 2, 3)) - 0.6)
        return torch.stack([-evidence, evidence], dim=1)


def patch_images(count=24, side=20, seed=0):
    images = np.random.default_rng(seed).uniform(0, 0.5, (count, 3, side, side)).astype(np.float32)
    images[:, :, PATCH[0], PATCH[1]] += 0.5
    return images


def patch_maps(count=24, side=20):
    maps = np.zeros((count, side, side), np.float32)
    maps[:, PATCH[0], PATCH[1]] = 1
    return maps


def small_cnn(channels=3, classes=4, seed=0, norm=True):
    torch.manual_seed(seed)

    def block(inputs, outputs, stride):
        batch_norm = nn.BatchNorm2d(outputs)
        batch_norm.running_mean.normal_(0, 0.1)
        batch_norm.running_var.uniform_(0.05, 0.2)
        return [nn.Conv2d(inputs, outputs, 3, stride, 1), *([batch_norm] if norm else []), nn.ReLU()]

    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(12, classes)]
    return nn.Sequential(*block(channels, 8, 1), *block(8, 12, 2), *head).eval()


class Through(nn.Module):
    """A model whose output goes through `change`."""

    def __init__(self, inner, change):
        super().__init__()
        self.inner, self.change = inner, change

    def forward(self, images):
        return self.change(self.inner(images))


def random_images(count=6, channels=3, shape=(16, 16), seed=0):
    return np.random.default_rng(seed).random((count, channels, *shape), np.float32)


def random_maps(count=6, shape=(16, 16), seed=1):
    return np.random.default_rng(seed).random((count, *shape), np.float32)


def save_photos(root, names, size=(24, 20)):
    """Blotchy photos, different for each name."""
    for seed, name in enumerate(names):
        colors = np.random.default_rng(seed).integers(0, 256, (5, 5, 3), dtype=np.uint8)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(colors).resize(size, Image.Resampling.BICUBIC).save(root / name)
    return root


def truncate(path):
    path.write_bytes(path.read_bytes()[:-60])


def hook_count(model):
    tables = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
    return sum(len(getattr(layer, table)) for layer in model.modules() for table in tables)
