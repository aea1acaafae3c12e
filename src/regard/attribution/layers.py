"""Finds the layer for CAM and Grad-CAM, and the grid of positions in its output."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from regard.data.framing import Shape
from regard.errors import UnsuitedMethodError

_MAX_EXTRA_TOKENS = 16  # class, distillation and register tokens


@dataclass(frozen=True)
class FeatureLayer:
    """One call of one layer, and how its output holds a grid."""

    name: str
    module: nn.Module
    call: int  # a layer such as a ReLU may be called several times
    layout: str  # "channels-first", "channels-last" or "tokens"
    grid: Shape

    def to_grid(self, output: Tensor) -> Tensor:
        if self.layout == "tokens":
            return output[:, -math.prod(self.grid) :].mT.unflatten(2, self.grid)
        return output.permute(0, 3, 1, 2) if self.layout == "channels-last" else output

    def from_grid(self, grid: Tensor, output: Tensor) -> Tensor:
        if self.layout == "tokens":
            return torch.cat([output[:, : -math.prod(self.grid)], grid.flatten(2).mT], dim=1)
        return grid.permute(0, 2, 3, 1) if self.layout == "channels-last" else grid


def _token_grid(tokens: int, image: Shape, patches: Shape | None) -> Shape | None:
    """The largest grid that fits: the patch embedding's, or that grid merged as in Swin."""
    if patches:
        grids = [(-(-patches[0] // 2**merges), -(-patches[1] // 2**merges)) for merges in range(6)]
    else:
        grids = [(image[0] // side, image[1] // side) for side in range(1, min(image) + 1)]
    return next((grid for grid in grids if 0 <= tokens - math.prod(grid) <= _MAX_EXTRA_TOKENS), None)


def _layout(module: nn.Module, output: Tensor, image: Shape, patches: Shape | None) -> tuple[str, Shape | None]:
    if output.ndim == 3:
        return "tokens", _token_grid(output.shape[1], image, patches) if output.shape[2] > 1 else None
    _, first, second, third = output.shape

    def misfit(height: int, width: int) -> float:
        return abs(math.log(height * image[1] / (width * image[0])))

    if misfit(first, second) == misfit(second, third):
        last = type(module) in (nn.LayerNorm, nn.Linear)
    else:
        known = isinstance(module, nn.Conv2d | nn.BatchNorm2d) or (second, third) in ((1, 1), patches)
        last = not known and misfit(first, second) < misfit(second, third)
    return ("channels-last", (first, second)) if last else ("channels-first", (second, third))


def _outside_attention(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    for name, child in module.named_children():
        kind = type(child).__name__
        if not (kind.endswith(("Attention", "Attn")) or "Adaptive" in kind or "AttentionPool" in kind):
            yield prefix + name, child
            yield from _outside_attention(child, f"{prefix}{name}.")


def find_layer(
    module: nn.Module, logits: Callable[[Tensor], Tensor], probe: Tensor, named: tuple[str, nn.Module] | None = None
) -> FeatureLayer:
    """The last layer whose output is a grid of positions that the logits depend on.

    In a CNN or Swin that is the last before pooling. In a ViT that reads its class token, the patches stop mattering
    after the last attention, so it is the norm before that attention.
    """
    image: Any = tuple(probe.shape[2:])
    names = {layer: name for name, layer in ([named] if named else _outside_attention(module))}
    calls: Counter[nn.Module] = Counter()
    seen: list[tuple[FeatureLayer, Tensor]] = []
    patches: Any = None

    def note(layer: nn.Module, _: Any, output: Any) -> None:
        nonlocal patches
        calls[layer] += 1
        if not (isinstance(output, Tensor) and output.requires_grad and output.ndim in (3, 4) and len(output) == 1):
            return
        if isinstance(layer, nn.Conv2d) and math.prod(output.shape[2:]) > 1:
            patches = tuple(output.shape[2:])
        layout, grid = _layout(layer, output, image, patches)
        if layer in names and grid and math.prod(grid) > 1:
            seen.append((FeatureLayer(names[layer], layer, calls[layer], layout, grid), output))

    with ExitStack() as hooks:
        for layer in module.modules():
            if (layer in names or isinstance(layer, nn.Conv2d)) and not isinstance(layer, torch.jit.ScriptModule):
                hooks.enter_context(layer.register_forward_hook(note))
        scores = logits(probe.requires_grad_())
    if seen and scores.requires_grad:
        mixed = (scores * torch.linspace(1, 2, scores.shape[1]).to(scores) ** 3).sum()
        gradients = torch.autograd.grad(mixed, [output for _, output in seen], allow_unused=True)
        for (found, _), gradient in zip(reversed(seen), reversed(gradients), strict=True):
            if gradient is not None and found.to_grid(gradient).any():
                return found
    subject = f"The layer {named[0]!r} does not give" if named else "No layer of this model gives"
    raise UnsuitedMethodError(
        f"{subject} a grid of positions that the prediction depends on, which CAM and Grad-CAM need. "
        "Name a layer that does (--layer), or use ixg, ig or occlusion."
    )
