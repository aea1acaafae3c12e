"""What takes the place of removed pixels."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from regard.data.arrays import to_numpy
from regard.data.model_input import WHITE_LEVELS
from regard.errors import RegardError, check_choice
from regard.faithfulness.fills import fill_linear, in_parallel
from regard.faithfulness.noise import noise_key

if TYPE_CHECKING:  # image sets would bring pandas, which `impute` has no need to wait for
    from regard.data.images import Sample

FILLS = ("linear", "mean", "zero")
USUAL_SPANS = (1, *WHITE_LEVELS.values())
TENSOR_DEVICES = ("cuda",)


@dataclass(frozen=True)
class Imputer:
    """`fill` is "linear", "mean", "zero", a number, a function of (images, removed), or a `Gain` or its folder."""

    fill: Any = "linear"
    noise: float = 0.01

    def __post_init__(self) -> None:
        named = isinstance(self.fill, str) and self.fill not in FILLS
        if isinstance(self.fill, os.PathLike) or (named and (os.sep in self.fill or Path(self.fill).is_dir())):
            from regard.faithfulness.gain import load_gain

            object.__setattr__(self, "fill", load_gain(self.fill))
        if not (callable(self.fill) or (isinstance(self.fill, Real) and math.isfinite(self.fill))):
            try:
                check_choice("imputer", self.fill, FILLS)
            except RegardError as error:
                raise RegardError(f"{error} Or give a number, a function, or a GAIN's folder.") from None
        if not (isinstance(self.noise, Real) and 0 <= self.noise <= 1):
            raise RegardError(f"The noise is a share of the pixel range, from 0 to 1, not {self.noise!r}.")

    @property
    def name(self) -> str:
        return getattr(self.fill, "__name__", type(self.fill).__name__) if callable(self.fill) else str(self.fill)

    @property
    def level(self) -> float:
        """The value of a fixed fill."""
        return 0.0 if self.fill == "zero" else float(self.fill)

    def fill_in_place(self, images: np.ndarray, removed: np.ndarray, spans: np.ndarray, keys: np.ndarray) -> None:
        """Fill contiguous float32 (N, C, H, W) images, given each one's pixel range and noise key."""
        if self.fill == "linear":
            fill_linear(images, removed, spans, keys, self.noise)
        elif hasattr(self.fill, "fill_in_place"):
            self.fill.fill_in_place(images, removed, spans, keys)
        else:
            np.copyto(images, self.values(images, removed), where=removed[:, None])
        if self.fill in ("linear", "mean"):
            for emptied in np.flatnonzero(removed.all(axis=(1, 2))):
                images[emptied] = mid_greys(spans[emptied])

    def fill_samples(self, samples: Sequence["Sample"], masks: Sequence[np.ndarray], seed: int) -> np.ndarray:
        """Each sample with its mask imputed."""
        filled = np.empty((len(samples), *samples[0].pixels.shape), np.float32)
        spans, keys = spans_and_keys(samples, seed)

        def work(part: slice) -> None:
            np.stack([sample.pixels for sample in samples[part]], out=filled[part])
            self.fill_in_place(filled[part], np.stack(masks[part]), spans[part], keys[part])

        self.share_out(work, len(samples), masks[0].size)
        return filled

    def share_out(self, work: Any, count: int, pixels: int) -> None:
        """Run `work` on slices of a batch: on all cores, unless it calls a user's code."""
        in_parallel(work, count, 0 if callable(self.fill) else pixels)

    def values(self, images: np.ndarray, removed: np.ndarray) -> Any:
        if self.fill == "mean":
            return images.mean(axis=(2, 3), keepdims=True)
        if not callable(self.fill):
            return self.level
        filled = to_numpy(self.fill(images.copy(), removed.copy()))
        if filled.shape != images.shape or not np.isfinite(filled).all():
            raise RegardError(
                f"The imputer {self.name!r} must return finite images shaped {images.shape}, like those it is given, "
                f"but returned {'NaN' if filled.shape == images.shape else filled.shape}."
            )
        return filled


def spans_and_keys(samples: Sequence["Sample"], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """All masks of an image share its noise, which steadies comparisons."""
    known = {key: noise_key(int(seed), key) for key in {sample.key for sample in samples}}
    return np.array([sample.span for sample in samples]), np.array([known[sample.key] for sample in samples])


def mid_greys(spans: np.ndarray) -> np.ndarray:
    """What stands for an image of which nothing is kept. Normalized images have their middle at 0."""
    return np.where(np.isin(spans, USUAL_SPANS), spans / 2, 0)


def fills_on(device: Any) -> bool:
    """Whether images on this torch device are filled there. For any other, the CPU's kernels fill them."""
    return device.type in TENSOR_DEVICES
