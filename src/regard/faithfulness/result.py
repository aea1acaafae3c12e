"""`RoadResult`: the tables of a ROAD evaluation."""

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from regard.errors import check_choice
from regard.faithfulness import verdict
from regard.faithfulness.consistency import FEWEST_TO_RANK, agreement, merits
from regard.faithfulness.controls import CONTROLS
from regard.faithfulness.records import ImageScores
from regard.faithfulness.settings import ORDERS, RetrainSettings, RoadSettings
from regard.stats.intervals import NO_VARIANCE, Variance, estimate_mean, paired_comparisons

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def gap_weights(settings: RoadSettings) -> dict[str, np.ndarray]:
    """For each order, the weights that average its cuts over the fractions that both orders share."""
    return {
        order: np.array([cut == order and p in settings.fractions for cut, p in settings.cuts])
        / len(settings.fractions)
        for order in ORDERS
    }


def gaps_of(values: np.ndarray, settings: RoadSettings) -> np.ndarray:
    """LeRF minus MoRF along the last axis, which runs over the cuts."""
    weights = gap_weights(settings)
    return values @ weights["lerf"] - values @ weights["morf"]


class TrainingNoise(NamedTuple):
    """By measure, the (methods, cuts) variances of the means over `seeds` trainings. One seed leaves them unknown."""

    variances: Mapping[str, np.ndarray]
    seeds: int

    def of(self, measure: str, method: int, weights: np.ndarray) -> Variance:
        """Of a weighted sum of one method's cuts."""
        if self.seeds == 1:
            return Variance(np.nan, 1)
        parts = self.variances[measure][method] * weights**2
        return reduce(Variance.plus, (Variance(float(part), self.seeds - 1) for part in parts))


