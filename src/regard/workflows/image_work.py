"""Work on each image of a set, in small steps that a team shares and that a killed run finds again."""

import json
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from regard.data.files import write_text
from regard.data.framing import Shape
from regard.data.images import ImageSet, Sample
from regard.data.journal import START_OVER
from regard.data.results import plain
from regard.data.shared_work import Job, share
from regard.errors import RegardError, UnreadableImageError, some_of
from regard.nn.runner import Runner
from regard.workflows.code_probes import changed_code
from regard.workflows.work_folder import WorkFolder

Record = dict[str, Any]


class ImageJob(Protocol):
    images: ImageSet
    runner: Runner

    def step_size(self, shape: Shape) -> int: ...

    def inputs_digest(self, sample: Sample) -> str:
        """Of the image's own data."""

    def probes(self, sample: Sample) -> Mapping[str, Any]:
        """A few numbers from each piece of the user's own code."""


class _TimeIsUp(Exception):
    pass


class ImageWork:
    """Each finished step is a file of records, one for each image. `skipped` names the unreadable images."""

    def __init__(self, job: ImageJob, work: WorkFolder, order: Sequence[int]) -> None:
        self._job, self._work, self._order, self._team = job, work, order, work.team
        self.finished: set[str] = set()
        self.skipped: dict[str, str] = {}
        self._probed = False

    def resume(self, earlier: Callable[[], Iterable[Record]] = tuple) -> None:
        """Take over the saved steps, and the records of an `earlier` result, if they still hold."""

        def still_finished() -> list[str]:
            finished = self._checked(earlier())
            try:
                return finished + self._checked(self.records())
            except RegardError:
                if not self._work.overwrite:
                    raise
                self._work.clear()
                return finished

        self.finished = set(self._team.lead(still_finished))

    def _checked(self, records: Iterable[Record]) -> list[str]:
        job, finished = self._job, []
        positions = {image: position for position, image in enumerate(job.images.ids)}
        for record in records:
            try:
                sample = job.images.load(positions[record["image"]], job.runner.model.spec)
                same = record["inputs"] == job.inputs_digest(sample)
            except (KeyError, UnreadableImageError):
                same = False
            if not same:
                raise RegardError(
                    f"{self._work.path.parent} holds work on image {record['image']!r}, which is now missing, or "
                    f"differs in its pixels, label or maps, as it does under random augmentation. {START_OVER}"
                )
            if changed := changed_code(partial(job.probes, sample), record.get("probes", {})):
                raise RegardError(f"{some_of(changed)} gives other results than in the earlier run. {START_OVER}")
            finished.append(record["image"])
        return finished

    def records(self) -> Iterator[Record]:
        """Of the saved steps, in the order that the images are visited."""
        for file in sorted(self._work.path.glob("run-*.json")):
            yield from json.loads(file.read_text(encoding="utf-8"))

    def advance(
        self,
        run: Callable[[list[Sample]], list[Record]],
        progress: Callable[[int, int], None] | None,
        limit: int | None = None,
        time_limit: float | None = None,
    ) -> str:
        """Run the remaining images, until `limit` are finished. Returns what stopped it, should any be left."""
        stopped_by = None
        self._run, self._progress = run, progress or (lambda done, total: None)
        self._deadline = time.monotonic() + (time_limit or float("inf"))
        self._limit = limit or len(self._order)
        self._progress(len(self.finished), max(self._wanted(), len(self.finished)))
        while not stopped_by and (left := self._left()):  # a further round makes up for unreadable images
            stopped_by = self._round(left)
        if not self.finished and stopped_by == "Ctrl-C":
            raise KeyboardInterrupt
        if not self.finished:
            raise RegardError(f"None of the chosen images can be read. {next(iter(self.skipped.values()))}")
        return stopped_by or "the limit"

    def _wanted(self) -> int:
        return min(self._limit, len(self._order) - len(self.skipped))

    def _left(self) -> list[int]:
        """Places in the order."""
        ids, settled = self._job.images.ids, self.finished | set(self.skipped)
        places = [place for place, position in enumerate(self._order) if ids[position] not in settled]
        return places[: max(0, self._wanted() - len(self.finished))]

    def _round(self, places: list[int]) -> str | None:
        team, stopped_by = self._team, None
        most = min(self._job.step_size(self._job.runner.example.shape), -(-len(places) // team.size))
        step, name = team.lead(lambda: (most, uuid.uuid4().hex))
        jobs = []
        for start in range(0, len(places), step):
            file = self._work.path / f"run-{places[start]:09}-{name}.json"
            part = places[start : start + step]
            jobs.append(Job([file], partial(self._step, part, file, len(self.finished) + start + len(part))))
        try:
            share(jobs, self._work.path / "locks")
        except KeyboardInterrupt:
            stopped_by = "Ctrl-C"
        except _TimeIsUp:
            stopped_by = "the time limit"
        reasons, skipped = zip(*team.meet((stopped_by, self.skipped)), strict=True)
        self.skipped = dict(sorted(item for each in skipped for item in each.items()))
        self.finished |= set(team.lead(lambda: [record["image"] for record in self.records()]))
        return next(filter(None, reasons), None)

    def _step(self, places: list[int], file: Path, done: int) -> None:
        self._team.check()
        job, records = self._job, []
        positions = [self._order[place] for place in places]
        for batch in job.images.batches(job.runner.model.spec, job.step_size, self.skipped, positions):
            for sample, found in zip(batch, self._run(batch), strict=True):
                records.append({"image": sample.id, "inputs": job.inputs_digest(sample), **found})
            if not self._probed and not self.finished:
                records[0]["probes"], self._probed = job.probes(batch[0]), True
        write_text(file, json.dumps(plain(records)))
        if records:
            # Steps are taken in order, so `done` counts the other processes' too.
            self._progress(min(done, self._wanted()), self._wanted())
            if time.monotonic() > self._deadline:
                raise _TimeIsUp
