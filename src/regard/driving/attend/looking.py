"""Runs a detector over a stream of frames, on the fastest copy that gives its outputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.data.arrays import to_numpy
from regard.data.batches import batched
from regard.data.framing import Shape
from regard.driving.attend.detector import Detector
from regard.errors import RegardError
from regard.nn import speedup
from regard.nn.user_code import blaming

T = TypeVar("T")

_MOST_OBJECTS = 300
_GPU_BATCH = 16  # on a CPU one frame fills the cache already
_LONG_JOB = 1000  # frames; each is large enough to repay Winograd's set-up within a few
_AGREEMENT = 2e-3


class Sight(NamedTuple):
    """What the detector saw in one frame."""

    features: Tensor  # (C, h, w) float16
    objects: np.ndarray  # rows of left, top, right, bottom (in fractions of the frame), confidence, class


class Looker:
    def __init__(self, detector: Detector, device: torch.device) -> None:
        self.detector, self.device = detector, device
        self._outputs: dict[str, Tensor | None] = {}
        self.plain = _own_copy(detector.module, device)
        for name in detector.layer_names:
            self.plain.get_submodule(name).register_forward_hook(partial(self._keep, name))
        self._fastest: tuple[nn.Module, torch.memory_format] | None = None

    def _keep(self, name: str, _: nn.Module, __: Any, output: Any) -> None:
        found = _last_features(getattr(output, "last_hidden_state", output))
        self._outputs[name] = None if found is None else found.clone()  # the next layer may work in place

    def inputs(self, frames: Sequence[np.ndarray]) -> Tensor:
        """(H, W, 3) bytes of one shape, resized and normalized."""
        stacked = np.stack(frames)
        if stacked.dtype != np.uint8 or stacked.shape[3:] != (3,):
            raise RegardError(f"A frame is {stacked.dtype} shaped {stacked.shape[1:]}. Give (H, W, 3) RGB as uint8.")
        pixels = torch.from_numpy(stacked).permute(0, 3, 1, 2)
        shape = self.detector.input_shape(frames[0].shape)
        pixels = functional.interpolate(pixels, shape, mode="bilinear", antialias=True).to(self.device)
        mean, std = (
            torch.tensor(v, device=self.device).view(-1, 1, 1) for v in (self.detector.mean, self.detector.std)
        )
        return (pixels / 255 - mean) / std

    @torch.no_grad()
    def run(self, module: nn.Module, inputs: Tensor) -> list[Sight]:
        name, shape = self.detector.name, (inputs.shape[2], inputs.shape[3])
        self._outputs.clear()
        with blaming(f"The detector {name}, on a frame of {shape[1]}x{shape[0]} px,"):
            decoded = [to_numpy(rows).astype(np.float32) for rows in self.detector.decode(module(inputs), shape)]
        if len(decoded) != len(inputs) or any(rows.size and rows.shape[1:] != (6,) for rows in decoded):
            raise RegardError(
                f"The decoder of {name} must return, for each image, rows of left, top, right, bottom, confidence and "
                f"class. For {len(inputs)} it returned arrays shaped {[rows.shape for rows in decoded[:3]]}."
            )
        features = self._features().half().cpu()
        if not (features.isfinite().all() and all(np.isfinite(rows).all() for rows in decoded)):
            raise RegardError(f"{name} returned NaN or huge values. Check its weights, its mean and its std.")
        return [Sight(grid, _in_fractions(rows, shape)) for grid, rows in zip(features, decoded, strict=True)]

    def _features(self) -> Tensor:
        """The layers side by side on the first one's grid. A later layer may hold a token for each of its cells."""
        grids: list[Tensor] = []
        for name in self.detector.layer_names:
            found = self._outputs.get(name)
            if grids and found is not None and found.ndim == 3 and found.shape[1] == grids[0][0, 0].numel():
                found = found.mT.unflatten(2, grids[0].shape[2:])
            if found is None or found.ndim != 4:
                raise RegardError(f"The layer {name!r} gives no (N, C, h, w) feature map. Name another.")
            if grids and found.shape[1] != grids[0].shape[1]:
                raise RegardError(f"The layers {self.detector.layer_names} differ in their channels. Name just one.")
            grids.append(functional.interpolate(found, grids[0].shape[2:], mode="area") if grids else found)
        return torch.cat(grids, dim=1)

    def _speed_up(self, inputs: Tensor) -> tuple[nn.Module, torch.memory_format]:
        with speedup.tracing_norms(self.plain) as foldable:
            (expected,) = self.run(self.plain, inputs.contiguous())
        with suppress(Exception):  # a model may fail in any way on a copy, as with .view on channels-last
            twin = speedup.folded_copy(self.plain, foldable)
            twin = speedup.with_winograd(twin, _LONG_JOB) or twin
            if _agree(self.run(twin, inputs.contiguous(memory_format=torch.channels_last))[0], expected):
                return twin, torch.channels_last
        return self.plain, torch.contiguous_format

    def look(self, frames: Sequence[np.ndarray]) -> list[Sight]:
        inputs = self.inputs(frames)
        module, layout = self._fastest = self._fastest or self._speed_up(inputs[:1])
        return self.run(module, inputs.contiguous(memory_format=layout))

    def watch(
        self, frames: Iterable[tuple[T, np.ndarray]], *, live: bool = False
    ) -> Iterator[tuple[T, np.ndarray, Sight]]:
        """Add what the detector saw to each label and its (H, W, 3) bytes."""
        for _, alike in groupby(frames, lambda frame: frame[1].shape):
            for batch in batched(alike, 1 if live or self.device.type == "cpu" else _GPU_BATCH):
                labels, pixels = zip(*batch, strict=True)
                yield from zip(labels, pixels, self.look(pixels), strict=True)


def _own_copy(module: nn.Module, device: torch.device) -> nn.Module:
    """A copy to hook and move. Frozen batch norms become plain ones, which can be folded."""
    twin = speedup.structural_copy(module)
    for layer in list(twin.modules()):
        for key, weights in layer._parameters.items():
            layer._parameters[key] = None if weights is None else nn.Parameter(weights.detach(), requires_grad=False)
        for key, child in layer._modules.items():
            if child is not None and type(child).__name__.endswith("FrozenBatchNorm2d"):
                norm = layer._modules[key] = nn.BatchNorm2d(
                    len(child.state_dict()["bias"]), getattr(child, "eps", 1e-5)
                )
                norm.requires_grad_(False).load_state_dict(child.state_dict(), strict=False)
    return twin.to(device, torch.float32).eval()


def _last_features(output: Any) -> Tensor | None:
    if isinstance(output, Tensor):
        return output if output.is_floating_point() and output.ndim in (3, 4) else None
    parts = output.values() if isinstance(output, Mapping) else output if isinstance(output, list | tuple) else ()
    return next((found for found in map(_last_features, reversed(list(parts))) if found is not None), None)


def _in_fractions(rows: np.ndarray, shape: Shape) -> np.ndarray:
    rows = rows.reshape(-1, 6)
    rows = rows[np.argsort(-rows[:, 4], kind="stable")[:_MOST_OBJECTS]]
    rows[:, :4] = (rows[:, :4] / np.tile(shape[::-1], 2)).clip(0, 1)
    return rows


def _agree(found: Sight, expected: Sight) -> bool:
    gap = (found.features - expected.features).abs().max() / expected.features.abs().max()
    return bool(gap <= _AGREEMENT) and np.allclose(found.objects[:, 4], expected.objects[:, 4], atol=_AGREEMENT)
