"""GAIN's game as a task for the one training loop, and the error of any imputer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from regard.data.seeds import stream
from regard.faithfulness.controls import random_mask
from regard.faithfulness.imputers import Imputer
from regard.nn.gain_networks import Discriminator, Generator
from regard.retraining.stock import Stock
from regard.stats.intervals import estimate_mean

CROP = 64


def _random_crops(pixels: np.ndarray, side: int, random: np.random.Generator) -> np.ndarray:
    """From each of (N, C, H, W) images, a square of at most this side."""
    tops, lefts = (random.integers(max(1, length - side + 1), size=len(pixels)) for length in pixels.shape[2:])
    return np.stack([image[:, y : y + side, x : x + side] for image, y, x in zip(pixels, tops, lefts, strict=True)])


class Players(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.generator, self.discriminator = Generator(channels), Discriminator(channels)


@dataclass
class GainTask:
    """Both players take one step together. Each loss reaches only its own player's weights."""

    stock: Stock
    train: np.ndarray
    val: np.ndarray
    error_weight: float
    hint_rate: float
    device: torch.device

    def __len__(self) -> int:
        return len(self.train)

    def _draw(self, rows: np.ndarray, random: np.random.Generator) -> list[Tensor]:
        images = _random_crops(self.stock.pixels(rows), CROP, random)
        removed = np.stack([random_mask(images.shape[2:], random) for _ in rows])[:, None]
        noise, hinted = random.standard_normal(images.shape, np.float32), random.random(removed.shape) < self.hint_rate
        return [torch.from_numpy(each).to(self.device) for each in (images, removed, noise, hinted)]

    def batch(self, positions: np.ndarray, random: np.random.Generator) -> list[Tensor]:
        return self._draw(self.train[positions], random)

    def loss(self, module: Players, batch: list[Tensor], epoch: int) -> Tensor:
        images, removed, noise, hinted = batch
        drawn, truth = module.generator(images, removed, noise), removed.float()
        seen = torch.cat([4 * torch.where(removed, drawn, images) - 2, (2 * truth - 1) * hinted], dim=1)
        telling = functional.binary_cross_entropy_with_logits(module.discriminator(seen.detach()), truth)
        fixed = {name: weights.detach() for name, weights in module.discriminator.named_parameters()}
        fooling = (functional.softplus(functional_call(module.discriminator, fixed, seen)) * truth).mean()
        return telling + fooling + self.error_weight * ((drawn - images) ** 2 * ~removed).mean()

    def validate(self, module: Players) -> dict[str, float]:
        """The squared error on removed pixels, under the same masks in every epoch."""
        random, total, count = stream(0, "validation"), 0.0, 0
        for start in range(0, len(self.val), self.stock.step):
            images, removed, noise, _ = self._draw(self.val[start : start + self.stock.step], random)
            errors = (module.generator(images, removed, noise).clamp(0, 1) - images) ** 2
            total, count = total + float((errors.mean(dim=1, keepdim=True) * removed).sum()), count + int(removed.sum())
        return {"loss": total / max(count, 1)}


def fill_errors(stock: Stock, rows: np.ndarray, imputers: Sequence[Imputer], seed: int) -> pd.DataFrame:
    """Each imputer's mean squared error on the removed pixels, under the same random masks, with its 95% interval."""
    errors: dict[str, list[float]] = {imputer.name: [] for imputer in imputers}
    for samples in stock.batches(rows):
        masks = np.stack([random_mask(sample.shape, stream(seed, sample.key, "error")) for sample in samples])
        for imputer in imputers:
            squares = (imputer.fill_samples(samples, list(masks), seed) - np.stack([s.pixels for s in samples])) ** 2
            errors[imputer.name] += (squares.mean(axis=1).sum(axis=(1, 2)) / masks.sum(axis=(1, 2)).clip(1)).tolist()
    groups = None if stock.images.groups is None else np.asarray(stock.images.groups)[rows]
    rows_of = [(name, *estimate_mean(each, groups)[:3]) for name, each in errors.items()]
    return pd.DataFrame(rows_of, columns=["imputer", "error", "low", "high"])
