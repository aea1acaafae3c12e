"""Adapts a user's own method: a Captum object, a pytorch-grad-cam object, or a function."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from regard.attribution.methods import Method
from regard.data.arrays import channels_first, to_numpy
from regard.data.framing import resample
from regard.errors import RegardError
from regard.nn.classifier import Classifier
from regard.nn.user_code import blaming


def adapt(name: str, explainer: Any, model: Classifier) -> Method:
    call: Any
    if isinstance(explainer, type):
        raise RegardError(f"The method {name!r} is a class. Pass an object of it, such as {name}(model).")
    if hasattr(explainer, "activations_and_grads"):
        call, normalized = partial(_call_grad_cam, explainer), _takes_normalized(name, explainer.model, model)
    elif hasattr(explainer, "attribute"):
        wrapped = getattr(explainer, "attribution_method", explainer).forward_func
        call, normalized = partial(_call_captum, explainer), _takes_normalized(name, wrapped, model)
    elif callable(explainer):
        call, normalized = partial(explainer, *([model] if _takes_model(explainer) else [])), False
    else:
        raise RegardError(
            f"The method {name!r} is a {type(explainer).__name__}. Give a method's name, a Captum or grad-cam object, "
            "or a function of (model, images, targets). Ready-made maps go to regard.road, or to maps= in an audit."
        )

    def method(inputs: Tensor, targets: Tensor) -> Tensor:
        given = inputs.clone() if normalized else model.denormalize(inputs)
        with blaming(f"The method {name!r}"), _gradients_kept(model):
            maps = to_numpy(call(given.requires_grad_(), targets))
        if maps.ndim not in (3, 4) or len(maps) != len(inputs):
            raise RegardError(
                f"For {len(inputs)} images the method {name!r} returned maps shaped {maps.shape}. "
                "Return (N, H, W) or (N, C, H, W)."
            )
        maps = maps.astype(np.result_type(maps.dtype, np.float32))
        shape: Any = tuple(inputs.shape[2:])
        return torch.from_numpy(np.array([[resample(plane, shape) for plane in channels_first(m)] for m in maps]))

    return method


def _takes_model(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return sum(p.default is p.empty for p in positional) != 2 or positional[0].name == "model"


def _takes_normalized(name: str, wrapped: Any, model: Classifier) -> bool:
    wrapped = getattr(wrapped, "__self__", wrapped)
    layers = list(wrapped.modules()) if isinstance(wrapped, nn.Module) else []
    if model.module in layers and any(isinstance(layer, Classifier) for layer in layers):
        return False
    same_either_way = not (model.mean.any() or (model.std != 1).any())
    if wrapped is model.module or (same_either_way and (model.module in layers or not layers)):
        return True
    raise RegardError(
        f"The method {name!r} was built on something other than this model. "
        "Build it on the Classifier or on its .module, or wrap it in a function."
    )


def _call_captum(explainer: Any, inputs: Tensor, targets: Tensor) -> Tensor:
    try:
        inspect.signature(explainer.attribute).bind(inputs, target=targets)
    except TypeError as error:
        raise RegardError(
            f"{type(explainer).__name__}.attribute is {error}. Wrap it in a function of (images, targets)."
        ) from None
    return explainer.attribute(inputs, target=targets)


def _call_grad_cam(explainer: Any, inputs: Tensor, targets: Tensor) -> np.ndarray:
    return explainer(inputs, [partial(_class_score, target) for target in targets.tolist()])


def _class_score(target: int, scores: Tensor) -> Tensor:
    return scores[..., target]


@contextmanager
def _gradients_kept(model: nn.Module) -> Iterator[None]:
    """Many explainers call backward(), which would overwrite the gradients of a model in training."""
    kept = [(parameter, parameter.grad) for parameter in model.parameters()]
    model.zero_grad()
    try:
        yield
    finally:
        for parameter, gradient in kept:
            parameter.grad = gradient
