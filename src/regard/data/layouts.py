"""Opens images however they are laid out."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from regard.data.array_sets import from_array_file, from_dataset, from_stack
from regard.data.arrays import is_tensor
from regard.data.cub import cub_root, read_cub
from regard.data.cxr_eye import MASTER_SHEET, read_master_sheet
from regard.data.images import ImageSet, Label, split_name
from regard.data.photos import IMAGE_SUFFIXES, list_files
from regard.data.tables import TABLE_SUFFIXES, read_table
from regard.data.text_files import as_on_disk
from regard.data.video import VIDEO_SUFFIXES
from regard.data.words import composed
from regard.errors import RegardError, some_of

_MANIFEST_COLUMNS = {
    "path": ("path", "image path", "file path", "file name", "file", "image", "image name", "img"),
    "label": ("label", "class", "class name", "class id", "category", "target"),
    "group": (
        "group",
        "group id",
        "patient",
        "patient id",
        "track",
        "recording",
        "subject",
        "subject id",
        "participant",
        "participant id",
        "case",
        "case id",
    ),
    "split": ("split", "set", "subset", "partition"),
}
_GTSRB_FRAME = re.compile(r"(.*\d{5})_\d{5}\.ppm")


def open_images(source: Any, *, split: str | None = None, photos: bool | None = None) -> ImageSet:
    """Open a folder, a manifest, a .npz or .npy file, an array, a list or a torch Dataset, without reading pixels.

    Args:
        split: keep only this split, where the source names splits.
        photos: whether arrays go through the model's resize and crop. By default those in a file do, and those in
            memory keep their size.
    """
    if isinstance(source, ImageSet):
        images = source
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        images = replace(_from_path(path), source=path.resolve())
    else:
        images = _from_memory(source)
    if not len(images):
        if images.source and images.source.is_dir() and (videos := list_files(images.source, VIDEO_SUFFIXES)):
            raise RegardError(
                f"{images.name} holds videos, such as {videos[0]}, and no images. For `regard drive`, name one video, "
                "or the top folder of a dataset."
            )
        raise RegardError(f"{images.name} holds no images. regard reads {', '.join(sorted(IMAGE_SUFFIXES))} files.")
    images = images if photos is None else replace(images, photos=photos)
    return images if split is None else images.split(split)


def _from_path(path: Path) -> ImageSet:
    if not path.exists():
        swapped = " The model comes before the images." if ".py:" in path.name or path.parts[:1] == ("timm",) else ""
        raise RegardError(f"There is no file or folder {str(path)!r}. Check the path to the images.{swapped}")
    if path.is_dir():
        if (path / MASTER_SHEET).is_file():
            ids, labels, patients = read_master_sheet(path)
            return _from_files(path, ids, "CXR-Eye", labels=labels, groups=patients)
        if root := cub_root(path):
            paths, labels, splits = read_cub(root)
            ids, name = list(paths.values()), root.resolve().name
            return _from_files(root / "images", ids, name, labels=labels, splits=splits, aliases=paths)
        return _from_folder(path)
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return _from_files(path.parent, [path.name], path.name)
    if suffix in (".npz", ".npy"):
        return from_array_file(path)
    if suffix in TABLE_SUFFIXES:
        return _from_manifest(path)
    raise RegardError(f"{path.name} is not a kind of image set. Give a folder, a CSV manifest, a .npz or a .npy file.")


def _from_files(root: Path, ids: Sequence[str], name: str, **columns: Any) -> ImageSet:
    repeated = [image for image, count in Counter(ids).items() if count > 1]
    if repeated:
        raise RegardError(f"{name} lists {some_of(repeated)} more than once. Keep one entry for each image.")
    return ImageSet(ids, lambda position: (root / ids[position], None), name, **columns)


def _from_folder(root: Path) -> ImageSet:
    ids = list_files(root)
    folders = [image.split("/")[:-1] for image in ids]
    splits = None
    if ids and all(parts and split_name(parts[0]) in ("train", "val", "test") for parts in folders):
        splits = [split_name(parts.pop(0)) for parts in folders]
    labels = [composed(parts[0]) if parts else None for parts in folders]
    if {str(label).lower() for label in labels} <= {"images", "imgs", "photos", "none"} and len(set(labels)) == 1:
        labels = [None] * len(ids)
    tracks = [match[1] for image in ids if (match := _GTSRB_FRAME.fullmatch(image))]
    groups = tracks if len(tracks) == len(ids) else None
    return _from_files(root, ids, root.resolve().name, labels=labels, splits=splits, groups=groups)


def _relative_ids(paths: Sequence[Path]) -> tuple[Path, list[str]]:
    absolute = [Path(os.path.normpath(path.absolute())) for path in paths]
    root = Path(os.path.commonpath([path.parent for path in absolute]))
    return root, [path.relative_to(root).as_posix() for path in absolute]


def _from_manifest(path: Path) -> ImageSet:
    table = read_table(path, _MANIFEST_COLUMNS, required=["path"]).spelled_alike("label", "group")
    root, ids = path.parent, [name.removeprefix("./") for name in as_on_disk(path.parent, table.text("path"))]
    if any(Path(image).is_absolute() or image.startswith("../") for image in ids):
        root, ids = _relative_ids([root / image for image in ids])
    if ids and not any((root / image).is_file() for image in ids):
        raise RegardError(
            f"None of the images in {path.name} exists, such as {ids[0]!r}. Paths count from the manifest's own folder."
        )
    labels: Sequence[Label | None] = [None] * len(ids)
    if "label" in table and any(names := table.text("label", blank=True)):
        indices = all(re.fullmatch(r"[0-9]+([.,]0+)?", name) for name in names)
        labels = [int(re.split("[.,]", name)[0]) for name in names] if indices else [name or None for name in names]
    groups = table.text("group") if "group" in table else None
    splits = [split_name(name) for name in table.text("split")] if "split" in table else None
    return _from_files(root, ids, path.name, labels=labels, groups=groups, splits=splits)


def _from_memory(source: Any) -> ImageSet:
    if isinstance(source, np.ndarray) or is_tensor(source):
        return from_stack(source, "array")
    source = [source] if isinstance(source, Image.Image) else source
    if isinstance(source, list | tuple) and source and all(isinstance(item, str | os.PathLike) for item in source):
        root, ids = _relative_ids([Path(item) for item in source])
        return _from_files(root, ids, "files", labels=[None] * len(ids))
    if not (hasattr(source, "__len__") and hasattr(source, "__getitem__")) or isinstance(source, dict):
        remedy = (
            "Pass its .dataset." if hasattr(source, "dataset") else "Pass a path, an array or an indexable Dataset."
        )
        raise RegardError(
            f"A {type(source).__name__} cannot be read as images, which are visited by position. {remedy}"
        )
    return from_dataset(source)
