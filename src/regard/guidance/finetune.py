"""Trains a whole network on augmented photos."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from regard.data.splits import Split
from regard.errors import RegardError
from regard.guidance.gat import GazeCrops, gat_loss
from regard.guidance.guide_maps import GuideMaps
from regard.guidance.mixing import MIXES, snapmix, torchvision_mix
from regard.guidance.recipes import Variant
from regard.guidance.workbench import Workbench
from regard.nn.backbone import Backbone
from regard.nn.gaze_head import gaze_loss, unit_range
from regard.nn.networks import GuidedNet, Network
from regard.nn.parallel import splitting, spread
from regard.nn.training import NEW_LAYER_BOOST, class_metrics, fit, in_batches

_MIXED_SHARE = 0.5  # of the batches


class FineTuner:
    """The training loop's task, for one run. A team's processes each read and run their part of every batch."""

    def __init__(
        self, bench: Workbench, network: Network, maps: GuideMaps | None, label: str, checkpoint: Path
    ) -> None:
        self._bench, self._maps, self._label, self._checkpoint = bench, maps, label, checkpoint
        self._network: Any = network
        self._recipe, self._design = bench.recipe, network.architecture

    def train(self, variant: Variant, split: Split, seed: int, start: Network | None) -> pd.DataFrame:
        self._variant, self._split = variant, split
        network, schedule = self._network, self._recipe.schedule
        if start is not None:
            for backbone in network.branches().values():
                backbone.load_state_dict(start.backbone.state_dict())
            schedule = replace(schedule, epochs=self._recipe.fusion_epochs or schedule.epochs)
        rates = {network.head: schedule.lr * self._recipe.new_layer_boost}
        if getattr(network, "gaze_head", None) is not None:
            rates[network.gaze_head] = schedule.lr * NEW_LAYER_BOOST
        progress, team = self._bench.stage(f"{self._label}: training"), self._bench.team
        with self._splitting():
            return fit(
                network,
                self,
                schedule,
                seed=seed,
                rates=rates,
                checkpoint=self._checkpoint,
                progress=progress,
                team=team,
            )

    def _splitting(self) -> AbstractContextManager[None]:
        return splitting(self._bench.team, [each for each in self._network.children() if isinstance(each, Backbone)])

    def _read(self, rows: np.ndarray, with_maps: bool, random: np.random.Generator | None = None) -> Sequence[Tensor]:
        """Pixels and maps on the device: of random crops, or without `random` of the center."""

        def read(part: slice) -> list[Tensor]:
            pixels, windows = self._bench.photos(self._design).batch(rows, self._recipe.smallest_crop, random, part)
            guides = self._maps if with_maps else None
            maps = guides.cut(rows[part], self._design.size, windows) if guides else torch.zeros(len(pixels), 1, 1)
            return [pixels.to(self._bench.device), maps.to(self._bench.device)]

        return spread(self._bench.team, len(rows), read)

    def __len__(self) -> int:
        return len(self._split.train)

    def batch(self, positions: np.ndarray, random: np.random.Generator) -> tuple[Any, ...]:
        rows, recipe, device = self._split.train[positions], self._recipe, self._bench.device
        pixels, maps = self._read(rows, True, random)
        if recipe.flip:
            flipped = torch.from_numpy(random.random(len(rows)) < 0.5)
            pixels[flipped], maps[flipped] = pixels[flipped].flip(-1), maps[flipped].flip(-1)
        if recipe.color_jitter:
            changes = random.uniform(-recipe.color_jitter, recipe.color_jitter, (2, len(rows), 1, 1, 1))
            brightness, contrast = 1 + torch.from_numpy(changes).to(pixels)
            grey = pixels.mean(dim=(1, 2, 3), keepdim=True)
            pixels = (brightness * (grey + contrast * (pixels - grey))).clamp_(0, 1)
        labels = torch.from_numpy(self._bench.labels[rows]).to(device)
        return self._bench.normalized(pixels, self._design), maps, labels, random

    def loss(self, module: Any, batch: tuple[Any, ...], epoch: int) -> Tensor:
        images, maps, labels, random = batch
        guide, recipe = self._variant.guide, self._recipe
        if isinstance(module, GuidedNet):
            known = None if guide == "kfn-predicted" or module.gaze_head is None else maps
            logits, log_density = module.view_logits(images, known)
            loss = functional.cross_entropy(logits.mT, labels[:, None].expand(-1, logits.shape[1]))
            return loss if module.gaze_head is None else loss + gaze_loss(log_density, maps)
        if guide == "gat" and epoch >= recipe.epochs_without_crops:
            guides = functional.threshold(unit_range(maps), recipe.map_threshold or 0, 0)
            return gat_loss(module, images, GazeCrops(recipe.crops)(images, guides), labels, maps.flatten(1).any(dim=1))
        if guide in MIXES and random.random() < _MIXED_SHARE:
            classes = len(self._design.classes)
            if guide == "snapmix":
                images, labels = snapmix(images, labels, classes, self._activation(images, labels), random)
            else:
                images, labels = torchvision_mix(guide, images, labels, classes)
        return functional.cross_entropy(module(images), labels)

    @torch.no_grad()
    def _activation(self, images: Tensor, labels: Tensor) -> Tensor:
        """Each image's class activation map."""
        network = self._network.eval()
        grid = network.backbone(images)[0].chunk(network.backbone.depths, dim=1)[-1]
        weights = network.head.weight[labels]
        network.train()
        if weights.shape[1] != grid.shape[1]:
            raise RegardError("SnapMix needs a backbone whose pooled features are its grid's mean. Use cutmix.")
        return torch.einsum("nchw,nc->nhw", grid, weights)

    def validate(self, module: Any) -> dict[str, float]:
        rows = self._split.val
        logits = self._logits(rows, self._variant.tests_with_maps)
        return class_metrics(logits, torch.from_numpy(self._bench.labels[rows]).to(logits.device))

    def logits(self, rows: np.ndarray, known: bool) -> Tensor:
        with self._splitting():
            return self._logits(rows, known)

    @torch.no_grad()
    def _logits(self, rows: np.ndarray, known: bool) -> Tensor:
        def classify(part: np.ndarray) -> Tensor:
            pixels, maps = self._read(part, known)
            return self._network(self._bench.normalized(pixels, self._design), *([maps] if known else []))

        return in_batches(classify, rows, self._recipe.schedule.batch_size)
