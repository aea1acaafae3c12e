"""`save_explanations`: streams maps and overlays to a folder."""

import os
import re
from typing import Any

from regard.attribution.explainer import Explainer
from regard.attribution.methods import MethodSettings
from regard.data.files import file_stems
from regard.data.layouts import open_images
from regard.data.map_files import MapsWriter
from regard.data.results import Progress, ResultFolder
from regard.data.seeds import shuffled
from regard.errors import RegardError, check_count, some_of
from regard.nn.classifier import evaluating
from regard.nn.loading import resolve_model
from regard.nn.runner import Runner, default_target
from regard.render.overlays import display_limits, overlay, picture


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
    Ctrl-C saves the maps that are finished.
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
    stems = file_stems(list(images.ids))
    skipped: dict[str, str] = {}
    writers: dict[str, MapsWriter] = {}
    finished, stopped_by = 0, "the limit"
    with evaluating(model):
        runner = Runner(model, images, batch_size)
        explainer = Explainer(runner, methods, settings)
        _check_names(explainer.names)
        archives = [f"{name}.npz" for name in explainer.names]
        folder.spare(images, archives)
        folder.claim(overwrite=overwrite, names=archives)
        try:
            for batch in images.batches(model.spec, runner.batch_size, skipped, order):
                classes = runner.targets(batch, default_target(target, settings.preset))
                maps = explainer(batch, classes)
                if not writers:
                    folder.clear()
                    writers = {name: MapsWriter(folder.file(f"{name}.npz")) for name in maps}
                for n, sample in enumerate(batch):
                    stem = stems[sample.index]
                    for name, values in maps.items():
                        writers[name].add(sample.id, values[n], int(classes[n]), sample.view)
                        if overlays:
                            photo = picture(sample.pixels, display_limits(sample.pixels))
                            overlay(photo, values[n]).save(folder.file(f"overlays/{name}/{stem}.jpg"), quality=92)
                    finished += 1
                if progress:
                    progress(finished + len(skipped), len(order))
        except KeyboardInterrupt:
            if not finished:
                raise
            stopped_by = "Ctrl-C"
    if not finished:
        raise RegardError(f"None of the chosen images can be read. {next(iter(skipped.values()))}")
    for writer in writers.values():
        writer.save(finished)
    complete = finished + len(skipped) == len(images)
    explained = default_target(target, settings.preset)
    return folder.finish(
        status="complete" if complete else "partial",
        stopped_by=None if complete else stopped_by,
        images={"name": images.name, "total": len(images), "finished": finished, "skipped": len(skipped)},
        model=model.describe() | {"fingerprint": model.fingerprint()},
        seed=settings.seed,
        settings={**vars(settings), "methods": explainer.names, "layer": explainer.layer_name, "target": explained},
        skipped=skipped,
        unsuited=explainer.unsuited,
    )


def _check_names(names: list[str]) -> None:
    if not names:
        raise RegardError("There is nothing to explain with. Give at least one method.")
    if unfit := [name for name in names if not re.fullmatch(r"\w[\w+.\- ]*", name)]:
        raise RegardError(f"{some_of(unfit)} cannot name a file. Name the method with letters, digits and dashes.")
