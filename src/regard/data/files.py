"""Names files safely, and writes them whole or not at all."""

import io
import os
import re
import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from safetensors import SafetensorError

from regard.data.keys import strip_suffix
from regard.data.words import fold
from regard.errors import RegardError, some_of

_DRAFT = re.compile(r"\.draft-[0-9a-f]{8}-(.+)")
_NAME_KEPT = 50  # characters of a name in its draft's, which must fit in 255 bytes


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden draft beside `path`, which takes its place only if the block finishes and it is on disk."""
    # Random, since processes on several machines may have one process id.
    draft = path.with_name(f".draft-{secrets.token_hex(4)}-{path.name[-_NAME_KEPT:]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        draft.replace(path)
    except (OSError, SafetensorError) as error:
        failed = getattr(error, "filename", None)
        if failed and Path(failed).name != draft.name and Path(failed) not in draft.parents:
            raise  # about a file that the block was reading
        raise RegardError(
            f"{path} could not be written ({getattr(error, 'strerror', None) or error}). "
            "Check the free disk space and the folder's permissions, then run this again."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def remove_drafts(paths: Collection[Path]) -> None:
    """Remove the drafts of these files that a kill left behind."""
    ours = {(path.parent, path.name[-_NAME_KEPT:]) for path in paths}
    for folder in {folder for folder, _ in ours}:
        for file in folder.glob(".draft-*"):
            if (draft := _DRAFT.fullmatch(file.name)) and (folder, draft[1]) in ours:
                file.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def save_arrays(path: Path, arrays: Mapping[str, Any], *, compressed: bool = False) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        (np.savez_compressed if compressed else np.savez)(file, **arrays)


def save_jpeg(image: Image.Image, path: Path, quality: int) -> None:
    """Encoded in memory: writing a JPEG itself, Pillow overlooks a full disk that cuts its last block short."""
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    path.write_bytes(encoded.getbuffer())


def file_stems(names: list[str]) -> list[str]:
    """Names from users' files as distinct relative paths that any file system takes."""

    def safe(name: str) -> str:
        parts = [re.sub(r'^\.|[<>:"|?*\x00-\x1f]', "_", part) for part in re.split(r"[/\\]", name) if part.strip(".")]
        return "/".join(parts) or "_"

    short = [safe(strip_suffix(name)) for name in names]
    uses = Counter(map(fold, short))
    stems = [stem if uses[fold(stem)] == 1 else safe(name) for name, stem in zip(names, short, strict=True)]
    uses = Counter(map(fold, stems))
    if clash := [name for name, stem in zip(names, stems, strict=True) if uses[fold(stem)] > 1]:
        raise RegardError(f"{some_of(clash)} would be saved under one file name. Spell them alike, or rename one.")
    return stems


def file_stamp(path: Path) -> tuple[object, ...]:
    """Changes whenever the file does."""
    return (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else ()


def without_folders(message: str, paths: Iterable[Path], root: Path) -> str:
    """A message as a result may hold it: each path is given from `root`, or by its name if it lies elsewhere."""
    for path in paths:
        message = message.replace(
            str(path), path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
        )
    return message
