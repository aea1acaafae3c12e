"""Photos decoded and resized once, on disk, from which batches are cropped."""

import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from regard.data.framing import Shape, Window
from regard.data.images import ImageSet, InputSpec
from regard.data.inventory import Inventory, Loaded
from regard.data.results import Progress
from regard.errors import RegardError
from regard.nn.backbone import resized

_LONGEST = 2  # the most of a photo's longer side that is kept, in units of the shorter


class Stored(NamedTuple):
    offset: int
    shape: Shape
    dtype: np.dtype
    photo_shape: Shape
    window: Window  # the part of the photo that is stored


class PhotoCache(Inventory):
    """Keeps more than the center crop, so that training can crop at random along the longer side."""

    def __init__(self, images: ImageSet, spec: InputSpec, folder: Path, progress: Progress | None = None) -> None:
        super().__init__(images)
        self._spec = spec
        assert spec.framing
        self._framing, self.side = spec.framing, spec.framing.size[0]
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  (closed with this object)
        weakref.finalize(self, self._file.close)
        self.stored: dict[int, Stored] = {}
        for sample, levels in self._read_all(range(len(images)), self._decode, progress):
            about = sample.shape, levels.dtype, sample.photo_shape, sample.window
            self.stored[sample.index] = Stored(self._file.tell(), *about)
            self._file.write(levels.data)

    def _decode(self, row: int) -> Loaded:
        whole = self._framing.resized_shape(self.images.photo_shape(row))
        # Trimming by fours leaves the center crop on the very pixels that the framing picks.
        height, width = (side - max(0, side - _LONGEST * self.side) // 4 * 4 for side in whole)
        sample = self.images.load(row, replace(self._spec, framing=replace(self._framing, size=(height, width))))
        if len(sample.pixels) != 3:
            raise RegardError(f"Image {sample.id!r} has {len(sample.pixels)} channels. Training takes one or three.")
        levels = np.rint(sample.pixels.clip(0, 1) * 255)
        if np.abs(levels[0, ::7] / 255 - sample.pixels[0, ::7]).max() < 1e-6:
            levels = levels.astype(np.uint8)
        else:  # a 16-bit scan keeps its depth
            levels = np.rint(sample.pixels.clip(0, 1) * 65535).astype(np.uint16)
        return sample, levels

    def _placed(self, row: int, smallest: float, random: np.random.Generator | None) -> tuple[int, int, int]:
        """Top, left and side of a crop: at random, or the model's own center crop."""
        height, width = self.stored[row].shape
        if random is None:
            return round((height - self.side) / 2), round((width - self.side) / 2), self.side
        side = round(self.side * random.uniform(smallest, 1))
        return int(random.integers(height - side + 1)), int(random.integers(width - side + 1)), side

    def _window(self, row: int, top: int, left: int, side: int) -> Window:
        (height, width), outer = self.stored[row].shape, self.stored[row].window
        across = np.interp([left, left + side], [0, width], [outer.left, outer.right])
        down = np.interp([top, top + side], [0, height], [outer.top, outer.bottom])
        return Window(across[0], down[0], across[1], down[1])

    def center_window(self, row: int) -> Window:
        return self._window(row, *self._placed(row, 1, None))

    def batch(
        self,
        rows: np.ndarray,
        smallest: float = 1,
        random: np.random.Generator | None = None,
        part: slice = slice(None),
    ) -> tuple[Tensor, list[Window]]:
        """(N, 3, side, side) pixels in [0, 1], and the window of its photo that each shows.

        Only `part` of the rows is read, with the crops that it would get among them all.
        """
        places, rows = [self._placed(row, smallest, random) for row in rows][part], rows[part]
        pixels = torch.empty(len(rows), 3, self.side, self.side)
        for target, row, place in zip(pixels, rows, places, strict=True):
            if place[2] == self.side:
                self._read(row, *place, out=target.numpy())
            else:
                target.copy_(resized(torch.from_numpy(self._read(row, *place))[None], self.side)[0])
        return pixels, [self._window(row, *place) for row, place in zip(rows, places, strict=True)]

    def crops(self, rows: np.ndarray, boxes: Sequence[Sequence[int]]) -> Tensor:
        """Square boxes of one size, given as left, top, right and bottom in the center crop."""
        found = []
        for row, (left, top, right, _) in zip(rows, boxes, strict=True):
            down, across, _ = self._placed(row, 1, None)
            found.append(self._read(row, down + top, across + left, right - left))
        return torch.from_numpy(np.stack(found))

    def _read(self, row: int, top: int, left: int, side: int, out: np.ndarray | None = None) -> np.ndarray:
        stored = self.stored[row]
        levels = np.empty((3, *stored.shape), stored.dtype)
        self._file.seek(stored.offset)
        self._file.readinto(levels.data)
        return np.divide(
            levels[:, top : top + side, left : left + side], np.float32(np.iinfo(stored.dtype).max), out=out
        )
