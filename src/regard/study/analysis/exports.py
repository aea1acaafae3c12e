"""Reads the folder that `regard study export` or `simulate` writes, and applies its registered exclusions."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from regard.data.results import RESULT_FILE, read_result
from regard.data.tables import read_table
from regard.errors import RegardError, some_of
from regard.study.analysis.measures import Measure, named_measures, outcome_values, rules_for
from regard.study.analysis.plan import OUTCOMES, TRIALS, Exclusions, PrimaryTest
from regard.study.analysis.scales import Scale
from regard.study.analysis.study_data import Questionnaire, Ratings, StudyData, is_simulated, own_ids
from regard.study.columns import EXPORT_KIND

EVERYONE = "all"  # stands for the condition where a page or a person belongs to none
_COLUMNS = {
    "participants": ("", "finished failed_attention failed_comprehension median_rt_ms"),
    "trials": ("block task image response", "model_correct correct agreed initial advice final rt_ms"),
    "items": ("page item kind response", "value"),
}
_LABELLING_TASKS = ("predict", "failure", "advice", "choose", "label", "compare", "reveal")


def _table(folder: Path, name: str, conditions: Sequence[str]) -> pd.DataFrame:
    text, numeric = _COLUMNS[name]
    words, numbers = ["participant", "condition", *text.split()], [*numeric.split(), "simulated"]
    table = read_table(
        folder / f"{name}.csv", {c: [c] for c in words + numbers}, required=words + numbers, numeric=numbers
    )
    frame = table.cells
    table.refuse(
        ~frame["condition"].isin(["", *conditions]), "has a condition that the study does not. Export it again."
    )
    return frame.assign(condition=frame["condition"].cat.set_categories([*conditions, ""]))


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows that belong to no condition are described together, under a name that no condition has."""
    name = EVERYONE
    while name in frame["condition"].cat.categories:
        name = f"({name})"
    return frame.assign(condition=frame["condition"].cat.rename_categories({"": name}))


def _questionnaire(items: pd.DataFrame, scale: Scale) -> Questionnaire:
    asked = items[(items["page"] == scale.name) & items["item"].isin(scale.items)]
    answers = asked.groupby(["participant", "condition", "item"], observed=True)["value"].last().unstack()
    return Questionnaire(scale, answers.rename(columns=str).reindex(columns=list(scale.items)).reset_index())


def _primary(trials: pd.DataFrame, items: pd.DataFrame, test: PrimaryTest, scales: Mapping[str, Scale]) -> Measure:
    if test.outcome == "score":
        measure = _questionnaire(items, scales[str(test.page)]).measure()
    else:
        trials = trials[trials["block"] == test.page]
        rules = rules_for(trials["task"].iloc[0]) if len(trials) else []
        known = [
            (rule.name, rule.about) for rule in rules if (rule.outcome, rule.trials) == (test.outcome, test.trials)
        ]
        own = "_".join([test.outcome, test.trials]).removesuffix("_all"), OUTCOMES[test.outcome] + TRIALS[test.trials]
        measure = Measure.of(
            *(known or [own])[0], trials, outcome_values(trials, test.outcome, test.trials), test.page or ""
        )
    return measure.only(list(test.conditions)) if test.conditions else measure


def _other_answers(items: pd.DataFrame) -> pd.DataFrame:
    """Demographics and other closed questions, each in a phrase."""
    rows = []
    closed = items[items["kind"].isin(["choice", "number"])]
    for (_, item), given in closed.groupby(["page", "item"], observed=True, sort=False):
        if len(values := given["value"].dropna()):
            spread = f", SD {values.std():.3g}" if len(values) > 1 else ""
            rows.append(
                (item, len(values), f"mean {values.mean():.3g}{spread}, from {values.min():g} to {values.max():g}")
            )
        elif len(counts := given["response"].astype(str).value_counts().drop("", errors="ignore")):
            rows.append((item, counts.sum(), ", ".join(f"{answer} {count:,}" for answer, count in counts.items())))
    return pd.DataFrame(rows, columns=["item", "n", "summary"])


def _from_json(kind: Any, settings: Mapping[str, Any], **more: Any) -> Any:
    return kind(**{each.name: settings[each.name] for each in fields(kind) if each.name in settings} | more)


