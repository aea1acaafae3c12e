"""Reads anyone's table of trials, given the names of its columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from regard.data.table_numbers import parse_numbers
from regard.data.tables import Table, read_table
from regard.data.words import TRUTHS, fold, tidy
from regard.errors import RegardError, check_choice, some_of
from regard.study.analysis.assumptions import MAX_CONDITIONS
from regard.study.analysis.measures import RULES, Measure, named_measures, rules_for
from regard.study.analysis.scales import Scale
from regard.study.analysis.study_data import Questionnaire, Ratings, StudyData, is_simulated, own_ids

MAX_LABELS = 1000
TASKS = ("predict", "failure", "advice")
IMAGE_HEADINGS = tuple(
    noun + ending
    for noun in ("image", "img", "stimulus", "stim", "query", "query image", "photo", "picture", "item")
    for ending in ("", " id", " name", " file", " path")
)


@dataclass(frozen=True)
class Columns:
    """The headings of a trial table. `stimulus`, the image, is found by its heading unless named, or False."""

    participant: str = "participant"
    condition: str = "condition"
    outcome: str | None = None
    stimulus: str | bool = True
    between: bool = False  # participants are numbered anew in each condition
    task: str | None = None  # what an outcome of 1 means; see TASKS
    model_correct: str | None = None
    agreed: str | None = None
    advice: Sequence[str] = ()  # the first estimate, the advice and the final estimate
    factor: str | None = None
    measures: Sequence[str] = ()
    scales: Sequence[Scale] = ()
    ratings: Sequence[str] = ()

    def roles(self) -> dict[str, str]:
        """The heading for each column that has a fixed meaning."""
        if self.advice and len(self.advice) != 3:
            raise RegardError("--advice takes three columns: the first estimate, the advice and the final estimate.")
        named = ("participant", "condition", "image", "model_correct", "agreed", "factor")
        headings = vars(self) | {"image": self.stimulus}
        roles = {role: heading for role in named if isinstance(heading := headings[role], str)}
        return roles | dict(zip(("initial", "advice", "final"), self.advice, strict=False))


def _numbers(table: Table, column: str) -> pd.Series:
    """A column of numbers, or of words such as yes and no."""
    cells = table.cells[column]
    if all(fold(word) in TRUTHS for word in cells.cat.categories):
        return pd.Series(table.truths(column), cells.index)
    # Each distinct cell is parsed once, on the first line that has it.
    distinct = cells.drop_duplicates()
    values = parse_numbers(distinct.astype(str), None, f"{table.name}, under {table.headings[column]!r},")
    return cells.map(dict(zip(distinct, values, strict=True))).astype(float)


def _flags(table: Table, column: str) -> pd.Series:
    values = _numbers(table, column)
    table.refuse(values.notna() & ~values.isin((0, 1)), f"has neither 0 nor 1 under {table.headings[column]!r}.")
    return values


def _names(table: Table, column: str) -> pd.Series:
    return table.cells[column].map(tidy).astype("category")


def _levels(table: Table, column: str, most: int) -> pd.Series:
    """Categories in their order of appearance."""
    cells = _names(table, column)
    names = [name for name in cells.unique() if name]
    where = f"{table.name}, under {table.headings[column]!r},"
    if len(names) > most:
        raise RegardError(
            f"{where} has {len(names):,} different values, over the limit of {most:,}. Is it the right one?"
        )
    uses = Counter(name.casefold() for name in names)
    if alike := [name for name in names if uses[name.casefold()] > 1]:
        raise RegardError(f"{where} has {some_of(alike)}, which differ only in case. Spell them alike, or rename one.")
    return cells.cat.set_categories(names)


def _baseline(asked: str | None, conditions: list[str]) -> str:
    if len(conditions) < 2:
        raise RegardError(
            f"The outcome has values only in {some_of(conditions) or 'no condition'}. It takes two to compare."
        )
    if asked is None:
        raise RegardError(f"Name the condition to compare the others with by --baseline: {some_of(conditions, 12)}.")
    name = {name.casefold(): name for name in conditions}.get(tidy(asked).casefold(), asked)
    check_choice("baseline", name, conditions)
    return name


def _questionnaire(table: Table, people: pd.DataFrame, scale: Scale) -> Questionnaire:
    """A trial table repeats a person's answers on each of their rows, or gives them on one."""
    answers = people.assign(**{item: _numbers(table, repr(item)) for item in scale.items})
    groups = answers.groupby(["participant", "condition"], observed=True)
    table.refuse(
        (groups.transform("max") > answers[list(scale.items)]).any(axis=1),
        f"answers the scale {scale.name!r} otherwise than another line of that participant and condition. "
        "For a rating on each trial, use --measure.",
    )
    return Questionnaire(scale, groups.first().reset_index())


def _ratings(table: Table, trials: pd.DataFrame, headings: Sequence[str]) -> list[Ratings]:
    """One column holds participants' labels for images. Several are as many raters of each row."""
    labels = {heading: _levels(table, repr(heading), MAX_LABELS).astype(object) for heading in headings}
    if len(headings) > 1:
        long = pd.DataFrame(labels).rename_axis(index="thing", columns="rater").stack().dropna()
        return [Ratings(", ".join(headings), "", long.rename("label").reset_index())]
    if "image" not in trials:
        raise RegardError("A kappa among participants needs to know which image each label is for. Pass --stimulus.")
    long = pd.DataFrame({"thing": trials["image"], "rater": trials["participant"], "label": labels[headings[0]]})
    groups = long.dropna().groupby(trials["condition"], observed=True)
    return [Ratings(headings[0], str(condition), rows) for condition, rows in groups]


