"""What all runs on one data set share: decoded photos, backbones and frozen features."""

import copy
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from regard.data.images import ImageSet, InputSpec
from regard.data.labels import class_indices
from regard.data.results import Progress, StageProgress, in_stage
from regard.data.seeds import digest
from regard.data.splits import Split, training_splits
from regard.guidance.features import FrozenFeatures
from regard.guidance.photo_cache import PhotoCache
from regard.guidance.recipes import Recipe
from regard.nn.backbone import Backbone
from regard.nn.networks import Architecture, Network
from regard.nn.team import SOLO, Team
from regard.nn.training import seeded


class Workbench:
    def __init__(
        self,
        images: ImageSet,
        recipe: Recipe,
        first: Architecture,
        folder: Path,
        device: torch.device,
        progress: StageProgress | None = None,
        team: Team = SOLO,
    ) -> None:
        self.team = team
        self.images, self.recipe, self.folder, self.device, self._progress = images, recipe, folder, device, progress
        self._photos: dict[InputSpec, PhotoCache] = {}
        self._backbones: dict[int, Backbone] = {}
        self._features: dict[int, FrozenFeatures] = {}
        self._first = first
        self._backbone(first.size)  # a model that does not load is refused before any photo is read
        self.any_photos = self.photos(first)
        self.usable = np.array(list(self.any_photos.stored))

    def stage(self, name: str) -> Progress | None:
        return in_stage(self._progress, name)

    def photos(self, design: Architecture) -> PhotoCache:
        if design.spec not in self._photos:
            self._photos[design.spec] = PhotoCache(self.images, design.spec, self.folder, self.stage("Reading photos"))
        return self._photos[design.spec]

    def _backbone(self, size: int) -> Backbone:
        if size not in self._backbones:
            with seeded(0, "backbone"):
                backbone = Backbone(self.recipe.model, size, pretrained=self.recipe.pretrained)
            self._backbones[size] = backbone.eval().requires_grad_(not self.recipe.freeze).to(self.device)
        return self._backbones[size]

    def features(self, design: Architecture) -> FrozenFeatures:
        if design.size not in self._features:
            self._features[design.size] = FrozenFeatures(self._backbone(design.size), design.size, self.folder)
        return self._features[design.size]

    def network(self, design: Architecture, seed: int) -> Network:
        """A new one, on a backbone of its own unless that is frozen."""
        with seeded(seed, "new layers"):
            if self.recipe.freeze:
                return design.build(self._backbone(design.size)).to(self.device).eval()
            if self.recipe.pretrained:
                backbone = copy.deepcopy(self._backbone(design.size))
            else:
                backbone = Backbone(self.recipe.model, design.size, pretrained=False)
            return design.build(backbone).to(self.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def normalized(self, pixels: Tensor, design: Architecture) -> Tensor:
        pixels = pixels.to(self.device)
        mean, std = (pixels.new_tensor(values)[:, None, None] for values in (design.mean, design.std))
        return (pixels - mean).div_(std)

    def inputs(self, design: Architecture, rows: np.ndarray) -> Tensor:
        """Center crops, as the finished model will get them."""
        return self.normalized(self.photos(design).batch(rows)[0], design)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return self._labelled[0]

    @cached_property
    def labels(self) -> np.ndarray:
        """Each image's class index; -1 for an unreadable image."""
        return self._labelled[1]

    @cached_property
    def _labelled(self) -> tuple[tuple[str, ...], np.ndarray]:
        return class_indices(self.images, self.any_photos.labels)

    def splits(self, seed: int) -> list[Split]:
        contents = self.any_photos.contents
        return training_splits(self.images, self.classes, self.labels, contents, folds=self.recipe.folds, seed=seed)

    def fingerprint(self) -> dict[str, str]:
        photos = self.any_photos
        stored = [(self.images.ids[row], photos.labels[row], content) for row, content in photos.contents.items()]
        weights = self._backbone(self._first.size).state_dict().values()
        return {
            "images": digest(stored, self.images.groups, self.images.splits),
            "backbone": digest(*(value.cpu().numpy() for value in weights)),
        }
