"""A set's images at one size, ready to train on."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from regard.data.batches import sliced
from regard.data.framing import Framing, Shape
from regard.data.images import ImageSet, InputSpec, Sample
from regard.data.inventory import Inventory
from regard.data.results import Progress
from regard.data.splits import Split, training_splits
from regard.errors import RegardError
from regard.nn.classifier import framing_for

HELD_BYTES = 2**31  # a set that is larger is read and filled again in each epoch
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


class Stock(Inventory):
    """The readable images of a set as a model takes them, held in memory if they fit."""

    def __init__(self, images: ImageSet, spec: InputSpec, wanted: Any = None, progress: Progress | None = None) -> None:
        super().__init__(images)
        self.spec, self.example = spec, images.first(spec)
        order = range(len(images)) if wanted is None else np.asarray(wanted).tolist()
        self._held: dict[int, Sample] = {}
        fits = len(order) * self.example.pixels.nbytes <= HELD_BYTES
        for sample, _ in self._read_all(order, lambda row: (found := images.load(row, spec), found.pixels), progress):
            if sample.pixels.shape != self.example.pixels.shape:
                raise RegardError(
                    f"Image {sample.id!r} is shaped {sample.pixels.shape} and {self.example.id!r} "
                    f"{self.example.pixels.shape}, but training needs one shape. Give the input size (--size)."
                )
            if fits:
                self._held[sample.index] = sample
        self.rows = np.array(list(self.contents))
        self.step = max(1, _PIXELS_AT_ONCE // self.example.pixels[0].size)

    def samples(self, rows: np.ndarray) -> list[Sample]:
        return [self._held.get(row) or self.images.load(row, self.spec) for row in rows.tolist()]

    def batches(self, rows: np.ndarray, size: int | None = None) -> Iterator[list[Sample]]:
        return map(self.samples, sliced(rows, size or self.step))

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


def unlabelled_split(stock: Stock, seed: int) -> Split:
    """For work that needs no labels."""
    return training_splits(stock.images, [""], np.zeros(len(stock.images), int), stock.contents, seed=seed)[0]
