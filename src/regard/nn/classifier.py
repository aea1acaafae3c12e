"""`Classifier`: a module together with its preprocessing and class names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from regard.data.arrays import to_numpy
from regard.data.framing import Framing, Shape
from regard.data.images import InputSpec
from regard.data.seeds import digest
from regard.errors import RegardError, check_choice, check_count
from regard.nn.outputs import OUTPUT_KINDS, OutputReader
from regard.nn.transfer import upload

MAX_INPUT_SIDE = 8192


class Classifier(nn.Module):
    """Takes (N, C, H, W) pixels in [0, 1], normalizes them, and returns logits.

    Args:
        module: any image classifier. It may return logits or probabilities, for one class or several.
        mean, std: the normalization it was trained with, as one number or one for each channel. Without them the
            module is bare: it gets arrays as they are given, and cannot be given image files.
        size: the input size. Photos are resized to cover it and center-cropped. Without it they keep their own size.
        resize: the shorter side before the crop, as in Resize(256) then CenterCrop(224); or (height, width) to stretch.
        classes: the class names in output order.
        outputs: "logits" or "probabilities", where detecting it is not wanted.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        module: nn.Module,
        mean: Any = None,
        std: Any = None,
        *,
        size: int | Shape | None = None,
        resize: int | Shape | None = None,
        interpolation: str = "bilinear",
        classes: Sequence[str] | None = None,
        outputs: str = "auto",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise RegardError(
                f"The model is a {type(module).__name__}. Give a torch.nn.Module, or use regard.load_model."
            )
        if isinstance(module, Classifier):
            raise RegardError("This model is a Classifier already, and would be normalized twice. Wrap its .module.")
        if (mean is None) != (std is None):
            raise RegardError("Normalization needs both a mean and a std. Give both; mean 0 and std 1 change nothing.")
        check_choice("kind of outputs", outputs, OUTPUT_KINDS)
        self.module, self.training = module, module.training
        self.name = name or type(module).__name__
        self.classes = None if classes is None else class_list(classes)
        self.source_digest = ""  # of the code that built the module, where that is known
        self.reader = OutputReader(outputs)
        means, stds = _statistics(0 if mean is None else mean, 1 if std is None else std)
        self.register_buffer("mean", means, persistent=False)
        self.register_buffer("std", stds, persistent=False)
        convolutions = (layer.in_channels for layer in module.modules() if isinstance(layer, nn.Conv2d))
        channels = len(means) if len(means) > 1 else 1 if next(convolutions, 3) == 1 else 3
        self.spec = InputSpec(framing_for(size, resize, interpolation), channels, unit=mean is not None)

    @property
    def device(self) -> torch.device:
        return next(chain(self.module.parameters(), self.module.buffers()), self.mean).device

    @property
    def dtype(self) -> torch.dtype:
        tensors = chain(self.module.parameters(), self.module.buffers())
        return next((tensor.dtype for tensor in tensors if tensor.is_floating_point()), torch.float32)

    def normalize(self, pixels: Tensor) -> Tensor:
        if len(self.mean) not in (1, pixels.shape[1]):
            raise RegardError(
                f"The images have {pixels.shape[1]} channels, but the model's mean and std have {len(self.mean)}. "
                "Give images shaped (N, C, H, W) with the model's channels."
            )
        pixels, mean, std = (upload(each, self.device) for each in (pixels, self.mean, self.std))
        return (pixels - mean.to(pixels.dtype)).div_(std.to(pixels.dtype)).to(self.dtype)

    def denormalize(self, inputs: Tensor) -> Tensor:
        return inputs * self.std.to(inputs) + self.mean.to(inputs)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.reader.logits(self.module, self.normalize(pixels / 255 if pixels.dtype == torch.uint8 else pixels))

    def describe(self) -> dict[str, Any]:
        normalization = {"mean": self.mean.flatten().tolist(), "std": self.std.flatten().tolist()}
        return {
            "name": self.name,
            "framing": self.spec.framing.describe() if self.spec.framing else None,
            **{key: np.round(values, 6).tolist() if self.spec.unit else None for key, values in normalization.items()},
        }

    def fingerprint(self) -> str:
        """Changes with the weights, the architecture, the preprocessing or the class names."""
        state = self.module.state_dict().items()
        weights = [digest(name, to_numpy(value)) for name, value in state if isinstance(value, Tensor)]
        layers = [type(layer).__name__ for layer in self.module.modules()]
        return digest(
            weights, layers, self.source_digest, self.spec, to_numpy(self.mean), to_numpy(self.std), self.classes
        )


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Eval mode with autograd available. Every layer gets its own mode back afterwards."""
    modes = [(layer, layer.training) for layer in module.modules()]
    try:
        module.eval()
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        for layer, training in modes:
            layer.training = training


def class_list(classes: Sequence[str]) -> list[str]:
    if isinstance(classes, str):
        raise RegardError(f"The classes are the one string {classes!r}. Give a list of names.")
    return [str(label) for label in classes]


def _statistics(mean: Any, std: Any) -> tuple[Tensor, Tensor]:
    means, stds = (to_numpy(values).astype(np.float32).reshape(-1, 1, 1) for values in (mean, std))
    if len({len(means), len(stds)} - {1}) > 1 or not (np.isfinite(means + stds).all() and (stds > 0).all()):
        raise RegardError(f"Mean {mean} and std {std} do not fit. Give one of each for each channel, with std above 0.")
    if np.abs(means).max() > 2 and stds.max() > 2:
        raise RegardError(
            f"Mean {mean} and std {std} are for 0-255 pixels, and ours are in [0, 1]. Divide both by 255."
        )
    means, stds = np.broadcast_arrays(means, stds)
    return torch.tensor(means), torch.tensor(stds)


def framing_for(size: int | Shape | None, resize: int | Shape | None, interpolation: str) -> Framing | None:
    if size is None:
        if resize is not None:
            raise RegardError("A resize needs the size to crop to as well. Give the model's input size.")
        return None
    check_choice("interpolation", interpolation, ("nearest", "bilinear", "bicubic", "lanczos", "box", "hamming"))
    height, width = size if isinstance(size, tuple | list) else (size, size)
    check_count("The input size", height, most=MAX_INPUT_SIDE)
    resize = min(height, width) if resize is None else resize
    for side in (width, *(resize if isinstance(resize, Sequence) else [resize])):
        check_count("The input size", side, most=MAX_INPUT_SIDE)
    return Framing(
        (height, width), (resize[0], resize[1]) if isinstance(resize, Sequence) else int(resize), interpolation
    )
