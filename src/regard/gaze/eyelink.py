"""EyeLink recordings, as edf2asc writes them."""

import math
import re
from array import array
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regard.data.text_files import reading_text
from regard.data.words import composed
from regard.errors import RegardError, some_of
from regard.gaze.formats import Format
from regard.gaze.recording import EVENT_COLUMNS, SHOWN, Recording, combine_eyes, mark_lost
from regard.gaze.setup import Setup

_FORMAT = Format("EyeLink ASC", space="screen")
_EYES = {"L": "left", "R": "right"}
_MESSAGE = re.compile(r"MSG\s+([\d.]+)\s+(?:(-?\d+)\s+)?(.*)")
_IMAGE = re.compile(r"!V IMGLOAD (CENTER|TOP_LEFT|FILL) (.+?)((?: -?[\d.]+){0,4})")


@dataclass
class _Block:
    """One stretch of recording, from START to END."""

    trial: "_Trial"
    start: float
    eyes: list[str]
    screen: tuple[float, float]
    end: float = math.inf
    px_per_degree: float = math.nan
    samples: array = field(default_factory=lambda: array("d"))  # time, then x and y for each eye
    fixations: dict[str, list[list[float]]] = field(default_factory=lambda: {"left": [], "right": []})


@dataclass
class _Trial:
    name: str
    variables: dict[str, str] = field(default_factory=dict)
    images: list[tuple[float, re.Match[str]]] = field(default_factory=list)


def _number(word: str) -> float:
    return math.nan if word == "." else float(word.replace(",", "."))


class _Parser:
    def __init__(self) -> None:
        self.blocks: list[_Block] = []
        self._trial = _Trial("")
        self._screen = (math.nan, math.nan)
        self._open: _Block | None = None

    def read(self, line: str) -> None:
        block, words = self._open, line.split()
        if not words:
            return
        if words[0][0].isdigit():
            # The numbers of a calibration are indented, and are no times.
            if block and (line[0].isdigit() or (words[0].isdigit() and int(words[0]) >= block.start)):
                time, x, y = words[:3]
                block.samples.extend(map(_number, (time, x, y, words[4], words[5]) if block.eyes[1:] else (time, x, y)))
        elif words[0] == "MSG" and (message := _MESSAGE.match(composed(line.lstrip()))):
            self._message(float(message[1]) - int(message[2] or 0), message[3].split())
        elif words[0] == "START":
            eyes = [eye for eye in _EYES.values() if eye.upper() in words] or ["left"]
            self._open = _Block(self._trial, _number(words[1]), eyes, self._screen)
            self.blocks.append(self._open)
        elif words[0] in ("EVENTS", "SAMPLES") and words[1] in ("HREF", "PUPIL"):
            raise ValueError(f"it gives {words[1]} rather than GAZE positions")
        elif words[0] == "EFIX" and self.blocks:
            start, _, duration, across, down = map(_number, words[2:7])
            self.blocks[-1].fixations[_EYES[words[1]]].append([across, down, start, duration])
        elif words[0] == "END" and block:
            block.end, self._open = _number(words[1]), None
            block.px_per_degree = _number(words[words.index("RES") + 1]) if "RES" in words else math.nan

    def _message(self, time: float, words: list[str]) -> None:
        if words[:1] == ["TRIALID"]:
            self._trial = _Trial(" ".join(words[1:]))
            if self._open and not self._open.trial.name:
                self._open.trial = self._trial
            elif self._open:  # one recording that runs through several trials
                self._open.end = time
                self._open = _Block(self._trial, time, self._open.eyes, self._screen)
                self.blocks.append(self._open)
        elif words[:1] in (["GAZE_COORDS"], ["DISPLAY_COORDS"]):
            left, top, right, bottom = map(_number, [word for word in words[1:] if word != "="])
            # Files give either the size or the last pixel, and no screen has an odd side.
            width, height = (2 * math.ceil(side / 2) for side in (right - left, bottom - top))
            self._screen = (width, height)
        elif words[:2] == ["!V", "TRIAL_VAR"] and len(words) > 3:
            self._trial.variables[words[2]] = " ".join(words[3:])
        elif image := _IMAGE.fullmatch(" ".join(words)):
            self._trial.images.append((time, image))


