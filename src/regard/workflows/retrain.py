"""`retrain`: score maps with and without retraining, and see whether the ways of scoring agree."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from regard.attribution.methods import MethodSettings
from regard.data.files import replacing, save_arrays, write_text
from regard.data.framing import Shape
from regard.data.launch import rank
from regard.data.layouts import open_images
from regard.data.results import REPORT_FILE, ResultFolder, StageProgress, plain
from regard.data.staging import staged
from regard.faithfulness.supplied import name_maps
from regard.nn.runner import default_target
from regard.nn.training import Schedule
from regard.report.retrain import retrain_page
from regard.retraining.cost import Cost, estimate_cost
from regard.retraining.experiment import Experiment
from regard.retraining.gather import gathered
from regard.retraining.map_sources import MapSources
from regard.retraining.plan import make_plan
from regard.retraining.result import RETRAIN_FILES, SCORES_FILE, Retraining, load_retraining
from regard.retraining.subject import ModelChoice, open_subject
from regard.workflows.shared_result import SharedResult
from regard.workflows.with_gaze import with_gaze


def _tell(cost: Cost) -> None:
    if not rank():
        print(cost, file=sys.stderr)


def retrain(
    data: Any,
    out: str | os.PathLike[str],
    *,
    model: Any = "small",
    methods: Any = None,
    maps: Any = None,
    gaze: Any = None,
    labels: Any = None,
    retraining: Any = None,
    imputer: Any = None,
    orders: Any = None,
    fractions: Any = None,
    controls: bool = True,
    noise: float = 0.01,
    preset: str | None = None,
    freeze: bool = False,
    size: int | Shape | None = None,
    resize: int | Shape | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    schedule: Schedule | None = None,
    target: Any = None,
    steps: int = 50,
    samples: int | None = None,
    sample_noise: float | None = None,
    layer: Any = None,
    channels: str = "sum",
    seeds: int | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    announce: Callable[[Cost], None] = _tell,
    progress: StageProgress | None = None,
) -> Retraining:
    """Remove pixels by each map, retrain, and score the test images. Writes report.html and the tables to `out`.

    Running again continues, and several processes that are given the same arguments share the work. Options shared
    with `audit` and `train` mean the same here.

    Args:
        model: "small" or a timm backbone, which is first trained on the whole images; or a trained classifier.
        gaze: people's gaze, scored as the map "gaze". Only images with gaze are used.
        retraining: any of "each" (a new network for each map, order and fraction), "once" (one fine-tuning on randomly
            removed pixels) and "none" (ROAD). By default all three. A dict gives each its own imputers.
        imputer: one imputer or a list. By default "linear".
        orders: "morf" removes the most relevant pixels (ROAR), and "lerf" keeps them (KAR). By default both.
        preset: "paper" for the ROAD paper's fractions, fills and explanations; "kar" for keep-and-retrain's.
        schedule: the whole training schedule, under any `epochs`, `batch_size` and `lr`.
        fractions: the shares of pixels removed. A dict gives each kind of retraining its own.
        seeds: how often each network is trained. By default twice, which the intervals need, or once if it is frozen.
        announce: is given the cost before any long work starts, and may raise to stop there.
    """
    plan = make_plan(retraining, imputer, orders, fractions, noise, channels, preset, seeds, seed)
    paper = preset if preset == "paper" else None
    explaining = MethodSettings(steps, samples, sample_noise, layer, channels, paper, seed)
    folder, report = ResultFolder(out, "retrain"), progress or (lambda stage, done, total: None)
    images = open_images(data, photos=True).with_labels(labels)
    shared = SharedResult(folder, images, (*RETRAIN_FILES, "maps"), overwrite)
    named, wanted = with_gaze(name_maps(maps), gaze, images)
    choice = ModelChoice(model, freeze, size, resize, epochs, batch_size, lr, schedule, device)
    subject = open_subject(images, choice, wanted, seed, lambda done, total: report("Reading images", done, total))
    plan = replace(plan, seeds=1) if seeds is None and subject.learner.frozen else plan
    sources = MapSources(subject.data.stock, methods, named, controls, default_target(target, paper), explaining)
    experiment = Experiment(subject, sources, plan, shared.work, seed, report)
    fingerprint = experiment.fingerprint()
    if not shared.holds(fingerprint):
        announce(estimate_cost(experiment))
        experiment.run()
        with shared.writing:
            if not shared.holds(fingerprint):
                return _write(folder, experiment)
    return load_retraining(folder.path)


def _write(folder: ResultFolder, experiment: Experiment) -> Retraining:
    info, arrays = gathered(experiment)
    result = Retraining(folder.path, plain(info), arrays)
    tables = result.tables()
    with staged(folder) as draft:
        for name, table in tables.items():
            draft.write_table(f"{name}.csv", table)
        save_arrays(draft.file(SCORES_FILE), arrays, compressed=True)
        for name, file in experiment.sources.files.items():
            # Not among the result's files, which overwriting removes: the next run may well take these as its input.
            with replacing(draft.path / info["maps"][name]) as copy:
                shutil.copyfile(file, copy)
        write_text(draft.file(REPORT_FILE), retrain_page(result))
        headline = {name: tables[name] for name in ("summary", "consistency", "costs")}
        result.info = draft.finish(status="complete", verdict=result.verdict, notes=result.notes, **headline, **info)
    return result
