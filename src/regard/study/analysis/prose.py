"""An analysis in words: what it found, what to beware of, and a methods paragraph."""

import math
from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import pandas as pd

from regard.errors import listed
from regard.stats.resampling import RESAMPLES
from regard.study.analysis.measures import Measure

if TYPE_CHECKING:
    from regard.study.analysis.result import StudyAnalysis

SIMULATED = "These participants are simulated. The results say nothing about people."
_TESTS = {
    "crossed t": "a t test that takes participants and images as crossed random samples (the variance over "
    "participants plus the leave-one-image-out jackknife's, less their overlap, with a cautious form of "
    "Satterthwaite's degrees of freedom)",
    "Welch's t": "Welch's t test on participants' means",
    "paired t": "a paired t test on participants' means",
    "Mann-Whitney U": "the Mann-Whitney U test on participants' scores",
    "Wilcoxon signed-rank": "the Wilcoxon signed-rank test on participants' scores, without zero differences",
    "mixed model": "a linear mixed model of the trials, fitted by REML, with random intercepts for {units} and for "
    "their interactions with condition where those can be estimated",
    "clustered regression": "a linear regression of the trials, with standard errors clustered by {units}",
}


def decimals_for(size: float) -> int:
    """Enough to show three digits of it."""
    return max(0, 2 - math.floor(math.log10(size))) if size > 0 else 3


def decimals(measure: Measure) -> int:
    return 3 if measure.is_rate else decimals_for(float(measure.means.abs().mean().max()))


def p_text(p: float) -> str:
    return "\N{EN DASH}" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _p(p: float) -> str:
    return f"p {'= ' * (p >= 0.001)}{p_text(p)}"


def _comparison(row: Any, digits: int, corrected: bool) -> str:
    gap = f"{row.condition} minus {row.against} is {row.difference:+z.{digits}f}"
    if pd.isna(row.p):
        return f"{gap}, which cannot be tested: there are too few participants, or their answers do not vary."
    interval = "" if pd.isna(row.low) else f"95% interval {row.low:z.{digits}f} to {row.high:z.{digits}f}; "
    return f"{gap} ({interval}{row.test}, {'Holm ' * corrected}{_p(row.p_holm)})."


def findings(analysis: "StudyAnalysis") -> list[str]:
    data, table = analysis.data, analysis.comparisons
    if table.empty:
        return [f"{'Simulated: ' * data.simulated}There is one condition, so nothing is compared."]
    up = table["effect"].fillna(table["difference"]) > 0
    sides = {"higher": table["condition"][table["distinct"] & up], "lower": table["condition"][table["distinct"] & ~up]}
    if table["distinct"].any():
        where = ", and ".join(f"{side} in {listed(names)}" for side, names in sides.items() if len(names))
        verdict = f"Compared with {data.baseline}, {data.main.name} is {where}."
    elif table["p"].isna().all():
        verdict = f"These data are too few, or too alike, to test {data.main.name}."
    else:
        verdict = f"No condition is shown to differ from {data.baseline} in {data.main.name}."
    digits = decimals(data.main)
    return [
        f"{'Simulated: ' * data.simulated}{verdict}",
        *(_comparison(row, digits, len(table) > 1) for row in table.itertuples()),
    ]


def cautions(analysis: "StudyAnalysis") -> Iterator[str]:
    data, main = analysis.data, analysis.data.main
    if data.simulated:
        yield SIMULATED
    if data.enrolled is None:
        yield "A table carries no registered plan, so every result is exploratory and no participant was excluded."
        if main.has_images:
            yield f"The column {data.image_column} is taken to name the images."
        elif len(main.rows) > main.means.count().sum():
            yield "Images are not allowed for, so the results hold for these images alone. Name them by --stimulus."
        if main.design != "between":
            yield "The same ids occur in several conditions, and are taken as the same people. If not, pass --between."
    planned = (data.registration.get("participants") or {}).get("per_condition") or 0
    if data.finished < planned:
        where = " in the smallest condition" * (main.design == "between")
        yield (
            f"{data.finished:,} of the {planned:,} participants that were planned have finished{where}. "
            "Testing again as more arrive raises the chance of a false finding."
        )
    if main.has_images and analysis.test in ("t", "rank"):
        yield "This test does not allow for images, so its result holds for these images alone."


def _told(label: str, text: object) -> str:
    """What only the researcher knows is left as a gap that cannot be missed."""
    return f"{label}: {str(text).strip().rstrip('.')}." if text else f"[{label}: to be filled in.]"


