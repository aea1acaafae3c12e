"""A set of images that are read one at a time."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from regard.data.arrays import channels_first, to_numpy
from regard.data.framing import WHOLE, Framing, Shape, Window, resample
from regard.data.keys import KeyIndex
from regard.data.photos import open_photo, photo_pixels, photo_shape
from regard.data.seeds import digest
from regard.errors import RegardError, UnreadableImageError, check_choice

Label = int | str

WHITE_LEVELS = {"uint8": 255.0, "uint16": 65535.0}

# Imputation noise and bicubic overshoot leave [0, 1] a little; normalized or 0-255 values leave it by far more.
_UNIT_SLACK = 0.25
_VIEW_SHAPE = (6, 6)
_DARKEST_UNIT_IMAGE = 0.05
_SPLIT_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}


def split_name(spelling: str) -> str:
    folded = spelling.strip().lower()
    return _SPLIT_SPELLINGS.get(folded, folded)


def value_span(low: float, high: float) -> float:
    """The pixel range of a float image: 1 if it looks like a [0, 1] image, otherwise its own."""
    if low >= 0 and (high == 0 or _DARKEST_UNIT_IMAGE <= high <= 1):
        return 1.0
    return high - low or abs(high)


@dataclass(frozen=True)
class InputSpec:
    """What a model takes. With `unit`, [0, 1] pixels; without, arrays as they are given."""

    framing: Framing | None = None
    channels: int = 3
    unit: bool = True


@dataclass(frozen=True)
class Sample:
    """One image as the model sees it."""

    index: int
    id: str
    pixels: np.ndarray  # (C, H, W) float32
    span: float  # the pixel range, which scales noise and tolerances
    photo_shape: Shape
    window: Window = WHOLE
    label: Label | None = None

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[1], self.pixels.shape[2]

    @cached_property
    def view(self) -> np.ndarray:
        """The window and a tiny grey copy, by which a saved map recognizes its image under any normalization."""
        return np.r_[self.window, resample(self.pixels.mean(axis=0), _VIEW_SHAPE).ravel()].astype(np.float32)

    @cached_property
    def key(self) -> str:
        """Seeds this image's random streams. Content, not id: an array's position changes with its order."""
        return digest(self.pixels)


@dataclass(frozen=True, repr=False)
class ImageSet:
    """Images with their ids and, where the source has them, labels, groups and splits. Made by `open_images`."""

    ids: Sequence[str]
    fetch: Callable[[int], tuple[Any, Label | None]]  # a path, a PIL image or an array, and its label
    name: str = "images"
    labels: Sequence[Label | None] | None = None  # None where they come with each image, as from a torch Dataset
    class_names: Sequence[str] | None = None  # what whole-number labels mean
    groups: Sequence[str] | None = None
    splits: Sequence[str] | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    photos: bool = False  # whether arrays go through the model's resize and crop, as files always do
    source: Path | None = None  # the folder or file that it was opened from
    numbered: bool = False  # whether the ids are mere positions
    parent: "ImageSet | None" = None

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"ImageSet({self.name!r}, {len(self):,} images)"

    @cached_property
    def _keys(self) -> KeyIndex:
        # A short key must be unique in the whole set, or a subset would adopt another image's data.
        if self.parent:
            return self.parent._keys
        beside = self.source.parent.glob("*/") if self.source and self.source.is_dir() else ()
        return KeyIndex(self.ids, self.aliases, [folder.name for folder in beside if folder != self.source])

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {image: position for position, image in enumerate(self.ids)}

    def find(self, key: str) -> int | None:
        """The position of the image that `key` names: an id, or a shorter key that is unique."""
        image = self._keys.find(key)
        return None if image is None else self._positions.get(image)

    def subset(self, positions: Iterable[int]) -> "ImageSet":
        chosen = [int(position) for position in positions]
        columns = {name: getattr(self, name) for name in ("ids", "labels", "groups", "splits")}
        picked: dict[str, Any] = {k: [column[i] for i in chosen] for k, column in columns.items() if column is not None}
        return replace(self, fetch=lambda position: self.fetch(chosen[position]), parent=self, **picked)

    def split(self, name: str) -> "ImageSet":
        if self.splits is None:
            raise RegardError(f"{self.name} names no splits. Leave the split out, or add a split column to a manifest.")
        check_choice("split", split_name(name), sorted(set(self.splits)))
        return self.subset(position for position, split in enumerate(self.splits) if split == split_name(name))

    def with_labels(self, labels: Any) -> "ImageSet":
        """Replace the labels with a class index or name for each image, or drop them with False. None keeps them."""
        if labels is None:
            return self
        if labels is False:
            return replace(self, labels=[None] * len(self), class_names=None)
        return replace(self, labels=as_labels(labels, len(self)), class_names=None)

    def photo_shape(self, index: int) -> Shape:
        source, _ = self.fetch(index)
        if isinstance(source, Image.Image):
            return source.height, source.width
        if not isinstance(source, Path):
            return channels_first(to_numpy(source)).shape[1:]
        try:
            return photo_shape(source)
        except UnreadableImageError as error:
            raise self._unreadable(index, error) from error

    def load(self, index: int, spec: InputSpec = InputSpec()) -> Sample:
        try:
            source, label = self.fetch(index)
            label = label if self.labels is None else self.labels[index]
            source = open_photo(source) if isinstance(source, Path) else source
            if isinstance(source, Image.Image):
                pixels, span, shape = _from_photo(source, spec), 1.0, (source.height, source.width)
                framed = True
            else:
                array = self._checked(index, to_numpy(source))
                pixels, span = _from_array(array, spec, self.photos, self.ids[index])
                shape, framed = array.shape[1:], pixels.shape[1:] != array.shape[1:]
        except (UnreadableImageError, OSError) as error:
            raise self._unreadable(index, error) from error
        window = spec.framing.window(shape) if spec.framing and framed else WHOLE
        return Sample(index, self.ids[index], pixels, span, shape, window, label)

    def batches(
        self, spec: InputSpec, size: Callable[[Shape], int], skipped: dict[str, str], order: Iterable[int] | None = None
    ) -> Iterator[list[Sample]]:
        """The images in batches of one shape. Unreadable ones go into `skipped`, with the reason."""

        def attempt(position: int) -> Sample | None:
            try:
                return self.load(position, spec)
            except UnreadableImageError as error:
                skipped[self.ids[position]] = str(error)
                return None

        batch: list[Sample] = []
        for sample in filter(None, map(attempt, range(len(self)) if order is None else order)):
            if batch and batch[0].pixels.shape != sample.pixels.shape:
                yield batch
                batch = []
            batch.append(sample)
            if len(batch) >= size(sample.shape):
                yield batch
                batch = []
        if batch:
            yield batch
        if len(skipped) == len(self):
            raise RegardError(f"No image in {self.name} can be read. {next(iter(skipped.values()))}")

    def first(self, spec: InputSpec) -> Sample:
        """The first image that can be read."""
        return next(self.batches(spec, lambda _: 1, {}))[0]

    def _checked(self, index: int, array: np.ndarray) -> np.ndarray:
        if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "biuf":
            raise RegardError(
                f"Image {self.ids[index]!r} is an array of {array.dtype} shaped {array.shape}. "
                "Give numbers shaped (C, H, W), (H, W, C) or (H, W) for each image."
            )
        if not np.isfinite(array).all():
            raise RegardError(f"Image {self.ids[index]!r} holds NaN or infinite values. Repair it or leave it out.")
        return channels_first(array)

    def _unreadable(self, index: int, error: Exception) -> UnreadableImageError:
        reason = getattr(error, "strerror", None) or error
        return UnreadableImageError(f"Image {self.ids[index]!r} cannot be read: {reason}. Replace or remove it.")


def warn_of_skipped(skipped: Mapping[str, str]) -> None:
    if skipped:
        warnings.warn(f"Left out {len(skipped):,} of the images. {' '.join(list(skipped.values())[:5])}", stacklevel=3)


def as_labels(labels: Any, count: int) -> list[Label | None]:
    values = to_numpy(labels)
    values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
    if values.ndim != 1:
        raise RegardError(f"Labels shaped {values.shape} are not one class for each image. Give indices or names.")
    if len(values) != count:
        raise RegardError(f"There are {len(values):,} labels for {count:,} images. Give one for each image, in order.")
    if values.dtype.kind in "biuf":
        if not (np.isfinite(values) & (values == np.round(values.astype(float)))).all():
            raise RegardError("Some labels are missing or not whole numbers. Give class indices or names.")
        return values.astype(int).tolist()
    return values.astype(str).tolist() if values.dtype.kind == "S" else values.tolist()


def _from_photo(image: Image.Image, spec: InputSpec) -> np.ndarray:
    if not spec.unit:
        raise RegardError(
            "A bare module cannot be given image files, because its normalization is unknown. Pass --mean and --std, "
            "or wrap it as regard.Classifier(module, mean=..., std=...). Mean 0 and std 1 give it [0, 1] pixels."
        )
    if spec.channels not in (1, 3):
        raise RegardError(f"The model takes {spec.channels} channels, but photos have 1 or 3. Pass arrays instead.")
    return photo_pixels(image, spec.framing, spec.channels)


def _from_array(array: np.ndarray, spec: InputSpec, photos: bool, name: str) -> tuple[np.ndarray, float]:
    white = WHITE_LEVELS.get(array.dtype.name)
    pixels = np.array(array, np.float32, order="C")
    low, high = float(pixels.min()), float(pixels.max())
    if not spec.unit:
        return pixels, white or value_span(low, high)
    if white:
        pixels /= np.float32(white)
    elif low < -_UNIT_SLACK or high > 1 + _UNIT_SLACK:
        raise RegardError(
            f"Image {name!r} has values from {low:.3g} to {high:.3g}, but a Classifier takes pixels in [0, 1] and "
            "normalizes them itself. Pass [0, 1] floats or uint8: leave out Normalize, or divide by 255."
        )
    if photos and spec.framing and pixels.shape[1:] != spec.framing.size:
        if white == 255 and len(array) in (1, 3):
            photo = Image.fromarray(array[0] if len(array) == 1 else array.transpose(1, 2, 0))
            return photo_pixels(photo, spec.framing, spec.channels), 1.0
        window = spec.framing.window(pixels.shape[1:])
        pixels = np.stack([resample(channel, spec.framing.size, window) for channel in pixels])
    return (np.repeat(pixels, 3, axis=0) if len(pixels) == 1 and spec.channels == 3 else pixels), 1.0
