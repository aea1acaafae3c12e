"""Eye trackers' table layouts, described as data.

A format maps these roles to headings:
    what was seen    image, viewer, recording, width, height, sigma_px
    where it sat     screen_width, screen_height, shown_left, shown_top, shown_width, shown_height
    raw samples      time, gaze_x, gaze_y, left_x, left_y, right_x, right_y, valid, confidence, sensor
    fixations        x, y, start, end, duration, event (shared by a fixation's rows), kind
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from regard.data.table_headings import ANY_UNIT, Columns


@dataclass(frozen=True)
class Format:
    name: str
    columns: Columns = field(default_factory=dict)
    signature: tuple[str, ...] = ()  # the roles by which a file is recognized
    space: str | None = None  # "screen" or "image"; None is the screen only if the user describes one
    fractions: bool = False  # whether positions run from 0 to 1
    origin: str = "top-left"
    units: Mapping[str, str] = field(default_factory=dict)  # of times whose headings give none
    position: str = "last"  # which of a fixation's rows gives its position, or "mean"
    sigma_px: float | None = None
    viewer: str | None = None


def _any_unit(*spellings: str) -> tuple[str, ...]:
    return tuple(spelling + ANY_UNIT for spelling in spellings)


def _both_axes(columns: Columns) -> dict[str, tuple[str, ...]]:
    """Write out each role with {} in its name for x and for y."""
    return {
        role.format(axis): tuple(spelling.format(axis) for spelling in spellings)
        for role, spellings in columns.items()
        for axis in "xy"
    }


_TOBII_COLUMNS = {
    "time": _any_unit("Recording timestamp"),
    "sensor": ("Sensor",),
    "viewer": ("Participant name", "Recording name"),
    "recording": ("Recording name",),
    "image": ("Presented Media name", "Presented Stimulus name"),
    "kind": ("Eye movement type",),
    "event": ("Eye movement type index",),
    "duration": _any_unit("Gaze event duration", "Eye movement event duration"),
    "width": _any_unit("Original Media width"),
    "height": _any_unit("Original Media height"),
}
_TOBII = Format(
    "Tobii Pro Lab",
    _both_axes(
        {
            **_TOBII_COLUMNS,
            "gaze_{}": ("Gaze point {} [DACS px]", "Gaze point {} [px]", "Gaze point {}"),
            "{}": ("Fixation point {} [DACS px]", "Fixation point {} [px]", "Fixation point {}"),
            "screen_width": _any_unit("Recording resolution width"),
            "screen_height": _any_unit("Recording resolution height"),
            "shown_left": ("Presented Media position X [DACS px]", "Presented Media position X"),
            "shown_top": ("Presented Media position Y [DACS px]", "Presented Media position Y"),
            "shown_width": _any_unit("Presented Media width"),
            "shown_height": _any_unit("Presented Media height"),
        }
    ),
    ("time", "x", "y"),
    space="screen",
    units={"duration": "ms"},
)
_TOBII_ON_MEDIA = replace(
    _TOBII,
    columns=_both_axes(
        {**_TOBII_COLUMNS, "gaze_{}": ("Gaze point {} [MCS norm]",), "{}": ("Fixation point {} [MCS norm]",)}
    ),
    space="image",
    fractions=True,
)

_GAZEPOINT_EVENTS = {"start": ("FPOGS",), "duration": ("FPOGD",), "event": ("FPOGID",), "kind": ("FPOGV",)}
_SECONDS = {"time": "s", "start": "s", "duration": "s"}
_PUPIL = Format(
    "Pupil Core",
    _both_axes(
        {
            "start": ("start_timestamp",),
            "duration": ("duration",),
            "event": ("fixation_id", "id"),
            "{}": ("norm_pos_{}",),
        }
    ),
    ("start", "x", "y"),
    fractions=True,
    origin="bottom-left",
    units={**_SECONDS, "duration": "ms"},
    position="mean",
)

_PLAIN_COLUMNS = {
    "image": ("image", "image id", "image name", "image path", "stimulus", "img", "picture", "file name", "file"),
    "viewer": ("viewer", "viewer id", "participant", "participant id", "subject", "subject id", "observer"),
    "recording": ("trial", "trial id", "recording"),
    "width": _any_unit("image width"),
    "height": _any_unit("image height"),
    "sigma_px": ("sigma px",),
}
_PLAIN_POSITION = _any_unit("{}", "gaze {}", "{} position", "pos {}")
PLAIN_FIXATIONS = Format(
    "fixation table",
    _both_axes(
        {
            **_PLAIN_COLUMNS,
            "{}": _any_unit("fixation {}", "fix {}", "current fix {}") + _PLAIN_POSITION,
            "duration": _any_unit("duration", "fixation duration", "fix duration", "current fix duration", "dur"),
            "start": _any_unit("start", "start time", "onset", "current fix start", "time", "timestamp"),
            "end": _any_unit("end", "end time"),
        }
    ),
    ("x", "y", "duration"),
)
_PLAIN_SAMPLES = Format(
    "sample table",
    _both_axes(
        {
            **_PLAIN_COLUMNS,
            "time": _any_unit("time", "timestamp", "t"),
            "gaze_{}": _PLAIN_POSITION,
            "left_{}": _any_unit("left {}", "{} left", "left gaze {}", "l{}", "{}l"),
            "right_{}": _any_unit("right {}", "{} right", "right gaze {}", "r{}", "{}r"),
            "valid": ("valid",),
        }
    ),
    ("time", "gaze_x", "gaze_y"),
)

# The first whose signature a file has is its format.
FORMATS = (
    _TOBII,
    _TOBII_ON_MEDIA,
    replace(_TOBII, signature=("time", "gaze_x", "gaze_y")),
    replace(_TOBII_ON_MEDIA, signature=("time", "gaze_x", "gaze_y")),
    Format(
        "CXR-Eye",
        _both_axes({**_GAZEPOINT_EVENTS, "image": ("DICOM_ID",), "recording": ("SESSION_ID",), "{}": ("{}_ORIGINAL",)}),
        ("image", "x", "y"),
        space="image",
        units=_SECONDS,
        sigma_px=150.0,
        viewer="radiologist",
    ),
    Format(
        "Gazepoint",
        _both_axes(
            {
                **_GAZEPOINT_EVENTS,
                "image": ("MEDIA_NAME", "MEDIA_ID"),
                "time": _any_unit("TIME"),  # its brackets hold the date
                "valid": ("BPOGV",),
                "gaze_{}": ("BPOG{}",),
                "{}": ("FPOG{}",),
            }
        ),
        ("x", "y"),
        space="screen",
        fractions=True,
        units=_SECONDS,
    ),
    _PUPIL,
    replace(
        _PUPIL,
        columns=_both_axes(
            {"time": ("gaze_timestamp",), "confidence": ("confidence",), "gaze_{}": ("{}_norm", "norm_pos_{}")}
        ),
        signature=("time", "gaze_x", "gaze_y", "confidence"),
    ),
    PLAIN_FIXATIONS,
    replace(PLAIN_FIXATIONS, signature=("x", "y", "start", "end")),
    _PLAIN_SAMPLES,
    replace(_PLAIN_SAMPLES, signature=("time", "left_x", "left_y")),
    replace(_PLAIN_SAMPLES, signature=("time", "right_x", "right_y")),
    replace(PLAIN_FIXATIONS, signature=("image", "x", "y")),
)

# A folder may hold one recording twice. A file is left out if its name, with the first text replaced by the second,
# is there too.
TWIN_FILES = (
    ("_all_gaze", "_fixations"),
    ("eye_gaze", "fixations"),
    ("gaze_positions", "fixations"),
)
