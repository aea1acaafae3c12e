"""Scores a model of attended objects on some frames, and writes the tables, the report and result.json."""

from typing import Any

import numpy as np
import pandas as pd

from regard.data.files import write_text
from regard.data.results import REPORT_FILE, Progress, ResultFolder
from regard.driving.attend.cost import measure_cost
from regard.driving.attend.drawing import annotate
from regard.driving.attend.fitting import Examples
from regard.driving.attend.model import AttentionModel
from regard.driving.attend.scores import REGIONS, summarize
from regard.nn.grid_head import LOOKED_AT
from regard.render.page import Example, Tile
from regard.report.attend import attention_page
from regard.stats.wording import skip_notes, standing

TABLES = ("summary.csv", "scores.csv", "objects.csv")
_SHOWN_FRAMES = 6


def headline(summary: pd.DataFrame, region: str = "all") -> dict[str, Any]:
    """The head's metrics, and the same under "baseline" and "difference"."""

    def of(name: str) -> dict[str, Any]:
        rows = summary[(summary["region"] == region) & (summary["map"] == name)].set_index("metric")
        intervals = {metric: [row["low"], row["high"]] for metric, row in rows.iterrows()}
        return dict(rows["value"]) | {"intervals": intervals}

    return of("head") | {"baseline": of("mean map"), "difference": of("difference")}


def write_evaluation(
    folder: ResultFolder,
    model: AttentionModel,
    frames: Examples,
    rows: np.ndarray,
    facts: dict[str, Any],
    notes: list[str],
    gallery: bool,
    progress: Progress | None,
) -> dict[str, Any]:
    by_frame, objects = frames.score(model.head, rows, model.confidence, progress)
    summary = summarize(by_frame, objects, model.threshold, model.baseline_threshold)
    objects["class"] = model.looker.detector.class_names(objects["class"])
    objects["predicted"] = objects["score"] > model.threshold
    for name, table in zip(TABLES, (summary, by_frame, objects), strict=True):
        folder.write_table(name, table)

    def counts(found: pd.DataFrame) -> dict[str, int]:
        return {"objects": len(found), "attended": int(found["attended"].sum())}

    first = frames.entries[rows[0]]
    info = headline(summary) | counts(objects) | facts
    info |= {name: headline(summary, name) | counts(objects[objects["region"] == name]) for name in REGIONS}
    info |= {
        "groups": by_frame["group"].nunique(),
        "model": model.describe(),
        "cost": measure_cost(model, (first.height, first.width)) | {"frame": [first.height, first.width]},
    }
    info |= {"findings": _findings(info), "notes": [*notes, *_notes(info)]}
    shown = rows[np.linspace(0, len(rows) - 1, min(_SHOWN_FRAMES, len(rows))).astype(int)] if gallery else []
    examples = [_example(model, frames, row) for row in shown]
    write_text(folder.file(REPORT_FILE), attention_page(info, summary, objects, examples))
    return folder.finish(status="complete", **info)


def _findings(info: dict[str, Any]) -> list[str]:
    def against(metric: str, name: str) -> str:
        low, high = info["difference"]["intervals"][metric]
        verb = standing(low, low > 0 or high < 0) if np.isfinite(low) else "was not tested against"
        return f"the head {verb} the mean map: {name} {info[metric]:.2f} against {info['baseline'][metric]:.2f}."

    found = [f"At telling attended objects from the rest, {against('auc', 'AUC')}"] if np.isfinite(info["auc"]) else []
    found.append(f"At predicting the gaze map, {against('cc', 'CC')}")
    center, periphery = (info[name] for name in REGIONS)
    if center["attended"] and periphery["attended"]:
        found.append(
            f"Its F1 is {center['f1']:.2f} in the center and {periphery['f1']:.2f} in the periphery, where the mean "
            f"map's is {center['baseline']['f1']:.2f} and {periphery['baseline']['f1']:.2f}."
        )
    return found


def _notes(info: dict[str, Any]) -> list[str]:
    notes = [info["gaze"]["sigma"]] if info["gaze"] and info["gaze"]["sigma_px"] else []
    if not np.isfinite(info["auc"]):
        notes.append(f"Of {info['objects']:,} detected objects {info['attended']:,} were attended, so there is no AUC.")
    if info["groups"] < 2:
        notes.append("All test frames come from one video or group, so there are no intervals.")
    return notes + skip_notes(info["skipped"])


def _example(model: AttentionModel, frames: Examples, row: int) -> Example:
    entry, (predicted, truth) = frames.entries[row], frames.maps(model.head, row)
    found, shape, tiles = frames.cache.objects(entry), (entry.height, entry.width), []
    for name, values, threshold in (
        ("People", truth, LOOKED_AT),
        ("Head", predicted, model.threshold),
        ("Mean map", model.head.mean_map.cpu().numpy(), model.baseline_threshold),
    ):
        objects = model.objects(found, values, shape, threshold)
        picture = annotate(frames.cache.thumbnail(entry), values, objects, shape, named=False)
        tiles.append(Tile(picture, f"{name}: {objects['attended'].sum()} of {len(objects)} attended"))
    return Example(entry.id, "", [tiles])
