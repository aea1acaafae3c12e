"""`Retraining`: a ROAD result for each strategy, how well they agree, and what each cost."""

import os
import zipfile
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regard.data.results import REPORT_FILE, read_result
from regard.errors import RegardError
from regard.faithfulness.consistency import agreement, merits
from regard.faithfulness.records import ImageScores
from regard.faithfulness.result import RoadResult, TrainingNoise
from regard.faithfulness.settings import RetrainSettings
from regard.retraining import wording
from regard.retraining.plan import RETRAININGS, Strategy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCORES_FILE = "scores.npz"
_ROAD_TABLES = ("summary", "curves", "areas", "comparisons")
RETRAIN_FILES = (REPORT_FILE, SCORES_FILE, *(f"{name}.csv" for name in (*_ROAD_TABLES, "consistency", "costs", "runs")))
_PLACE = ["retraining", "imputer", "order"]


def array_name(strategy: int, field: str) -> str:
    return f"{strategy}/{field}"


class Retraining:
    """What `retrain` returns.

    `results["each", "linear"]` is a `RoadResult`, and `runs` has a row for each trained network and cut.
    """

    def __init__(self, folder: Path, info: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        self.folder, self.info, self.report = folder, info, folder / REPORT_FILE
        self.maps = {name: folder / file for name, file in info["maps"].items()}
        self.runs, self.seeds = pd.DataFrame(info["runs"]), info["settings"]["seeds"]
        found = [self._road(number, each, arrays) for number, each in enumerate(info["settings"]["strategies"])]
        self.results = dict(sorted(found, key=lambda pair: RETRAININGS.index(pair[0].retraining)))

    @staticmethod
    def title(strategy: Strategy) -> str:
        return wording.title(strategy)

    def _runs_of(self, strategy: Strategy) -> pd.DataFrame:
        return self.runs[(self.runs["retraining"] == strategy.retraining) & (self.runs["imputer"] == strategy.imputer)]

    def _road(
        self, number: int, described: Mapping[str, Any], arrays: Mapping[str, Any]
    ) -> tuple[Strategy, RoadResult]:
        settings = RetrainSettings(**{k: tuple(v) if isinstance(v, list) else v for k, v in described.items()})  # type: ignore[arg-type]
        strategy, names = Strategy(settings.retraining, settings.imputer), self.info["settings"]["methods"]
        fields = ("predicted", "confidence", "whole", "constant", "probability", "correct")
        columns = [
            arrays["image"].tolist(),
            arrays["group"].tolist() if "group" in arrays else [None] * len(arrays["image"]),
        ]
        columns += [arrays["label"].tolist(), *(arrays[array_name(number, field)] for field in fields)]
        records = [
            ImageScores(
                image,
                group,
                label,
                int(guess),
                float(sure),
                np.full(len(names), label),
                np.full(len(names), whole),
                *rest,
            )
            for image, group, label, guess, sure, whole, *rest in zip(*columns, strict=True)
        ]
        noise = self._training_noise(strategy, settings)
        return strategy, RoadResult(records, names, settings, self.info["classes"], self.info["skipped"], noise)

    def _training_noise(self, strategy: Strategy, settings: RetrainSettings) -> TrainingNoise | None:
        """A linear layer on frozen features has one best fit, which every seed finds."""
        if strategy.retraining != "each" or (self.seeds == 1 and self.info["settings"]["learner"]["frozen"]):
            return None
        names, cells = (
            self.info["settings"]["methods"],
            self._runs_of(strategy).groupby(["method", "order", "fraction"]),
        )
        places = [(name, *cut) for name in names for cut in settings.cuts]
        variances = {
            measure: cells[measure].var().loc[places].to_numpy().reshape(len(names), -1) / self.seeds
            for measure in ("probability", "accuracy")
        }
        return TrainingNoise(variances, self.seeds)

    @property
    def road(self) -> RoadResult:
        """The strategy to trust most: retrained if any is, and with the linear fill if any has it."""
        return self.results[self.leading]

    @property
    def leading(self) -> Strategy:
        return min(self.results, key=lambda each: (RETRAININGS.index(each.retraining), each.imputer != "linear"))

    def _merits(self, strategy: Strategy, order: str) -> list[pd.DataFrame]:
        """For each seed. The paper's LeRF keeps the shares that its MoRF removes, and no others."""
        road, runs = self.results[strategy], self._runs_of(strategy)
        tables = [merits(each, order, "accuracy") for _, each in runs.groupby("repeat")]
        shares = tables[0].columns.intersection(road.settings.fractions) if road.settings.preset else tables[0].columns
        return [table.reindex(road.ranked)[shares] for table in tables]

    @cached_property
    def consistency(self) -> pd.DataFrame:
        """A row for each pair of evaluations: Spearman's correlation between their rankings by accuracy.

        It is averaged over fractions and then over seeds. An evaluation paired with itself compares different seeds.
        """
        tables = {
            (*each, order): self._merits(each, order) for each, road in self.results.items() for order in road.orders
        }
        rows = []
        for first, second in product(tables, repeat=2):
            ours, theirs = tables[first], tables[second]
            pairs = [(ours[n % len(ours)], theirs[n % len(theirs)]) for n in range(max(len(ours), len(theirs)))]
            each = pd.Series(
                [agreement(*pair) for pair in (combinations(ours, 2) if first == second else pairs)], dtype=float
            )
            shared = len(ours[0].columns.intersection(theirs[0].columns))
            rows.append((*first, *second, each.mean(), np.nan if first == second else each.sem(), shared))
        return pd.DataFrame(
            rows, columns=[*_PLACE, *(f"against_{name}" for name in _PLACE), "spearman", "error", "fractions"]
        )

    @cached_property
    def matrix(self) -> pd.DataFrame:
        """`consistency` as a square table."""
        places = pd.MultiIndex.from_frame(self.consistency[_PLACE].drop_duplicates())
        return pd.DataFrame(self.consistency["spearman"].to_numpy().reshape(len(places), -1), places, places)

    @cached_property
    def costs(self) -> pd.DataFrame:
        """The time that each strategy took, without explaining. `share` compares one score with ROAR's."""
        rows = []
        for strategy in self.results:
            runs, (route, imputer) = self._runs_of(strategy), strategy
            tunings = [
                each["seconds"] for each in self.info["tunings"] if route == "once" and each["imputer"] == imputer
            ]
            seconds = runs["seconds"].sum() + sum(tunings)
            rows.append((*strategy, len(runs) if route == "each" else len(tunings), seconds, seconds / len(runs)))
        frame = pd.DataFrame(rows, columns=["retraining", "imputer", "trainings", "seconds", "seconds_per_score"])
        retrained = frame[frame["retraining"] == "each"].sort_values("imputer", key=lambda names: names != "mean")
        return frame.assign(share=frame["seconds_per_score"] / next(iter(retrained["seconds_per_score"]), np.nan))

    def _joined(self, table: str) -> pd.DataFrame:
        parts = {each: getattr(road, table) for each, road in self.results.items()}
        joined = pd.concat(parts, names=["retraining", "imputer"]).reset_index()
        return joined.drop(columns="level_2", errors="ignore")

    @property
    def summary(self) -> pd.DataFrame:
        return self._joined("summary")

    @property
    def curves(self) -> pd.DataFrame:
        return self._joined("curves")

    @property
    def areas(self) -> pd.DataFrame:
        return self._joined("areas")

    def tables(self) -> dict[str, pd.DataFrame]:
        own = {"consistency": self.consistency, "costs": self.costs, "runs": self.runs}
        return {name: self._joined(name) for name in _ROAD_TABLES} | own

    @cached_property
    def findings(self) -> list[str]:
        first, *others = self.road.findings
        return [f"{wording.title(self.leading)}: {first}", *others, *wording.agreements(self.matrix, self.costs)]

    @property
    def verdict(self) -> str:
        return " ".join(self.findings)

    @cached_property
    def notes(self) -> list[str]:
        return wording.notes(self.info, self.matrix, self.road)

    def plot_consistency(self) -> "Figure":
        from regard.retraining.figures import matrix_plot

        return matrix_plot(self.matrix)

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *self.notes, "", self.gaps.round(3).to_string()])

    @property
    def gaps(self) -> pd.DataFrame:
        """Each map's gap (rows) under each strategy (columns)."""
        table = pd.DataFrame({str(each): road.summary["gap"] for each, road in self.results.items()})
        return table.loc[self.road.summary.index]

    def _repr_html_(self) -> str:
        from regard.render.page import notebook_view

        return notebook_view([*self.findings, *self.notes], self.road.plot_curves("accuracy"), self.gaps)


def load_retraining(folder: str | os.PathLike[str]) -> Retraining:
    """Open the result that `retrain` wrote to a folder."""
    folder = Path(folder).expanduser()
    info = read_result(folder, "retrain")
    try:
        with np.load(folder / SCORES_FILE, allow_pickle=False) as arrays:
            return Retraining(folder, info, dict(arrays))
    except (FileNotFoundError, zipfile.BadZipFile, EOFError) as error:
        raise RegardError(
            f"{folder / SCORES_FILE} is missing or damaged. Restore it, or read the CSV files."
        ) from error
