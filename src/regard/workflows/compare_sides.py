"""One side of a comparison: an audit or a training run, reduced to a score for each image."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from regard.data.results import read_result
from regard.data.tables import read_table
from regard.errors import RegardError
from regard.workflows.audit_result import load_audit

_IMAGE_FACTS = ["content", "label", "group"]
_FILE = "predictions.csv"
_PREDICTIONS = ("variant", "seed", "image", "label", "correct")
_DESCRIBED = ("model", "images", "settings", "gaze", "versions")


@dataclass(frozen=True)
class Side:
    name: str
    info: Mapping[str, Any]  # result.json
    scores: Mapping[str, pd.DataFrame]  # seeds by images, for each method or guide
    images: pd.DataFrame  # by image: content, label and group, each missing where unknown
    classes: frozenset[str]  # the names that its labels come from
    controls: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return self.info["kind"]

    @property
    def facts(self) -> dict[str, str]:
        """How it was made, by dotted paths into result.json."""
        flat = pd.json_normalize({key: self.info[key] for key in _DESCRIBED if self.info.get(key)}).iloc[0]
        return {str(key): _text(value) for key, value in flat.items()}


def _text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


def open_side(folder: Path, name: str) -> Side:
    info = read_result(folder)
    if info["kind"] not in ("audit", "train"):
        raise RegardError(
            f"{folder} holds the result of `{info['kind']}`. Give two folders from `regard audit`, or two from "
            "`regard train`."
        )
    return _audit_side(folder, name) if info["kind"] == "audit" else _training_side(folder, name, info)


def _audit_side(folder: Path, name: str) -> Side:
    audit = load_audit(folder)
    road = audit.road
    known = road.images.assign(content=audit.contents, label=road.images.get("label_name"))
    images = known.reindex(columns=_IMAGE_FACTS)
    classes = {*map(road.class_name, range(len(road.class_names or ()))), *images["label"].dropna()}
    scores = {method: road.gaps[[method]].T.set_axis([0]) for method in road.summary.index}
    return Side(name, audit.info, scores, images, frozenset(classes), tuple(road.controls))


def _training_side(folder: Path, name: str, info: Mapping[str, Any]) -> Side:
    columns = {column: [column] for column in (*_PREDICTIONS, *_IMAGE_FACTS)}
    table = replace(read_table(folder / _FILE, columns, required=_PREDICTIONS), name=str(folder / _FILE))
    rows = table.cells.astype(str)
    answers = pd.Series(table.truths("correct"), rows.index)
    table.refuse(answers.isna(), "has nothing under 'correct'. Restore the file, or train again.")
    table.refuse(rows.duplicated(["variant", "seed", "image"]), "repeats an image. Restore the file, or train again.")
    scores = {
        str(guide): each.pivot(index="seed", columns="image", values="correct")
        for guide, each in rows.assign(correct=answers).groupby("variant", sort=False)
    }
    seeds = len(info["settings"]["seeds"])
    if info["guide"] not in scores or any(len(each) < seeds or each.isna().any(axis=None) for each in scores.values()):
        raise RegardError(f"{table.name} lacks some of its rows. Restore the file, or train again.")
    images = rows.drop_duplicates("image").set_index("image").reindex(columns=_IMAGE_FACTS)
    return Side(name, info, scores, images, frozenset(info["architecture"]["classes"]))
