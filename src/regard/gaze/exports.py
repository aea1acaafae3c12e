"""Reads any format in `formats.py` through the one table reader."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from regard.data.tables import Table, TableSource
from regard.data.words import TRUTHS
from regard.errors import RegardError
from regard.gaze.formats import FORMATS, PLAIN_FIXATIONS, Format
from regard.gaze.ivt import sampling_interval
from regard.gaze.recording import EVENT_COLUMNS, GEOMETRY, Recording, combine_eyes, mark_lost
from regard.gaze.setup import MS_PER_UNIT, Setup

MIN_CONFIDENCE = 0.6
_NAMES = ("image", "viewer", "recording")
_TEXT_ROLES = {*_NAMES, "sensor", "kind", "valid"}
_TOTALS = {"total", "totals", "subtotal", "grand total"}
_FIXATION = {"fixation", *(word for word, truth in TRUTHS.items() if truth == 1)}
_UNIT_SPELLINGS = {
    prefix + ending: unit
    for unit, prefixes in {"s": [""], "ms": ["m", "milli"], "us": ["u", "\u03bc", "micro"], "ns": ["n", "nano"]}.items()
    for prefix in prefixes
    for ending in ("s", "sec", "secs", "seconds")
}
# Each range is narrower than the factor of 1000 between units, so at most one unit can fit a file.
_USUAL_MS = {"time": (0.2, 150.0), "duration": (20.0, 10_000.0)}


def find_format(source: TableSource) -> Format | None:
    return next((layout for layout in FORMATS if source.has(layout.columns, layout.signature)), None)


def resembles_gaze(source: TableSource) -> bool:
    return bool(find_format(source)) or any(source.has(PLAIN_FIXATIONS.columns, [axis]) for axis in "xy")


def read_export(source: TableSource, stem: str, setup: Setup) -> Recording:
    """`stem` names the image and the viewer where the table does not."""
    layout = find_format(source)
    if layout is None:
        if source.has(PLAIN_FIXATIONS.columns, ["x", "y"]):
            raise RegardError(
                f"{source.name} has x and y, but no times. Head a column time_ms if its rows are raw samples, "
                "or duration_ms if they are fixations."
            )
        layout = replace(PLAIN_FIXATIONS, signature=("x", "y"))  # reading it says what is missing
    table = source.read(layout.columns, required=layout.signature, numeric=set(layout.columns) - _TEXT_ROLES)
    table = table.spelled_alike("viewer", "recording")
    if "sensor" in table:
        table = replace(table, cells=table.cells[_among(table.cells["sensor"], {"eye tracker"})])
    table.with_rows("gaze")
    layout, notes = _with_position_unit(layout, table, setup), list[str]()
    clock = _Clock(table, layout, setup, notes)
    trial, trials = _trials(table, layout, stem, setup)
    has_events = {"x", "y"} <= set(table.cells) and ("event" in table or "event" not in layout.columns)
    events = _events(table, layout, trial, clock) if has_events else None
    # A row for each fixation is no raw recording.
    samples = None if events is not None and len(events) == len(table) else _samples(table, trial, clock, setup)
    if events is None and samples is None:
        needed = layout.columns["event"][0]
        raise RegardError(f"{table.name} looks like {layout.name}, but has no column {needed!r}. Export that one too.")
    return Recording(table.name, layout, trials, events, samples, notes)


def _among(words: pd.Series, wanted: set[str]) -> np.ndarray:
    return words.isin([word for word in words.cat.categories if word.casefold() in wanted]).to_numpy()


def _with_position_unit(layout: Format, table: Table, setup: Setup) -> Format:
    """Apply what a plain table's headings and the user say about its positions."""
    if layout.space or layout.fractions:
        return layout
    role = next(role for role in ("x", "gaze_x", "left_x", "right_x") if role in table)
    unit, heading = table.unit(role), table.headings[role]
    fractions = (setup.coordinates == "fractions") if setup.coordinates else "norm" in unit
    if not setup.coordinates and not fractions:
        if unit and "px" not in unit and "pix" not in unit:
            raise RegardError(
                f"{table.name} gives positions as {heading!r}, not in pixels. Convert them, or pass --coordinates."
            )
        farthest = np.fmax(*(np.abs(table.numbers(axis, blank=True)) for axis in (role, role.replace("x", "y"))))
        if not unit and np.count_nonzero(farthest > 1) < np.count_nonzero(farthest > 0) / 2:
            raise RegardError(
                f"The positions in {table.name} lie between 0 and 1. Pass --coordinates fractions if they are "
                "fractions of the screen or image, or --coordinates pixels."
            )
    return replace(layout, fractions=fractions, origin=setup.origin or layout.origin)


