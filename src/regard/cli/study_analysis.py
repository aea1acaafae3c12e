"""`regard study analyze`."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regard.cli.options import Out, Overwrite, Seed, shared, words
from regard.cli.terminal import print_table, say, say_findings
from regard.errors import RegardError

if TYPE_CHECKING:
    from regard.study.analysis.scales import Scale

_NUMBER = r"-?\d+(?:\.\d+)?"


def _option(about: str, *names: str, metavar: str = "COL", panel: str = "For a trial table") -> Any:
    return typer.Option(*names, help=about, metavar=metavar, rich_help_panel=panel)


def _more(about: str, *names: str, metavar: str = "COL") -> Any:
    return _option(about, *names, metavar=metavar, panel="More from a trial table")


def _scale(text: str) -> "Scale":
    from regard.study.analysis.scales import STANDARD_SCALES, Scale

    found = re.fullmatch(rf"([^=]+)=(.+): *({_NUMBER}) *- *({_NUMBER}) *", text)
    if not found:
        raise RegardError(
            f"--scale takes a name, the items' columns and their range, as in trust=q1,-q2,q3:1-7, not {text!r}."
        )
    name, items = found[1].strip(), words(found[2])
    reverse = tuple(item[1:] for item in items if item.startswith("-"))
    standard = name.lower() if name.lower() in STANDARD_SCALES else None
    return Scale(name, tuple(i.removeprefix("-") for i in items), float(found[3]), float(found[4]), reverse, standard)


def analyze(
    source: Annotated[
        Path, typer.Argument(metavar="EXPORT|FILE", help="An export's folder, or a table with a row for each trial.")
    ],
    out: Out,
    participant: Annotated[str, _option("Who answered.")] = "participant",
    condition: Annotated[str, _option("What they were shown.")] = "condition",
    outcome: Annotated[str | None, _option("What to compare: numbers, or 0 and 1. A --scale's name will do.")] = None,
    baseline: Annotated[str | None, shared("--baseline", panel="For a trial table", metavar="VALUE")] = None,
    stimulus: Annotated[str | None, _option("The image shown. By default, a column such as image or query.")] = None,
    no_stimulus: Annotated[bool, _option("Take no column as the image.", "--no-stimulus", metavar="")] = False,
    between: Annotated[bool, _option("Ids start again in each condition.", "--between", metavar="")] = False,
    test: Annotated[str | None, _option("auto, crossed, t, rank, mixed or clustered.", metavar="NAME")] = None,
    alpha: Annotated[float | None, _option("The level of the tests; 0.05 by default.", metavar="LEVEL")] = None,
    task: Annotated[
        str | None, _more("predict, failure or advice: the task that the outcome marks as right.", metavar="NAME")
    ] = None,
    model_correct: Annotated[str | None, _more("Whether the model was right.")] = None,
    agreed: Annotated[str | None, _more("Whether the person followed the model.")] = None,
    advice: Annotated[str, _more("First estimate, advice and final estimate.", metavar="COL,COL,COL")] = "",
    factor: Annotated[str | None, _more("A second factor, for a two-way ANOVA.")] = None,
    measure: Annotated[list[str] | None, _more("Another outcome to explore. Repeat for more.")] = None,
    scale: Annotated[
        list[str] | None, _more("A questionnaire; a minus reverses an item. Repeat for more.", metavar="NAME=A,-B:1-7")
    ] = None,
    ratings: Annotated[str, _more("For a kappa: people's labels, or a column for each rater.", metavar="COL,...")] = "",
    mediator: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A measure, scale or column to test as a mediator.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Test a study's result, allowing for both participants and images, and write a report."""
    from regard.render.page import number
    from regard.study.analysis.prose import decimals
    from regard.workflows.study_analysis import analyze_study

    if stimulus and no_stimulus:
        raise RegardError("Pass --stimulus or --no-stimulus, not both.")
    analysis = analyze_study(
        source,
        out,
        baseline=baseline,
        test=test,
        alpha=alpha,
        mediators=mediator or (),
        seed=seed,
        overwrite=overwrite,
        participant=participant,
        condition=condition,
        outcome=outcome,
        stimulus=stimulus or not no_stimulus,
        between=between,
        task=task,
        model_correct=model_correct,
        agreed=agreed,
        advice=words(advice),
        factor=factor,
        measures=measure or (),
        scales=[_scale(text) for text in scale or ()],
        ratings=words(ratings),
    )
    digits = decimals(analysis.data.main)
    rows = []
    for row in analysis.conditions.itertuples():
        interval = "\N{EN DASH}" if math.isnan(row.low) else f"{number(row.low, digits)} to {number(row.high, digits)}"
        rows.append((row.condition, row.n, number(row.mean, digits), interval))
    print_table(["Condition", "People", analysis.data.main.name, "95% interval"], rows)
    doubts = [f"{row.check}: {row.finding}" for row in analysis.checks.itertuples() if not row.passed]
    say_findings(analysis.findings, [*analysis.notes, *doubts])
    say(f"\nReport: {analysis.report}")
