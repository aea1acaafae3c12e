"""The index page of `regard demo --all`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from regard.data.photos import open_photo
from regard.errors import RegardError
from regard.render.page import render_page

_PLOT = re.compile(r'<img class="plot" alt="[^"]*" src="([^"]+)">')
_INVITATIONS = {
    "lesson.html": "Open the lesson",
    ".html": "Open the report",
    ".mp4": "Play the annotated video",
    ".csv": "Open the table",
    "": "Open the folder",
}


def _shown(folder: Path, visit: Mapping[str, Any]) -> dict[str, Any]:
    """A visit with its own pictures, or else a plot of its report."""
    if gone := [name for name in (visit["link"], *visit["pictures"]) if not (folder / name).exists()]:
        raise RegardError(f"The tour's {gone[0]} is gone from {folder}. Pass --overwrite to start again.")
    pictures = [open_photo(folder / name) for name in visit["pictures"]]
    link = folder / visit["link"]
    plots = _PLOT.findall(link.read_text(encoding="utf-8")) if link.suffix == ".html" and not pictures else []
    return {
        **visit,
        "pictures": pictures,
        "plot": plots and plots[min(visit["plot"], len(plots) - 1)],
        "invitation": _INVITATIONS.get(link.name) or _INVITATIONS[link.suffix],
        "then": [_shown(folder, step) for step in visit.get("then", ())],
    }


def tour_page(folder: Path, route: Sequence[Any], visits: Mapping[str, Any], missing: Mapping[str, str]) -> str:
    shown = {name: _shown(folder, visit) for name, visit in visits.items()}
    return render_page("regard.report", "tour.html", route=route, visits=shown, missing=missing)
