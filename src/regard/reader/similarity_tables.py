"""Tables of ready-made similarities: two classes side by side, or a row for each class."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from regard.data.keys import KeyIndex
from regard.data.tables import Table, TableSource
from regard.data.words import fold
from regard.errors import RegardError, some_of
from regard.reader.columns import COLUMNS, ai_right, checked, folded, is_simulated, one_each, unanswered, words
from regard.reader.trials import Measures, Trials, offered_mask, pooled

_SIMILARITIES = ("similarity", "foil_similarity", "l1_similarity", "foil_l1_similarity")
_NUMBERS = ("prior", "response", "controls", "readers", *_SIMILARITIES)
_ROUNDING = 0.03  # how far an image's shares may sum from one


def _by_class(source: TableSource) -> bool:
    return source.has(COLUMNS, ["class", "similarity"]) and not source.has(COLUMNS, ["foil_similarity"])


def _shares(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column, blank=column == "response")
    table.refuse((values < 0) | (values > 1), f"has a {column} outside 0 to 1. Give shares, not counts or percentages.")
    return values


def _similarities(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column, blank=True) if column in table else np.full(len(table), np.nan)
    table.refuse(np.abs(values) > 1 + 1e-6, f"has a {column} outside -1 to 1, so it is no cosine. Correct it.")
    return values


def _counts(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column, blank=True) if column in table else np.full(len(table), np.nan)
    table.refuse(values < 1, f"counts under 1 person in {table.headings.get(column)!r}. Correct it, or leave it blank.")
    return values


def read_similarity_trials(source: TableSource) -> Trials:
    by_class = _by_class(source)
    layout = ["image", "class", "prediction"] if by_class else ["foil_similarity"]
    table = source.read(COLUMNS, required=["prior", "similarity", *layout, "response"], numeric=_NUMBERS)
    table = checked(table)
    return _row_for_each_class(table) if by_class else _side_by_side(table)


def _side_by_side(table: Table) -> Trials:
    prior, response, sizes = _shares(table, "prior"), _shares(table, "response"), _counts(table, "readers")
    columns = {name: _similarities(table, name) for name in _SIMILARITIES}
    answered = ~np.isnan(response)
    single = bool(np.isin(response[answered], (0, 1)).all())
    if "image" in table:
        image, names = pd.factorize(words(table, "image"))
    else:  # answers to one image are known by the numbers that they share
        keys = pd.DataFrame({"prior": prior, **columns})
        image = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy() if single else keys.index.values
        names = np.array([f"line {line}" for line in table.cells.index[np.unique(image, return_index=True)[1]]], object)
    prior = one_each(table, image, prior, "prior")
    cosine, foil, l1, foil_l1 = (one_each(table, image, values, name) for name, values in columns.items())

    weights = np.ones(len(table)) if "participant" in table else np.nan_to_num(sizes, nan=1.0)
    votes = np.nan_to_num(np.stack([response, 1 - response], axis=1) * weights[:, None])[answered]
    people = words(table, "participant")[answered] if "participant" in table else None
    shares, readers, omissions = pooled("response", image[answered], people, votes, len(names))
    counted = single or "participant" in table or not np.isnan(sizes).any()
    return Trials(
        images=list(names),
        classes=[["prediction", "foil"]] * len(names),
        measures=Measures(
            np.arange(len(names)), np.c_[prior, 1 - prior], shares, np.c_[cosine, foil], np.c_[l1, foil_l1]
        ),
        controls=one_each(table, image, _counts(table, "controls"), "number of controls"),
        readers=readers if counted else np.full(len(names), np.nan),
        right=one_each(table, image, ai_right(table), "label or ai_right"),
        answered=omissions,
        ready_made=True,
        simulated=is_simulated(table),
        notes=unanswered(answered),
    )


def _row_for_each_class(table: Table) -> Trials:
    image, names = pd.factorize(words(table, "image"))
    spelled, kinds = words(table, "class"), folded(table, "class")
    table.refuse(pd.DataFrame({"i": image, "c": kinds}).duplicated(), "repeats a class of its image. Keep one of them.")
    chosen = kinds == one_each(table, image, folded(table, "prediction"), "prediction")[image]
    table.refuse(np.bincount(image, chosen)[image] == 0, "has a prediction with no row of its own. Add that class.")
    table.refuse(np.bincount(image)[image] < 2, "is its image's only class. Give a row for each class on offer.")
    order = np.lexsort((~chosen, image))
    classes = [list(each) for each in np.split(spelled[order], np.cumsum(np.bincount(image))[:-1])]
    offered = offered_mask(classes)

    def spread(values: np.ndarray) -> np.ndarray:
        grid = np.zeros(offered.shape)
        grid[offered] = values[order]
        return grid

    def shares(column: str) -> np.ndarray:
        grid = spread(_shares(table, column))
        total = grid.sum(axis=1, keepdims=True)
        table.refuse(
            np.abs(total[image, 0] - 1) > _ROUNDING, f"has an image whose {column}s do not sum to 1. Fix them."
        )
        return grid / total

    cosine, l1 = (spread(_similarities(table, name)) for name in ("similarity", "l1_similarity"))
    return Trials(
        images=list(names),
        classes=classes,
        measures=Measures(np.arange(len(names)), shares("prior"), shares("response"), cosine, l1),
        controls=one_each(table, image, _counts(table, "controls"), "number of controls"),
        readers=one_each(table, image, _counts(table, "readers"), "number of readers"),
        right=one_each(table, image, ai_right(table), "label or ai_right"),
        ready_made=True,
        simulated=is_simulated(table),
    )


def read_method_similarities(
    source: Path | pd.DataFrame, offers: Mapping[str, Sequence[str]]
) -> dict[str, dict[str, list[float]]]:
    """For each method and image of a study, its similarity to each class."""
    opened = TableSource(source)
    by_class = _by_class(opened)
    required = ["method", "image", "similarity", "class" if by_class else "foil_similarity"]
    table = opened.read({name: COLUMNS[name] for name in required}, required=required, numeric=_SIMILARITIES)
    table = checked(table)
    keys = KeyIndex(list(offers))
    named = [keys.find(key) for key in table.text("image")]
    table.refuse([not image for image in named], f"names an image that the study lacks. It has {some_of(offers)}.")
    kinds = folded(table, "class") if by_class else [""] * len(table)
    rows = pd.DataFrame({"method": table.text("method"), "image": named, "class": kinds})
    table.refuse(rows.duplicated(), "repeats an earlier line's method and image. Keep one of them.")
    values = np.c_[_similarities(table, "similarity"), _similarities(table, "foil_similarity")]
    given: dict[tuple[str, str], dict[str, float]] = {}
    for (method, image, kind), pair in zip(rows.itertuples(index=False), values, strict=True):
        names = [kind] if by_class else map(fold, offers[image])
        given.setdefault((method, image), {}).update(zip(names, pair, strict=False))
    found: dict[str, dict[str, list[float]]] = {}
    for (method, image), each in given.items():
        if set(each) != set(map(fold, offers[image])):
            raise RegardError(
                f"Image {image!r} offers {some_of(offers[image])}, but {table.name} has similarities of {method!r} to "
                f"{some_of(each)}. Give a row for each of those classes, with a class column."
            )
        found.setdefault(method, {})[image] = [each[fold(name)] for name in offers[image]]
    return found
