"""Guided backpropagation through every form of ReLU: module or function, in place or reused.

Captum's version hooks nn.ReLU modules only, and gives a plain gradient wherever a model calls the function.
"""

from typing import Any

import torch
from captum.attr import Saliency
from torch import Tensor
from torch.overrides import TorchFunctionMode

from regard.errors import UnsuitedMethodError
from regard.nn.runner import Runner


class _GuidedRelus(TorchFunctionMode):
    """While active, each ReLU and ReLU6 passes back only positive gradients."""

    count = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        is_relu6 = name == "hardtanh" and kwargs.get("min_val", args[1] if len(args) > 1 else -1) == 0
        if not (is_relu6 or name in ("relu", "relu_", "relu6")):
            return func(*args, **kwargs)
        result = func(*args, **kwargs)
        if result.requires_grad:
            self.count += 1
            result.register_hook(torch.relu)
        return result


def guided_backprop(runner: Runner, inputs: Tensor, targets: Tensor) -> Tensor:
    relus = _GuidedRelus()

    def forward(batch: Tensor) -> Tensor:
        with relus:
            return runner.logits(batch)

    gradient = Saliency(forward).attribute(inputs.requires_grad_(), target=targets, abs=False)
    if not relus.count:
        raise UnsuitedMethodError(
            "Guided backprop changes how gradients pass through ReLUs, and this model shows none, so it would be a "
            "plain gradient. Use ixg or ig."
        )
    return gradient
