"""The maps that guide training, held small and cut to any crop."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from regard.data.framing import WHOLE, Window, resample
from regard.data.images import ImageSet, Sample
from regard.data.map_files import LazyMaps
from regard.data.maps import Maps
from regard.data.seeds import digest
from regard.guidance.photo_cache import PhotoCache
from regard.nn.networks import center_map

_SIDE = 112  # of the square on which a photo's map is kept, whatever the photo's proportions


class GuideMaps:
    """Each map runs from 0 to 1 over its whole photo. Images without one get a blank map."""

    def __init__(self, maps: Maps, images: ImageSet, photos: PhotoCache) -> None:
        self._maps, self._images, self._photos = maps, images, photos
        self._positions = maps.locate(images)
        self._kept: dict[int, np.ndarray] = {}

    def _whole(self, row: int) -> np.ndarray:
        if row not in self._kept:
            values = np.zeros((_SIDE, _SIDE), np.float32) if self._positions[row] < 0 else self._read(row)
            values -= values.min()
            self._kept[row] = (values / (values.max() or 1)).astype(np.float16)
        return self._kept[row]

    def _read(self, row: int) -> np.ndarray:
        position, window, side = int(self._positions[row]), self._photos.center_window(row), self._photos.side
        blank = np.broadcast_to(np.float32(0), (1, side, side))
        view = Sample(row, self._images.ids[row], blank, 1.0, self._photos.stored[row].photo_shape, window)
        covered = WHOLE if self._maps.covers_photo(position, view) else window
        covered = covered if self._maps.views is None else Window(*self._maps.views[position, :4])
        left, top, right, bottom = np.rint(np.array(covered) * _SIDE).astype(int)
        canvas = np.zeros((_SIDE, _SIDE), np.float32)
        shape = max(bottom - top, 1), max(right - left, 1)
        canvas[top : top + shape[0], left : left + shape[1]] = self._maps.render(position, shape).clip(min=0)
        return canvas

    def present(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self._whole(row).any() for row in rows], bool)

    def cut(self, rows: np.ndarray, side: int, windows: Sequence[Window] | None = None) -> Tensor:
        """(N, side, side) maps of these windows; by default, of the center crops."""
        windows = windows or [self._photos.center_window(row) for row in rows]
        wholes = (self._whole(row).astype(np.float32) for row in rows)
        return torch.from_numpy(np.stack([resample(m, (side, side), w) for m, w in zip(wholes, windows, strict=True)]))

    def fingerprint(self) -> str:
        return digest([digest(self._whole(row)) for row in self._photos.stored])


def center_maps(images: ImageSet) -> Maps:
    peak = center_map(_SIDE).exp().numpy()
    return Maps(LazyMaps(len(images), lambda _: peak), geometry="photo")
