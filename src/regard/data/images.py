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
from regard.data.framing import WHOLE, Shape, Window, resample
from regard.data.keys import KeyIndex
from regard.data.model_input import InputSpec, array_input, photo_input
from regard.data.photos import open_photo, photo_shape
from regard.data.seeds import digest
from regard.errors import RegardError, UnreadableImageError, check_choice

Label = int | str

_VIEW_SHAPE = (6, 6)
_SPLIT_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}


def split_name(spelling: str) -> str:
    folded = spelling.strip().lower()
    return _SPLIT_SPELLINGS.get(folded, folded)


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
        """The images at these positions."""
        chosen = [int(position) for position in positions]
        columns = {name: getattr(self, name) for name in ("ids", "labels", "groups", "splits")}
        picked: dict[str, Any] = {k: [column[i] for i in chosen] for k, column in columns.items() if column is not None}
        return replace(self, fetch=lambda position: self.fetch(chosen[position]), parent=self, **picked)

    def split(self, name: str) -> "ImageSet":
        """The images of one split, such as "test"."""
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
                pixels, span, shape = photo_input(source, spec), 1.0, (source.height, source.width)
                framed = True
            else:
                array = self._checked(index, to_numpy(source))
                pixels, span = array_input(array, spec, self.photos, self.ids[index])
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
