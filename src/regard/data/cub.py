"""CUB-200-2011's layout: lists of an id and a value on each line."""

import re
from collections.abc import Iterable
from pathlib import Path

from regard.data.text_files import as_on_disk, read_lines
from regard.data.words import TRUTHS, fold
from regard.errors import RegardError, some_of

_ENTRY = re.compile(r"(\S+)\s+(.+)")


def cub_root(path: Path) -> Path | None:
    lists = ("images.txt", "image_class_labels.txt")
    return next((root for root in (path, path / "CUB_200_2011") if all((root / n).is_file() for n in lists)), None)


def read_cub_list(path: Path) -> dict[str, str]:
    entries: dict[str, str] = {}
    for number, line in read_lines(path).items():
        entry = _ENTRY.fullmatch(line)
        if not entry or not entry[1].isdecimal() or entries.setdefault(entry[1], entry[2]) != entry[2]:
            raise RegardError(
                f"Line {number} of {path.name} must hold an id of its own, a space and a value, not {line[:40]!r}. "
                "Correct it, or restore the file from CUB's archive."
            )
    return entries


def read_cub(root: Path) -> tuple[dict[str, str], list[str], list[str]]:
    """Each id's path below images/, and each image's class and split."""
    paths = read_cub_list(root / "images.txt")

    def looked_up(keys: Iterable[str], file: str) -> list[str]:
        entries = read_cub_list(root / file)
        if missing := [key for key in keys if key not in entries]:
            raise RegardError(f"{file} has no line for id {some_of(missing)}. Restore it from CUB's archive.")
        return [entries[key] for key in keys]

    labels = looked_up(looked_up(paths, "image_class_labels.txt"), "classes.txt")
    flags = looked_up(paths, "train_test_split.txt")
    if unclear := [flag for flag in flags if TRUTHS.get(fold(flag)) not in (0, 1)]:
        raise RegardError(f"train_test_split.txt has {unclear[0][:40]!r}. Write 1 for training and 0 for test.")
    splits = ["train" if TRUTHS[fold(flag)] else "test" for flag in flags]
    return dict(zip(paths, as_on_disk(root / "images", paths.values()), strict=True)), labels, splits
