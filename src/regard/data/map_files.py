"""Maps on disk: a .npz or .npy file, or a folder with one file for each image."""

import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from regard.data.arrays import StoredArray, member_reader, npz_names
from regard.data.files import replacing
from regard.data.keys import strip_suffix
from regard.data.maps import Maps
from regard.data.photos import IMAGE_SUFFIXES, is_deep, list_files, open_photo
from regard.data.results import FORMAT_VERSION
from regard.errors import RegardError, UnreadableImageError, some_of

_JPEG_COLOR_NOISE = 8  # levels by which a grey JPEG's channels may differ


class LazyMaps:
    """A sequence whose maps are read when asked for."""

    def __init__(self, count: int, read: Callable[[int], np.ndarray]) -> None:
        self._positions, self._read = range(count), read

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: int) -> np.ndarray:
        return self._read(self._positions[position])


def as_maps(source: Any) -> Maps:
    if isinstance(source, Maps):
        return source
    return load_maps(source) if isinstance(source, str | os.PathLike) else Maps(source)


def load_maps(path: str | os.PathLike[str], *, geometry: str | None = None) -> Maps:
    """Open saved maps, which are then read one at a time. `geometry` applies where the file does not state its own."""
    path = Path(path).expanduser()
    if not path.exists():
        raise RegardError(f"There is no file or folder {str(path)!r}. Check the path to the maps.")
    if path.is_dir():
        return _from_folder(path, geometry)
    if path.suffix.lower() == ".npy":
        return Maps(StoredArray(path), geometry=geometry)
    if path.suffix.lower() == ".npz":
        return _from_archive(path, geometry)
    raise RegardError(f"{path.name} is not a kind of saved maps. Give a .npy or .npz file, or a folder of grey images.")


def _from_folder(root: Path, geometry: str | None) -> Maps:
    if archives := sorted(file.name for file in root.glob("[!.]*.npz")):
        raise RegardError(f"{root} holds maps as {some_of(archives)}. Name one of those files instead of the folder.")
    names = list_files(root, IMAGE_SUFFIXES | {".npy"})
    if not names:
        raise RegardError(f"{root} holds no maps. Give a folder with a grey image or a .npy file for each image.")
    values = LazyMaps(len(names), lambda position: read_map_file(root / names[position]))
    return Maps(values, ids=[strip_suffix(name) for name in names], geometry=geometry)


def read_map_file(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        return StoredArray(path)[...]
    try:
        image = open_photo(path)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"The map {path.name!r} cannot be read: {error}. Replace it.") from error
    if is_deep(image):
        return np.asarray(image, np.float32) / (1 if image.mode == "F" else 65535)
    if image.mode == "L":
        return np.asarray(image, np.float32) / 255
    levels = np.asarray(image.convert("RGBA"), np.float32)
    return grey_values(levels[..., :3], path) * levels[..., 3] / 255


def grey_values(levels: np.ndarray, path: Path) -> np.ndarray:
    """(H, W, 3) levels of 0 to 255 as a map from 0 to 1."""
    red, green, blue = levels.transpose(2, 0, 1).astype(np.float32)
    if max(np.abs(one - other).max() for one, other in ((red, green), (green, blue), (blue, red))) > _JPEG_COLOR_NOISE:
        raise RegardError(
            f"The map {path.name!r} is in color, and a color map's brightness is not its value. "
            "Save the values themselves, in grey or as a .npy file."
        )
    return (red + green + blue) / (3 * 255)


def _from_archive(path: Path, geometry: str | None) -> Maps:
    names = npz_names(path)

    def small(name: str) -> Any:
        return StoredArray(path, name)[...] if name in names else None

    if "format_version" in names and small("format_version") > FORMAT_VERSION:
        raise RegardError(f"{path.name} was written by a newer regard. Upgrade to read it.")
    values: Any
    if "maps/0" in names:
        read = member_reader(path)
        values = LazyMaps(len(small("ids")), lambda position: read(f"maps/{position}"))
    elif "maps" in names or len(names) == 1:
        values = StoredArray(path, "maps" if "maps" in names else names[0])
    else:
        raise RegardError(f"{path.name} has no array named 'maps', only {some_of(names)}. Save them under that name.")
    if "ids" not in names and (
        texts := [name for name in names if StoredArray(path, name).dtype.kind in "US" and name != "geometry"]
    ):
        raise RegardError(f"{path.name} has {some_of(texts)} but no 'ids'. Save the images' names as 'ids'.")
    ids = small("ids").astype(str) if "ids" in names else None
    return Maps(
        values,
        ids=ids,
        geometry=str(small("geometry")) if "geometry" in names else geometry,
        targets=small("targets"),
        views=small("views"),
    )


class MapsWriter:
    """Collects one method's maps on disk, then saves them as a .npz that `load_maps` and `numpy.load` read."""

    def __init__(self, path: Path, geometry: str = "input") -> None:
        self._path, self._geometry = path, geometry
        self._spool = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115  (closed by `save`)
        self._shapes: list[tuple[int, ...]] = []
        self._ids: list[str] = []
        self._targets: list[int] = []
        self._views: list[np.ndarray] = []

    def add(self, image: str, values: np.ndarray, target: int, view: np.ndarray) -> None:
        self._spool.write(values.astype("<f4").tobytes())
        self._shapes.append(values.shape)
        self._ids.append(image)
        self._targets.append(target)
        self._views.append(view)

    def save(self, count: int) -> None:
        """Save the first `count` maps: an interruption may have left part of one more."""
        del self._shapes[count:], self._ids[count:], self._targets[count:], self._views[count:]
        if len(set(self._shapes)) == 1:
            members = {"maps": ((count, *self._shapes[0]), self._shapes)}
        else:
            members = {f"maps/{position}": (shape, [shape]) for position, shape in enumerate(self._shapes)}
        small: dict[str, Any] = {"ids": self._ids, "geometry": self._geometry, "format_version": FORMAT_VERSION}
        small |= {"targets": self._targets, "views": self._views}
        self._spool.seek(0)
        with self._spool, replacing(self._path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, (shape, rows) in members.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
                    member.writelines(self._spool.read(4 * height * width) for height, width in rows)
            for name, value in small.items():
                with archive.open(f"{name}.npy", "w") as member:
                    npy.write_array(member, np.asarray(value), allow_pickle=False)