def _read_tables(folder: Path, conditions: Sequence[str], simulated: bool) -> list[pd.DataFrame]:
    people, trials, items = tables = [_named(_table(folder, name, conditions)) for name in _COLUMNS]
    is_simulated(pd.concat([pd.Series([float(simulated)]), *(t["simulated"] for t in tables)]), folder.resolve().name)
    if strangers := sorted(
        {*trials["participant"].unique(), *items["participant"].unique()} - {*people["participant"]}
    ):
        raise RegardError(f"participants.csv lacks {some_of(strangers)}, who gave answers. Export the study again.")
    trials["image"] = own_ids(trials["image"])
    return tables


def _from_trials(trials: pd.DataFrame) -> tuple[list[Measure], list[Ratings]]:
    measures, ratings = list[Measure](), list[Ratings]()
    for (block, task), rows in trials.groupby(["block", "task"], observed=True, sort=False):
        measures += named_measures(rows, str(task), str(block))
        if task in _LABELLING_TASKS:
            labels = rows.rename(columns={"image": "thing", "participant": "rater", "response": "label"})
            ratings += [
                Ratings(str(block), str(name), each) for name, each in labels.groupby("condition", observed=True)
            ]
    return measures, ratings


def read_export(folder: Path) -> StudyData:
    """Where no test was registered, the first measure that several conditions share is explored in its place."""
    result = read_result(folder, EXPORT_KIND)
    try:
        study, simulated = result["study"], bool(result["simulated"])
        test = study["primary"] and _from_json(PrimaryTest, study["primary"])
        rules = _from_json(Exclusions, study["exclusions"])
        scales = {name: _from_json(Scale, scale, name=name) for name, scale in study["scales"].items()}
        factors = pd.DataFrame({name: each.get("factors") or {} for name, each in study["conditions"].items()}).T
        title, conditions = study["title"], list(study["conditions"])
    except (KeyError, TypeError, AttributeError) as error:
        raise RegardError(f"{folder / RESULT_FILE} is damaged ({error!r}). Export the study again.") from error
    people, all_trials, all_items = _read_tables(folder, conditions, simulated)
    people["excluded"] = rules.applied(people).map({"": "", **rules.reasons()})
    kept = people["participant"][people["excluded"] == ""]
    trials, items = (table[table["participant"].isin(kept)] for table in (all_trials, all_items))
    questionnaires = [q for q in (_questionnaire(items, scale) for scale in scales.values()) if len(q.answers)]
    measures, ratings = _from_trials(trials)
    measures = [m for m in (*measures, *(each.measure() for each in questionnaires)) if len(m.rows)]

    source = folder.resolve().name
    left = f"{len(kept):,} of {len(people):,} participants are left after the registered exclusions"
    if not measures:
        raise RegardError(f"{left}, and there are no answers to analyze. Collect more, then export again.")
    if test:
        main = _primary(trials, items, test, scales)
        if test.baseline not in main.conditions or len(main.conditions) < 2:
            raise RegardError(
                f"{left}, and the test needs answers in {test.baseline!r} and in another condition. "
                "Collect more, then export again."
            )
        data = StudyData(title, source, main, test.baseline, test.test, test.alpha, registered=True)
        data.without_exclusions = _primary(all_trials, all_items, test, scales) if len(kept) < len(people) else None
        if absent := [name for name in test.conditions if name not in main.conditions]:
            data.notes.append(f"No one is left in {some_of(absent)}, so the registered comparisons are incomplete.")
    else:
        main = max(measures, key=lambda measure: len(measure.conditions) > 1)
        data = StudyData(title, source, main, main.conditions[0])
        data.notes.append("This study registered no test, so every result is exploratory.")
    data.registration, data.simulated, data.answers = study, simulated, _other_answers(items)
    data.enrolled = people[["participant", "condition", "excluded"]]
    data.finished = int(people.groupby("condition", observed=True)["finished"].sum().min())
    data.others = [measure for measure in measures if measure.title != main.title]
    data.questionnaires, data.ratings = questionnaires, ratings
    if factors.shape[1] == 2:
        data.factors = factors.reindex(main.rows["condition"].astype(str)).set_axis(main.rows.index)
    elif factors.shape[1] > 2:
        data.notes.append("The ANOVA takes up to two factors, so it treats these conditions as the levels of one.")
    if main.block:
        shown = trials[trials["block"] == main.block]
        data.model_correct = Measure.of("model_correct", "", shown, shown["model_correct"])
    return data
