"""CAM and Grad-CAM, for CNNs and for transformers."""

from collections.abc import Callable
from difflib import get_close_matches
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


def probe_like(inputs: Tensor, number: int) -> Tensor:
    """Noise rather than a user's image, so that the choice of layer does not depend on which came first."""
    return torch.randn(number, *inputs.shape[1:], generator=torch.Generator().manual_seed(0)).to(inputs)


class LayerTap:
    """Shows Captum any layer's output as an (N, C, H, W) grid, which is the only layout that it handles."""

    def __init__(self, logits: Callable[[Tensor], Tensor], layer: FeatureLayer) -> None:
        self._logits, self._layer, self._tap = logits, layer, nn.Identity()

    def _forward(self, inputs: Tensor) -> Tensor:
        calls, layer = count(1), self._layer

        def reroute(_: nn.Module, __: Any, output: Tensor) -> Tensor:
            if next(calls) != layer.call:
                return output
            # Cutting the graph here leaves only the head to differentiate.
            grid = self._tap(layer.to_grid(output).detach().requires_grad_())
            return layer.from_grid(grid, output.detach()).clone()

        with layer.module.register_forward_hook(reroute):
            return self._logits(inputs.detach())

    def weighted(self, inputs: Tensor, targets: Tensor, *, rectify: bool) -> Tensor:
        method = LayerGradCam(self._forward, self._tap)
        return method.attribute(inputs, target=targets, relu_attributions=rectify).detach()

    def gradient(self, inputs: Tensor) -> Tensor:
        method = LayerGradientXActivation(self._forward, self._tap, multiply_by_inputs=False)
        return method.attribute(inputs, target=0).float()


class ClassActivation:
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
        self._example = runner.inputs([runner.example])
        self.layer_name = self._layer(self._example).name

    def _layer(self, inputs: Tensor) -> FeatureLayer:
        if inputs.shape[1:] not in self._layers:
            self._layers[inputs.shape[1:]] = find_layer(self._module, self._logits, probe_like(inputs, 1), self._named)
        return self._layers[inputs.shape[1:]]

    def _tap(self, inputs: Tensor) -> LayerTap:
        return LayerTap(self._logits, self._layer(inputs))

    def gradcam(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return _enlarged(self._tap(inputs).weighted(inputs, targets, rectify=True), inputs)

    def _cam(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Behind average pooling and a linear head, a position's gradient is the class's weights over the area."""
        coarse = self._tap(inputs).weighted(inputs, targets, rectify=False)
        return _enlarged(coarse * coarse[0].numel(), inputs)

    def linear_cam(self) -> Callable[[Tensor, Tensor], Tensor]:
        """CAM, if the head is linear."""
        first, second = (self._tap(self._example).gradient(probe[None]) for probe in probe_like(self._example, 2))
        weights = first.mean(dim=(2, 3), keepdim=True)
        if max((first - weights).abs().max(), (second - weights).abs().max()) > 1e-2 * weights.abs().max():
            raise UnsuitedMethodError(
                "CAM needs a model that ends in global average pooling and one linear layer, and this one does not. "
                "Use gradcam, which generalizes it."
            )
        return self._cam


def _enlarged(coarse: Tensor, inputs: Tensor) -> Tensor:
    shape: Any = tuple(inputs.shape[2:])
    return torch.from_numpy(np.stack([resample(grid[0], shape) for grid in coarse.float().cpu().numpy()])[:, None])


def _layer_name(module: nn.Module, layer: str | nn.Module) -> str:
    layers = dict(module.named_modules())
    for name, candidate in layers.items():
        if name and (candidate is layer or name == layer):
            return name
    close = some_of(get_close_matches(str(layer), layers, n=4) or list(layers)[:0:-1])
    raise RegardError(f"The model has no layer {str(layer)!r}. Use a name from named_modules(), such as {close}.")
