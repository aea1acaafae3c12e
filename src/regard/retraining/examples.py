"""The images that networks are trained on, whole and with pixels removed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from regard.data.framing import Framing, Shape
from regard.data.images import ImageSet, InputSpec, Label, Sample
from regard.data.results import Progress
from regard.data.seeds import digest, stream
from regard.data.splits import Split, training_splits
from regard.errors import RegardError
from regard.faithfulness.controls import random_mask
from regard.faithfulness.imputers import Imputer
from regard.faithfulness.ranking import Cut, removal_masks, tie_break
from regard.nn.classifier import framing_for

MapsOf = Callable[[Sequence[Sample]], Sequence[np.ndarray]]

RANDOM_DRAWS = 4  # of masks for each image, when fine-tuning once
_HELD_BYTES = 2**31  # a set that is larger is read and filled again in each epoch
_PIXELS_AT_ONCE = 2**19
_LARGEST_OWN_SIDE, _PHOTO_SIDE, _SHAPES_SURVEYED = 256, 224, 32


def spread_over(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: -(-len(rows) // most)]


def own_spec(images: ImageSet, size: int | Shape | None = None, resize: int | Shape | None = None) -> InputSpec:
    """For a network with no input size of its own: small images of one size stay as they are."""
    surveyed = images.subset(spread_over(np.arange(len(images)), _SHAPES_SURVEYED))
    shapes = {batch[0].pixels.shape for batch in surveyed.batches(InputSpec(), lambda _: 1, {})}
    channels, *shape = max(shapes)
    if size is None and resize is None and len(shapes) == 1 and max(shape) <= _LARGEST_OWN_SIDE:
        return InputSpec(Framing((shape[0], shape[1]), min(shape)), channels)
    return InputSpec(framing_for(size or _PHOTO_SIDE, resize, "bilinear"), channels)


class Stock:
    """The readable images of a set as a model takes them, held in memory if they fit."""

    def __init__(self, images: ImageSet, spec: InputSpec, wanted: Any = None, progress: Progress | None = None) -> None:
        self.images, self.spec, self.example = images, spec, images.first(spec)
        order = range(len(images)) if wanted is None else wanted
        self.skipped: dict[str, str] = {}
        self.contents: dict[int, str] = {}
        self.labels: dict[int, Label | None] = {}
        self._held: dict[int, Sample] = {}
        fits = len(order) * self.example.pixels.nbytes <= _HELD_BYTES
        for (sample,) in images.batches(spec, lambda _: 1, self.skipped, order):
            if sample.pixels.shape != self.example.pixels.shape:
                raise RegardError(
                    f"Image {sample.id!r} is shaped {sample.pixels.shape} and {self.example.id!r} "
                    f"{self.example.pixels.shape}, but training needs one shape. Give the input size (--size)."
                )
            self.contents[sample.index], self.labels[sample.index] = sample.key, sample.label
            if fits:
                self._held[sample.index] = sample
            if progress:
                progress(len(self.contents) + len(self.skipped), len(order))
        self.rows = np.array(list(self.contents))
        self.step = max(1, _PIXELS_AT_ONCE // self.example.pixels[0].size)

    def samples(self, rows: np.ndarray) -> list[Sample]:
        return [self._held.get(row) or self.images.load(row, self.spec) for row in rows.tolist()]

    def batches(self, rows: np.ndarray, size: int | None = None) -> Iterator[list[Sample]]:
        size = size or self.step
        return (self.samples(rows[start : start + size]) for start in range(0, len(rows), size))

    def pixels(self, rows: np.ndarray) -> np.ndarray:
        return np.stack([sample.pixels for sample in self.samples(rows)])

    def counts(self, split: Split) -> dict[str, Any]:
        images = self.images
        return {
            "name": images.name,
            "total": len(images),
            **{name: len(rows) for name, rows in split._asdict().items()},
            "named_test": "test" in (images.splits or ()),
            "without_gaze": len(images) - len(self.rows) - len(self.skipped),
        }


class Examples(NamedTuple):
    """What a learner trains on. `pixels` gives the images at some rows, and `labels` is indexed by row."""

    pixels: Callable[[np.ndarray], np.ndarray]
    labels: np.ndarray
    train: np.ndarray
    val: np.ndarray

    def held(self, step: int) -> "Examples":
        """The same with each image made once, if they all fit in memory."""
        rows = np.concatenate([self.train, self.val])
        first = self.pixels(rows[:1])
        if first.nbytes * len(rows) > _HELD_BYTES:
            return self
        made, places = np.empty((len(rows), *first.shape[1:]), first.dtype), np.full(len(self.labels), -1)
        places[rows] = np.arange(len(rows))
        for start in range(0, len(rows), step):
            made[start : start + step] = self.pixels(rows[start : start + step])
        return self._replace(pixels=lambda wanted: made[places[wanted]])


class LabelledStock:
    """A stock with a class index for each image, split for training."""

    def __init__(self, stock: Stock, classes: Sequence[str], labels: np.ndarray, seed: int) -> None:
        self.stock, self.classes, self.labels, self._seed = stock, list(classes), labels, seed
        self.split: Split = training_splits(stock.images, classes, labels, stock.contents, seed=seed)[0]
        if len(set(labels[self.split.test])) < 2:
            raise RegardError(
                "The test images are all of one class, so accuracy says nothing. Add other classes to them."
            )
        groups = stock.images.groups
        self.test_groups = None if groups is None else np.asarray(groups)[self.split.test]

    def fingerprint(self) -> str:
        return digest([[(self.stock.contents[row], int(self.labels[row])) for row in rows] for rows in self.split])

    def examples(self, pixels: Callable[[np.ndarray], np.ndarray]) -> Examples:
        return Examples(pixels, self.labels, self.split.train, self.split.val)

    def removed(self, maps_of: MapsOf, cut: Cut, imputer: Imputer) -> Examples:
        """With the very masks and fills that `regard.road` scores."""

        def pixels(rows: np.ndarray) -> np.ndarray:
            samples = self.stock.samples(rows)
            pairs = zip(maps_of(samples), samples, strict=True)
            masks = [removal_masks(values, [cut], tie_break(sample, self._seed))[0] for values, sample in pairs]
            return imputer.fill_samples(samples, masks, self._seed)

        return self.examples(pixels)

    def randomly_removed(self, imputer: Imputer, repeat: int) -> Examples:
        """Each image several times, under masks that know nothing of it."""
        count = len(self.labels)

        def pixels(rows: np.ndarray) -> np.ndarray:
            samples = self.stock.samples(rows % count)
            streams = (
                stream(self._seed, s.key, int(row // count), repeat) for s, row in zip(samples, rows, strict=True)
            )
            return imputer.fill_samples(samples, [random_mask(samples[0].shape, each) for each in streams], self._seed)

        train = (self.split.train + count * np.arange(RANDOM_DRAWS)[:, None]).ravel()
        return Examples(pixels, np.tile(self.labels, RANDOM_DRAWS), train, self.split.val)


def random_crops(pixels: np.ndarray, side: int, random: np.random.Generator) -> np.ndarray:
    """From each of (N, C, H, W) images, a square of at most this side."""
    tops, lefts = (random.integers(max(1, length - side + 1), size=len(pixels)) for length in pixels.shape[2:])
    return np.stack([image[:, y : y + side, x : x + side] for image, y, x in zip(pixels, tops, lefts, strict=True)])


def unlabelled_split(stock: Stock, seed: int) -> Split:
    """For work that needs no labels."""
    return training_splits(stock.images, [""], np.zeros(len(stock.images), int), stock.contents, seed=seed)[0]
