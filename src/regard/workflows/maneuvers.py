"""Fits a maneuver model in folds, and evaluates a saved one."""

import os
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regard.data.files import write_text
from regard.data.results import REPORT_FILE, ResultFolder, StageProgress, read_result
from regard.data.seeds import digest
from regard.data.splits import SPLITS_FILE, Split
from regard.data.staging import staged
from regard.data.tables import read_table
from regard.driving.maneuver import predicting
from regard.driving.maneuver.clips import ClipSet, open_clips
from regard.driving.maneuver.design import Preset, adjusted, chosen_streams
from regard.driving.maneuver.folds import read_folds, split_clips
from regard.driving.maneuver.network import FIT_KIND, Anticipator, load_anticipator
from regard.driving.maneuver.result import TABLES, Anticipation
from regard.driving.maneuver.scores import best_thresholds
from regard.driving.maneuver.timelines import SeenClips
from regard.driving.maneuver.training import train_fold
from regard.driving.maneuver.watching import watch
from regard.errors import RegardError, check_count
from regard.nn.checkpoints import weights_of
from regard.nn.devices import pick_device
from regard.nn.saved import MODEL_FILE, save_weights
from regard.nn.training import seeded
from regard.report.maneuvers import maneuver_page
from regard.workflows.work_folder import working_in

_FILES = (REPORT_FILE, *(f"{name}.csv" for name in TABLES))


def fit_maneuvers(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    preset: str = "light",
    streams: Sequence[str] | str | None = None,
    folds: int = 5,
    fold_files: str | os.PathLike[str] | None = None,
    flow: str = "dis",
    model: str | None = None,
    kinetics: str | os.PathLike[str] | None = None,
    pretrained: bool = True,
    crop: Sequence[float] | None = None,
    flip: bool | None = None,
    epochs: int | None = None,
    fps: float | None = None,
    road_fps: float | None = None,
    device: str = "auto",
    seed: int = 0,
    overwrite: bool = False,
    progress: StageProgress | None = None,
) -> Anticipation:
    """Train and test each stream and their fusion in folds that keep recordings apart. The first fold's is saved."""
    check_count("The seed", seed, 0)
    check_count("The number of folds", folds, 2, 100)
    found = open_clips(data)
    chosen = {"streams": chosen_streams(streams or found.streams), "crop": tuple(crop or found.crop), "flow": flow}
    network_kind = "kinetics" if kinetics else None
    recipe = adjusted(preset, epochs=epochs, flip=flip, cabin_model=model, cabin_network=network_kind, **chosen)
    published = read_folds(Path(fold_files).expanduser()) if fold_files else None
    folder, rates = ResultFolder(out, FIT_KIND), {"cabin": fps, "road": road_fps or fps}
    folder.claim(overwrite=overwrite, names=[*_FILES, MODEL_FILE, SPLITS_FILE, "history.csv"])
    with seeded(seed, "weights"):
        untrained = Anticipator(recipe.design, pretrained=pretrained and not kinetics)
    if kinetics and untrained.cabin:
        untrained.cabin.load_kinetics(Path(kinetics).expanduser())
    settings = {"preset": preset, "pretrained": pretrained, "fps": rates, **asdict(recipe)}
    with working_in(folder, overwrite) as work:
        weights = digest(*(value.numpy() for value in weights_of(untrained).values()))
        work.begin(settings | {"seed": seed, "weights": weights})
        seen = watch(
            found, untrained.to(pick_device(device)), rates, flip=recipe.flip, cache=work.path, progress=progress
        )
        splits = split_clips(seen.clips, published or folds, seed)
        network, thresholds, tables = _cross_validate(untrained, seen, splits, recipe, seed, work.path, progress)
        settings |= {"folds": len(splits), "published_folds": published is not None}
        info = _about(found, seen, **_overlaps(seen.clips, splits))
        info |= {"seed": seed, "design": settings.pop("design"), "settings": settings, "thresholds": thresholds}
        result = Anticipation(folder.path, tables["predictions"], tables["flow"], info)
        with staged(folder) as draft:
            save_weights(weights_of(network), draft.file(MODEL_FILE))
            draft.write_table("history.csv", tables["history"])
            draft.write_table(SPLITS_FILE, tables["splits"])
            return _finished(draft, result)


