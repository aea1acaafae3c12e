"""Gaze Augmentation Training, as a transform and a loss that also fit into a user's own training code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.errors import RegardError
from regard.guidance.windows import WindowPlan, gaze_windows


@dataclass(frozen=True)
class GazeCrops:
    """Crops the most looked-at windows and resizes them to half the image's sides.

    Call it after the image and its map have had the same crop and flip.
    """

    plan: WindowPlan = WindowPlan()

    def __call__(self, images: Tensor, maps: Tensor) -> Tensor:
        """From (N, C, H, W) images and (N, H, W) maps to (N, crops, C, H/2, W/2); or the same without N."""
        if images.ndim == 3 and maps.ndim == 2:
            return self(images[None], maps[None])[0]
        if images.ndim != 4 or tuple(maps.shape) != (len(images), *images.shape[2:]):
            raise RegardError(
                f"Images shaped {tuple(images.shape)} need one map each of the same height and width, "
                f"not maps shaped {tuple(maps.shape)}."
            )
        half = images.shape[2] // 2, images.shape[3] // 2
        crops = [
            functional.interpolate(image[None, :, top:bottom, left:right], half, mode="bilinear")
            for image, boxes in zip(images, gaze_windows(maps, self.plan).tolist(), strict=True)
            for left, top, right, bottom in boxes
        ]
        return torch.cat(crops).unflatten(0, (len(images), -1))


def gat_loss(
    model: Callable[[Tensor], Tensor], images: Tensor, crops: Tensor, labels: Tensor, has_gaze: Tensor | None = None
) -> Tensor:
    """Cross-entropy on the images plus its mean on their crops, so that all of an image's crops weigh as one image.

    `has_gaze` marks the images whose crops count.
    """
    loss = functional.cross_entropy(model(images), labels)
    if has_gaze is not None:
        crops, labels = crops[has_gaze], labels[has_gaze]
    if not len(crops):
        return loss
    with _statistics_kept(model):
        on_crops = functional.cross_entropy(model(crops.flatten(0, 1)), labels.repeat_interleave(crops.shape[1]))
    return loss + on_crops * len(crops) / len(images)


@contextmanager
def _statistics_kept(model: object) -> Iterator[None]:
    """The model is tested on whole images, so batch norm's running statistics must not drift toward the crops'."""
    layers = model.modules() if isinstance(model, nn.Module) else ()
    norms = [
        layer for layer in layers if isinstance(layer, nn.BatchNorm2d) and layer.track_running_stats and layer.training
    ]
    try:
        for norm in norms:
            norm.track_running_stats = False
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True
