"""What every reader returns: one file's gaze in the file's own coordinates."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from regard.errors import RegardError
from regard.gaze.formats import Format

SHOWN = ["shown_left", "shown_top", "shown_width", "shown_height"]
GEOMETRY = ["width", "height", "screen_width", "screen_height", *SHOWN, "sigma_px", "px_per_degree"]
EVENT_COLUMNS = ["trial", "x", "y", "start_ms", "duration_ms"]


@dataclass(frozen=True)
class Recording:
    """A trial is one viewer looking at one image; events and samples name theirs by its row number."""

    name: str
    format: Format
    trials: pd.DataFrame  # image, viewer, and whichever of GEOMETRY the file gives
    events: pd.DataFrame | None  # EVENT_COLUMNS, where the tracker marked fixations
    samples: pd.DataFrame | None = None  # trial, time_ms, x, y; NaN where lost
    notes: list[str] = field(default_factory=list)


def mark_lost(x: np.ndarray, y: np.ndarray, valid: np.ndarray | bool = True) -> np.ndarray:
    """Positions shaped (2, N), NaN where lost. Many trackers write (0, 0) for that."""
    positions = np.stack([x, y], dtype=float)
    positions[:, np.flatnonzero(~(valid & np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))))] = np.nan
    return positions


def combine_eyes(left: np.ndarray | None, right: np.ndarray | None, eye: str | None, name: str) -> np.ndarray:
    """The mean of both eyes. Where one is lost the other stands in, less their offset, so that gaze does not jump."""
    if eye or left is None or right is None:
        chosen = {"left": left, "right": right, None: right if left is None else left}[eye]
        if chosen is None:
            raise RegardError(f"{name} has no positions for the {eye} eye. Leave --eye out.")
        return chosen
    offset = (right - left) / 2
    both = np.flatnonzero(np.isfinite(offset[0]))
    for axis in offset:
        axis[:] = np.interp(np.arange(len(axis)), both, axis[both]) if len(both) else 0
    return np.where(np.isnan(left), right - offset, left + offset)
