"""`audit`: explain a model by several methods, score them by ROAD, and write the report."""

import os
from collections.abc import Iterator
from itertools import chain
from typing import Any

from regard.attribution.methods import MethodSettings
from regard.data.files import write_text
from regard.data.images import Sample
from regard.data.journal import JOURNAL_FILE, Journal
from regard.data.layouts import open_images
from regard.data.results import REPORT_FILE, RESULT_FILE, Progress, ResultFolder, plain, read_result
from regard.data.staging import staged
from regard.errors import RegardError, check_count
from regard.faithfulness.imputers import Imputer
from regard.faithfulness.settings import RoadSettings, checked_fractions
from regard.nn.classifier import evaluating
from regard.nn.loading import resolve_model
from regard.nn.team import together
from regard.report.audit import audit_page
from regard.workflows.audit_gallery import Gallery
from regard.workflows.audit_job import AuditJob, AuditPlan
from regard.workflows.audit_result import AUDIT_FILES, Audit, AuditRecords, load_audit
from regard.workflows.image_work import ImageWork, Record
from regard.workflows.work_folder import WorkFolder, working_in


def audit(
    model: Any,
    images: Any,
    out: str | os.PathLike[str],
    *,
    methods: Any = None,
    maps: Any = None,
    gaze: Any = None,
    reader: Any = None,
    labels: Any = None,
    target: Any = None,
    fractions: Any = None,
    controls: bool = True,
    imputer: Any = "linear",
    noise: float = 0.01,
    channels: str = "sum",
    preset: str | None = None,
    steps: int = 50,
    samples: int | None = None,
    sample_noise: float | None = None,
    layer: Any = None,
    limit: int | None = None,
    time_limit: float | None = None,
    gallery: bool = True,
    batch_size: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Audit:
    """Find out which explanation of a model is true, and write report.html and the tables to the folder `out`.

    Images are visited in a seeded random order. A limit or Ctrl-C leaves a valid result on those finished, and
    running again continues. Under a launcher the processes share the images. Options shared with `explain` and `road`
    mean the same here.

    Args:
        maps: ready-made maps by name, scored beside the methods.
        gaze: a gaze file or folder, or what `regard.gaze.open_gaze` returns. Only images with gaze are audited.
        reader: what `fit_reader` returned, or its folder. Only the images of its study are audited.
        limit: stop when this many images are finished, counting earlier runs.
        time_limit: stop scoring after this many seconds.
        gallery: whether the report embeds example images.
        overwrite: start again, in place of whatever audit the folder holds.
    """
    fill = Imputer(imputer, noise)
    removing = RoadSettings(checked_fractions(fractions, preset), fill.name, noise, controls, channels, preset, seed)
    explaining = MethodSettings(steps, samples, sample_noise, layer, channels, preset, seed)
    plan = AuditPlan(methods, maps, gaze, reader, target, explaining, removing, fill, batch_size, limit)
    if limit is not None:
        check_count("The limit", limit)
    if time_limit is not None and not time_limit > 0:
        raise RegardError(f"The time limit must be above 0 seconds, not {time_limit}.")
    folder = ResultFolder(out, "audit")
    resuming = (folder.path / JOURNAL_FILE).exists() and not overwrite
    images = open_images(images).with_labels(labels)
    folder.spare(images, AUDIT_FILES)
    folder.claim(overwrite=overwrite or resuming, names=AUDIT_FILES)
    model = resolve_model(model)
    with together() as team, working_in(folder, overwrite, team) as work, evaluating(model):
        run = _Run(AuditJob(model, images, plan), folder, work, resuming)
        stopped_by = run.images.advance(run.score, progress, limit, time_limit)
        written = run.write(stopped_by, gallery) if team.leads else None
        team.meet()
        result = written or load_audit(folder.path)
    result.interrupted = stopped_by == "Ctrl-C"
    return result


class _Run:
    def __init__(self, job: AuditJob, folder: ResultFolder, work: WorkFolder, resuming: bool) -> None:
        self._job, self._folder, self._resuming = job, folder, resuming
        self._gallery, self._fingerprint = Gallery(job), job.fingerprint()
        work.begin(self._fingerprint)
        self.images = ImageWork(job, work, job.wanted.tolist())
        self.images.resume(self._earlier)

    def _earlier(self) -> Iterator[Record]:
        return Journal(self._folder.path).records(self._fingerprint) if self._resuming else iter(())

    def score(self, samples: list[Sample]) -> list[Record]:
        records, explained = self._job.run(samples)
        self._gallery.consider(records, explained)
        return records

    def _collected(self, records: AuditRecords) -> Iterator[Record]:
        """Each image once: a kill may leave steps behind that the journal holds already."""
        unseen = set(self.images.finished)
        for record in chain(self._earlier(), self.images.records()):
            if record["image"] in unseen:
                unseen.remove(record["image"])
                records.extend([record])
                yield record

    def counts(self) -> dict[str, Any]:
        images = self._job.images
        return {
            "name": images.name,
            "total": len(self._job.wanted),
            "without_gaze": self._job.without_gaze,
            "outside_study": len(images) - len(self._job.wanted) - self._job.without_gaze,
            "finished": len(self.images.finished),
            "skipped": len(self.images.skipped),
        }

    def write(self, stopped_by: str, gallery: bool) -> Audit | None:
        """Returns None where the folder holds this very result."""
        folder, records = self._folder, AuditRecords()
        earlier = read_result(folder.path) if self._resuming and (folder.path / RESULT_FILE).exists() else {}
        if (earlier.get("images"), earlier.get("gallery")) == (self.counts(), gallery):
            return None
        with staged(folder) as draft:
            Journal(draft.file(JOURNAL_FILE).parent).write(self._fingerprint, self._collected(records))
            result = Audit(folder.path, plain(self._info(stopped_by, gallery)), records)
            _write(draft, result, audit_page(result, *(self._gallery.all_examples(result) if gallery else ())))
        return result

    def _info(self, stopped_by: str, gallery: bool) -> dict[str, Any]:
        job, counts = self._job, self.counts()
        complete = counts["finished"] + counts["skipped"] == counts["total"]
        return {
            "status": "complete" if complete else "partial",
            "stopped_by": None if complete else stopped_by,
            "images": counts,
            "model": job.model.describe()
            | {"fingerprint": self._fingerprint["model"], "device": job.model.device.type},
            "seed": job.plan.removing.seed,
            "settings": job.settings(),
            "gaze": job.gaze and job.gaze.reference.settings(),
            "reader": job.reader and job.reader.fitted.rates(),
            "gallery": gallery,
            "skipped": self.images.skipped,
            "unsuited": job.explainer.unsuited,
            "classes": job.runner.class_names,
        }


def _write(folder: ResultFolder, result: Audit, page: str) -> None:
    tables = result.tables()
    for name, table in tables.items():
        folder.write_table(f"{name}.csv", table)
    write_text(folder.file(REPORT_FILE), page)
    headline = {name: tables[name] for name in ("summary", "comparisons", "sanity")}
    found = {"verdict": result.verdict, "notes": result.notes, **headline, "consistency": result.road.consistency}
    if result.gaze:
        found |= {"gaze_verdict": result.gaze.sentences, "gaze_summary": result.gaze.summary.reset_index()}
    if result.reader:
        found |= {"reader_verdict": result.reader.findings, "reader_summary": tables["reader_summary"]}
    result.info = folder.finish(**{"status": result.info["status"], **found, **result.info})
