"""`leakage`: whether masks give the class away, and whether a fill gives the mask away."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regard.data.arrays import StoredArray
from regard.data.files import save_arrays, write_text
from regard.data.framing import Shape
from regard.data.labels import class_indices
from regard.data.layouts import open_images
from regard.data.maps import CHANNEL_RULES
from regard.data.results import REPORT_FILE, ResultFolder, StageProgress, plain
from regard.data.seeds import digest
from regard.data.shared_work import Job, share
from regard.data.staging import staged
from regard.errors import RegardError, check_choice, check_count
from regard.faithfulness.fill_keys import imputer_key
from regard.faithfulness.imputers import Imputer
from regard.faithfulness.settings import checked_fractions
from regard.faithfulness.supplied import PairedMaps, name_maps
from regard.nn.devices import pick_device
from regard.nn.small import FROM_SCRATCH
from regard.nn.training import Schedule
from regard.report.retrain import leakage_page
from regard.retraining.detector import DETECTORS, STEPS, detection_errors, tested_rows
from regard.retraining.examples import LabelledStock
from regard.retraining.leakage_result import Leakage, load_leakage
from regard.retraining.learners import scratch_learner
from regard.retraining.mask_leakage import leakage_table, mask_examples, outcomes_of
from regard.retraining.plan import name_imputers
from regard.retraining.stock import Stock, own_spec, unlabelled_split
from regard.stats.intervals import estimate_accuracy, estimate_mean
from regard.workflows.shared_result import SharedResult
from regard.workflows.with_gaze import with_gaze

_FILES = (REPORT_FILE, "leakage.csv", "detection.csv")

Work = dict[Any, tuple[str, Callable[[], np.ndarray]]]  # each test's key, and what gives its outcome for each image


def leakage(
    data: Any,
    out: str | os.PathLike[str],
    *,
    maps: Any = None,
    gaze: Any = None,
    labels: Any = None,
    fractions: Any = None,
    imputer: Any = ("linear", "mean"),
    noise: float = 0.01,
    channels: str = "sum",
    model: str = "small",
    size: int | Shape | None = None,
    resize: int | Shape | None = None,
    epochs: int | None = None,
    schedule: Schedule | None = None,
    fill_detector: str = "default",
    detector_steps: int = STEPS,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: StageProgress | None = None,
) -> Leakage:
    """Run the ROAD paper's two diagnostics, and write report.html and the tables to `out`. Running again continues.

    Args:
        maps, gaze: for each, a network is trained to classify the masks alone. Without any, that test is left out.
        fractions: the shares of pixels in a mask.
        imputer: for each, a network is trained to find the filled pixels. An empty list leaves that test out.
        model: the masks' classifier, "small" or "scratch-resnet18".
        fill_detector: "default", or the "paper"'s network, which is weaker.
    """
    check_count("The seed", seed, 0)
    check_count("The detector's number of steps", detector_steps, 1, 10**7)
    for choice in (
        ("detector", fill_detector, DETECTORS),
        ("model", model, FROM_SCRATCH),
        ("channel rule", channels, CHANNEL_RULES),
    ):
        check_choice(*choice)
    shares, place = checked_fractions(fractions, None), pick_device(device)
    if shares[0] == 0 or shares[-1] == 1:
        raise RegardError("A mask of no pixels or of all says nothing. Give fractions between 0 and 1.")
    imputers: dict[str, Imputer] = {}
    name_imputers(imputer, noise, imputers)
    folder, report = ResultFolder(out, "leakage"), progress or (lambda stage, done, total: None)
    images = open_images(data, photos=True).with_labels(labels)
    shared = SharedResult(folder, images, _FILES, overwrite)
    named, wanted = with_gaze(name_maps(maps), gaze, images)
    if not named and not imputers:
        raise RegardError("There is nothing to test. Give maps, an imputer, or both.")
    spec = own_spec(images, size, resize)
    paired = PairedMaps(named, images, spec, channels, wanted)
    stock = Stock(images, spec, wanted, partial(report, "Reading images"))
    labelled = LabelledStock(stock, *class_indices(images, stock.labels), seed) if named else None
    split = labelled.split if labelled else unlabelled_split(stock, seed)

    classifying: Work = {}
    if labelled:
        learner, on_masks = (
            scratch_learner(model, each, labelled.classes, len(split.train), place).scheduled(schedule, epochs=epochs)
            for each in (spec, replace(spec, channels=1))
        )
        base = digest(labelled.fingerprint(), learner.fingerprint(), seed)
        classifying[None] = base, partial(outcomes_of, learner, labelled, labelled.examples(stock.pixels), seed)
        for name in paired.names:
            content = digest([digest(paired.whole(name, s)) for batch in stock.batches(stock.rows) for s in batch])
            for p in shares:
                examples = mask_examples(labelled, paired, name, p, seed)
                classifying[name, p] = (
                    digest(base, content, p),
                    partial(outcomes_of, on_masks, labelled, examples, seed),
                )
    options: dict[str, Any] = {"detector": fill_detector, "steps": detector_steps, "seed": seed}
    base = digest(stock.contents, *split, options)
    detecting: Work = {
        (name, p): (
            digest(base, imputer_key(each, stock.example), p),
            partial(detection_errors, stock, split, each, p, device=place, **options),
        )
        for name, each in imputers.items()
        for p in shares
    }
    fingerprint = digest(
        [(test, key) for work in (classifying, detecting) for test, (key, _) in work.items()], images.groups
    )
    if shared.holds(fingerprint):
        return load_leakage(folder.path)

    outcomes = _finished(classifying, shared.work, partial(report, "Classifying masks"))
    errors = _finished(detecting, shared.work, partial(report, "Detecting fills"))
    whole = outcomes.pop(None, None)
    groups = None if images.groups is None else np.asarray(images.groups)[tested_rows(stock, split)]
    rows = [
        (name, p, *np.clip(estimate_mean(each, groups)[:3], 0, 1), min(p, 1 - p)) for (name, p), each in errors.items()
    ]
    tables = {
        "masks": leakage_table(outcomes, labelled) if labelled else pd.DataFrame(),
        "detection": pd.DataFrame(rows, columns=["imputer", "fraction", "error", "low", "high", "ideal"]),
    }
    info = {
        **tables,
        "image_accuracy": None if whole is None else whole.mean(),
        "images_learned": whole is not None and estimate_accuracy([whole]).low > tables["masks"]["chance"].iloc[0],
        "images": stock.counts(split),
        "seed": seed,
        "settings": {"fractions": shares, "noise": noise, "channels": channels, "size": stock.example.shape, **options}
        | {"learner": learner.describe() if labelled else None},
        "skipped": stock.skipped,
        "fingerprint": fingerprint,
    }
    with shared.writing:
        if not shared.holds(fingerprint):
            _write(folder, Leakage(folder.path, plain(info)))
    return load_leakage(folder.path)


def _finished(work: Work, folder: Path, progress: Callable[[int, int], None]) -> dict[Any, np.ndarray]:
    def run(file: Path, compute: Callable[[], np.ndarray]) -> None:
        progress(sum(job.done for job in jobs), len(jobs))
        save_arrays(file, {"outcomes": compute()})

    files = {test: folder / f"test-{key}.npz" for test, (key, _) in work.items()}
    jobs = [Job([files[test]], partial(run, files[test], compute)) for test, (_, compute) in work.items()]
    share(jobs, folder / "locks")
    return {test: StoredArray(file, "outcomes")[...] for test, file in files.items()}


def _write(folder: ResultFolder, result: Leakage) -> None:
    with staged(folder) as draft:
        for name, table in (("leakage.csv", result.masks), ("detection.csv", result.detection)):
            if len(table):
                draft.write_table(name, table)
        write_text(draft.file(REPORT_FILE), leakage_page(result))
        draft.finish(status="complete", verdict=result.verdict, notes=result.notes, **result.info)