def _cross_validate(
    untrained: Anticipator,
    seen: SeenClips,
    splits: Sequence[Split],
    recipe: Preset,
    seed: int,
    work: Path,
    progress: StageProgress | None,
) -> tuple[Anticipator, dict[str, float], dict[str, pd.DataFrame]]:
    """The first fold's network and thresholds, and all folds' tables."""
    parts: dict[str, list[pd.DataFrame]] = {"history": [], "predictions": [], "flow": [], "splits": []}
    for fold, split in enumerate(splits):
        network = deepcopy(untrained)
        listed = pd.concat(seen.clips.iloc[rows].assign(split=name) for name, rows in split._asdict().items())
        checkpoint = work / f"run-{digest(listed.to_csv())}"
        shown = _in_fold(progress, f"Fold {fold + 1} of {len(splits)}")
        history = train_fold(network, seen, split, recipe, seed=seed, checkpoint=checkpoint, progress=shown)
        controls = predicting.controls(seen, np.concatenate([split.train, split.val]), split.test, seed)
        tables = {
            "history": history,
            "predictions": pd.concat([predicting.predict(network, seen, split.test), controls]),
            "flow": predicting.flow_errors(network, seen, split.test),
            "splits": listed[["clip", "recording", "split", "content"]],
        }
        for name, table in tables.items():
            parts[name].append(table.assign(fold=fold))
        if fold == 0:
            saved, thresholds = network, best_thresholds(predicting.predict(network, seen, split.val))
    return saved, thresholds, {name: pd.concat(each, ignore_index=True) for name, each in parts.items()}


def _in_fold(progress: StageProgress | None, fold: str) -> StageProgress | None:
    return progress and (lambda stage, done, total: progress(f"{fold}: {stage}", done, total))


def _overlaps(clips: pd.DataFrame, splits: Sequence[Split]) -> dict[str, int]:
    recordings = clips["recording"].to_numpy()
    sharing = sum(np.isin(recordings[test], recordings[np.r_[train, val]]).sum() for train, val, test in splits)
    used = np.unique(np.concatenate([rows for split in splits for rows in split]))
    return {"sharing_a_recording": int(sharing), "in_no_fold": len(clips) - len(used)}


def _about(found: ClipSet, seen: SeenClips, **counts: int) -> dict[str, Any]:
    grouped = all(clip.recording for clip in found.clips)
    clips = {"name": found.name, "found": len(found.clips), "usable": len(seen.clips), "grouped": grouped, **counts}
    clips["brain4cars"] = found.is_brain4cars
    return {"clips": clips, "simulated": found.simulated, "skipped": seen.skipped}


def _finished(draft: ResultFolder, result: Anticipation) -> Anticipation:
    for name in TABLES:
        if len(table := getattr(result, name)):
            draft.write_table(f"{name}.csv", table)
    write_text(draft.file(REPORT_FILE), maneuver_page(result))
    headline = {name: result.at()[name] for name in ("accuracy", "low", "high", "f1", "macro_f1")}
    result.info = draft.finish(status="complete", **headline, findings=result.findings, **result.info)
    return result


def evaluate_maneuvers(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    crop: Sequence[float] | None = None,
    fps: float | None = None,
    road_fps: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: StageProgress | None = None,
) -> Anticipation:
    """Score a saved model on the streams that the clips have. Recordings that it was fitted on are left out."""
    model, found, folder = Path(model).expanduser(), open_clips(data), ResultFolder(out, "drive maneuver evaluate")
    folder.claim(overwrite=overwrite, names=_FILES)
    fitted = read_result(model, FIT_KIND)
    same_layout = fitted["clips"]["brain4cars"] == found.is_brain4cars
    network = load_anticipator(model, found.streams, crop or (None if same_layout else found.crop)).to(
        pick_device(device)
    )
    seen = watch(found, network, {"cabin": fps, "road": road_fps or fps}, progress=progress)
    rows = np.flatnonzero(~_fitted_on(model, seen.clips, {clip.recording for clip in found.clips}))
    if not len(rows):
        raise RegardError(f"{model.name} was fitted on every recording of {found.name}. Evaluate it on other clips.")
    info = _about(found, seen, trained_on=len(seen.clips) - len(rows))
    info |= {"model": model.resolve().name, "design": asdict(network.design)}
    info |= {"thresholds": fitted["thresholds"]}
    predictions = pd.concat([predicting.predict(network, seen, rows), predicting.majority(seen, rows, rows)])
    result = Anticipation(folder.path, predictions, predicting.flow_errors(network, seen, rows), info)
    with staged(folder) as draft:
        return _finished(draft, result)


def _fitted_on(model: Path, clips: pd.DataFrame, named: Collection[str | None]) -> np.ndarray:
    """By a recording that the data names, or by a file's content. A clip's own name, such as 0001, may well recur."""
    columns = ["recording", "split", "content", "fold"]
    listed = read_table(
        model / SPLITS_FILE, {name: [name] for name in columns}, required=columns, numeric=["fold"]
    ).cells
    fitted = listed[(listed["fold"] == 0) & (listed["split"] != "test")]
    contents = {part for content in fitted["content"] for part in content.split()}
    same = clips["content"].map(lambda content: not contents.isdisjoint(content.split()))
    return clips["recording"].isin({*fitted["recording"]} & {*named} | {*clips["recording"][same]}).to_numpy()
