"""Replaces a result only when its successor is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from regard.data.results import RESULT_FILE, ResultFolder, read_result
from regard.data.shared_work import sole_writer

_DRAFT_FOLDER = ".draft"


@contextmanager
def staged(folder: ResultFolder) -> Iterator[ResultFolder]:
    """Yield a hidden folder to write and `finish`. All its files then move into `folder`, which takes no disk space."""
    draft = ResultFolder(folder.path / _DRAFT_FOLDER, folder.kind)
    with sole_writer(folder.path):
        shutil.rmtree(draft.path, ignore_errors=True)  # what a kill left
        try:
            yield draft
            _move(draft, folder)
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)


def _move(draft: ResultFolder, folder: ResultFolder) -> None:
    listed = read_result(draft.path)["files"]
    folder.clear(keep=listed)
    for name in listed:
        (draft.path / name).replace(folder.file(name))
    for path in [path for path in draft.path.rglob("*") if path.is_file() and path != draft.path / RESULT_FILE]:
        target = folder.path / path.relative_to(draft.path)  # an extra, which outlives the result
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    (draft.path / RESULT_FILE).replace(folder.path / RESULT_FILE)
    folder.seal()
