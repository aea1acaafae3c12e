"""`ReaderPrediction`: how well people are predicted to anticipate the model under each explanation method."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from regard.errors import RegardError
from regard.reader.fit import variance_from_rate
from regard.reader.model import MAX_RATE, posterior
from regard.reader.trials import offered_mask
from regard.reader.wording import SIMULATED_NOTE
from regard.render.page import percent
from regard.stats.intervals import Estimate, comparison_table
from regard.stats.raters import estimate_with_raters

NO_EXPLANATION = "no explanation"
MISLEADING_DROP = 0.05  # an explanation misleads where it takes at least this much from the fidelity
PREDICTION_TABLES = ("summary", "comparisons", "scores", "misleading")
_CASES_PICTURED = 4


class ReaderPrediction:
    """Fidelity is the chance that a person names the AI's label.

    Args:
        fitted: lambda with its low and high ends, and whether the study was simulated.
        readings: for each image, its `classes` with the AI's label first, their `prior`, whether the AI is `right`,
            and each method's `similarities`.
    """

    def __init__(
        self, fitted: Mapping[str, Any], readings: Mapping[str, Mapping[str, Any]], notes: Sequence[str] = ()
    ) -> None:
        self.rate, self.low, self.high = np.array([fitted[key] for key in ("lambda", "low", "high")], float).tolist()
        self.simulated, self._notes = fitted["simulated"], list(notes)
        self.images, self._readings = list(readings), list(readings.values())
        self.methods = list(self._readings[0]["similarities"])
        if NO_EXPLANATION in self.methods:
            raise RegardError(f"The name {NO_EXPLANATION!r} belongs to the baseline. Give the maps another name.")
        offered = offered_mask([reading["classes"] for reading in self._readings])
        self._prior, self._similarity = np.zeros(offered.shape), np.zeros((len(self.methods) + 1, *offered.shape))
        self._prior[offered] = [share for reading in self._readings for share in reading["prior"]]
        for grid, method in zip(self._similarity, self.methods, strict=False):
            grid[offered] = [value for reading in self._readings for value in reading["similarities"][method]]
        self._right = np.array([reading["right"] for reading in self._readings], float)
        self._fidelity: Callable[[float], pd.DataFrame] = cache(self._fidelity_at)

    def _fidelity_at(self, rate: float) -> pd.DataFrame:
        named = posterior(self._prior, self._similarity, rate)[..., 0]
        return pd.DataFrame(named.T, columns=[*self.methods, NO_EXPLANATION])

    def _estimate(self, method: str, against: str | None = None) -> Estimate:
        def values(rate: float) -> pd.Series:
            return self._fidelity(rate)[method] - (self._fidelity(rate)[against] if against else 0)

        variance = variance_from_rate(lambda rate: values(rate).mean(), self.low, self.high)
        return estimate_with_raters(values(self.rate), other_variance=variance)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each method and image. The rival is the other class that the explanation favors most."""
        tables, rows = [], np.arange(len(self.images))
        for method, similarity in zip(self.methods, self._similarity, strict=False):
            found = posterior(self._prior, similarity, self.rate)
            rival, gain = 1 + (found - self._prior - (self._prior == 0))[:, 1:].argmax(axis=1), found - self._prior
            columns = {
                "method": method,
                "image": self.images,
                "prediction": [reading["classes"][0] for reading in self._readings],
                "ai_right": pd.array(self._right, "boolean"),
                "prior": self._prior[:, 0],
                "fidelity": found[:, 0],
                "gain": gain[:, 0],
                "similarity": similarity[:, 0],
                "rival": [reading["classes"][at] for reading, at in zip(self._readings, rival, strict=True)],
                "rival_similarity": similarity[rows, rival],
                "misleads": gain[:, 0] <= -MISLEADING_DROP,
                "flips": (self._prior[:, 0] >= self._prior.max(axis=1)) & (found[:, 0] < found.max(axis=1)),
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def misleading(self) -> pd.DataFrame:
        """The rows of `scores` where the explanation would mislead, worst first."""
        rows = self.scores[self.scores["misleads"]].drop(columns="misleads")
        return rows.sort_values("gain", kind="stable", ignore_index=True)

    def worst_cases(self) -> list[Any]:
        """The rows of `misleading` that a report pictures: the worst of each method, for the worst few."""
        ranked = self.misleading.assign(rank=self.misleading.groupby("method").cumcount())
        return list(ranked.sort_values("rank", kind="stable").head(_CASES_PICTURED).itertuples())

    @cached_property
    def _ranked(self) -> list[str]:
        return list(self._fidelity(self.rate).mean().sort_values(ascending=False, kind="stable").index)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return comparison_table([(*pair, *self._estimate(*pair)) for pair in combinations(self._ranked, 2)], "method")

    def _beats(self, method: str, against: str) -> bool:
        table = self.comparisons
        return bool((table["distinct"] & (table["method"] == method) & (table["against"] == against)).any())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The methods and the baseline, best first."""
        rows = {}
        for method in self._ranked:
            fidelity = self._fidelity(self.rate)[method]
            gain = self._estimate(method, NO_EXPLANATION)
            rows[method] = {
                **dict(zip(("fidelity", "low", "high"), np.clip(self._estimate(method)[:3], 0, 1), strict=True)),
                **dict(zip(("gain", "gain_low", "gain_high"), np.clip(gain[:3], -1, 1), strict=True)),
                "helps": self._beats(method, NO_EXPLANATION),
                "fidelity_ai_right": fidelity[self._right == 1].mean(),
                "fidelity_ai_wrong": fidelity[self._right == 0].mean(),
                "misleading": int((self.misleading["method"] == method).sum()),
                "images": len(self.images),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    @property
    def findings(self) -> list[str]:
        best, *others = (method for method in self._ranked if method != NO_EXPLANATION)
        summary = self.summary
        shares = f"{percent(summary['fidelity'][best])} of the time, against {percent(self._prior[:, 0].mean())}"
        if summary["helps"][best]:
            found = [f"With {best}, people are predicted to name the model's label {shares} with no explanation."]
        else:
            found = [
                "No method is shown to help people anticipate the model.",
                f"With {best}, they are predicted to name its label {shares} with no explanation.",
            ]
        if tied := [method for method in others if not self._beats(best, method)]:
            found.append(f"{best} cannot be told apart from {', '.join(tied)}.")
        if harmful := [method for method in self.methods if self._beats(NO_EXPLANATION, method)]:
            found.append(f"Worse than no explanation: {', '.join(harmful)}.")
        return [*found, f"{best} would mislead on {summary['misleading'][best]:,} of the {len(self.images):,} images."]

    @property
    def notes(self) -> list[str]:
        notes = [SIMULATED_NOTE] if self.simulated else []
        if abs(self.rate) == MAX_RATE:
            notes.append(
                "The study gave no finite lambda, so these figures rest on its limit and overstate every effect."
            )
        elif not self.low > 0:
            notes.append("The study did not show that lambda is above 0, so this ranking has no support from it.")
        blank = np.isnan(self._similarity).any(axis=2).sum(axis=1)
        notes += [
            f"For {method}, {count:,} of the images stay at their prior: the map or a class's drawings are blank."
            for method, count in zip(self.methods, blank, strict=False)
            if count
        ]
        return notes + self._notes

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in PREDICTION_TABLES} | {"summary": self.summary.reset_index()}

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *self.notes])
