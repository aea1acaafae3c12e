"""The list that a folder holds while a result is being written into it: the command, then each file that it began."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from regard.errors import RegardError

RESULT_FILE, UNFINISHED_FILE = "result.json", ".incomplete.jsonl"


class Leftovers(NamedTuple):
    kind: str | None
    names: list[str]


def as_lines(entries: Iterable[str]) -> str:
    # Each begins its line, so an entry that a kill cut short does not spoil the next.
    return "".join(f"\n{json.dumps(entry)}" for entry in entries)


def leftovers(folder: Path) -> Leftovers:
    """What a stopped run left. Once result.json is there, the list means nothing."""
    entries = []
    with suppress(OSError):
        for line in () if (folder / RESULT_FILE).exists() else (folder / UNFINISHED_FILE).read_bytes().splitlines():
            with suppress(ValueError):
                entries.append(str(json.loads(line)))
    return Leftovers(entries[0] if entries else None, entries[1:])


def refuse_unfinished(root: Path, names: Iterable[str]) -> None:
    """Refuse files below `root` that are part of a result that was never finished."""
    root = root.resolve()
    for folder in (root, *root.parents):
        kind, begun = leftovers(folder)
        if begun and not set(begun).isdisjoint((root.relative_to(folder) / name).as_posix() for name in names):
            raise RegardError(
                f"{folder} holds only part of a result: `regard {kind}` was stopped there, or is still running. "
                "Let it finish, or run it again."
            )