def _placed(image: re.Match[str], screen: tuple[float, float]) -> dict[str, Any]:
    """An IMGLOAD message as a trial's columns."""
    anchor, numbers = image[1], [float(word) for word in image[3].split()]
    if anchor == "FILL":
        return {"image": image[2], **dict(zip(SHOWN, (0, 0, *screen), strict=True))}
    x, y, width, height = (*numbers, *[math.nan] * 4)[:4]
    # Without a size the image is drawn at its own, which only the photo knows.
    share = 0.5 if anchor == "CENTER" else 0.0
    return {"image": image[2], **dict(zip(SHOWN, (x, y, width, height), strict=True)), "anchor": share}


def _showings(block: _Block, number: int, path: Path, setup: Setup) -> list[tuple[float, dict[str, Any]]]:
    """What was on screen from which time on. A blank name is no image."""
    trial = block.trial
    if setup.trial_var:
        return [(-math.inf, {"image": trial.variables.get(setup.trial_var, "")})]
    if not trial.images:
        return [(-math.inf, {"image": f"{path.stem}-trial-{trial.name or number}"})]
    showings = [(time, _placed(image, block.screen)) for time, image in sorted(trial.images, key=lambda each: each[0])]
    if block.start < showings[0][0] < block.end:
        return [(-math.inf, {"image": ""}), *showings]
    return [(-math.inf, showings[0][1]), *showings[1:]]


def _parse(path: Path) -> list[_Block]:
    parser = _Parser()
    with reading_text(path) as file:
        for number, line in enumerate(file, 1):
            try:
                parser.read(line)
            except (ValueError, IndexError, KeyError) as error:
                raise RegardError(
                    f"Line {number} of {path.name} cannot be read as EyeLink gaze: {line.strip()[:60]!r}. "
                    "Convert the recording again with edf2asc, in screen (GAZE) coordinates."
                ) from error
    if not parser.blocks:
        raise RegardError(f"{path.name} has no START line, so it holds no recording. Convert it again with edf2asc.")
    return parser.blocks


def read_eyelink(path: Path, setup: Setup) -> Recording:
    blocks, notes = _parse(path), []
    variables = sorted({name for block in blocks for name in block.trial.variables})
    if setup.trial_var and setup.trial_var not in variables:
        raise RegardError(
            f"{path.name} has no TRIAL_VAR {setup.trial_var!r}. It has {some_of(variables, 20) or 'none'}."
        )
    marked = {eye: [row for block in blocks for row in block.fixations[eye]] for eye in _EYES.values()}
    # Each eye reports the same looks, so using both would count every look twice.
    eye = setup.eye or max(marked, key=lambda eye: sum(row[3] for row in marked[eye]))
    if all(marked.values()):
        counts = " and ".join(f"{len(rows)} {name}" for name, rows in marked.items())
        notes.append(f"{path.name} marks {counts} fixations. The {eye} eye is used; --eye chooses.")
    trials: list[dict[str, Any]] = []
    events, samples = [], []
    for number, block in enumerate(blocks, 1):
        onsets, shown = zip(*_showings(block, number, path, setup), strict=True)
        rows = block.fixations[eye] or ([] if setup.eye else max(block.fixations.values(), key=len))
        x, y, start, duration = np.reshape(rows, (-1, 4)).T
        middle = start + duration / 2
        events.append([len(trials) + np.searchsorted(onsets, middle, "right") - 1, x, y, start, duration])
        time, *tracks = np.reshape(block.samples, (-1, 1 + 2 * len(block.eyes))).T
        eyes = {name: mark_lost(*tracks[2 * at : 2 * at + 2]) for at, name in enumerate(block.eyes)}
        x, y = combine_eyes(eyes.get("left"), eyes.get("right"), setup.eye, path.name)
        samples.append([len(trials) + np.searchsorted(onsets, time, "right") - 1, time, x, y])
        width, height = block.screen
        known = {"screen_width": width, "screen_height": height, "px_per_degree": block.px_per_degree}
        trials += [{"viewer": path.stem, **known, **columns} for columns in shown]

    def joined(parts: list[list[np.ndarray]], columns: list[str]) -> pd.DataFrame | None:
        frame = pd.DataFrame(dict(zip(columns, map(np.concatenate, zip(*parts, strict=True)), strict=True)))
        return frame if len(frame) else None

    fixations, raw = joined(events, EVENT_COLUMNS), joined(samples, ["trial", "time_ms", "x", "y"])
    return Recording(path.name, _FORMAT, pd.DataFrame(trials), fixations, raw, notes)
