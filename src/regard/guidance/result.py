"""`Training`: what one or more training runs found."""

from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regard.stats.intervals import ALPHA, estimate_over_seeds, holm

BASELINE = "none"


def _correct(predictions: pd.DataFrame, variant: str, column: str = "correct") -> pd.DataFrame:
    """Seeds by images."""
    return (
        predictions[predictions["variant"] == variant].pivot(index="seed", columns="image", values=column).astype(float)
    )


class Training:
    """`summary` has a row for each variant, `comparisons` one for each pair, and `info` what result.json says."""

    def __init__(self, folder: Path, history: pd.DataFrame, predictions: pd.DataFrame) -> None:
        self.folder, self.history, self.predictions = folder, history, predictions
        self.report = folder / "report.html"
        self.info: Mapping[str, Any] = {}
        tested = list(predictions["variant"].unique())
        correct = {variant: _correct(predictions, variant) for variant in tested}
        groups = predictions.groupby("image")["group"].first() if "group" in predictions else None

        summary = validation_scores(history)
        for variant, table in correct.items():
            mean, low, high, _ = estimate_over_seeds(table, groups)
            summary.loc[variant, ["accuracy", "low", "high"]] = mean, np.maximum(low, 0), np.minimum(high, 1)
        if "correct_without_maps" in predictions:
            without = predictions.astype({"correct_without_maps": float}).groupby("variant")["correct_without_maps"]
            summary["accuracy_without_maps"] = without.mean()
        self.summary = summary

        pairs = [(b, a) if a == BASELINE else (a, b) for a, b in combinations(tested, 2)]
        rows = [
            (a, b, *estimate_over_seeds(correct[a] - correct[b], groups)) for a, b in pairs if _worth_comparing(a, b)
        ]
        self.comparisons = pd.DataFrame(rows, columns=["variant", "against", "difference", "low", "high", "p"])
        self.comparisons["p_holm"] = holm(self.comparisons["p"])
        self.comparisons["distinct"] = self.comparisons["p_holm"] < ALPHA

    @property
    def accuracy(self) -> float:
        """On the test images, of the variant that was saved."""
        return float(self.summary.loc[self.info["guide"], "accuracy"])

    @property
    def findings(self) -> list[str]:
        saved, count = self.summary.loc[self.info["guide"]], self.predictions["image"].nunique()
        interval = "" if np.isnan(saved["low"]) else f" (95% interval {saved['low']:.1%} to {saved['high']:.1%})"
        sentences = [f"Guide {saved.name}: {saved['accuracy']:.1%} accuracy on {count:,} test images{interval}."]
        if len(self.summary) > 1:
            sentences.append(f"It is the saved model, chosen on validation accuracy ({saved['val_accuracy']:.1%}).")
        if not np.isnan(without := saved.get("accuracy_without_maps", np.nan)):
            sentences.append(
                f"That is with the test images' own maps. On maps that it predicts, it gets {without:.1%}."
            )
        for row in self.comparisons.itertuples():
            points = (
                f"{100 * row.difference:+z.1f} points, 95% interval {100 * row.low:+z.1f} to {100 * row.high:+z.1f}"
            )
            verb = "cannot be told apart from" if not row.distinct else "beats" if row.difference > 0 else "trails"
            sentences.append(f"{row.variant} {verb} {row.against} ({points}).")
        return sentences

    def __repr__(self) -> str:
        return "\n".join([*self.findings, "", self.summary.round(3).to_string()])


def _worth_comparing(first: str, second: str) -> bool:
    """Everything against no guide, and a guide that follows gaze against its own controls."""
    (guide, _, source), (other_guide, _, other_source) = first.partition(":"), second.partition(":")
    own_control = guide == other_guide and bool(source) != bool(other_source)
    return BASELINE in (first, second) or own_control or {first, second} == {"zoom", "equal-compute"}


def validation_scores(history: pd.DataFrame) -> pd.DataFrame:
    """Each variant's mean over its runs' kept epochs, best first."""
    means = history[history["kept"]].groupby("variant", sort=False)[["val_accuracy", "val_loss"]].mean()
    return means.sort_values(["val_accuracy", "val_loss"], ascending=[False, True], kind="stable")
