"""Runs a classifier through one job, in cache-sized batches, on the fastest copy that gives its outputs."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from regard.data.arrays import is_tensor, to_numpy
from regard.data.framing import Shape
from regard.data.images import ImageSet, Sample
from regard.data.labels import LabelMatcher, wnid_in
from regard.errors import RegardError, check_choice, check_count
from regard.nn import speedup
from regard.nn.classifier import Classifier
from regard.nn.imagenet import imagenet_wnids, names_imagenet

TARGETS = ("predicted", "label")
_CPU_BATCH_PIXELS = 8 * 224 * 224  # larger batches leave the cache, and run slower
_GPU_BATCH_PIXELS = 64 * 224 * 224
_MAX_BATCH = 256


def default_target(target: Any, preset: str | None) -> Any:
    """The paper explains the true label, and we the prediction."""
    if is_tensor(target):
        return to_numpy(target)
    return ("label" if preset == "paper" else "predicted") if target is None else target


def finite_on_host(outputs: Tensor) -> np.ndarray:
    values = to_numpy(outputs)
    if not np.isfinite(values).all():
        raise RegardError("The model returned NaN. Check its weights, and that it gets the values it was trained on.")
    return values


class Runner:
    """Use inside `evaluating(model)`. `passes` is about how many images the job will classify without gradients."""

    def __init__(self, model: Classifier, images: ImageSet, batch_size: int | None = None, passes: int = 0) -> None:
        if batch_size is not None:
            check_count("The batch size", batch_size)
        self.model, self._images, self._batch_size, self._passes = model, images, batch_size, passes
        self.example = images.first(model.spec)
        self.module: nn.Module = model.module
        self._layout = torch.contiguous_format
        self._inputs = model.normalize(torch.from_numpy(self.example.pixels[None]))
        self.device = self._inputs.device
        self._expected = self._speed_up()
        self.outputs = self._expected.shape[1]
        if model.classes is not None and len(model.classes) != self.outputs:
            raise RegardError(
                f"There are {len(model.classes):,} class names for the model's {self.outputs:,} classes. "
                "Give one name for each, in output order."
            )

    def _try(self, module: nn.Module, layout: torch.memory_format = torch.contiguous_format) -> Tensor:
        with torch.no_grad():
            return self.model.reader.logits(module, self._inputs.clone(memory_format=layout))

    def _agree(self, found: Tensor, expected: Tensor) -> bool:
        exact = self._inputs.dtype in (torch.float32, torch.float64) and self.device.type == "cpu"
        # GPUs and half precision round coarsely from one run to the next in any case.
        return bool((found - expected).abs().max() <= (2e-5 if exact else 2e-3) * expected.abs().max())

    def _speed_up(self) -> Tensor:
        """Switch to a folded, channels-last copy where that changes nothing. Returns the example's logits."""
        if speedup.has_grad_cam_hooks(self.module):
            self.module = speedup.structural_copy(self.module)
        try:
            with speedup.tracing_norms(self.module) as foldable:
                expected = self._try(self.module)
        except (RuntimeError, AssertionError, ValueError, TypeError, IndexError) as error:
            if isinstance(error, RegardError):
                raise
            raise RegardError(
                f"The model fails on an image shaped {self.example.pixels.shape} (channels, height, width): {error}\n"
                "Give its input size (--size, or size= in Python). Arrays in memory keep their own size, unless "
                "opened as regard.open_images(array, photos=True)."
            ) from error
        if any(isinstance(layer, nn.Conv2d) for layer in self.module.modules()):
            with suppress(Exception):  # a model may fail in any way on a copy, as with .view on channels-last
                twin = speedup.folded_copy(self.module, foldable)
                if self._agree(self._try(twin, torch.channels_last), expected):
                    self.module, self._layout = twin, torch.channels_last
        return expected

    @cached_property
    def _inference_module(self) -> nn.Module:
        with suppress(Exception):
            twin = speedup.with_winograd(self.module, self._passes) if self._layout == torch.channels_last else None
            if twin is not None and self._agree(self._try(twin, self._layout), self._expected):
                return twin
        return self.module

    def batch_size(self, shape: Shape) -> int:
        pixels = _CPU_BATCH_PIXELS if self.device.type == "cpu" else _GPU_BATCH_PIXELS
        return self._batch_size or min(max(pixels // (shape[0] * shape[1]), 1), _MAX_BATCH)

    def inputs(self, samples: Sequence[Sample]) -> Tensor:
        return self.model.normalize(torch.from_numpy(np.stack([sample.pixels for sample in samples])))

    def logits(self, inputs: Tensor) -> Tensor:
        """Differentiable logits of normalized inputs."""
        # The clone keeps a model that works in place off the caller's tensor.
        return self.model.reader.logits(self.module, inputs.clone(memory_format=self._layout))

    @torch.no_grad()
    def infer(self, inputs: Tensor) -> Tensor:
        """Logits of normalized inputs, the fastest way."""
        return self.model.reader.logits(self._inference_module, inputs.contiguous(memory_format=self._layout))

    def probabilities_on_device(self, pixels: Tensor) -> Tensor:
        """Class probabilities of any number of (C, H, W) images, without waiting for the device."""
        batches = pixels.split(self.batch_size((pixels.shape[2], pixels.shape[3])))
        return self.model.reader.probabilities(
            torch.cat([self.infer(self.model.normalize(batch)) for batch in batches])
        )

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        return finite_on_host(self.probabilities_on_device(torch.from_numpy(pixels)))

    @property
    def class_names(self) -> Sequence[str] | None:
        """The model's own or, failing that, the image set's where it has one for each output."""
        theirs = self._images.class_names
        return self.model.classes or (theirs if theirs and len(theirs) == self.outputs else None)

    @cached_property
    def label_index(self) -> LabelMatcher:
        names = self.model.classes
        meanings: Any = self._images.class_names or set(self._images.labels or ()) or [self.example.label]
        is_imagenet = self.outputs == 1000 and any(map(wnid_in, meanings)) and (names is None or names_imagenet(names))
        return LabelMatcher(self._images, self.outputs, names, imagenet_wnids() if is_imagenet else None)

    def targets(self, samples: Sequence[Sample], target: object, predicted: np.ndarray | None = None) -> np.ndarray:
        """The class to explain for each image: "predicted", "label", one class, or one for each image of the set."""
        if isinstance(target, str):
            check_choice("target", target, TARGETS)
            if target == "label":
                labels = [self.label_index(sample.label) for sample in samples]
                if None in labels:
                    raise RegardError("The images have no labels to explain. Add labels, or use --target predicted.")
                return np.array(labels)
            if predicted is None:
                predicted = self.probabilities(np.stack([sample.pixels for sample in samples])).argmax(axis=1)
            return predicted
        classes = np.asarray(target)
        if classes.dtype.kind not in "iu" or classes.shape not in ((), (len(self._images),)):
            raise RegardError(
                f"The target must be 'predicted', 'label', a class index, or {len(self._images):,} indices."
            )
        return self.checked(np.broadcast_to(classes, len(self._images))[[sample.index for sample in samples]])

    def checked(self, classes: np.ndarray) -> np.ndarray:
        if (outside := classes[(classes < 0) | (classes >= self.outputs)]).size:
            raise RegardError(
                f"Class {outside[0]} is to be explained, but the model's classes are 0 to {self.outputs - 1}. "
                "Use targets and maps that were made for this model."
            )
        return classes.astype(np.int64)
