"""The scratch folder of a long job, from which a killed job continues."""

import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from regard.data.journal import Journal
from regard.data.results import ResultFolder, plain
from regard.data.seeds import digest
from regard.data.shared_work import sole_writer
from regard.errors import RegardError
from regard.nn.team import SOLO, Team

_NAME = ".unfinished"


class WorkFolder:
    """Work that is worth continuing from is saved under names that start with "run-" or "features-"."""

    def __init__(self, path: Path, overwrite: bool, team: Team) -> None:
        self.path, self.overwrite, self.team = path, overwrite, team

    def saved(self) -> list[Path]:
        return [*self.path.glob("run-*"), *self.path.glob("features-*")]

    def begin(self, fingerprint: Mapping[str, Any]) -> None:
        """Keep what an earlier attempt left only if it was the same job. Call this before anything is saved here."""
        jobs = self.team.meet({name: digest(value) for name, value in plain(fingerprint).items()})
        if differing := [name for name in jobs[0] if any(job.get(name) != jobs[0][name] for job in jobs)]:
            raise RegardError(
                f"The processes were given jobs that differ in: {', '.join(differing)}. Give all the same arguments, "
                "and seed a model that they build. For separate jobs, call inside `with regard.alone():`."
            )
        self.team.lead(lambda: self._keep_or_clear(fingerprint))

    def _keep_or_clear(self, fingerprint: Mapping[str, Any]) -> None:
        journal = Journal(self.path)
        if journal.path.exists() and self.saved():
            with suppress(RegardError) if self.overwrite else nullcontext():
                list(journal.records(fingerprint))
                return
        self.clear()
        journal.write(fingerprint)

    def clear(self) -> None:
        for leftover in self.saved():
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()


@contextmanager
def working_in(folder: ResultFolder, overwrite: bool, team: Team = SOLO) -> Iterator[WorkFolder]:
    """The scratch folder is removed when the job ends well, or fails with nothing to continue from."""
    work = WorkFolder(folder.path / _NAME, overwrite, team)

    def tidy(error: type[BaseException] | None, *_: object) -> None:
        if error is None or not work.saved():
            shutil.rmtree(work.path, ignore_errors=True)

    def open_up() -> str:
        stack.enter_context(sole_writer(folder.path))
        work.path.mkdir(exist_ok=True)
        stack.push(tidy)
        mark = f"team-{uuid.uuid4().hex}"
        (work.path / mark).touch()
        return mark

    with ExitStack() as stack:
        if not all(team.meet((work.path / team.lead(open_up)).exists())):
            raise RegardError(
                f"The processes do not all see the same {folder.path}. Give them one output folder, on a file system "
                "that their machines share. For separate jobs, call inside `with regard.alone():`."
            )
        yield work
        team.meet()
