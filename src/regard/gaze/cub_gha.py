"""CUB-GHA's two headerless formats: an image's id and size, then x, y and milliseconds for each fixation."""

import re
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pandas as pd

from regard.data.text_files import read_top, reading_text
from regard.errors import RegardError
from regard.gaze.formats import Format
from regard.gaze.recording import Recording
from regard.gaze.setup import CUB_SCREEN_PX, CUB_SIGMA_PX, cub_sigma

_RUN = Format("CUB-GHA run", space="image")
_POOLED = Format("CUB-GHA pooled", space="screen")
_RUN_FIELDS = ["width", "height"]
_POOLED_FIELDS = [*_RUN_FIELDS, "shown_width", "shown_height", "shown_left", "shown_top"]
_UNPADDED, _TO_COMMAS = str.maketrans("", "", '" '), str.maketrans(";\t,", ",,.")
_TITLE = re.compile(r"[^,]*[^\W\d][^,]*(?:,[^,]*)?|")  # a header would have more cells
_NUMBER = r"-?\d+(?:\.\d+)?"
_LINE = re.compile(rf"\d+,\d+,\d+(?:,{_NUMBER})*+")


def _lines(text: str) -> dict[int, str]:
    """The lines below any title, by number. Between semicolons or tabs, a comma is a decimal mark."""
    lines = (line.rstrip(",;\t") for line in text.translate(_UNPADDED).split("\n"))
    lines = (line.translate(_TO_COMMAS) if ";" in line or "\t" in line else line for line in lines)
    below = dropwhile(lambda entry: _TITLE.fullmatch(entry[1][:200]), enumerate(lines, 1))
    return {number: line for number, line in below if line}


def is_cub_gha(path: Path) -> bool:
    lines = list(_lines(read_top(path, 2**14)).values())
    return bool(lines and _LINE.fullmatch(lines[0]) and max(line.count(",") for line in lines) >= 5)


def read_cub_gha(path: Path) -> Recording:
    with reading_text(path) as file:
        lines = _lines(file.read())
    counts = np.array([line.count(",") + 1 for line in lines.values()])
    pooled = np.median(counts % 3) == 1
    fields = _POOLED_FIELDS if pooled else _RUN_FIELDS
    head = 1 + len(fields)
    for (number, line), count in zip(lines.items(), counts.tolist(), strict=True):
        if count < head or (count - head) % 3 or not _LINE.fullmatch(line):
            raise RegardError(
                f"Line {number} of {path.name} is not a CUB-GHA line of {head} numbers and then x,y,duration triples. "
                "Restore the file from its source. A table of your own needs a header row."
            )
    values = np.fromstring(",".join(lines.values()), sep=",")
    heads = (np.cumsum(counts) - counts)[:, None] + np.arange(head)
    trials = pd.DataFrame(values[heads[:, 1:]], columns=fields)
    trials["image"] = [line.partition(",")[0] for line in lines.values()]
    trials["viewer"] = "pooled" if pooled else path.stem.removeprefix("Fixation_")
    if pooled:
        trials["screen_width"], trials["screen_height"] = CUB_SCREEN_PX
        trials["sigma_px"] = CUB_SIGMA_PX * trials["width"] / trials["shown_width"]
    else:
        trials["sigma_px"] = cub_sigma(trials["width"], trials["height"])
    x, y, duration = np.delete(values, heads.ravel()).reshape(-1, 3).T
    trial = np.arange(len(lines)).repeat((counts - head) // 3)
    if (duration < 0).any():
        number = list(lines)[trial[np.argmin(duration)]]
        raise RegardError(f"Line {number} of {path.name} has a negative duration. Restore the file from its source.")
    events = pd.DataFrame({"trial": trial, "x": x, "y": y, "start_ms": np.nan, "duration_ms": duration})
    return Recording(path.name, _POOLED if pooled else _RUN, trials, events)
