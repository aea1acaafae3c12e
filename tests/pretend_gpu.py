"""A second device for machines that have none. Its tensors say "meta", and compute on the CPU.

Like a GPU, it refuses to mix with CPU tensors or to become an array. It counts what would cost time on one.
"""

from collections import Counter

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
_MAY_MIX = ("copy_", "index", "index_put_", "_index_put_impl_")
_WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "_unique2")


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        remote = torch.Tensor._make_wrapper_subclass(cls, held.shape, **layout, device=DEVICE)
        remote.held = held
        return remote

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        with PretendGpu():
            return func(*args, **kwargs or {})

    def tolist(self):
        return self.cpu().tolist()


class _KeepValues(TorchFunctionMode):
    """Torch drops the values of a new tensor that is bound for the meta device."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return func(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if func is torch.Tensor.__getitem__ and isinstance(args[0], Remote) and isinstance(args[1], list):
            return args[0][torch.tensor(args[1])]
        return func(*args, **kwargs)


class PretendGpu(TorchDispatchMode):
    """`counts` holds "operations", "waits" (for a value from the device), and the bytes sent "up" and "down"."""

    def __init__(self):
        super().__init__()
        self.counts, self.keeping_values = Counter(), _KeepValues()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        remote = any(isinstance(each, Remote) for each in tensors)
        stays = remote if kwargs.get("device") is None else kwargs["device"] == DEVICE
        if not (remote or stays):
            return func(*args, **kwargs)
        local = [each for each in tensors if not isinstance(each, Remote) and each.ndim]
        if remote and local and (name not in _MAY_MIX or (name != "copy_" and args[0] is local[0])):
            raise RuntimeError(f"{name} expected all tensors to be on the same device")
        held_args, held_kwargs = tree_map_only(Remote, lambda each: each.held, (args, kwargs))
        result = func(*held_args, **held_kwargs | ({"device": "cpu"} if kwargs.get("device") else {}))
        masked = name.startswith("index") and any(each.dtype == torch.bool for each in tensors[1:])
        self.counts.update(
            operations=not func.is_view,
            waits=name in _WAITS or masked or not stays,
            up=sum(each.nbytes for each in local),
            down=0 if stays else result.nbytes,
        )
        if func._schema.is_mutable and not isinstance(result, tuple | list | None):
            return kwargs.get("out", args[0])
        if not stays:
            return result
        result = tree_map_only(torch.Tensor, Remote, result)
        return return_and_correct_aliasing(func, args, kwargs, result) if func.is_view else result