def _participants(analysis: "StudyAnalysis") -> Iterator[str]:
    data, main = analysis.data, analysis.data.main
    people = data.registration.get("participants") or {}
    if data.simulated:
        yield SIMULATED
    if data.enrolled is not None:
        reasons = analysis.exclusions["excluded"].value_counts()
        lost = listed(f"{n:,} who {reason}" for reason, n in reasons.items()) if len(reasons) else "no one"
        yield f"{len(data.enrolled):,} participants started the study, and the registered rules excluded {lost}."
        kept = data.enrolled[data.enrolled["excluded"] == ""]
        if len(data.answers):
            answers = "; ".join(f"{row.item} ({row.summary})" for row in data.answers.itertuples())
            yield f"The {len(kept):,} who were kept answered: {answers}."
        if len(apart := kept[~kept["participant"].isin(main.means.index)]):
            groups = f" (in {listed(apart['condition'].unique())})" * (main.design == "between")
            yield f"Of those kept, {len(apart):,}{groups} gave no answers on the main outcome."
    sizes = listed(f"{row.n:,} in {row.condition}" for row in analysis.conditions.itertuples())
    yield f"The analysis covers {len(main.means):,} participants in a {main.design}-subjects design: {sizes}."
    yield _told("Recruitment", people.get("recruitment"))
    yield "Participants gave consent on the first page." if people.get("consent") else _told("Consent", "")
    yield _told("Ethical review", people.get("ethics"))
    yield _told("Incentive", people.get("incentive"))
    conditions = data.registration.get("conditions", {})
    lessons_differ = len({each.get("lesson") for each in conditions.values()}) > 1
    described = [f"{name} ({_treatment(each, lessons_differ)})" for name, each in conditions.items()]
    yield _told("Conditions", described and listed(described))


def _treatment(condition: dict[str, Any], with_lesson: bool) -> str:
    parts = ("explanation", "lesson") if with_lesson else ("explanation",)
    shown = "; ".join(f"{part}: {condition[part]}" for part in parts if condition.get(part))
    return str(condition.get("description") or shown or "[to be filled in]").rstrip(".")


def _measures(analysis: "StudyAnalysis") -> Iterator[str]:
    main, digits = analysis.data.main, decimals(analysis.data.main)
    trials = f", over {len(main.rows):,} trials" if len(main.rows) > main.means.count().sum() else ""
    images = f" on {main.rows['image'].nunique():,} images" if main.has_images else ""
    yield f"The main outcome was {main.name}{f' ({main.about})' if main.about else ''}{trials}{images}."
    yield (
        "Participants' means were "
        + listed(
            f"{row.mean:.{digits}f}{f' (SD {row.sd:.{digits}f})' * (row.n > 1)} in {row.condition}"
            for row in analysis.conditions.itertuples()
        )
        + "."
    )
    for scale, _ in analysis.data.questionnaires:
        table = analysis.reliability
        alphas = (
            table["value"][(table["of"] == scale.name) & table["coefficient"].str.endswith("alpha")].dropna()
            if len(table)
            else []
        )
        span = (
            " to ".join(dict.fromkeys(f"{alpha:z.2f}" for alpha in (min(alphas), max(alphas)))) if len(alphas) else ""
        )
        yield f"The scale {scale.describe()}" + (f" Its Cronbach's alpha within conditions was {span}." if span else "")


def _analysis(analysis: "StudyAnalysis") -> Iterator[str]:
    data, table = analysis.data, analysis.comparisons
    if table.empty:
        return
    units = "participant and image" if data.main.has_images else "participant"
    tests = " or ".join(_TESTS[name].format(units=units) for name in table["test"].unique())
    correction = f", with Holm's correction over {len(table)} comparisons" * (len(table) > 1)
    yield (
        f"{'As registered, each' if data.registered else 'Each'} condition was compared with {data.baseline} "
        f"by {tests}, two-sided at alpha {data.alpha:g}{correction}."
    )
    yield f"Effect sizes are {table['effect_size'].iloc[0]}, and intervals are 95% intervals without correction."
    tested = analysis.checks.dropna(subset="p")
    if len(tested):
        checked = (f"{row.check[0].lower()}{row.check[1:-1]}, {_p(row.p)})" for row in tested.itertuples())
        yield f"We checked {listed(checked)}; the checks did not change the choice of test."
    if len(analysis.anova):
        own = analysis.anova[analysis.anova["measure"] == data.main.title]
        for test, rows in own.groupby("test", sort=False):
            if str(test).startswith("two"):
                factors = listed(rows["term"][~rows["term"].str.contains("\N{MULTIPLICATION SIGN}")])
                yield f"A {test} (type III) had the independent variables {factors}."
    if len(analysis.mediation):
        mediators = listed(analysis.mediation["mediator"].unique())
        yield f"Mediation by {mediators} was fitted by least squares, with {RESAMPLES:,} bootstrap resamples of people."
    yield (
        "All other analyses are exploratory." if data.registered else "No analysis was registered; all are exploratory."
    )
    libraries = {"regard": "regard", "SciPy": "scipy", "statsmodels": "statsmodels"}
    yield f"We used {listed(f'{name} {version(package)}' for name, package in libraries.items())}."


def methods(analysis: "StudyAnalysis") -> str:
    return " ".join([*_participants(analysis), *_measures(analysis), *_analysis(analysis)])
