"""A study's answers, one to a row, from the control group and the explanation group."""

import numpy as np
import pandas as pd

from regard.data.tables import Table, TableSource
from regard.data.words import fold
from regard.errors import RegardError, some_of
from regard.reader.columns import COLUMNS, ai_right, checked, folded, is_simulated, one_each, unanswered, words
from regard.reader.trials import Measures, Trials, offered_mask, pooled

_READ = ("image", "condition", "prediction", "response", "participant", "options", "foil", "label", "ai_right")


def _groups(table: Table, control: str, condition: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are the control group's, and which the explanation group's."""
    groups = folded(table, "condition")
    found = dict(zip(groups, table.text("condition"), strict=True))
    for option, name in (("--baseline", control), ("--treatment", condition)):
        if name is not None and fold(name) not in found:
            raise RegardError(
                f"{table.name} has no condition {name!r}, only {some_of(found.values())}. Name one with {option}."
            )
    others = [name for name in found if name != fold(control) and (condition is None or name == fold(condition))]
    if not others:
        raise RegardError(f"{table.name} needs answers from people who saw the explanation, beside {control!r}.")
    if len(others) > 1:
        raise RegardError(
            f"{table.name} has the conditions {some_of(found[name] for name in others)} beside {control!r}. "
            "Name the one that saw these maps with --treatment."
        )
    return groups == fold(control), groups == others[0]


def _classes(table: Table, image: np.ndarray) -> list[list[str]]:
    """Each image's classes, with the AI's label first."""
    column = "options" if "options" in table else "foil"
    codes, offers = pd.MultiIndex.from_arrays([words(table, "prediction"), words(table, column)]).factorize()
    lists, lacking = [], []
    for prediction, listed in offers:
        names = {fold(name): name.strip() for name in listed.split("|") if name.strip()}
        lacking.append(names.pop(fold(prediction), None) is None and column == "options")
        lists.append([prediction, *(names[key] for key in sorted(names))])
    table.refuse(np.array(lacking)[codes], "has a prediction that is not among its options. Join them with |.")
    table.refuse(np.array([len(each) < 2 for each in lists])[codes], f"needs a second class in its {column} column.")
    one_each(table, image, np.array([fold("|".join(each)) for each in lists], object)[codes], f"prediction or {column}")
    return [lists[code] for code in codes[np.unique(image, return_index=True)[1]]]


def read_responses(source: TableSource, control: str = "control", condition: str | None = None) -> Trials:
    """Trials that have their priors and responses, and await their similarities."""
    offer = "foil" if source.has(COLUMNS, ["foil"]) else "options"
    table = source.read({name: COLUMNS[name] for name in (*_READ, "simulated")}, required=[*_READ[:4], offer])
    table = checked(table)
    in_control, in_explanation = _groups(table, control, condition)
    used = in_control | in_explanation
    table = Table(table.name, table.cells[used], table.headings)
    image, names = pd.factorize(words(table, "image"))
    classes = _classes(table, image)
    offered = offered_mask(classes)
    spellings = np.full(offered.shape, None, object)
    spellings[offered] = [fold(name) for each in classes for name in each]
    response = folded(table, "response", blank=True)
    votes, answered = spellings[image] == response[:, None], response != ""
    table.refuse(answered & ~votes.any(axis=1), "has a response that was not on offer. Give the chosen class's name.")

    def pool(measure: str, rows: np.ndarray) -> tuple:
        people = words(table, "participant")[rows] if "participant" in table else None
        return pooled(measure, image[rows], people, votes[rows].astype(float), len(names))

    prior, controls, without_control = pool("prior", in_control[used] & answered)
    shares, readers, without_reader = pool("response", in_explanation[used] & answered)
    unknown = np.full(offered.shape, np.nan)
    notes = unanswered(answered)
    label = folded(table, "label", blank=True) if "label" in table else response
    if strays := set(label[(label != "") & (spellings[image] != label[:, None]).all(axis=1)]):
        notes.append(f"The AI counts as wrong where the true label was not on offer: {some_of(sorted(strays))}.")
    return Trials(
        images=list(names),
        classes=classes,
        measures=Measures(np.arange(len(names)), prior, shares, unknown, unknown),
        controls=controls,
        readers=readers,
        right=one_each(table, image, ai_right(table), "label or ai_right"),
        answered=without_control + without_reader,
        simulated=is_simulated(table),
        notes=notes,
    )
