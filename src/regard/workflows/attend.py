"""Fits and evaluates a model of which objects a driver attends to."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regard.data.framing import Shape
from regard.data.results import REPORT_FILE, ResultFolder, StageProgress, in_stage, read_result
from regard.data.splits import SPLITS_FILE
from regard.data.staging import staged
from regard.data.tables import read_table
from regard.driving.attend.cache import FrameCache
from regard.driving.attend.clips import DEFAULT_RATE, open_footage
from regard.driving.attend.detector import DEFAULT_DETECTOR, load_detector
from regard.driving.attend.fitting import Examples, fit_head, usual_schedule
from regard.driving.attend.heads import design_head
from regard.driving.attend.looking import Looker
from regard.driving.attend.model import FIT, AttentionModel, load_attention
from regard.driving.attend.scores import FALLBACK_THRESHOLD, roc_threshold, summarize
from regard.errors import RegardError, check_count, check_share
from regard.nn.checkpoints import weights_of
from regard.nn.devices import pick_device
from regard.nn.saved import MODEL_FILE, save_weights
from regard.workflows.attend_result import TABLES, headline, write_evaluation


def fit_attention(
    source: Any,
    gaze: Any,
    out: str | os.PathLike[str],
    *,
    detector: Any = DEFAULT_DETECTOR,
    size: int | Shape | None = None,
    layers: Sequence[str] | None = None,
    confidence: float = 0.5,
    head: str = "conv",
    grid: int | Shape | None = None,
    history: int | None = None,
    epochs: int | None = None,
    sigma_px: float | None = None,
    rate: float = DEFAULT_RATE,
    cache: str | os.PathLike[str] | None = None,
    gallery: bool = True,
    device: str = "auto",
    seed: int = 0,
    overwrite: bool = False,
    progress: StageProgress | None = None,
) -> dict[str, Any]:
    """Fit a gaze head on a frozen detector, test it beside the mean map, and return what result.json says.

    Args:
        source, gaze: images and their gaze, as `open_gaze` takes them; or a BDD-A or DR(eye)VE folder, and None.
        detector: a Hugging Face name or folder, `file.py:function`, or a `Detector`.
        size, layers: in place of the detector's own.
        confidence: what a detection needs to count as an object.
        head: "conv", or the paper's "grid" or "grid-lstm", which take `grid` (rows, columns) and `history` (frames).
        rate: how many frames of each second of video are used.
        cache: where the detector's features are kept; by default, regard/attend in the user's cache folder.
        gallery: whether the report shows some test frames.
    """
    check_count("The seed", seed, 0)
    check_share("--confidence", confidence)
    folder, footage = ResultFolder(out, FIT), open_footage(source, gaze, sigma_px, rate)
    design = design_head(head, grid, history, footage.rate)
    usual_schedule(design, 1, epochs)  # refuses a wrong count before the detector's long pass
    folder.claim(overwrite=overwrite, names=[MODEL_FILE, SPLITS_FILE, "history.csv", REPORT_FILE, *TABLES])
    looker = Looker(load_detector(detector, size=size, layers=layers), pick_device(device))
    store = FrameCache(cache, looker)
    entries, skipped = store.fill(footage, in_stage(progress, "Detecting"))
    frames = Examples(store, entries)
    split = frames.split(footage.name, seed)
    schedule = usual_schedule(design, len(split.train), epochs)
    fitted, curve = fit_head(frames, split, design, schedule, seed=seed, progress=in_stage(progress, "Training"))

    held = frames.score(fitted, split.val, confidence, in_stage(progress, "Validating"))
    attended = held.objects["attended"].to_numpy()
    chosen = [roc_threshold(attended, held.objects[name].to_numpy()) for name in ("score", "baseline_score")]
    cuts = [FALLBACK_THRESHOLD if each is None else each for each in chosen]
    notes = []
    if chosen[0] is None:
        notes.append(
            f"The validation frames hold {len(attended):,} objects, {attended.sum():,} of them attended, from which no "
            f"threshold follows. It is {FALLBACK_THRESHOLD} instead. Add frames, or lower --confidence."
        )
    model = AttentionModel(looker, fitted, confidence, *cuts)
    parts = split._asdict()
    listed = [(entries[row].id, name, entries[row].pixels) for name, rows in parts.items() for row in rows]
    with staged(folder) as draft:
        save_weights(weights_of(fitted), draft.file(MODEL_FILE))
        draft.write_table("history.csv", curve)
        draft.write_table(SPLITS_FILE, pd.DataFrame(listed, columns=["image", "split", "content"]))
        facts = {
            "images": {"name": footage.name, **{name: len(rows) for name, rows in parts.items()}},
            "validation": headline(summarize(*held, *cuts)),
            "settings": {"schedule": asdict(schedule), "rate": footage.rate, "sigma_px": sigma_px},
            "seed": seed,
            "gaze": footage.gaze,
            "skipped": skipped,
        }
        return write_evaluation(draft, model, frames, split.test, facts, notes, gallery, in_stage(progress, "Testing"))


def evaluate_attention(
    model: str | os.PathLike[str],
    source: Any,
    gaze: Any,
    out: str | os.PathLike[str],
    *,
    split: str | None = None,
    detector: Any = None,
    sigma_px: float | None = None,
    rate: float | None = None,
    cache: str | os.PathLike[str] | None = None,
    gallery: bool = True,
    device: str = "auto",
    overwrite: bool = False,
    progress: StageProgress | None = None,
) -> dict[str, Any]:
    """Score a fitted model, with its own thresholds and mean map, on any set that `fit_attention` takes.

    By default that is the set's test split, or all of it if it names none, without frames that the model was fitted on.
    """
    folder, home = ResultFolder(out, "drive attend evaluate"), Path(model).expanduser()
    folder.claim(overwrite=overwrite, names=[REPORT_FILE, *TABLES])
    fitted = load_attention(home, detector=detector, device=device)
    rate = (fitted.head.design.rate or DEFAULT_RATE) if rate is None else rate
    footage = open_footage(source, gaze, sigma_px, rate, read_result(home)["settings"]["sigma_px"])
    if split is not None or any(clip.split == "test" for clip in footage.clips):
        footage = footage.split(split or "test")
    store = FrameCache(cache, fitted.looker)
    entries, skipped = store.fill(footage, in_stage(progress, "Detecting"))
    table = read_table(home / SPLITS_FILE, {"split": ["split"], "content": ["content"]}, required=["split", "content"])
    used = {pixels for pixels, part in zip(table.text("content"), table.text("split"), strict=True) if part != "test"}
    is_used = np.array([entry.pixels in used for entry in entries])
    rows = np.arange(len(entries)) if split else np.flatnonzero(~is_used)
    if not len(rows):
        raise RegardError(f"The model was fitted on every frame of {footage.name}. Evaluate it on others.")
    fate = "so these scores flatter it" if split else "so they were left out"
    notes = [f"The model was fitted on {is_used.sum():,} of the frames, {fate}."] if is_used.any() else []
    facts = {
        "images": {"name": footage.name, "test": len(rows)},
        "fitted": home.resolve().name,
        "settings": {"split": split, "rate": footage.rate},
        "gaze": footage.gaze,
        "skipped": skipped,
    }
    with staged(folder) as draft:
        frames = Examples(store, entries)
        return write_evaluation(draft, fitted, frames, rows, facts, notes, gallery, in_stage(progress, "Testing"))
