"""Opens a study in any of its forms: a folder, a table of answers with maps, or a table of similarities."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from regard.data.results import Progress
from regard.data.tables import TableSource
from regard.data.unfinished import refuse_unfinished
from regard.errors import RegardError
from regard.reader.columns import COLUMNS
from regard.reader.drawings import compare_study
from regard.reader.pictures import Pictures
from regard.reader.responses import read_responses
from regard.reader.similarity_tables import read_similarity_trials
from regard.reader.trials import Trials

STUDY_RESPONSES, STUDY_DRAWINGS, STUDY_MAPS = "responses.csv", "drawings.csv", "maps.npz"
_TELLING_COLUMNS = ("similarity", "prior"), ("condition", "prediction")


def _beside(folder: Path | None, *names: str) -> Path | None:
    return next((folder / name for name in names if folder and (folder / name).exists()), None)


def open_study(
    source: Any,
    drawings: Any = None,
    maps: Any = None,
    geometry: str | None = None,
    control: str = "control",
    condition: str | None = None,
    progress: Progress | None = None,
) -> Trials:
    folder = None
    if isinstance(source, str | os.PathLike):
        source = Path(source).expanduser()
        source = source / STUDY_RESPONSES if source.is_dir() else source
        folder = source.parent
        refuse_unfinished(folder, [source.name])
    elif not isinstance(source, pd.DataFrame):
        raise RegardError(f"Trials must be a folder, a file or a DataFrame, not a {type(source).__name__}.")
    table = TableSource(source)
    measured, answered = (any(table.has(COLUMNS, [name]) for name in each) for each in _TELLING_COLUMNS)
    expected = drawings is not None or maps is not None or condition is not None
    if measured or not (answered or expected):
        if expected:
            raise RegardError(
                f"--drawings, --maps and --treatment go with a table of answers, and {table.name} is not one. Leave "
                "them out, or give a row for each answer, with image, condition, prediction, foil and response."
            )
        return read_similarity_trials(table)
    trials = read_responses(table, control, condition)
    drawings = _beside(folder, STUDY_DRAWINGS) if drawings is None else drawings
    maps = _beside(folder, STUDY_MAPS, "maps.csv", "maps") if maps is None else maps
    for option, name, given in (("--drawings", STUDY_DRAWINGS, drawings), ("--maps", STUDY_MAPS, maps)):
        if given is None:
            raise RegardError(f"{table.name} holds answers, but there is no {name} beside it. Name one with {option}.")
    drawn = Pictures(drawings, trials.images, "the drawings")
    return compare_study(trials, drawn, Pictures(maps, trials.images, "the AI's maps", geometry), progress)
