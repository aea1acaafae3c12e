"""The options that say how gaze was recorded, and how fixations are found in it."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any

import typer

from regard.cli.options import numbers
from regard.errors import RegardError

_SIZE = "WIDTHxHEIGHT"
# Each is a field of regard.gaze.Setup or IVT, where the defaults live: its type, metavar and help.
_SETUP_OPTIONS: dict[str, tuple[type, str | None, str]] = {
    "screen_px": (str, _SIZE, "The screen's resolution. A plain table's x and y are then screen pixels."),
    "screen_mm": (str, _SIZE, "The screen's size in millimeters."),
    "distance_mm": (float, None, "From the eyes to the screen."),
    "px_per_degree": (float, None, "In place of --screen-mm and --distance-mm."),
    "image_px": (str, _SIZE, "The size of every image."),
    "placement": (str, "HOW", "How images sat on the screen: fit, center, stretch or LEFT,TOP,WIDTH,HEIGHT."),
    "origin": (str, "CORNER", "Where a plain table's y starts: top-left (default) or bottom-left."),
    "coordinates": (str, "UNIT", "What a plain table's x and y are: pixels or fractions."),
    "time_unit": (str, "s|ms|us|ns", "For time columns whose headings give none."),
    "eye": (str, "left|right", "Use one eye only."),
    "image": (str, "NAME", "The image that all of the gaze is on."),
    "viewer": (str, "NAME", "Whose gaze all of it is."),
    "trial_var": (str, "NAME", "The EyeLink TRIAL_VAR that names each trial's image."),
    "sigma_deg": (float, None, "Sigma as a visual angle, where the geometry is known. Default 2."),
    "detect": (bool, None, "Find fixations by I-VT even if the tracker marked its own."),
}
_IVT_OPTIONS: dict[str, tuple[type, str | None, str]] = {
    "threshold_deg_s": (float, None, "Slower samples belong to a fixation. Default 30."),
    "window_ms": (float, None, "The span over which velocity is measured. Default 20."),
    "max_gap_ms": (float, None, "Lost stretches up to this long are filled. Default 75."),
    "median_samples": (int, None, "Length of the moving median. Default 3."),
    "merge_ms": (float, None, "Join fixations this close in time and within --merge-deg. Default 75."),
    "merge_deg": (float, None, "Default 0.5."),
    "min_duration_ms": (float, None, "Drop shorter fixations. Default 60."),
    "settle_ms": (float, None, "Start a fixation this long after a saccade. Default 8."),
}


def _size(text: str, name: str) -> tuple[float, float]:
    if not (match := re.fullmatch(r"\s*(\d+\.?\d*)\s*[xX\u00d7,]\s*(\d+\.?\d*)\s*", text)):
        raise RegardError(f"--{name.replace('_', '-')} takes a width and a height, such as 1920x1080, not {text!r}.")
    return float(match[1]), float(match[2])


def reads_gaze(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `read_fixations`, which reach it as the dict `reading`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from regard.gaze import IVT

        reading, ivt = (
            {name: value for name in options if (value := arguments.pop(name)) is not None}
            for options in (_SETUP_OPTIONS, _IVT_OPTIONS)
        )
        reading |= {name: _size(text, name) for name, text in reading.items() if _SETUP_OPTIONS[name][1] == _SIZE}
        if "," in reading.get("placement", ""):
            reading["placement"] = tuple(numbers(reading["placement"], "--placement"))
        command(**arguments, reading=reading | ({"ivt": IVT(**ivt)} if ivt else {}))

    parameters = [each for name, each in inspect.signature(command).parameters.items() if name != "reading"]
    for panel, options in (("How the gaze was recorded", _SETUP_OPTIONS), ("Finding fixations (I-VT)", _IVT_OPTIONS)):
        for name, (kind, metavar, text) in options.items():
            option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text, rich_help_panel=panel)
            annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
