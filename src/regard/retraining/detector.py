"""The imputation predictor: a small network that tells filled pixels from real ones."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.data.seeds import stream
from regard.data.splits import Split
from regard.faithfulness.imputers import Imputer
from regard.faithfulness.ranking import removed_count
from regard.nn.small import conv_block
from regard.nn.training import Schedule, fit, in_batches, seeded
from regard.retraining.stock import Stock, spread_over

DETECTORS = ("default", "paper")
STEPS = 300
_BATCH, _CROP, _WIDTH, _PAPER_WIDTH = 16, 32, 24, 128
_MOST_VALIDATED, _MOST_TESTED_PIXELS = 64, 2**21
_STEPS_PER_EPOCH = 100


class _Detector(nn.Module):
    """Also sees each pixel against its neighbors and its image's mean: a weak detector would clear any imputer."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        layers = [*conv_block(3 * channels, _WIDTH), *conv_block(_WIDTH, _WIDTH, 1), nn.Conv2d(_WIDTH, 1, 1)]
        self.layers = nn.Sequential(*layers)

    def forward(self, images: Tensor, means: Tensor) -> Tensor:
        detail = images - functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
        return self.layers(torch.cat([images - 0.5, images - means, 10 * detail], dim=1))


class _PaperDetector(nn.Module):
    def __init__(self, channels: int, fraction: float) -> None:
        super().__init__()
        self.near, self.own = nn.Conv2d(channels, _PAPER_WIDTH, 3, padding=1), nn.Conv2d(channels, _PAPER_WIDTH, 1)
        self.hidden, self.last = nn.Conv2d(_PAPER_WIDTH, _PAPER_WIDTH, 1), nn.Conv2d(_PAPER_WIDTH, 1, 1)
        nn.init.constant_(self.last.bias, math.log(fraction / (1 - fraction)))  # type: ignore[arg-type]

    def forward(self, images: Tensor, means: Tensor) -> Tensor:
        centered = images - 0.5
        return self.last(self.hidden(self.near(centered).sigmoid() + self.own(centered).sigmoid()).sigmoid())


@dataclass
class _Detection:
    stock: Stock
    split: Split
    imputer: Imputer
    fraction: float
    seed: int
    device: torch.device

    def __len__(self) -> int:
        return _STEPS_PER_EPOCH * _BATCH

    def _filled(self, rows: np.ndarray, random: np.random.Generator) -> list[Tensor]:
        """Images with random pixels filled, their channel means, and the masks."""
        samples, pixels = self.stock.samples(rows), self.stock.example.pixels[0].size
        ranks = np.stack([random.permutation(pixels) for _ in rows]).reshape(len(rows), *samples[0].shape)
        masks = ranks < removed_count(self.fraction, pixels)
        filled = self.imputer.fill_samples(samples, list(masks), int(random.integers(2**31)))
        parts = filled, filled.mean(axis=(2, 3), keepdims=True), masks[:, None].astype(np.float32)
        return [torch.from_numpy(part).to(self.device) for part in parts]

    def batch(self, positions: np.ndarray, random: np.random.Generator) -> list[Tensor]:
        """A batch of tiles. A large image gives several, so that it is not filled for the sake of one."""
        sides = [min(side, _CROP) for side in self.stock.example.shape]
        each = min(self.stock.example.pixels[0].size // math.prod(sides), _BATCH // 2)
        filled, means, masks = self._filled(random.choice(self.split.train, -(-_BATCH // each)), random)
        both, tiles = torch.cat([filled, masks], dim=1), []
        for n in range(_BATCH):
            top, left = (random.integers(whole - side + 1) for whole, side in zip(both.shape[2:], sides, strict=True))
            tiles.append(both[n // each, :, top : top + sides[0], left : left + sides[1]])
        stacked = torch.stack(tiles)
        return [stacked[:, :-1], means.repeat_interleave(each, dim=0)[:_BATCH], stacked[:, -1:]]

    def loss(self, module: nn.Module, batch: list[Tensor], epoch: int) -> Tensor:
        return functional.binary_cross_entropy_with_logits(module(*batch[:2]), batch[2])

    @torch.no_grad()
    def errors(self, module: nn.Module, rows: np.ndarray) -> Tensor:
        """For each image, the share of its pixels that are called wrongly."""
        random = stream(self.seed, "held-out masks")

        def wrong(part: np.ndarray) -> Tensor:
            filled, means, masks = self._filled(part, random)
            return ((module(filled, means) > 0) != masks).float().mean(dim=(1, 2, 3)).cpu()

        return in_batches(wrong, rows, max(1, self.stock.step // 16))

    def validate(self, module: nn.Module) -> dict[str, float]:
        rows = spread_over(self.split.val, min(_MOST_VALIDATED, self.stock.step))
        return {"loss": float(self.errors(module, rows).mean())}


def tested_rows(stock: Stock, split: Split) -> np.ndarray:
    """Two million pixels measure an error well enough."""
    return spread_over(split.test, max(_MOST_VALIDATED, _MOST_TESTED_PIXELS // stock.example.pixels[0].size))


def detection_errors(
    stock: Stock,
    split: Split,
    imputer: Imputer,
    fraction: float,
    *,
    detector: str,
    steps: int,
    seed: int,
    device: torch.device,
) -> np.ndarray:
    """Train a detector on random masks of this fraction, and return its error on each of `tested_rows`."""
    channels = len(stock.example.pixels)
    with seeded(seed, "detector"):
        module = _PaperDetector(channels, fraction) if detector == "paper" else _Detector(channels)
    module = module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    task = _Detection(stock, split, imputer, fraction, seed, device)
    fit(module, task, Schedule(-(-steps // _STEPS_PER_EPOCH), _BATCH, 0.02, "adam", choose_by="loss"), seed=seed)
    return task.errors(module, tested_rows(stock, split)).numpy()
