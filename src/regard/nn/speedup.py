"""Faster copies of a model. The user's own is never changed, and a copy is used only if its outputs agree."""

import copy
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from regard.nn import winograd

_HOOK_TABLES = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def _is_grad_cam_hook(hook: Any) -> bool:
    return type(getattr(hook, "__self__", None)).__module__.startswith("pytorch_grad_cam")


def has_grad_cam_hooks(module: nn.Module) -> bool:
    return any(_is_grad_cam_hook(hook) for layer in module.modules() for hook in layer._forward_hooks.values())


def structural_copy(module: nn.Module, copies: dict[nn.Module, nn.Module] | None = None) -> nn.Module:
    """New layers that share the old ones' weights."""
    copies = {} if copies is None else copies
    if module not in copies:
        twin = copies[module] = object.__new__(type(module))
        twin.__dict__.update(module.__dict__)
        for table in ("_parameters", "_buffers", *_HOOK_TABLES):
            twin.__dict__[table] = copy.copy(module.__dict__[table])
        # pytorch-grad-cam leaves hooks on the model that keep every activation they ever see.
        for key in [key for key, hook in twin._forward_hooks.items() if _is_grad_cam_hook(hook)]:
            del twin._forward_hooks[key]
        twin.__dict__["_modules"] = {
            name: None if child is None else structural_copy(child, copies) for name, child in module._modules.items()
        }
    return copies[module]


def _is_hooked(layer: nn.Module) -> bool:
    return any(getattr(layer, table) for table in _HOOK_TABLES)


def _slots(module: nn.Module) -> Iterator[tuple[nn.Module, str, nn.Module]]:
    for parent in list(module.modules()):
        yield from ((parent, name, child) for name, child in list(parent._modules.items()) if child is not None)


def _after_norm(norm: nn.Module) -> nn.Module | None:
    """What remains of a batch norm once it is folded away, or None for a kind that we cannot fold."""
    if not isinstance(norm, nn.BatchNorm2d) or norm.running_var is None:
        return None
    if type(norm).__name__ == "BatchNormAct2d":  # timm's
        return nn.Sequential(norm.get_submodule("drop"), norm.get_submodule("act"))
    return nn.Identity() if type(norm) is nn.BatchNorm2d else None


@contextmanager
def tracing_norms(module: nn.Module) -> Iterator[dict[nn.Module, nn.Module]]:
    """Around one forward pass, finds the batch norms that can be folded, and the convolution that feeds each."""
    calls: Counter[Any] = Counter()  # of each layer, and of each norm on each convolution's output
    latest: list[Any] = [None, None, None]  # the last convolution, its output, and that output's version
    feeds: dict[nn.Module, nn.Module] = {}

    def note(layer: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> None:
        calls[layer] += 1
        if isinstance(layer, nn.Conv2d):
            latest[:] = layer, output, output._version
        elif inputs and inputs[0] is latest[1] and inputs[0]._version == latest[2]:
            feeds[layer] = latest[0]
            calls[layer, latest[0]] += 1

    with ExitStack() as hooks:
        for layer in module.modules():
            convolution = type(layer) is nn.Conv2d or type(layer).__name__ == "Conv2dSame"
            if (convolution or _after_norm(layer) is not None) and not _is_hooked(layer):
                hooks.enter_context(layer.register_forward_hook(note))
        yield feeds
    for norm in [
        norm for norm, convolution in feeds.items() if not calls[norm] == calls[convolution] == calls[norm, convolution]
    ]:
        del feeds[norm]


def folded_copy(module: nn.Module, feeds: dict[nn.Module, nn.Module]) -> nn.Module:
    """A channels-last copy in which each batch norm of `feeds` is part of its convolution."""
    copies: dict[nn.Module, Any] = {}
    twin = structural_copy(module, copies)
    remains = {}
    for old_norm, old_convolution in feeds.items():
        norm, convolution = copies[old_norm], copies[old_convolution]
        statistics = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
        with torch.no_grad():
            convolution.weight, convolution.bias = fuse_conv_bn_weights(
                convolution.weight, convolution.bias, *statistics
            )
        remains[norm] = _after_norm(norm)
    for parent, name, layer in _slots(twin):
        parent._modules[name] = remains.get(layer, layer)
        if isinstance(layer, nn.Conv2d) and "weight" in layer._parameters:
            weight = layer.weight.detach().contiguous(memory_format=torch.channels_last)
            layer.weight = nn.Parameter(weight, requires_grad=False)
    return twin.eval()


def with_winograd(module: nn.Module, passes: int) -> nn.Module | None:
    """A copy for a job of about `passes` images without gradients, or None if no layer would gain."""
    twin = structural_copy(module)
    slots: list[Any] = [slot for slot in _slots(twin) if winograd.suits(slot[2]) and not _is_hooked(slot[2])]
    for parent, name, layer in slots:
        parent._modules[name] = winograd.WinogradConv(layer, passes)
    return twin if slots else None
