"""Part locations, attributes and class pairs, from CUB-200-2011's folder or from plain tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from regard.data.cub import read_cub_list
from regard.data.images import ImageSet
from regard.data.layouts import open_images
from regard.data.tables import read_table
from regard.data.words import fold
from regard.errors import RegardError

# CUB's 15 points as the dissertation's seven body parts. It does not mention the tail, which is kept as an eighth.
_CUB_HEAD = ("crown", "forehead", "eye", "nape", "throat")
# CUB's 312 attributes come in runs that each describe one part; the blank runs describe the whole bird.
_CUB_ATTRIBUTE_RUNS = (
    "beak 9, wing 15, back 15, belly 15, breast 4, back 15, tail 6, tail 15, head 11, breast 15, head 15, head 14, "
    "beak 3, head 15, tail 15, head 15, belly 15, wing 5, - 5, - 14, back 4, tail 4, belly 4, - 15, leg 15, beak 15, "
    "head 15, wing 4"
)
_CLASS = ("class", "label", "class name")
_PART = ("part", "part name")


@dataclass(frozen=True)
class Parts:
    locations: pd.DataFrame  # image, part, x, y
    classes: pd.Series | None = None  # by image
    attributes: pd.DataFrame | None = None  # class, part, attribute, share
    images: ImageSet | None = None


def read_parts(path: Path) -> Parts:
    if path.is_dir():
        return _from_cub(path / "CUB_200_2011" if (path / "CUB_200_2011").is_dir() else path)
    columns = {"image": ("image", "image id"), "part": _PART, "x": ("x", "x px"), "y": ("y", "y px")}
    table = read_table(
        path, {**columns, "visible": ("visible",), "class": _CLASS}, required=list(columns), numeric=["x", "y"]
    )
    table = table.with_rows("parts").spelled_alike("image", "part", "class")
    frame = pd.DataFrame({name: table.text(name) for name in ("image", "part", "class") if name in table}, dtype=str)
    frame = frame.assign(**{axis: table.numbers(axis, blank=True) for axis in "xy"})
    classes = frame.groupby("image")["class"].first() if "class" in table else None
    if "visible" in table:
        table.text("visible")
        frame = frame[table.truths("visible") == 1]
    return Parts(frame.dropna()[list(columns)], classes)


def read_attributes(path: Path) -> pd.DataFrame:
    columns = {"class": _CLASS, "part": _PART, "attribute": ("attribute",), "share": ("share", "present", "value")}
    table = read_table(path, columns, required=list(columns), numeric=["share"])
    table = table.with_rows("attributes").spelled_alike("class", "part", "attribute")
    share = table.numbers("share")
    table.refuse((share < 0) | (share > 1), "has a share outside 0 to 1. Divide percentages by 100.")
    return pd.DataFrame({**{name: table.text(name) for name in ("class", "part", "attribute")}, "share": share})


def read_pairs(path: Path, classes: list[str]) -> list[tuple[str, str]]:
    """A class is named in full or, in CUB, by its number."""
    table = read_table(
        path, {"first": ("first", "class a"), "second": ("second", "class b")}, required=["first", "second"]
    ).with_rows("pairs")
    by_number = {name.partition(".")[0].lstrip("0"): name for name in classes if "." in name}
    known = by_number | {fold(name): name for name in classes} | {name: name for name in classes}
    first, second = (
        [known.get(name) or known.get(fold(name)) or known.get(name.lstrip("0"), name) for name in table.text(column)]
        for column in ("first", "second")
    )
    return list(zip(first, second, strict=True))


def _numbers(path: Path, columns: int) -> np.ndarray:
    try:
        values = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")
    except ValueError:
        values = np.empty((0, 0))
    if values.shape[1] != columns:
        raise RegardError(f"{path.name} must hold {columns} numbers on each line. Restore it from CUB's archive.")
    return values


def _from_cub(root: Path) -> Parts:
    if not (root / "parts" / "part_locs.txt").is_file():
        raise RegardError(f"{root} has no parts/part_locs.txt. Give CUB-200-2011's folder, or a table of parts.")
    images = open_images(root)
    names = {int(key): name.split()[-1] for key, name in read_cub_list(root / "parts" / "parts.txt").items()}
    rows = pd.DataFrame(_numbers(root / "parts" / "part_locs.txt", 5), columns=["image", "part", "x", "y", "visible"])
    rows = rows[rows["visible"] > 0]
    locations = rows.assign(
        image=rows["image"].astype(int).astype(str).map(dict(images.aliases)),
        part=rows["part"].map(names).replace(dict.fromkeys(_CUB_HEAD, "head")),
    ).dropna()
    classes, attributes = pd.Series(images.labels, index=list(images.ids)), None
    if (file := root / "attributes" / "class_attribute_labels_continuous.txt").is_file():
        parts = [part for part, count in map(str.split, _CUB_ATTRIBUTE_RUNS.split(",")) for _ in range(int(count))]
        percent = _numbers(file, len(parts))
        attributes = pd.concat(
            pd.DataFrame(
                {"class": name, "part": parts, "attribute": range(len(parts)), "share": percent[int(key) - 1] / 100}
            )
            for key, name in read_cub_list(root / "classes.txt").items()
            if int(key) <= len(percent)
        ).query("part != '-'")
    return Parts(locations.drop(columns="visible"), classes, attributes, images)
