"""CAM and Grad-CAM, for CNNs and for transformers."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from captum.attr import LayerGradCam, LayerGradientXActivation
from torch import Tensor, nn

from regard.attribution.layers import FeatureLayer, find_layer
from regard.data.framing import resample
from regard.errors import RegardError, UnsuitedMethodError, some_of
from regard.nn.runner import Runner
from regard.nn.speedup import structural_copy


class ClassActivation:
    """Shows Captum any layer's output as an (N, C, H, W) grid, which is the only layout that it handles."""

    def __init__(self, runner: Runner, layer: str | nn.Module | None) -> None:
        self._module: nn.Module = runner.module
        self._logits: Callable[[Tensor], Tensor] = runner.logits
        self._named = None
        if layer is not None:  # folding changes what single layers give, so a named one is read from the original
            name = _layer_name(runner.model.module, layer)
            self._module = structural_copy(runner.model.module)
            self._logits = lambda inputs: runner.model.reader.logits(self._module, inputs.clone())
            self._named = name, self._module.get_submodule(name)
        self._layers: dict[torch.Size, FeatureLayer] = {}
        self._tap = nn.Identity()
        self._example = runner.inputs([runner.example])
        self.layer_name = self._layer(self._example).name

    def _probe(self, like: Tensor, count: int) -> Tensor:
        """Noise rather than a user's image, so that the choice of layer does not depend on which came first."""
        noise = torch.randn(count, *like.shape[1:], generator=torch.Generator().manual_seed(0))
        return noise.to(like)

    def _layer(self, inputs: Tensor) -> FeatureLayer:
        if inputs.shape[1:] not in self._layers:
            self._layers[inputs.shape[1:]] = find_layer(self._module, self._logits, self._probe(inputs, 1), self._named)
        return self._layers[inputs.shape[1:]]

    def _tapped_logits(self, layer: FeatureLayer, inputs: Tensor) -> Tensor:
        calls = count(1)

        def reroute(_: nn.Module, __: Any, output: Tensor) -> Tensor:
            if next(calls) != layer.call:
                return output
            # Cutting the graph here leaves only the head to differentiate.
            grid = self._tap(layer.to_grid(output).detach().requires_grad_())
            return layer.from_grid(grid, output.detach()).clone()

        with layer.module.register_forward_hook(reroute):
            return self._logits(inputs.detach())

    def _weighted(self, inputs: Tensor, targets: Tensor, *, rectify: bool) -> Tensor:
        method = LayerGradCam(partial(self._tapped_logits, self._layer(inputs)), self._tap)
        return method.attribute(inputs, target=targets, relu_attributions=rectify).detach()

    def gradcam(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return _enlarged(self._weighted(inputs, targets, rectify=True), inputs)

    def cam(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Behind average pooling and a linear head, a position's gradient is the class's weights over the area."""
        coarse = self._weighted(inputs, targets, rectify=False)
        return _enlarged(coarse * coarse[0].numel(), inputs)

    def check_linear_head(self) -> None:
        forward = partial(self._tapped_logits, self._layer(self._example))
        method = LayerGradientXActivation(forward, self._tap, multiply_by_inputs=False)
        first, second = (method.attribute(probe[None], target=0).float() for probe in self._probe(self._example, 2))
        weights = first.mean(dim=(2, 3), keepdim=True)
        if max((first - weights).abs().max(), (second - weights).abs().max()) > 1e-2 * weights.abs().max():
            raise UnsuitedMethodError(
                "CAM needs a model that ends in global average pooling and one linear layer, and this one does not. "
                "Use gradcam, which generalizes it."
            )


def _enlarged(coarse: Tensor, inputs: Tensor) -> Tensor:
    shape: Any = tuple(inputs.shape[2:])
    return torch.from_numpy(np.stack([resample(grid[0], shape) for grid in coarse.float().cpu().numpy()])[:, None])


def _layer_name(module: nn.Module, layer: str | nn.Module) -> str:
    layers = dict(module.named_modules())
    for name, candidate in layers.items():
        if name and (candidate is layer or name == layer):
            return name
    close = get_close_matches(str(layer), layers, n=4) or list(layers)[:0:-1]
    raise RegardError(
        f"The model has no layer {str(layer)!r}. Use a name from named_modules(), such as {some_of(close)}."
    )
