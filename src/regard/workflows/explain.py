"""`save_explanations`: streams maps and overlays to a folder."""

import os
from typing import Any

from regard.attribution.methods import MethodSettings
from regard.data.layouts import open_images
from regard.data.results import Progress, ResultFolder
from regard.data.seeds import shuffled
from regard.data.staging import staged
from regard.errors import check_count
from regard.nn.classifier import evaluating
from regard.nn.loading import resolve_model
from regard.nn.runner import Runner
from regard.nn.team import together
from regard.workflows.explain_job import ExplainJob
from regard.workflows.image_work import ImageWork
from regard.workflows.work_folder import working_in


def save_explanations(
    model: Any,
    images: Any,
    out: str | os.PathLike[str],
    *,
    methods: Any = None,
    labels: Any = None,
    target: Any = None,
    overlays: bool = True,
    limit: int | None = None,
    batch_size: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write `<method>.npz` and `overlays/<method>/<image>.jpg` to `out`, and return what result.json says.

    `options` are those of `explain`. `limit` takes the same random images as an audit with that limit and seed.
    Ctrl-C saves the maps that are finished, and a job that was killed continues when it is run again. Under a
    launcher the processes share the images.
    """
    settings = MethodSettings(**options)
    if limit is not None:
        check_count("The limit", limit)
    folder = ResultFolder(out, "explain")
    folder.claim(overwrite=overwrite, names=["overlays"])
    images = open_images(images).with_labels(labels)
    folder.spare(images, ["overlays/any.jpg"] if overlays else [])
    model = resolve_model(model)
    order = sorted(shuffled(images.ids, settings.seed)[:limit])
    with together() as team, working_in(folder, overwrite, team) as work, evaluating(model):
        job = ExplainJob(Runner(model, images, batch_size), images, methods, target, settings, overlays, work.path)
        folder.spare(images, job.archives)
        folder.claim(overwrite=overwrite, names=job.archives)
        fingerprint = job.fingerprint()
        work.begin(fingerprint | {"limit": limit})
        steps = ImageWork(job, work, order)
        steps.resume()
        stopped_by = steps.advance(job.run, progress)
        counts = {"total": len(images), "finished": len(steps.finished), "skipped": len(steps.skipped)}
        complete = counts["finished"] + counts["skipped"] == len(images)

        def write() -> dict[str, Any]:
            with staged(folder) as draft:
                job.save(steps.records, draft)
                return draft.finish(
                    status="complete" if complete else "partial",
                    stopped_by=None if complete else stopped_by,
                    images={"name": images.name, **counts},
                    model=model.describe() | {"fingerprint": fingerprint["model"]},
                    seed=settings.seed,
                    settings=job.settings(),
                    skipped=steps.skipped,
                    unsuited=job.explainer.unsuited,
                )

        return team.lead(write)
