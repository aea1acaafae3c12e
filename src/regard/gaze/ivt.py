"""Fixations from raw samples by a velocity threshold (I-VT)."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from regard.errors import RegardError, check_count
from regard.gaze.setup import check_amount

_RESTART_MS = 100
_SAMPLES_AT_ONCE = 2**15


@dataclass(frozen=True, kw_only=True)
class IVT:
    """Settings of the detector.

    Args:
        threshold_deg_s: slower samples belong to a fixation.
        window_ms: the span over which velocity is measured.
        max_gap_ms: lost stretches up to this long are filled by a straight line.
        median_samples: the length of the moving median that smooths positions; 1 turns it off.
        merge_ms, merge_deg: fixations closer than both are joined.
        min_duration_ms: shorter fixations are dropped, after joining.
        settle_ms: the eye wobbles after a saccade, so a fixation that follows one starts this much later.
    """

    threshold_deg_s: float = 30.0
    window_ms: float = 20.0
    max_gap_ms: float = 75.0
    median_samples: int = 3
    merge_ms: float = 75.0
    merge_deg: float = 0.5
    min_duration_ms: float = 60.0
    settle_ms: float = 8.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            check_amount(name, value, zero=name != "threshold_deg_s")
        check_count("--median-samples", self.median_samples, most=101)
        if self.median_samples % 2 == 0:
            raise RegardError(f"--median-samples must be odd, not {self.median_samples}.")


def sampling_interval(time: np.ndarray) -> float:
    """The usual time from one sample to the next, allowing for a clock too coarse to tell samples apart."""
    steps = np.abs(np.diff(time))
    ticks = steps[steps > 0]
    if not len(ticks):
        return np.nan
    usual = ticks[ticks <= 2.5 * np.median(ticks[:: len(ticks) // 10_000 + 1])]  # without pauses
    return float(usual.mean() * (len(ticks) + 1) / len(time))


def _spread(time: np.ndarray, step: float) -> np.ndarray:
    """Move samples that share a timestamp apart."""
    new = np.diff(time, prepend=-np.inf) > 0
    if new.all():
        return time
    firsts = np.flatnonzero(new)
    counts = np.diff(firsts, append=len(time))
    spacing = np.minimum(step, np.diff(time[firsts], append=np.inf) / counts)
    return time + (np.arange(len(time)) - firsts.repeat(counts)) * spacing.repeat(counts)


def _median(values: np.ndarray, length: int) -> np.ndarray:
    if length != 3:
        from scipy.ndimage import median_filter

        return median_filter(values, length, mode="nearest")
    before, at, after = values[:-2], values[1:-1], values[2:]
    smooth = values.copy()
    smooth[1:-1] = np.maximum(np.minimum(before, at), np.minimum(np.maximum(before, at), after))
    return smooth


def _across(values: np.ndarray, back: int, ahead: int) -> np.ndarray:
    """The change over a window around each sample. The window shrinks at both ends."""
    padded = np.concatenate([values[:1].repeat(back), values, values[-1:].repeat(ahead)])
    return padded[back + ahead :] - padded[: len(values)]


def velocities(time: np.ndarray, x: np.ndarray, y: np.ndarray, step: float, ivt: IVT) -> np.ndarray:
    """Degrees per second at each sample of an unbroken stretch."""
    span = min(max(1, round(ivt.window_ms / step)), len(time))
    back, ahead = (span + 1) // 2, span // 2
    dx, dy = (_across(_median(values, ivt.median_samples), back, ahead) for values in (x, y))
    elapsed = _across(time, back, ahead)
    speed = np.sqrt(dx * dx + dy * dy) * 1000 / np.where(elapsed > 0, elapsed, 1)
    if not ahead and len(time) > 1:
        speed[0] = speed[1]
    return speed


def _slow(time: np.ndarray, x: np.ndarray, y: np.ndarray, step: float, ivt: IVT) -> np.ndarray:
    """Which samples of an unbroken stretch are under the threshold, in blocks that fit the processor's cache."""
    margin = round(ivt.window_ms / step) + ivt.median_samples + 1
    size, blocks = max(_SAMPLES_AT_ONCE, margin), []
    for start in range(0, len(time), size):
        around = slice(max(start - margin, 0), start + size + margin)
        speed = velocities(time[around], x[around], y[around], step, ivt)
        blocks.append(speed[start - around.start :][:size] < ivt.threshold_deg_s)
    return np.concatenate(blocks)


