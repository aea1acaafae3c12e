"""The built-in methods. Each takes normalized inputs and target classes, and returns (N, C or 1, H, W)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from captum.attr import InputXGradient, IntegratedGradients, Occlusion
from torch import Tensor

from regard.attribution.branch_cam import BranchActivation
from regard.attribution.cam import ClassActivation
from regard.attribution.guided import guided_backprop
from regard.data.maps import CHANNEL_RULES
from regard.errors import RegardError, UnsuitedMethodError, check_choice, check_count
from regard.nn.runner import Runner

Method = Callable[[Tensor, Tensor], Tensor]

_OCCLUSION_WINDOWS_PER_SIDE = 7
_SAMPLES, _NOISE_SHARE = 15, 0.15
_PAPER_ENSEMBLES = {"gb": (100, 1.0)}  # samples and noise; the paper's other ensembles use the line below
_PAPER_ENSEMBLE = (15, 0.2)


@dataclass(frozen=True)
class MethodSettings:
    steps: int = 50
    samples: int | None = None
    sample_noise: float | None = None  # in normalized units, as in Captum
    layer: Any = None
    channels: str = "sum"
    preset: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("The number of integration steps", self.steps, 2, 10_000)
        check_count("The seed", self.seed, 0)
        check_choice("channel rule", self.channels, CHANNEL_RULES)
        if self.preset is not None:
            check_choice("preset", self.preset, ["paper"])
        if self.samples is not None:
            check_count("The number of noise samples", self.samples, 1, 100_000)
        if self.sample_noise is not None and not 0 <= self.sample_noise < float("inf"):
            raise RegardError(f"The sample noise is a standard deviation, 0 or more, not {self.sample_noise}.")

    def ensemble(self, base: str, normalized_span: float) -> tuple[int, float]:
        """The number of noisy passes and the noise's standard deviation, for an input with this range."""
        paper = _PAPER_ENSEMBLES.get(base, _PAPER_ENSEMBLE)
        samples, noise = paper if self.preset else (_SAMPLES, _NOISE_SHARE * normalized_span)
        return self.samples or samples, noise if self.sample_noise is None else self.sample_noise


class BuiltIns:
    def __init__(self, runner: Runner, settings: MethodSettings) -> None:
        self._runner, self._settings = runner, settings
        self.layer_name: str | None = None

    @cached_property
    def _activation(self) -> ClassActivation | BranchActivation:
        kind = BranchActivation if hasattr(self._runner.module, "second_views") else ClassActivation
        activation = kind(self._runner, self._settings.layer)
        self.layer_name = activation.layer_name
        return activation

    def get(self, name: str) -> Method:
        """The method, or an UnsuitedMethodError before any long work starts."""
        if name == "occlusion":
            return self._occlusion
        if name == "gradcam":
            return self._activation.gradcam
        if name == "cam":
            return self._activation.linear_cam()
        example = self._runner.inputs([self._runner.example])
        if not self._runner.logits(example.requires_grad_()).requires_grad:
            raise UnsuitedMethodError(f"{name} needs gradients, and this model passes none back. Use occlusion.")
        if name == "gb":
            guided_backprop(self._runner, example, torch.zeros(1, dtype=torch.long, device=example.device))
            return partial(guided_backprop, self._runner)
        return self._input_x_gradient if name == "ixg" else self._integrated_gradients

    def _input_x_gradient(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return InputXGradient(self._runner.logits).attribute(inputs.requires_grad_(), target=targets)

    def _integrated_gradients(self, inputs: Tensor, targets: Tensor) -> Tensor:
        batch = self._runner.batch_size((inputs.shape[2], inputs.shape[3]))
        method = IntegratedGradients(lambda path: self._runner.logits(path.to(inputs.dtype)))
        return method.attribute(inputs, target=targets, n_steps=self._settings.steps, internal_batch_size=batch)

    def _occlusion(self, inputs: Tensor, targets: Tensor) -> Tensor:
        channels, height, width = inputs.shape[1:]
        window = [max(1, round(side / _OCCLUSION_WINDOWS_PER_SIDE)) for side in (height, width)]
        drops = Occlusion(self._runner.logits).attribute(
            inputs,
            sliding_window_shapes=(channels, *window),
            strides=(channels, *((side + 1) // 2 for side in window)),
            target=targets,
            perturbations_per_eval=max(1, self._runner.batch_size((height, width)) // len(inputs)),
        )
        return drops[:, :1]  # a window covers all channels, so they are equal
