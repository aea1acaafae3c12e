"""Any timm model as a source of features."""

import math
from contextlib import ExitStack
from functools import partial
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.errors import RegardError
from regard.nn.hub import loading, timm_model


def resized(images: Tensor, side: int) -> Tensor:
    if images.shape[2:] == (side, side):
        return images
    return functional.interpolate(images, side, mode="bilinear", antialias=side < images.shape[2])


def published_settings(name: str) -> Any:
    """timm's record of a model's input size and normalization."""
    known = name.removeprefix("timm/")
    if not timm.is_model(known):
        raise RegardError(f"{name!r} is not a timm model. Name a backbone such as timm/resnet18.a1_in1k.")
    with loading(name):
        return timm.models.get_pretrained_cfg(known)


class Backbone(nn.Module):
    """Returns an (N, C, h, w) grid and (N, D) pooled features. A transformer of fixed size resizes what it is given.

    The grid holds the last block's input beside the final features: it keeps local detail that the last block trades
    for the pretraining classes.
    """

    def __init__(self, name: str, size: int, *, pretrained: bool) -> None:
        super().__init__()
        self.fixed_size = size if published_settings(name).fixed_input_size else None
        sized = {"img_size": size} if self.fixed_size else {}
        with loading(name):
            self.model = timm_model(name.removeprefix("timm/"), pretrained=pretrained, num_classes=0, **sized)
            self._last_block = _last_block(self.model.eval(), size)
        self.grid = nn.Identity()  # where Grad-CAM finds the grid
        self.depths = 2 if self._last_block else 1
        self.channels = self.depths * self.model.num_features
        self.width = getattr(self.model, "head_hidden_size", self.model.num_features)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        earlier: list[Tensor] = []
        with ExitStack() as hooks:
            if self._last_block:
                block = self.model.get_submodule(self._last_block)
                hooks.enter_context(block.register_forward_pre_hook(lambda _, inputs: earlier.append(inputs[0])))
            features = self.model.forward_features(resized(images, self.fixed_size) if self.fixed_size else images)
        grid = torch.cat([self._as_grid(each) for each in (*earlier, features)], dim=1)
        return self.grid(grid), self.model.forward_head(features)

    def _as_grid(self, features: Tensor) -> Tensor:
        if features.ndim == 4:
            return features.permute(0, 3, 1, 2) if getattr(self.model, "output_fmt", "") == "NHWC" else features
        side = math.isqrt(features.shape[1] - getattr(self.model, "num_prefix_tokens", 0))
        return features[:, -side * side :].mT.unflatten(2, (side, side))


def _last_block(model: Any, size: int) -> str | None:
    """The last block of a sequence whose input is shaped like the final features, if there is one."""
    shapes: list[tuple[str, Any]] = []

    def note(name: str, _: nn.Module, inputs: Any, __: Any) -> None:
        shapes.append((name, getattr(inputs[0], "shape", None) if inputs else None))

    with ExitStack() as hooks, torch.no_grad():
        for name, sequence in model.named_modules():
            if isinstance(sequence, nn.Sequential | nn.ModuleList) and len(sequence):
                key, block = list(sequence._modules.items())[-1]
                if block is not None and block._modules:
                    hooks.enter_context(block.register_forward_hook(partial(note, f"{name}.{key}")))
        final = model.forward_features(torch.zeros(1, 3, size, size)).shape
    return next((name for name, shape in reversed(shapes) if shape == final), None)
