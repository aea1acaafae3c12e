"""The pages of `regard teach`: concepts, a simulation, questions and a lesson."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from regard.render.page import Example, Tile, percent, render_page
from regard.render.plots import MUTED, figure, line_styles

LEARNERS = {
    "user-model": "the user model that the lessons were chosen for",
    "other-concepts": "the same kind of learner, with concepts from another seed",
    "nearest-neighbor": "answers as for the most similar example, and knows nothing else",
    "neighbor-with-memory": "the same, but also remembers a typical image of each class under the user's own label",
    "noisy-labels": "gives the teacher a fifth of its labels wrong, and misreads a fifth of the lesson's",
}


def draw_curves(axes: Axes, curves: pd.DataFrame, title: str = "") -> None:
    """A line for each strategy, and a band where the table has an interval."""
    for strategy, style in line_styles(list(dict.fromkeys(curves["strategy"])), ["random"]).items():
        rows = curves[curves["strategy"] == strategy]
        axes.plot(rows["examples"], rows["simulatability"], label=strategy, **style)
        if "low" in rows:
            axes.fill_between(
                rows["examples"], rows["low"], rows["high"], color=style["color"], alpha=0.08, linewidth=0
            )
    ticks = [2**power for power in range(1, 16) if 2**power <= curves["examples"].max()]
    axes.set(xscale="log", title=title)
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")


def curve_panels(tables: Mapping[str, pd.DataFrame], columns: int) -> Figure:
    rows = -(-len(tables) // columns)
    with figure(10, 0.9 + 2.5 * rows) as drawing:
        panels = drawing.subplots(rows, columns, squeeze=False).ravel()
        for axes, (title, curves) in zip(panels, tables.items(), strict=False):
            draw_curves(axes, curves, title)
        for axes in panels[len(tables) :]:
            axes.remove()
        drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
        drawing.supxlabel("Examples in the lesson", fontsize="medium")
        drawing.supylabel("Simulatability of simulated users", fontsize="medium")
    return drawing


def curves_figure(curves: pd.DataFrame, info: Mapping[str, Any]) -> Figure:
    with figure(9, 4.4) as drawing:
        axes = drawing.subplots()
        draw_curves(axes, curves)
        for key, label in (("ceiling", "full expertise"), ("untaught", "untaught")):
            axes.axhline(info[key], color=MUTED, linewidth=0.8, linestyle=":")
            axes.text(
                0.99, info[key], label, color=MUTED, ha="right", va="bottom", transform=axes.get_yaxis_transform()
            )
        axes.set(xlabel="Examples in the lesson", ylabel="Simulatability of simulated users")
        drawing.legend(loc="outside right center")
    return drawing


def concepts_page(info: Mapping[str, Any], counts: pd.DataFrame, gallery: Sequence[Example]) -> str:
    mean, low, high = (percent(info["fidelity"][key]) for key in ("mean", "low", "high"))
    findings = [
        f"{info['concepts']} concepts give the model's label on {mean} of the test images.",
        f"The 95% interval is {low} to {high}. Lessons are chosen by these concepts, so they can only teach that much "
        "of the model.",
    ]
    return render_page(
        "regard.report", "teach_concepts.html", info=info, findings=findings, counts=counts, gallery=gallery
    )


def simulation_page(simulation: Any, gallery: Sequence[Example], batch: int) -> str:
    info, learners = simulation.info, simulation.learners.drop(columns=["low", "high"]).query("examples > 0")
    unlike = {name: learners[learners["learner"] == name] for name in list(LEARNERS)[1:]}
    return render_page(
        "regard.report",
        "teach_simulation.html",
        simulation=simulation,
        info=info,
        counts=simulation.concept_counts,
        curves=curves_figure(simulation.curves, info),
        unlike=curve_panels(unlike, 2),
        learners=LEARNERS,
        batch=batch,
        matching=simulation.matching[simulation.matching["examples"] <= info["headline_examples"]],
        gallery=gallery,
    )


def questions_page(tiles: Sequence[Tile], classes: Sequence[str], table: str) -> str:
    return render_page("regard.report", "teach_questions.html", tiles=tiles, classes=classes, table=table)


def lesson_page(**lesson: Any) -> str:
    return render_page("regard.report", "teach_lesson.html", **lesson)
