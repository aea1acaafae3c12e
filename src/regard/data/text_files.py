"""Opens users' text files, within the limits, and finds the files that they name."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import TextIO

from regard.data.words import composed, fold
from regard.errors import RegardError

MAX_TEXT_BYTES = 4 * 2**30
MAX_LINES = 50_000_000
MAX_LIST_BYTES = 64 * 2**20


def check_size(path: Path, limit: int) -> None:
    if path.is_dir():
        raise RegardError(f"{str(path)!r} is a folder. Name the table inside it.")
    if not path.is_file():
        raise RegardError(f"There is no file {str(path)!r}. Check the path.")
    if path.stat().st_size > limit:
        raise RegardError(f"{path.name} is over the limit of {limit >> 20:,} MiB for its kind of file. Split it.")


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[TextIO]:
    check_size(path, limit)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise RegardError(f"{path.name} is not UTF-8 text. Save it again as UTF-8 ('CSV UTF-8').") from error


def _check_lines(path: Path) -> None:
    if path.stat().st_size <= MAX_LINES:
        return
    lines = 0
    with path.open("rb") as file:
        for block in iter(partial(file.read, 2**22), b""):
            lines += block.count(b"\n") or block.count(b"\r")
            if lines > MAX_LINES:
                raise RegardError(f"{path.name} is over the limit of {MAX_LINES:,} lines. Split it.")


@contextmanager
def reading_text(path: Path) -> Iterator[TextIO]:
    with _opened(path, MAX_TEXT_BYTES) as file:
        _check_lines(path)
        yield file


def read_top(path: Path, characters: int) -> str:
    with _opened(path, MAX_TEXT_BYTES) as file:
        return file.read(characters)


def read_lines(path: Path) -> dict[int, str]:
    """A short list: its trimmed lines by number, without the empty ones."""
    with _opened(path, MAX_LIST_BYTES) as file:
        return {number: composed(line.strip()) for number, line in enumerate(file, 1) if line.strip()}


def as_on_disk(root: Path, names: Iterable[str]) -> list[str]:
    """Paths below `root` as the disk spells them, where they were typed with other slashes, accents or letter case."""

    @cache
    def listing(folder: str) -> set[str]:
        with suppress(OSError, ValueError):
            return set(os.listdir(root / folder))  # noqa: PTH208  (no Path for each of a million names)
        return set()

    @cache
    def loosely(folder: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in listing(folder):
            found.setdefault(fold(name), []).append(name)
        return found

    @cache
    def spelled_folder(folder: str) -> str:
        return spelled(folder)

    def spelled(path: str) -> str:
        above, slash, name = path.rpartition("/")
        folder = spelled_folder(above) + slash if slash else ""
        if name and name not in listing(folder):
            alike = loosely(folder).get(fold(name), [])
            same = [each for each in alike if composed(each) == composed(name)] or alike
            name = same[0] if len(same) == 1 else name
        return folder + name

    return [spelled(name.replace("\\", "/")) for name in names]


def file_named(root: Path, name: str) -> Path:
    return root / as_on_disk(root, [name])[0]
