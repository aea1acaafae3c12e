"""The images that networks are trained on, whole and with pixels removed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regard.data.images import Sample
from regard.data.seeds import digest, stream
from regard.data.splits import Split, training_splits
from regard.errors import RegardError
from regard.faithfulness.controls import random_mask
from regard.faithfulness.imputers import Imputer
from regard.faithfulness.ranking import Cut, removal_masks, tie_break
from regard.retraining.stock import HELD_BYTES, Stock

MapsOf = Callable[[Sequence[Sample]], Sequence[np.ndarray]]

RANDOM_DRAWS = 4  # of masks for each image, when fine-tuning once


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
        if first.nbytes * len(rows) > HELD_BYTES:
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
