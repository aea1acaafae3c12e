"""Finds maps and drawings by image and class, and lines them up with each other."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regard.data.framing import WHOLE, Window, resample
from regard.data.keys import KeyIndex
from regard.data.map_files import LazyMaps, as_maps, load_maps, read_map_file
from regard.data.maps import GEOMETRIES, SAME_ASPECT, Maps
from regard.data.tables import TABLE_SUFFIXES, read_table
from regard.data.text_files import as_on_disk
from regard.data.words import fold
from regard.errors import RegardError, some_of
from regard.reader.columns import COLUMNS

MAX_SIDE = 256  # maps are compared at the drawings' size, up to this


class Picture(NamedTuple):
    """A map or drawing without its negative values."""

    values: np.ndarray
    geometry: str | None = None
    window: Window | None = None  # the part of the photo that it covers, where that is known
    target: int | None = None

    @classmethod
    def of(cls, maps: Maps, position: int) -> "Picture":
        window = None if maps.views is None else Window(*map(float, maps.views[position][:4]))
        target = None if maps.targets is None else int(maps.targets[position])
        return cls(maps.read(position).clip(0), maps.geometry, WHOLE if maps.geometry == "photo" else window, target)


class Entry(NamedTuple):
    person: str
    read: Callable[[], Picture]


class Pictures:
    """Maps by image, from `Maps`, a path, a dict of those by class, or a table with image, class and file."""

    def __init__(self, source: Any, images: Sequence[str], what: str, geometry: str | None = None) -> None:
        self.what, self._images, self._geometry = what, images, geometry
        self._find = cache(KeyIndex(images).find)
        self._entries: dict[tuple[str | None, str | None], list[Entry]] = defaultdict(list)
        is_path = isinstance(source, str | os.PathLike)
        self.by_class = isinstance(source, Mapping | pd.DataFrame) or (
            is_path and Path(source).suffix.lower() in TABLE_SUFFIXES
        )
        if isinstance(source, Mapping):
            for name, maps in source.items():
                self._add_maps(maps, fold(str(name)))
        elif self.by_class:
            self._add_table(Path(source).expanduser() if is_path else source)
        else:
            self._add_maps(source, None)
        if not any(image is not None for image, _ in self._entries):
            raise RegardError(f"None of {what} is named after an image of the study, such as {some_of(images, 2)}.")

    def _add_maps(self, source: Any, name: str | None) -> None:
        is_path = isinstance(source, str | os.PathLike)
        maps = load_maps(source, geometry=self._geometry) if is_path else as_maps(source)
        if maps.ids is None:
            raise RegardError(
                f"There are no image names with {self.what}. Save them as 'ids' in a .npz beside 'maps', name one file "
                "after each image, or pass Maps(values, ids=...)."
            )
        for position, key in enumerate(self._own_keys(maps.ids)):
            entry = Entry(f"{name}/{position}", partial(Picture.of, maps, position))
            self._entries[key, name].append(entry)

    def _own_keys(self, ids: Sequence[str]) -> list[str | None]:
        """The study's name for each map. An image that has a map under its very name takes no other."""
        exact = set(ids) & set(self._images)
        found = [self._find(key) for key in ids]
        return [None if image in exact and key != image else image for key, image in zip(ids, found, strict=True)]

    def _add_table(self, source: Path | pd.DataFrame) -> None:
        wanted = {name: COLUMNS[name] for name in ("image", "class", "file", "participant", "geometry")}
        table = read_table(source, wanted, required=["image", "class", "file"])
        table = table.spelled_alike("participant", "image")
        root, count = source.parent if isinstance(source, Path) else Path(), len(table)
        people = table.text("participant") if "participant" in table else [f"drawing {n}" for n in range(count)]
        stated = map(fold, table.text("geometry", blank=True)) if "geometry" in table else [""] * count
        geometries = [each or self._geometry for each in stated]
        table.refuse([each not in (None, *GEOMETRIES) for each in geometries], "needs a geometry of input or photo.")
        files = [root / name for name in as_on_disk(root, table.text("file"))]
        table.refuse(
            [not file.is_file() for file in files], "names a missing file. Give paths from the table's folder."
        )

        @cache
        def archive(file: Path) -> Pictures:
            return Pictures(file, self._images, f"the maps in {file.name}", self._geometry)

        def read(file: Path, image: str, geometry: str | None) -> Picture:
            if file.suffix.lower() != ".npz":
                return Picture.of(Maps(LazyMaps(1, lambda _: read_map_file(file)), ids=[image], geometry=geometry), 0)
            if (found := archive(file).explanation(image, [""])) is None:
                raise RegardError(f"{file.name} has no map for image {image!r}. Correct its line in {table.name}.")
            return found[0]

        rows = zip(self._own_keys(table.text("image")), table.text("class"), people, files, geometries, strict=True)
        for image, name, person, file, geometry in rows:
            self._entries[image, fold(name)].append(Entry(person, partial(read, file, str(image), geometry)))

    def __len__(self) -> int:
        return sum(map(len, self._entries.values()))

    def entries(self, image: str, name: str) -> list[Entry]:
        return self._entries.get((image, fold(name) if self.by_class else None), [])

    def explanation(self, image: str, classes: Sequence[str]) -> list[Picture] | None:
        """The map that each class is compared with, or None if one is missing."""
        found = [self.entries(image, name) for name in classes]
        if max(map(len, found)) > 1:
            raise RegardError(f"Several of {self.what} belong to image {image!r}. Keep one, or one for each class.")
        if not all(found):
            return None
        return [each[0].read() for each in found] if self.by_class else [found[0][0].read()] * len(classes)


