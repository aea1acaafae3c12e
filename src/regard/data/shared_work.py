"""Work that any number of processes share through a folder. A killed one loses only the job that it was on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from regard.data.seeds import digest
from regard.errors import RegardError


class Job(NamedTuple):
    """`make` writes each of `files` whole or not at all. Their names must say all that their content depends on."""

    files: Sequence[Path]
    make: Callable[[], object]

    @property
    def done(self) -> bool:
        return all(file.exists() for file in self.files)


def share(jobs: Sequence[Job], locks: Path) -> None:
    """Do each job that no other process is doing, then wait for the rest, and take over any that was abandoned."""
    locks.mkdir(parents=True, exist_ok=True)
    for patience in (0, -1):
        for job in (job for job in jobs if not job.done):
            try:
                held = FileLock(locks / digest(job.files[0].name)).acquire(timeout=patience)
            except Timeout:
                continue
            with held:
                if not job.done:
                    job.make()


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Keeps a second run out of a folder that is not to be shared."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.resolve() / ".lock", is_singleton=True)  # so that a run may take it again
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise RegardError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()
        if is_new and not any(path.name != ".lock" for path in folder.iterdir()):
            (folder / ".lock").unlink(missing_ok=True)
            folder.rmdir()
