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

from regard.data.arrays import StoredArray, is_tensor, npz_names, to_numpy
from regard.data.cxr_eye import MASTER_SHEET, read_master_sheet
from regard.data.images import ImageSet, Label, as_labels, split_name
from regard.data.photos import IMAGE_SUFFIXES, list_files
from regard.data.tables import TABLE_SUFFIXES, read_table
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
        cub = next((root for root in (path, path / "CUB_200_2011") if _is_cub(root)), None)
        return _from_cub(cub) if cub else _from_folder(path)
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return _from_files(path.parent, [path.name], path.name)
    if suffix in (".npz", ".npy"):
        return _from_array_file(path)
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
    labels = [parts[0] if parts else None for parts in folders]
    if {str(label).lower() for label in labels} <= {"images", "imgs", "photos", "none"} and len(set(labels)) == 1:
        labels = [None] * len(ids)
    tracks = [match[1] for image in ids if (match := _GTSRB_FRAME.fullmatch(image))]
    groups = tracks if len(tracks) == len(ids) else None
    return _from_files(root, ids, root.resolve().name, labels=labels, splits=splits, groups=groups)


def _is_cub(root: Path) -> bool:
    return (root / "images.txt").is_file() and (root / "image_class_labels.txt").is_file()


def read_cub_list(path: Path) -> dict[str, str]:
    """One of CUB's `id value` files."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    rows = [line.split(maxsplit=1) for line in lines if line.strip()]
    if any(len(row) != 2 for row in rows):
        raise RegardError(f"{path.name} must hold an id and a value on each line. Restore it from CUB's archive.")
    return {key: value.strip() for key, value in rows}


def _from_cub(root: Path) -> ImageSet:
    paths = read_cub_list(root / "images.txt")

    def looked_up(keys: Any, file: str) -> list[str]:
        entries = read_cub_list(root / file)
        if missing := [key for key in keys if key not in entries]:
            raise RegardError(f"{file} has no line for id {some_of(missing)}. Restore it from CUB's archive.")
        return [entries[key] for key in keys]

    labels = looked_up(looked_up(paths, "image_class_labels.txt"), "classes.txt")
    splits = ["train" if flag == "1" else "test" for flag in looked_up(paths, "train_test_split.txt")]
    ids = list(paths.values())
    return _from_files(root / "images", ids, root.resolve().name, labels=labels, splits=splits, aliases=paths)


def _relative_ids(paths: Sequence[Path]) -> tuple[Path, list[str]]:
    absolute = [Path(os.path.normpath(path.absolute())) for path in paths]
    root = Path(os.path.commonpath([path.parent for path in absolute]))
    return root, [path.relative_to(root).as_posix() for path in absolute]


def _one_spelling(names: list[str]) -> list[str]:
    """Cat and cat were typed for one thing. Single letters stay apart: their case may be the class."""
    first: dict[str, str] = {}
    return [first.setdefault(name.casefold() if len(name) > 1 else name, name) for name in names]


def _from_manifest(path: Path) -> ImageSet:
    table = read_table(path, _MANIFEST_COLUMNS, required=["path"])
    root, ids = path.parent, [name.replace("\\", "/").removeprefix("./") for name in table.text("path")]
    if any(Path(image).is_absolute() or image.startswith("../") for image in ids):
        root, ids = _relative_ids([root / image for image in ids])
    if ids and not any((root / image).is_file() for image in ids):
        raise RegardError(
            f"None of the images in {path.name} exists, such as {ids[0]!r}. Paths count from the manifest's own folder."
        )
    labels: Sequence[Label | None] = [None] * len(ids)
    if "label" in table and any(names := _one_spelling(table.text("label", blank=True))):
        indices = all(re.fullmatch(r"[0-9]+([.,]0+)?", name) for name in names)
        labels = [int(re.split("[.,]", name)[0]) for name in names] if indices else [name or None for name in names]
    groups = _one_spelling(table.text("group")) if "group" in table else None
    splits = [split_name(name) for name in table.text("split")] if "split" in table else None
    return _from_files(root, ids, path.name, labels=labels, groups=groups, splits=splits)


def _from_array_file(path: Path) -> ImageSet:
    if path.suffix.lower() == ".npy":
        return replace(_from_stack(StoredArray(path), path.name), photos=True)
    names = {name.lower(): name for name in npz_names(path)}

    def member(*spellings: str) -> StoredArray | None:
        return next((StoredArray(path, names[name]) for name in spellings if name in names), None)

    stack = member("images", "x", *(names if len(names) == 1 else ()))
    if stack is None:
        raise RegardError(f"{path.name} has no array named 'images', only {some_of(names)}. Save them under that name.")
    images = replace(_from_stack(stack, path.name), photos=True)
    if (labels := member("labels", "y")) is not None:
        images = images.with_labels(labels[:])
    if (classes := member("classes")) is not None:
        images = replace(images, class_names=classes[:].astype(str).tolist())
    for column, spell in (("groups", str), ("splits", split_name)):
        if (values := member(column, column[:-1])) is not None:
            if values.shape != (len(images),):
                raise RegardError(
                    f"{path.name} has {column} shaped {values.shape} for {len(images):,} images. Give one each."
                )
            named: dict[str, Any] = {column: [spell(name) for name in values[:].astype(str).tolist()]}
            images = replace(images, **named)
    return images


def _numbered(count: int) -> list[str]:
    return [str(position) for position in range(count)]


def _from_stack(stack: Any, name: str) -> ImageSet:
    shape = tuple(stack.shape)
    if len(shape) not in (3, 4) or (len(shape) == 3 and shape[2] == 3):
        raise RegardError(
            f"Images must be shaped (N, C, H, W), (N, H, W, C) or (N, H, W), not {shape}. "
            "For one image, pass image[None]."
        )
    return ImageSet(
        _numbered(shape[0]), lambda position: (stack[position], None), name, [None] * shape[0], numbered=True
    )


def _from_memory(source: Any) -> ImageSet:
    if isinstance(source, np.ndarray) or is_tensor(source):
        return _from_stack(source, "array")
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
    return _from_dataset(source)


def _from_dataset(dataset: Any) -> ImageSet:
    def fetch(position: int) -> tuple[Any, Label | None]:
        item, label = dataset[position], None
        if isinstance(item, dict):
            label = item.get("label", item.get("labels"))
            item = next((item[key] for key in ("image", "img", "pixel_values") if key in item), item)
        elif isinstance(item, tuple | list):
            item, label = item[0], item[1] if len(item) > 1 else None
        item = Path(item) if isinstance(item, str | os.PathLike) else item
        return item, None if label is None else as_labels(to_numpy(label).reshape(1, -1), 1)[0]

    named = dataset
    while not hasattr(named, "classes") and hasattr(named, "dataset"):  # a Subset
        named = named.dataset
    classes = None if getattr(named, "target_transform", None) else getattr(named, "classes", None)
    # torchvision's ImageNet lists synonyms for each class.
    names = None if classes is None else [", ".join(c) if isinstance(c, tuple) else str(c) for c in classes]
    images = ImageSet(_numbered(len(dataset)), fetch, type(dataset).__name__, class_names=names, numbered=True)
    if hasattr(dataset, "class_to_idx") and len(getattr(dataset, "samples", ())) == len(images):  # an ImageFolder
        ids = [Path(os.path.relpath(file, dataset.root)).as_posix() for file, _ in dataset.samples]
        return replace(images, ids=ids, numbered=False)
    return images