def _read(source: Path | pd.DataFrame, columns: Columns, extras: Sequence[str]) -> Table:
    wanted: dict[str, Sequence[str]] = {role: [heading] for role, heading in columns.roles().items()}
    wanted |= {repr(heading): [heading] for heading in extras}
    optional: Mapping[str, Sequence[str]] = {
        "simulated": ["simulated"],
        "block": ["block", "phase"],
        "image": IMAGE_HEADINGS * (columns.stimulus is True),
    }
    table = read_table(source, {**optional, **wanted}, required=list(wanted))
    return table.with_rows("trials").spelled_alike("participant", "image", "block")


def read_trial_table(
    source: Path | pd.DataFrame, columns: Columns, baseline: str | None, mediators: Sequence[str] = ()
) -> StudyData:
    """A mediator that is no scale or named measure is read as a column."""
    scales = {scale.name: scale for scale in columns.scales}
    outcome = columns.outcome
    if outcome is None:
        raise RegardError("Name the column to compare the conditions on with --outcome.")
    derived = outcome in scales or (outcome == "weight_of_advice" and bool(columns.advice))
    if columns.task is not None:
        check_choice("task", columns.task, TASKS)
        if derived:
            raise RegardError("With --task, the outcome must be the column that says whether an answer was right.")
    known = {*scales, *(rule.name for rule in RULES if columns.task or columns.agreed or columns.advice)}
    plain = list(dict.fromkeys([*[outcome][derived:], *columns.measures, *(m for m in mediators if m not in known)]))
    table = _read(source, columns, [*plain, *(item for s in columns.scales for item in s.items), *columns.ratings])
    keys = [role for role in ("participant", "condition", "image", "factor", repr(outcome)) if role in table]
    if twice := [heading for heading, n in Counter(table.headings[role] for role in keys).items() if n > 1]:
        raise RegardError(f"The column {twice[0]!r} is given two roles. Name another for one, or pass --no-stimulus.")
    for role in ("participant", "condition"):
        table.text(role)
    trials = pd.DataFrame({"participant": _names(table, "participant")})
    trials["condition"] = _levels(table, "condition", MAX_CONDITIONS)
    if columns.between:
        trials["participant"] = trials["condition"].astype(str) + "/" + trials["participant"].astype(str)
    if "image" in table:
        trials["image"] = own_ids(_names(table, "image"))
    for role in ("model_correct", "agreed", "initial", "advice", "final"):
        if role in table:
            trials[role] = (_flags if role in ("model_correct", "agreed") else _numbers)(table, role)
    if columns.task:
        trials["correct"] = _flags(table, repr(outcome))
    if columns.task == "advice" and "model_correct" in trials and "agreed" not in trials:
        trials["agreed"] = 1 - (trials["correct"] - trials["model_correct"]).abs()

    questionnaires = [_questionnaire(table, trials[["participant", "condition"]], scale) for scale in columns.scales]
    measures = [Measure.of(name, "", trials, _numbers(table, repr(name))) for name in plain[bool(columns.task) :]]
    measures = [*measures, *named_measures(trials, columns.task or ""), *(each.measure() for each in questionnaires)]
    main_name = rules_for(columns.task)[0].name if columns.task else outcome
    main = next((measure for measure in measures if measure.name == main_name), None)
    if main is None or main.rows.empty:
        raise RegardError(f"{table.name} has no value for {outcome!r} on any line. Name another --outcome.")
    data = StudyData(
        title=f"{main.name} by {table.headings['condition']}",
        source=table.name,
        main=main,
        baseline=_baseline(baseline, main.conditions),
        simulated="simulated" in table and is_simulated(_numbers(table, "simulated"), table.name),
        others=[measure for measure in measures if measure is not main and len(measure.rows)],
        questionnaires=questionnaires,
        ratings=_ratings(table, trials, columns.ratings) if columns.ratings else [],
    )
    if not derived:
        if columns.factor:
            factors = {"condition": trials["condition"], "factor": _levels(table, "factor", MAX_CONDITIONS)}
            data.factors = pd.DataFrame(factors).rename(columns=table.headings).loc[main.rows.index]
        if "model_correct" in trials:
            data.model_correct = Measure.of("model_correct", "", trials, trials["model_correct"])
        blocks = table.cells["block"][main.rows.index].unique() if "block" in table else []
        if len(blocks) > 1 and table.headings["block"] not in (
            table.headings["condition"],
            table.headings.get("factor"),
        ):
            data.notes.append(
                f"The trials of {some_of(blocks)} are pooled. Delete the rows of any that should not count."
            )
        if blank := len(trials) - len(main.rows):
            data.notes.append(f"{blank:,} of {len(trials):,} rows have no value for {outcome} and were left out.")
    elif columns.factor:
        raise RegardError("--factor needs an --outcome that is a column of the table.")
    data.image_column = table.headings["image"] if main.has_images else None
    return data
