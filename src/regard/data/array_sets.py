"""Image sets whose images are found by position: arrays, array files and torch Datasets."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from regard.data.arrays import StoredArray, npz_names, to_numpy
from regard.data.images import ImageSet, Label, as_labels, split_name
from regard.errors import RegardError, some_of


def from_array_file(path: Path) -> ImageSet:
    if path.suffix.lower() == ".npy":
        return replace(from_stack(StoredArray(path), path.name), photos=True)
    names = {name.lower(): name for name in npz_names(path)}

    def member(*spellings: str) -> StoredArray | None:
        return next((StoredArray(path, names[name]) for name in spellings if name in names), None)

    stack = member("images", "x", *(names if len(names) == 1 else ()))
    if stack is None:
        raise RegardError(f"{path.name} has no array named 'images', only {some_of(names)}. Save them under that name.")
    images = replace(from_stack(stack, path.name), photos=True)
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


def from_stack(stack: Any, name: str) -> ImageSet:
    shape = tuple(stack.shape)
    if len(shape) not in (3, 4) or (len(shape) == 3 and shape[2] == 3):
        raise RegardError(
            f"Images must be shaped (N, C, H, W), (N, H, W, C) or (N, H, W), not {shape}. "
            "For one image, pass image[None]."
        )
    return ImageSet(
        _numbered(shape[0]), lambda position: (stack[position], None), name, [None] * shape[0], numbered=True
    )


def from_dataset(dataset: Any) -> ImageSet:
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
