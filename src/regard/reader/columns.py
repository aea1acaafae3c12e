"""The columns of the reader's tables, and what its table readers share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regard.data.tables import Table
from regard.data.words import fold

COLUMNS = {
    "image": ("image", "image_id", "stimulus", "item"),
    "participant": ("participant", "participant_id", "subject", "person"),
    "condition": ("condition", "group"),
    "class": ("class",),
    "prediction": ("prediction", "ai_label", "model_label", "predicted"),
    "options": ("options",),
    "foil": ("foil",),
    "label": ("label", "true_label", "truth"),
    "ai_right": ("ai_right", "ai_correct", "model_correct"),
    "response": ("response", "answer"),
    "prior": ("prior",),
    "similarity": ("similarity",),
    "foil_similarity": ("foil_similarity",),
    "l1_similarity": ("l1_similarity",),
    "foil_l1_similarity": ("foil_l1_similarity",),
    "controls": ("controls", "n_control"),
    "readers": ("readers", "n_explanation", "n"),
    "method": ("method",),
    "file": ("file", "path"),
    "geometry": ("geometry",),
    "simulated": ("simulated",),
}


def words(table: Table, column: str, *, blank: bool = False) -> np.ndarray:
    return np.array(table.text(column, blank=blank), object)


def folded(table: Table, column: str, *, blank: bool = False) -> np.ndarray:
    codes, names = pd.factorize(words(table, column, blank=blank))
    return np.array([fold(name) for name in names], object)[codes]


def truths(table: Table, column: str) -> np.ndarray:
    """1, 0, or NaN where the cell or the column is missing."""
    return table.truths(column) if column in table else np.full(len(table), np.nan)


def ai_right(table: Table) -> np.ndarray:
    if "ai_right" in table or not ("label" in table and "prediction" in table):
        return truths(table, "ai_right")
    label = folded(table, "label", blank=True)
    return np.where(label == "", np.nan, (label == folded(table, "prediction")).astype(float))


def checked(table: Table) -> Table:
    """A table that has rows, with one spelling for each person, image, method and class."""
    return table.with_rows("trials").spelled_alike("participant", "image", "method", "class")


def unanswered(answered: np.ndarray) -> list[str]:
    blank = int((~answered).sum())
    return [f"Left out for having no response: {blank:,} of the rows."] if blank else []


def one_each(table: Table, unit: np.ndarray, values: Sequence | np.ndarray, what: str) -> np.ndarray:
    """For each unit, numbered from 0, the value that all its rows must share."""
    values = np.asarray(values)
    first = values[np.unique(unit, return_index=True)[1]]
    differs = (values != first[unit]) & ~(pd.isna(values) & pd.isna(first[unit]))
    table.refuse(
        differs, f"differs in its {what} from an earlier line for that image. Correct it, or rename the image."
    )
    return first


def is_simulated(table: Table) -> bool:
    return bool((truths(table, "simulated") == 1).any())
