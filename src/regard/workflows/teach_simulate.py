"""`simulate_teaching`: compares the strategies on simulated users."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from regard.data.files import write_text
from regard.data.results import ResultFolder, StageProgress, in_stage
from regard.data.staging import staged
from regard.errors import RegardError, check_choice, check_count
from regard.render.page import notebook_view
from regard.report.teach import curves_figure, simulation_page
from regard.stats.intervals import comparison_table
from regard.teaching.capture import DEFAULT_LIMIT
from regard.teaching.discovery import discover
from regard.teaching.pool import check_held_out
from regard.teaching.simulation import LEARNERS, MAIN_LEARNER, MATCHING, Outcomes, simulate
from regard.teaching.strategies import DEFAULT_STRATEGY, STRATEGIES
from regard.teaching.user_model import BATCH_SIZE
from regard.workflows.teach_concepts import REPORT_FILE, run_discovery, select_images

HEADLINE_EXAMPLES = 4
_MAX_HELD_OUT = 0.8
_TABLES = ("curves", "learners", "matching", "comparisons", "concept_counts")


@dataclass(frozen=True, repr=False)
class Simulation:
    """What `simulate_teaching` found: `curves`, `learners` and `matching` are the tables of those names."""

    curves: pd.DataFrame  # strategy, examples, simulatability, low, high
    learners: pd.DataFrame  # the same for every kind of learner, from 0 examples
    matching: pd.DataFrame  # a user's own lesson against another user's
    comparisons: pd.DataFrame
    concept_counts: pd.DataFrame
    info: dict[str, Any]
    report: Path

    @property
    def findings(self) -> list[str]:
        info, size = self.info, self.info["headline_examples"]
        ranked = self.curves[self.curves["examples"] == size].sort_values("simulatability", ascending=False)
        best = ranked.iloc[0]
        sentences = [
            f"After {size} examples chosen by {best.strategy}, simulated users predict the model on "
            f"{best.simulatability:.0%} of the test images, against {info['untaught']:.0%} untaught.",
            f"With full expertise in the {info['concepts']} concepts they would reach {info['ceiling']:.0%}.",
        ]
        own = self.comparisons[self.comparisons["learner"] == MAIN_LEARNER]
        for verb, rows in (("beats", own[own["difference"] > 0]), ("loses to", own[own["difference"] < 0])):
            if len(names := rows.loc[rows["distinct"], "against"]):
                sentences.append(f"At {size} examples, {own['strategy'].iloc[0]} {verb} {', '.join(names)}.")
        if len(names := own.loc[~own["distinct"], "against"]):
            sentences.append(f"These test images cannot tell {own['strategy'].iloc[0]} from {', '.join(names)}.")
        if (ranked["strategy"] == "lookahead").any():
            sentences.append("These users learn just as the look-ahead assumes, so read the other learners too.")
        return sentences

    def __repr__(self) -> str:
        return " ".join(self.findings)

    def _repr_html_(self) -> str:
        table = self.curves.pivot(index="strategy", columns="examples", values="simulatability")
        return notebook_view(self.findings, curves_figure(self.curves, self.info), table)


def _matching(outcomes: Outcomes) -> pd.DataFrame:
    rows = []
    for strategy in outcomes.strategies:
        for size in outcomes.sizes[1:]:
            keys = [(learner, strategy, size) for learner in MATCHING]
            rows.append((strategy, size, *(outcomes.at(*key).mean() for key in keys), *outcomes.difference(*keys)[:3]))
    return pd.DataFrame(rows, columns=["strategy", "examples", *MATCHING, "difference", "low", "high"])


def _comparisons(outcomes: Outcomes, size: int) -> pd.DataFrame:
    """The first strategy against each other one, as one family of tests for each learner."""
    first, *others = outcomes.strategies
    tables = {
        learner: comparison_table(
            [(first, other, *outcomes.difference((learner, first, size), (learner, other, size))) for other in others],
            "strategy",
        ).assign(examples=size)
        for learner in LEARNERS
        if learner not in MATCHING
    }
    return pd.concat(tables, names=["learner"]).reset_index("learner").reset_index(drop=True)


def simulate_teaching(
    model: Any,
    images: Any,
    out: str | os.PathLike[str],
    *,
    classes: Sequence[object] | None = None,
    strategies: Sequence[str] | None = None,
    seeds: int = 5,
    held_out: float = 0.0,
    concepts: int | None = None,
    head: str = "auto",
    preset: str | None = None,
    limit: int = DEFAULT_LIMIT,
    cache: str | os.PathLike[str] | None = None,
    gallery: bool = True,
    batch_size: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: StageProgress | None = None,
) -> Simulation:
    """Teach simulated users by each strategy, and write the curves and a report. See `find_concepts` too.

    Args:
        strategies: by default all. The first is compared with each of the others.
        seeds: how many times the concepts are found afresh.
        held_out: the share of the test images that join the pool, and so leave the test.
        gallery: whether the report shows each concept's patches.
    """
    names = list(dict.fromkeys([strategies] if isinstance(strategies, str) else strategies or STRATEGIES))
    for name in names:
        check_choice("strategy", name, STRATEGIES)
    check_count("The number of seeds", seeds, 1, 100)
    check_held_out(held_out)
    if held_out > _MAX_HELD_OUT:
        raise RegardError(f"A simulation needs test images. Move at most {_MAX_HELD_OUT} of them to the pool.")
    folder = ResultFolder(out, "teach simulate")
    folder.claim(overwrite=overwrite, names=[REPORT_FILE, *(f"{name}.csv" for name in _TABLES)])
    chosen = select_images(model, images, classes, limit, seed)
    options: dict[str, Any] = {"concepts": concepts, "head": head, "preset": preset, "cache": cache, "seed": seed}
    found = run_discovery(model, chosen, batch_size=batch_size, progress=progress, **options)
    runs = [found.concepts]
    for run in range(1, max(2, seeds)):
        if progress:
            progress("Finding concepts", run, max(2, seeds))
        runs.append(discover(found.activations, len(found.concepts), preset=preset, seed=seed + run))
    outcomes = simulate(
        runs[:seeds],
        [*runs[1:], runs[0]][:seeds],
        strategies=names,
        held_out=held_out,
        seed=seed,
        progress=in_stage(progress, "Teaching"),
    )
    size, table = min(HEADLINE_EXAMPLES, outcomes.sizes[-1]), outcomes.table()
    info = found.info() | {
        "simulated": True,
        "default_strategy": DEFAULT_STRATEGY,
        "untaught": float(outcomes.at(MAIN_LEARNER, names[0], 0).mean()),
        "ceiling": float(outcomes.ceiling.mean()),
        "headline_examples": size,
        "scored_images": len(outcomes.groups),
        "pool": outcomes.pool,
        "seed": seed,
        "settings": found.settings | {"strategies": names, "seeds": seeds, "held_out": held_out},
    }
    curves = table[(table["learner"] == MAIN_LEARNER) & (table["examples"] > 0)].drop(columns="learner")
    learners = table[~table["learner"].isin(MATCHING)]
    result = Simulation(
        curves.reset_index(drop=True),
        learners,
        _matching(outcomes),
        _comparisons(outcomes, size),
        found.counts,
        info,
        folder.path / REPORT_FILE,
    )
    page = simulation_page(result, found.gallery() if gallery else [], BATCH_SIZE)
    with staged(folder) as draft:
        for name in _TABLES:
            draft.write_table(f"{name}.csv", getattr(result, name))
        write_text(draft.file(REPORT_FILE), page)
        draft.finish(**info, findings=result.findings)
    return result
