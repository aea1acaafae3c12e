"""Batch norm over the images of all processes. torch's SyncBatchNorm runs on no CPU, and misses timm's own layers."""

from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class SharedBatchNorm(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_batch_norm if func is functional.batch_norm else func)(*args, **(kwargs or {}))


def _batch_norm(
    values: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if not training:
        return functional.batch_norm(values, running_mean, running_var, weight, bias, training, momentum, eps)
    mean, variance, count = _moments(values.detach())
    if running_mean is not None and running_var is not None:
        running_mean.lerp_(mean, momentum)
        running_var.lerp_(variance * count / (count - 1), momentum)
    weight, bias = torch.ones_like(mean) if weight is None else weight, torch.zeros_like(mean) if bias is None else bias
    return _Normalize.apply(values, weight, bias, mean, variance, count, eps)


def _moments(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mean, variance = (each.double() for each in torch.batch_norm_update_stats(values.float(), None, None, 0))
    sums = torch.stack([torch.ones_like(mean), mean, variance + mean**2]) * (values.numel() // len(mean))
    distributed.all_reduce(sums)
    mean, squares = sums[1:] / sums[0]
    return mean.float(), (squares - mean**2).clamp_min(0).float(), sums[0].float()


class _Normalize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Any) -> Tensor:
        values, weight, bias, mean, variance, count, ctx.eps = given
        ctx.save_for_backward(values, weight, mean, (variance + ctx.eps).rsqrt(), count)
        return functional.batch_norm(values, mean, variance, weight, bias, eps=ctx.eps)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (values, weight, mean, inverse_std, count) = gradients, ctx.saved_tensors
        _, of_weight, of_bias = torch.ops.aten.native_batch_norm_backward(
            gradient, values, weight, None, None, mean, inverse_std, True, ctx.eps, [False, True, True]
        )
        shared = torch.stack([of_weight, of_bias]) / count
        distributed.all_reduce(shared)
        # weight / std * (gradient - its mean - normalized values * their covariance with it)
        slope = -shared[0] * inverse_std
        terms = torch.stack([torch.ones_like(mean), slope, -shared[1] - slope * mean]) * weight * inverse_std
        direct, linear, constant = terms.view(3, -1, *[1] * (values.ndim - 2))
        of_values = (gradient * direct).addcmul_(values, linear).add_(constant)
        return of_values.to(values.dtype), of_weight, of_bias, None, None, None, None
