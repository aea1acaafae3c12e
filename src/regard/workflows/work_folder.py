"""The scratch folder of a training job, from which a killed job continues."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from regard.data.journal import Journal, sole_writer
from regard.data.results import ResultFolder
from regard.errors import RegardError

_NAME = ".unfinished"


class WorkFolder:
    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self._overwrite = path, overwrite

    def begin(self, fingerprint: Mapping[str, Any]) -> None:
        """Keep what an earlier attempt left only if it was the same job. Call this before anything is saved here."""
        journal = Journal(self.path)
        if journal.path.exists():
            with suppress(RegardError) if self._overwrite else nullcontext():
                list(journal.records(fingerprint))
                return
        for leftover in (*self.path.glob("run-*"), *self.path.glob("features-*")):
            leftover.unlink()
        journal.start(fingerprint)


@contextmanager
def working_in(folder: ResultFolder, overwrite: bool) -> Iterator[WorkFolder]:
    """The scratch folder is removed when the job ends well, or fails with nothing to continue from."""
    with sole_writer(folder.path):
        work = WorkFolder(folder.path / _NAME, overwrite)
        work.path.mkdir(exist_ok=True)
        try:
            yield work
        except BaseException:
            if not any(work.path.glob("run-*")) and not any(work.path.glob("features-*")):
                shutil.rmtree(work.path)
            raise
        shutil.rmtree(work.path, ignore_errors=True)
