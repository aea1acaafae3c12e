"""`Audit`: a finished or partial audit, and its folder."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from regard.data.journal import Journal
from regard.data.results import REPORT_FILE, read_result
from regard.errors import RegardError
from regard.faithfulness.records import ImageScores
from regard.faithfulness.result import RoadResult
from regard.faithfulness.settings import RoadSettings
from regard.gaze import summarize_gaze
from regard.reader.prediction import PREDICTION_TABLES, ReaderPrediction

_ROAD_TABLES = ("scores", "comparisons", "curves", "maps", "by_class", "by_outcome")
_OTHER_TABLES = ("summary", "images", "sanity", "gaze_summary", "gaze_scores", "gaze_against_floor")
_READER_TABLES = tuple(f"reader_{name}" for name in PREDICTION_TABLES)
AUDIT_FILES = (REPORT_FILE, *(f"{name}.csv" for name in (*_ROAD_TABLES, *_OTHER_TABLES, *_READER_TABLES)))
UNCHANGED_ABOVE = 0.7  # the rank correlation at which a map counts as surviving the randomized weights


@dataclass
class AuditRecords:
    """The journal's records, held compactly."""

    scores: list[ImageScores] = field(default_factory=list)
    sanity: list[dict[str, float]] = field(default_factory=list)
    gaze: list[dict[str, Any]] = field(default_factory=list)
    reader: dict[str, dict[str, Any]] = field(default_factory=dict)
    contents: list[str | None] = field(default_factory=list)

    def extend(self, records: Iterable[Mapping[str, Any]]) -> None:
        for record in records:
            self.scores.append(ImageScores.from_json(record["road"]))
            self.contents.append(record.get("content"))
            self.sanity += [record["sanity"]] if "sanity" in record else []
            self.gaze += [record["gaze"]] if "gaze" in record else []
            self.reader |= {record["road"]["image"]: record["reader"]} if record.get("reader") else {}


class Audit:
    """`road` holds ROAD's tables and figures, `sanity` the randomization check, and `info` what result.json says.

    `gaze` is the comparison with people and `reader` the prediction of how they read the maps, or None.
    """

    def __init__(self, folder: Path, info: Mapping[str, Any], records: AuditRecords) -> None:
        self.folder, self.info, self.report = folder, info, folder / REPORT_FILE
        self.contents = records.contents  # a digest of each image, in the order of `road.images`
        self.interrupted = False  # whether Ctrl-C ended the call that returned this
        settings = {option.name: info["settings"][option.name] for option in fields(RoadSettings)}
        settings["fractions"] = tuple(settings["fractions"])
        removing = RoadSettings(**settings)
        self.road = RoadResult(records.scores, info["settings"]["methods"], removing, info["classes"], info["skipped"])
        groups = None if self.road.groups is None else self.road.images["group"].to_dict()
        self.gaze = summarize_gaze(records.gaze, groups) if records.gaze else None
        self.reader = ReaderPrediction(info["reader"], records.reader) if records.reader else None
        likeness = pd.DataFrame(records.sanity, dtype=float).mean().rename_axis("method")
        self.sanity = likeness.to_frame("likeness").assign(
            changes=likeness <= UNCHANGED_ABOVE, images=len(records.sanity)
        )

    @property
    def complete(self) -> bool:
        """False if a limit or Ctrl-C left images to score."""
        return self.info["status"] == "complete"

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each method and control, as in summary.csv."""
        return self.road.summary

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each method, image, order and fraction, as in scores.csv."""
        return self.road.scores

    @property
    def verdict(self) -> str:
        """The findings, as text."""
        return self.road.verdict

    @property
    def notes(self) -> list[str]:
        counts, notes = self.info["images"], []
        if not self.complete:
            notes.append(
                f"This result is partial: it covers a random {counts['finished']:,} of the {counts['total']:,} images "
                f"(stopped by {self.info['stopped_by']}). To continue, run the audit again in the same folder"
                f"{', with a higher --limit or none' * (self.info['stopped_by'] == 'the limit')}."
            )
        if counts["without_gaze"]:
            notes.append(f"Left out for having no gaze: {counts['without_gaze']:,} of the set's images.")
        if self.info.get("reader"):
            notes += self._reader_notes()
        notes += [
            f"The {name} maps barely change when the model's weights are randomized (rank correlation {likeness:.2f}), "
            "so they show more of the image than of the model."
            for name, likeness in self.sanity["likeness"][~self.sanity["changes"]].items()
        ]
        return notes + self.road.notes + [f"{name} was left out. {why}" for name, why in self.info["unsuited"].items()]

    def _reader_notes(self) -> list[str]:
        counts, notes = self.info["images"], []
        if counts["outside_study"]:
            notes.append(f"Left out for not being in the reader's study: {counts['outside_study']:,} of the images.")
        if unread := counts["finished"] - len(self.reader.images if self.reader else ()):
            notes.append(
                f"People's reading is not predicted on {unread:,} of the images, where the model's label was not on "
                "offer in the study, or a map explains another class than that label."
            )
        return notes

    def tables(self) -> dict[str, pd.DataFrame]:
        road = self.road
        indexed = {"summary": road.summary, "images": road.images, "sanity": self.sanity}
        listed = {name: getattr(road, name) for name in _ROAD_TABLES}
        if self.gaze:
            indexed["gaze_summary"] = self.gaze.summary
            listed |= {"gaze_scores": self.gaze.scores, "gaze_against_floor": self.gaze.against_floor}
        if self.reader:
            listed |= {f"reader_{name}": table for name, table in self.reader.tables().items()}
        return {name: table.reset_index() for name, table in indexed.items()} | listed

    def __repr__(self) -> str:
        return self.road.as_text(self.notes)

    def _repr_html_(self) -> str:
        return self.road.as_html(self.notes)


def load_audit(folder: str | os.PathLike[str]) -> Audit:
    """Open the result that `audit` wrote to a folder."""
    folder = Path(folder).expanduser()
    info, journal, records = read_result(folder, "audit"), Journal(folder), AuditRecords()
    if journal.path.is_file():
        records.extend(islice(journal.records(), info["images"]["finished"]))
    if len(records.scores) != info["images"]["finished"]:
        raise RegardError(f"{journal.path} is missing or cut short. Restore it, or read the CSV files beside it.")
    return Audit(folder, info, records)
