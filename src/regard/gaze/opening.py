"""Opens gaze of any kind as `Maps`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regard.data.framing import Shape
from regard.data.images import ImageSet
from regard.data.layouts import open_images
from regard.data.map_files import LazyMaps, as_maps
from regard.data.maps import Maps
from regard.data.photos import IMAGE_SUFFIXES, list_files
from regard.errors import RegardError, some_of
from regard.gaze.fixations import Fixations
from regard.gaze.heatmaps import GazeMaps, same_proportions
from regard.gaze.reading import gaze_files, images_beside, read_unsized

_PHOTOS_PROBED = 50


def open_gaze(
    source: Any, images: Any = None, *, sigma_px: float | None = None, weight: str | None = None, **reading: Any
) -> "GazeMaps | Heatmaps":
    """One map for each image that has gaze, under that image's id.

    Args:
        source: what `read_fixations` takes, or ready-made heatmaps: a folder, a .npz or .npy file, or `Maps`.
        images: the photos, as `open_images` takes them. Without them, sizes that the gaze does not give come from
            photos in or beside its folder.
        sigma_px, weight: see `GazeMaps`. Fixations weigh by duration unless `weight` is "count".
        reading: options of `read_fixations`.
    """
    images = None if images is None else open_images(images)
    if isinstance(source, GazeMaps):
        sigma_px, weight, images = sigma_px or source.given_sigma_px, weight or source.weight, images or source.images
        source = source.fixations
    if not _holds_fixations(source):
        if sigma_px is not None:
            raise RegardError("These heatmaps are already drawn, so their sigma is fixed. Leave --sigma-px out.")
        return Heatmaps(as_maps(source), images)
    fixations = read_unsized(source, images, **reading)
    unsized = fixations.images.index[fixations.images["width"].isna()]
    if images is None and len(unsized) and (images := images_beside(source, unsized)):
        fixations = fixations.matched(images).noting(f"Image sizes come from the photos in {images.name}.")
    if images is not None:
        fixations.sized(images, _PHOTOS_PROBED)  # refuses positions that cannot be these photos' pixels
    return GazeMaps(fixations, images, sigma_px=sigma_px, weight=weight or "duration")


def _holds_fixations(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, pd.DataFrame | Fixations)
    path = Path(source).expanduser()
    if path.is_dir():
        return bool(gaze_files(path)) or not list_files(path, IMAGE_SUFFIXES | {".npy", ".npz"})
    return path.suffix.lower() not in (".npy", ".npz")


class Heatmaps(Maps):
    """Ready-made gaze maps, matched with their photos."""

    ids: list[str]

    def __init__(self, maps: Maps, images: ImageSet | None = None) -> None:
        self._maps, self.images = maps, images
        if images is None:
            self._positions, ids = np.arange(len(maps)), maps.ids or [str(at) for at in range(len(maps))]
        else:
            located = maps.locate(images)
            self._positions, ids = (
                located[located >= 0],
                [images.ids[at] for at in np.flatnonzero(located >= 0).tolist()],
            )
            if not ids:
                raise RegardError(
                    f"None of the heatmaps, such as {some_of((maps.ids or [])[:2])}, belongs to an image in "
                    f"{images.name}, such as {some_of(images.ids[:2])}. Name each heatmap after its image."
                )
        super().__init__(LazyMaps(len(ids), self._checked), ids=ids, geometry=maps.geometry or "photo")

    def _checked(self, position: int) -> np.ndarray:
        values, image = self._maps.read(int(self._positions[position])), self.ids[position]
        if values.min() < 0:
            raise RegardError(f"The gaze map of {image!r} has negative values, which gaze cannot. Check the path.")
        if self._maps.geometry is None and self.images and (at := self.images.find(image)) is not None:
            photo = self.images.photo_shape(at)
            if not same_proportions(values.shape, photo):
                raise RegardError(
                    f"The gaze map of {image!r} is {values.shape[1]}x{values.shape[0]} px and its photo {photo[1]}x"
                    f"{photo[0]}. Crop the map to the photo. If it was stretched, pass Maps with geometry='photo'."
                )
        return values

    def shape(self, position: int) -> Shape:
        height, width = self.read(position).shape
        return height, width

    def describe(self) -> dict[str, object]:
        sigma = "The heatmaps are ready-made, so there are no fixations for NSS, AUC, information gain or a ceiling."
        return {"formats": ["heatmaps"], "weight": None, "sigma_px": None, "sigma": sigma, "notes": []}
