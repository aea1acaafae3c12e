"""Names files safely, and writes them whole or not at all."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from regard.data.keys import strip_suffix
from regard.errors import RegardError, some_of


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden draft beside `path`, which takes its place only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}-{path.name[-200:]}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def save_arrays(path: Path, arrays: Mapping[str, Any], *, compressed: bool = False) -> None:
    """Write a .npz file, which holds no pickle."""
    with replacing(path) as draft, draft.open("wb") as file:
        (np.savez_compressed if compressed else np.savez)(file, allow_pickle=False, **arrays)


def file_stems(names: list[str]) -> list[str]:
    """Names from users' files as distinct relative paths that any file system takes."""

    def safe(name: str) -> str:
        parts = [re.sub(r'^\.|[<>:"|?*\x00-\x1f]', "_", part) for part in re.split(r"[/\\]", name) if part.strip(".")]
        return "/".join(parts) or "_"

    short = [safe(strip_suffix(name)) for name in names]
    uses = Counter(stem.casefold() for stem in short)
    stems = [stem if uses[stem.casefold()] == 1 else safe(name) for name, stem in zip(names, short, strict=True)]
    uses = Counter(stem.casefold() for stem in stems)
    if clash := [name for name, stem in zip(names, stems, strict=True) if uses[stem.casefold()] > 1]:
        raise RegardError(f"{some_of(clash)} would be saved under one file name. Spell them alike, or rename one.")
    return stems