class _Clock:
    """Converts a table's times to milliseconds."""

    def __init__(self, table: Table, layout: Format, setup: Setup, notes: list[str]) -> None:
        self._table, self._layout, self._setup, self._notes = table, layout, setup, notes

    def _stated(self, role: str) -> str | None:
        return _UNIT_SPELLINGS.get(self._table.unit(role)) or self._layout.units.get(role)

    def unit(self, role: str, usual: float) -> float:
        """Milliseconds in one unit of `role`, whose usual interval or duration is `usual`."""
        unit = self._stated(role) or self._setup.time_unit
        low, high = _USUAL_MS["time" if role == "time" else "duration"]
        fitting = next((name for name, size in MS_PER_UNIT.items() if low <= usual * size <= high), None)
        what = "interval between samples" if role == "time" else "fixation"
        where = f"The usual {what} under {self._table.headings[role]!r} in {self._table.name} is {usual:.4g}"
        if unit is None and fitting is None:
            raise RegardError(f"{where}, in no known unit. Pass --time-unit, or end the heading in _ms, _s or _us.")
        if unit and usual > 0 and not low / 10 < usual * MS_PER_UNIT[unit] < high * 10:
            raise RegardError(f"{where} {unit}, which cannot be right. Correct the unit in the heading.")
        if unit is None:
            self._notes.append(f"{where}, so its unit was taken to be {fitting}. --time-unit sets another.")
        return MS_PER_UNIT[unit or str(fitting)]

    def times(self, role: str, default: float) -> np.ndarray:
        """The column `role`, in units of `default` milliseconds unless it states its own."""
        return self._table.numbers(role, blank=True) * MS_PER_UNIT.get(self._stated(role) or "", default)

    @cached_property
    def sample_times(self) -> np.ndarray:
        return self._table.numbers("time") * self.unit("time", _usual_interval(self._table))


def _usual_interval(table: Table) -> float:
    """Measured on one viewer's first rows, since several viewers' rows may alternate."""
    rows = table.cells.head(100_000)
    if "viewer" in table:
        rows = rows[rows["viewer"] == rows["viewer"].mode().iloc[0]]
    return sampling_interval(rows["time"].to_numpy())


def _trials(table: Table, layout: Format, stem: str, setup: Setup) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's trial, and the table of trials."""
    for role in ("image", "viewer"):
        # Vendors leave the image blank between stimuli; in a plain table that is a mistake.
        if role in table and layout.space is None and not getattr(setup, role):
            table.refuse(table.cells[role] == "", f"has no {role}. Fill it in or delete it.")
        if role in table:
            table.refuse(_among(table.cells[role], _TOTALS), "is a row of totals, not gaze. Delete it.")
    keys = [role for role in (*_NAMES, *GEOMETRY) if role in table]
    trial = np.zeros(len(table), int)
    if keys:
        trial = table.cells.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    trials = table.cells[keys].iloc[np.flatnonzero(~pd.Series(trial).duplicated())].reset_index(drop=True)
    defaults = {"image": stem, "viewer": layout.viewer or stem.removesuffix("_all_gaze").removesuffix("_fixations")}
    names = {role: trials[role].astype(str) if role in trials else name for role, name in defaults.items()}
    return trial, trials.assign(**names)


def _samples(table: Table, trial: np.ndarray, clock: _Clock, setup: Setup) -> pd.DataFrame | None:
    valid = table.truths("valid") == 1 if "valid" in table else np.ones(len(table), bool)
    if "confidence" in table:
        valid = valid & (table.numbers("confidence", blank=True) >= MIN_CONFIDENCE)
    tracks = {
        eye: mark_lost(table.numbers(f"{eye}_x", blank=True), table.numbers(f"{eye}_y", blank=True), valid)
        for eye in ("gaze", "left", "right")
        if f"{eye}_x" in table and f"{eye}_y" in table
    }
    if "time" not in table or not tracks:
        return None
    if "gaze" in tracks and not setup.eye:
        x, y = tracks["gaze"]
    else:
        x, y = combine_eyes(tracks.get("left"), tracks.get("right"), setup.eye, table.name)
    return pd.DataFrame({"trial": trial, "time_ms": clock.sample_times, "x": x, "y": y}, copy=False)


def _events(table: Table, layout: Format, trial: np.ndarray, clock: _Clock) -> pd.DataFrame:
    marked = _among(table.cells["kind"], _FIXATION) if "kind" in table else np.ones(len(table), bool)
    x, y = mark_lost(table.numbers("x", blank=True), table.numbers("y", blank=True))
    rows = pd.DataFrame({"trial": trial, "x": x, "y": y, "start_ms": np.nan, "duration_ms": np.nan})
    role = "duration" if "duration" in table else "end" if "end" in table and "start" in table else None
    scale = 1.0
    if role:
        lengths = table.numbers(role, blank=True) - (table.numbers("start", blank=True) if role == "end" else 0)
        placed = marked & np.isfinite(x)
        table.refuse(placed & ~(lengths >= 0), "has a missing or negative duration. Correct it or delete the line.")
        scale = clock.unit(role, float(np.median(lengths[placed]))) if placed.any() else 1.0
        rows["duration_ms"] = lengths * scale
    if "start" in table:
        rows["start_ms"] = clock.times("start", scale)
    elif "time" in table:
        rows["start_ms"] = clock.sample_times
    if "event" not in table:
        return rows[marked]
    rows = rows.assign(event=table.numbers("event", blank=True))[marked]
    # Ids start again in each recording. Where there is a start time, that tells two showings of an image apart.
    groups = rows.groupby(["trial", "event", *(["start_ms"] if "start" in table else [])], sort=False, dropna=False)
    how = {"x": layout.position, "y": layout.position, "duration_ms": "last"}
    events = groups.agg(first=("start_ms", "first"), last=("start_ms", "last"), **{c: (c, f) for c, f in how.items()})
    events = events.reset_index().assign(start_ms=lambda frame: frame["first"])
    if "start" not in table and "time" in table:
        # The tracker's duration covers the whole fixation, even if the image changed during it.
        step = sampling_interval(rows["start_ms"].to_numpy())
        seen = events["last"] - events["first"] + step
        cut = step < events["duration_ms"].median() / 2 and ~(events["duration_ms"] <= seen + 2 * step)
        events["duration_ms"] = np.where(cut, seen, events["duration_ms"])
    return events[EVENT_COLUMNS]
