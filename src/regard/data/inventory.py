"""One pass over a set before training: which images can be read, and each one's label and content."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from regard.data.images import ImageSet, Label, Sample
from regard.data.results import Progress
from regard.data.seeds import digest
from regard.data.threads import thread_pool
from regard.errors import RegardError, UnreadableImageError

Loaded = tuple[Sample, np.ndarray]  # an image, and its pixels as they will be kept

_READ_AT_ONCE = 64


class Inventory:
    """`contents` and `labels` are by row, and `skipped` by id. A subclass decides how to keep the pixels."""

    def __init__(self, images: ImageSet) -> None:
        self.images = images
        self.contents: dict[int, str] = {}
        self.labels: dict[int, Label | None] = {}
        self.skipped: dict[str, str] = {}

    def _read_all(
        self, rows: Sequence[int], load: Callable[[int], Loaded], progress: Progress | None
    ) -> Iterator[Loaded]:
        def attempt(row: int) -> tuple[Loaded, str] | UnreadableImageError:
            try:
                sample, kept = load(row)
            except UnreadableImageError as error:
                return error
            return (sample, kept), digest(kept)

        with thread_pool() as pool:
            each: Any = map if self.images.labels is None else pool.map  # a user's Dataset may not be thread-safe
            for start in range(0, len(rows), _READ_AT_ONCE):
                part = rows[start : start + _READ_AT_ONCE]
                for row, found in zip(part, each(attempt, part), strict=True):
                    if isinstance(found, UnreadableImageError):
                        self.skipped[self.images.ids[row]] = str(found)
                    else:
                        (sample, kept), self.contents[row] = found
                        self.labels[row] = sample.label
                        yield sample, kept
                if progress:
                    progress(start + len(part), len(rows))
        if not self.contents:
            raise RegardError(f"No image in {self.images.name} can be read. {next(iter(self.skipped.values()), '')}")