def _means(values: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The mean of each values[first:stop]."""
    if not len(first):
        return np.empty(0)
    edges = np.stack([first, stop], axis=1).ravel()
    return np.add.reduceat(values, edges[edges < len(values)])[::2] / (stop - first)


def _detect(time: np.ndarray, tracks: list[np.ndarray], step: float, ivt: IVT) -> np.ndarray:
    """Rows of x, y, start and duration. `tracks` are x and y in degrees, then in the units to report."""
    seen = np.isfinite(tracks[0]) & np.isfinite(tracks[1])
    seen_time = time[seen]
    if len(seen_time) < 2:
        return np.empty((0, 4))
    breaks = np.flatnonzero(np.diff(seen_time) > step + max(ivt.max_gap_ms, step / 2))
    if not seen.all():
        lost = np.flatnonzero(~seen)
        tracks = [track.copy() for track in tracks]
        for track in tracks:
            track[lost] = np.interp(time[lost], seen_time, track[seen])
    starts = np.searchsorted(time, seen_time[np.r_[0, breaks + 1]])
    stops = np.searchsorted(time, seen_time[np.r_[breaks, -1]], "right")
    runs = [np.empty(0, int)]
    for start, stop in zip(starts[stops - starts > 1], stops[stops - starts > 1], strict=True):
        part = slice(start, stop)
        slow = _slow(time[part], tracks[0][part], tracks[1][part], step, ivt)
        runs.append(start + np.flatnonzero(np.diff(slow, prepend=False, append=False)))
    first, stop = np.concatenate(runs).reshape(-1, 2).T
    if not len(first):
        return np.empty((0, 4))
    x_deg, y_deg, x, y = (_means(track, first, stop) for track in tracks)
    pause = time[first[1:]] - time[stop[:-1] - 1] - step
    joined = (pause <= ivt.merge_ms) & (np.hypot(np.diff(x_deg), np.diff(y_deg)) <= ivt.merge_deg)
    heads, tails = np.flatnonzero(np.r_[True, ~joined]), np.flatnonzero(np.r_[~joined, True])
    counts = stop - first
    x, y = (np.add.reduceat(mean * counts, heads) / np.add.reduceat(counts, heads) for mean in (x, y))
    start_ms = time[first[heads]]
    # A fixation lasts until the next sample, or for one usual step where none follows soon.
    after = np.append(time, np.inf)[stop[tails]]
    last = time[stop[tails] - 1]
    duration = np.where(after - last <= 1.5 * step, after, last + step) - start_ms
    settling = np.where(np.isin(first[heads], starts), 0, ivt.settle_ms)
    long_enough = duration - settling > max(ivt.min_duration_ms - 1e-6, 0)
    return np.stack([x, y, start_ms + settling, duration - settling], axis=1)[long_enough]


def detect_fixations(time_ms: Any, x: Any, y: Any, *, degrees: Any = None, ivt: IVT | None = None) -> pd.DataFrame:
    """The x, y, start_ms and duration_ms of each fixation in one recording. Lost samples are NaN.

    Args:
        x, y: positions in degrees, or in any unit if `degrees` gives the same positions as (x, y) in degrees.
    """
    ivt = ivt or IVT()
    time, *tracks = (np.asarray(column, float) for column in (time_ms, *((x, y) if degrees is None else degrees), x, y))
    if time.ndim != 1 or any(track.shape != time.shape for track in tracks) or not np.isfinite(time).all():
        raise RegardError("Times and positions must be lists of one length, with a time for every sample.")
    # A clock that jumps far back has restarted; a small step back is two cameras' samples out of order.
    restarts = np.flatnonzero(np.diff(time) < -_RESTART_MS) + 1
    found = [np.empty((0, 4))]
    for start, stop in zip(np.r_[0, restarts], np.r_[restarts, len(time)], strict=True):
        part, *paths = (column[start:stop] for column in (time, *tracks))
        if (part[1:] < part[:-1]).any():
            order = np.argsort(part, kind="stable")
            part, paths = part[order], [path[order] for path in paths]
        if (step := sampling_interval(part)) > 0:
            found.append(_detect(_spread(part, step), paths, step, ivt))
    return pd.DataFrame(np.concatenate(found), columns=["x", "y", "start_ms", "duration_ms"])