def _within(part: Window, whole: Window) -> Window:
    origin, size = np.tile(whole[:2], 2), np.tile(np.subtract(whole[2:], whole[:2]), 2)
    return Window(*((part - origin) / size).clip(0, 1).round(6).tolist())


def _common_part(drawing: Picture, explanation: Picture, image: str) -> tuple[Window, Window]:
    """The part that both cover, as a window of each."""
    drawn = drawing.window or (WHOLE if drawing.geometry is None and explanation.window else None)
    if drawn and explanation.window:
        corners = np.array([drawn, explanation.window])
        common = Window(*corners[:, :2].max(axis=0), *corners[:, 2:].min(axis=0))
        return _within(common, drawn), _within(common, explanation.window)
    (height, width), (rows, columns) = drawing.values.shape[-2:], explanation.values.shape
    if drawing.geometry and explanation.geometry:
        aligned = drawing.geometry == explanation.geometry
    else:
        aligned = abs(math.log(height * columns / (width * rows))) <= SAME_ASPECT
    if not aligned:
        raise RegardError(
            f"The map for image {image!r} ({columns}x{rows}, {explanation.geometry or 'no stated'} geometry) cannot be "
            f"lined up with its drawings ({width}x{height}, {drawing.geometry or 'no stated'} geometry). Use maps from "
            "regard explain, which record their crop, or state one geometry for both with --maps-geometry."
        )
    return WHOLE, WHOLE


def lined_up(drawings: Picture, explanation: Picture, image: str) -> tuple[np.ndarray, np.ndarray]:
    """A stack of drawings and a map, pixel for pixel over the part of the photo that both cover."""
    drawn, explained = _common_part(drawings, explanation, image)
    stack = drawings.values
    if drawn != WHOLE:
        height, width = stack.shape[1:]
        shape = max(1, round(height * (drawn.bottom - drawn.top))), max(1, round(width * (drawn.right - drawn.left)))
        stack = np.stack([resample(values, shape, drawn) for values in stack])
    values = resample(explanation.values, stack.shape[1:], explained)
    return stack, (values / (values.max() or 1)).astype(np.float32)


def stacked(drawings: Sequence[Picture], image: str) -> Picture:
    """One image's drawings at one size."""
    if len({drawing.geometry for drawing in drawings}) > 1:
        raise RegardError(f"The drawings of image {image!r} differ in geometry. Give them all on the same picture.")
    shape = max((drawing.values.shape for drawing in drawings), key=math.prod)
    scale = min(1.0, MAX_SIDE / max(shape))
    height, width = (max(1, round(side * scale)) for side in shape)
    stack = np.stack([resample(drawing.values, (height, width)) for drawing in drawings], dtype=np.float32)
    return drawings[0]._replace(values=stack, target=None)