class RoadResult:
    """Every score of every image, and the tables, verdict and figures that follow from them.

    Where networks were retrained, `training_noise` gives the variance that this adds to the mean "probability" and
    "accuracy" of each method and cut. Where only one order was run, whole images stand in for LeRF, or zero for MoRF.
    """

    def __init__(
        self,
        records: Sequence[ImageScores],
        names: Sequence[str],
        settings: RoadSettings,
        class_names: Sequence[str] | None = None,
        skipped: Mapping[str, str] | None = None,
        training_noise: TrainingNoise | None = None,
    ) -> None:
        self.records, self.names, self.settings = list(records), list(names), settings
        self.class_names, self.skipped = class_names, dict(skipped or {})
        self.controls = [name for name in CONTROLS if settings.controls and name in names]
        self.orders = [order for order in ORDERS if order in dict(settings.cuts)]
        self._noise = training_noise
        self.methods = [name for name in names if name not in self.controls]
        self.labelled = all(record.label is not None for record in records)
        self.groups = None if records[0].group is None else np.array([record.group for record in records])

    def _stacked(self, field: str) -> np.ndarray:
        return np.array([getattr(record, field) for record in self.records])

    def _noise_in(self, measure: str, weights: np.ndarray) -> dict[str, Variance]:
        noise = self._noise
        return {name: noise.of(measure, m, weights) if noise else NO_VARIANCE for m, name in enumerate(self.names)}

    @cached_property
    def _gap_noise(self) -> dict[str, Variance]:
        return self._noise_in("probability", np.sum([*gap_weights(self.settings).values()], axis=0))

    def class_name(self, index: int) -> str:
        named = self.class_names is not None and index < len(self.class_names)
        return self.class_names[index].split(",")[0] if named and self.class_names else str(index)

    def _long(self, *levels: Sequence[Any], names: list[str]) -> pd.DataFrame:
        return pd.MultiIndex.from_product([self.names, self.gaps.index, *levels], names=names).to_frame(index=False)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each method, image, order and fraction: the explained class's probability, and `correct`."""
        frame = self._long(range(len(self.settings.cuts)), names=["method", "image", "cut"])
        cuts = pd.DataFrame(self.settings.cuts, columns=["order", "fraction"]).take(frame.pop("cut"))
        values = {field: self._stacked(field).swapaxes(0, 1).ravel() for field in ("probability", "correct")}
        return frame.join(cuts.reset_index(drop=True)).assign(**values)

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """The gap of each image (rows) and method (columns)."""
        images = pd.Index([record.image for record in self.records], name="image")
        gaps = gaps_of(self._stacked("probability"), self.settings)
        return pd.DataFrame(gaps if "lerf" in self.orders else gaps + self._stacked("whole"), images, self.names)

    @cached_property
    def maps(self) -> pd.DataFrame:
        """A row for each method and image: the class explained, its probability before removal, and the gap."""
        columns = {"target": "target", "probability": "whole", "constant": "constant"}
        values = {column: self._stacked(field).T.ravel() for column, field in columns.items()}
        return self._long(names=["method", "image"]).assign(**values, gap=self.gaps.to_numpy().T.ravel())

    @cached_property
    def images(self) -> pd.DataFrame:
        """A row for each image: the model's prediction before any removal, and the label and group if known."""
        frame = pd.DataFrame({field: self._stacked(field) for field in ("predicted", "confidence")}, self.gaps.index)
        frame.insert(1, "predicted_name", frame["predicted"].map(self.class_name))
        if self.labelled:
            frame["label"] = self._stacked("label")
            frame["label_name"] = frame["label"].map(self.class_name)
            frame["right"] = frame["label"] == frame["predicted"]
        return frame if self.groups is None else frame.assign(group=self.groups)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Paired differences in gap between each method and every other method and control, under Holm's correction."""
        ranked = sorted(self.methods, key=lambda name: -self.gaps[name].mean())
        pairs = [*combinations(ranked, 2), *((method, control) for method in ranked for control in self.controls)]
        return paired_comparisons(self.gaps, pairs, self.groups, self._gap_noise)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each method and control, best first: the gap with its 95% interval, and more."""
        estimates = [estimate_mean(self.gaps[name], self.groups, self._gap_noise[name])[:3] for name in self.names]
        frame = pd.DataFrame(estimates, pd.Index(self.names, name="method"), ["gap", "low", "high"]).clip(-1, 1)
        for order, weights in gap_weights(self.settings).items():
            frame[order] = self._stacked("probability").mean(axis=0, dtype=float) @ weights if weights.any() else np.nan
        frame["accuracy_gap"] = gaps_of(self._stacked("correct").mean(axis=0), self.settings)
        frame["accuracy_gap"] += 0 if "lerf" in self.orders else self.whole_accuracy
        frame["control"] = frame.index.isin(self.controls)
        wins = self.comparisons.query("distinct and difference > 0")
        beaten = wins[wins["against"].isin(self.controls)]["method"].value_counts()
        frame["beats_controls"] = frame.index.isin(beaten.index[beaten == len(self.controls)])
        frame["constant_maps"] = self._stacked("constant").sum(axis=0)
        frame["images"] = len(self.records)
        return frame.sort_values("gap", ascending=False, kind="stable")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The mean probability and accuracy for each method, order and fraction."""
        means = [self._stacked(field).mean(axis=0, dtype=float).ravel() for field in ("probability", "correct")]
        places = pd.DataFrame([(n, *cut) for n in self.names for cut in self.settings.cuts])
        return places.set_axis(["method", "order", "fraction"], axis=1).assign(probability=means[0], accuracy=means[1])

    @property
    def whole_accuracy(self) -> float:
        return float(self.images["right"].mean()) if self.labelled else 1.0

    @cached_property
    def _areas(self) -> dict[str, tuple[pd.DataFrame, dict[str, Variance]]]:
        """For each order, every image's area under its accuracy curve, and the variance that training adds."""
        found = {}
        for order in self.orders:
            at = [n for n, (cut, p) in enumerate(self.settings.cuts) if cut == order and p in self.settings.fractions]
            steps = np.diff(self.settings.fractions) / 2
            weights = np.zeros(len(self.settings.cuts))
            weights[at] = np.r_[steps, 0] + np.r_[0, steps]
            table = pd.DataFrame(self._stacked("correct") @ weights, columns=self.names)
            found[order] = table, self._noise_in("accuracy", weights)
        return found if len(self.settings.fractions) > 1 else {}

    @cached_property
    def areas(self) -> pd.DataFrame:
        """The area under each accuracy curve, from the first fraction to the last, with its 95% interval."""
        rows = [
            (name, order, *estimate_mean(table[name], self.groups, noise[name])[:3])
            for order, (table, noise) in self._areas.items()
            for name in self.names
        ]
        frame = pd.DataFrame(rows, columns=["method", "order", "area", "low", "high"])
        frame[["low", "high"]] = frame[["low", "high"]].clip(0, np.ptp(self.settings.fractions))
        return frame

    def area_comparisons(self, order: str = "lerf") -> pd.DataFrame:
        """Paired differences in area between all maps, under Holm's correction."""
        check_choice("order with two or more fractions", order, self._areas)
        table, noise = self._areas[order]
        ranked = table.mean().sort_values(ascending=order == "morf", kind="stable").index
        return paired_comparisons(table, combinations(ranked, 2), self.groups, noise)

    def _broken_down(self, column: str, values: pd.Series) -> pd.DataFrame:
        rows, gaps = [], self.gaps.to_numpy()
        for value, at in values.groupby(values).indices.items():
            groups = None if self.groups is None else self.groups[at]
            rows += [
                (name, value, len(at), *estimate_mean(gaps[at, m], groups, self._gap_noise[name])[:3])
                for m, name in enumerate(self.names)
            ]
        return pd.DataFrame(rows, columns=["method", column, "images", "gap", "low", "high"])

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """The gap for each true class or, without labels, each predicted class."""
        frame = self._broken_down("class", self.images["label" if self.labelled else "predicted"])
        frame.insert(2, "class_name", frame["class"].map(self.class_name))
        return frame

    @cached_property
    def by_outcome(self) -> pd.DataFrame:
        """The gap where the model is right and where it is wrong. Empty without labels."""
        outcome = self.images["right"].map({True: "right", False: "wrong"}) if self.labelled else pd.Series([])
        return self._broken_down("prediction", outcome)

    @cached_property
    def consistency(self) -> dict[str, Any]:
        """Whether both orders rank the methods alike: Spearman's correlation, averaged over fractions.

        As in the paper, MoRF at p removed pairs with LeRF at 1 - p removed. With under three methods, the controls
        are ranked too.
        """
        found: dict[str, Any] = {"ranked": self.ranked}
        for measure in ("accuracy", "probability"):
            morf, lerf = (merits(self.curves, order, measure).reindex(self.ranked) for order in ORDERS)
            found |= {"fractions": list(morf.columns.intersection(lerf.columns)), measure: agreement(morf, lerf)}
        return found

    @property
    def ranked(self) -> list[str]:
        return self.methods if len(self.methods) >= FEWEST_TO_RANK else self.names

    @property
    def verdict(self) -> str:
        """The findings, as text."""
        return " ".join(self.findings)

    @cached_property
    def findings(self) -> list[str]:
        """The verdict, one sentence at a time."""
        retrained = isinstance(self.settings, RetrainSettings) and self.settings.retraining == "each"
        about = "where the evidence lies" if retrained else "this model"
        return verdict.findings(self.summary, self.comparisons, about, self._noise and self._noise.seeds)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the verdict."""
        return verdict.notes(self.summary, self.images, self._stacked("target"), self.skipped)

    def plot_ranking(self) -> "Figure":
        """Each method's gap with its interval."""
        from regard.faithfulness.figures import ranking_plot

        return ranking_plot(self.summary, self.names)

    def plot_curves(self, measure: str = "probability") -> "Figure":
        """The removal curves of "probability" or "accuracy"."""
        from regard.faithfulness.figures import curves_plot

        whole = self.maps.groupby("method")["probability"].mean().astype(float)
        if measure == "accuracy":
            whole[:] = self.whole_accuracy
        return curves_plot(self.summary, self.curves, whole[self.names], measure, self.labelled)

    def as_text(self, notes: Sequence[str]) -> str:
        table = self.summary[["gap", "low", "high", *self.orders]].round(3).to_string()
        return "\n".join([*self.findings, *notes, "", table])

    def as_html(self, notes: Sequence[str]) -> str:
        from regard.render.page import notebook_view

        return notebook_view([*self.findings, *notes], self.plot_ranking(), self.summary)

    def __repr__(self) -> str:
        return self.as_text(self.notes)

    def _repr_html_(self) -> str:
        return self.as_html(self.notes)
