"""`Training`: what one or more training runs found."""

from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regard.guidance.recipes import Variant
from regard.stats.intervals import ALPHA, as_accuracy_change, comparison_table, estimate_accuracy, estimate_over_seeds
from regard.stats.wording import accuracy_interval, standing

BASELINE = "none"


def correct_table(predictions: pd.DataFrame, variant: str) -> pd.DataFrame:
    """Seeds by images."""
    return (
        predictions[predictions["variant"] == variant]
        .pivot(index="seed", columns="image", values="correct")
        .astype(float)
    )


class Training:
    """What `train` returns.

    `summary` has a row for each variant, `comparisons` one for each pair, and `info` what result.json says.
    """

    def __init__(self, folder: Path, history: pd.DataFrame, predictions: pd.DataFrame) -> None:
        self.folder, self.history, self.predictions = folder, history, predictions
        self.report = folder / "report.html"
        self.info: Mapping[str, Any] = {}
        tested = list(predictions["variant"].unique())
        correct = {variant: correct_table(predictions, variant) for variant in tested}
        groups = predictions.groupby("image")["group"].first() if "group" in predictions else None

        summary = validation_scores(history)
        for variant, table in correct.items():
            summary.loc[variant, ["accuracy", "low", "high"]] = estimate_accuracy(table, groups)[:3]
        if "correct_without_maps" in predictions:
            without = predictions.astype({"correct_without_maps": float}).groupby("variant")["correct_without_maps"]
            summary["accuracy_without_maps"] = without.mean()
        self.summary = summary

        pairs = [(b, a) if a == BASELINE else (a, b) for a, b in combinations(tested, 2)]
        rows = [
            (a, b, *as_accuracy_change(estimate_over_seeds(changes, groups), changes.mean()))
            for a, b in pairs
            if _worth_comparing(a, b)
            for changes in [correct[a] - correct[b]]
        ]
        self.comparisons = comparison_table(rows, "variant")

    @property
    def accuracy(self) -> float:
        """On the test images, of the variant that was saved."""
        return float(self.summary.loc[self.info["guide"], "accuracy"])

    @property
    def findings(self) -> list[str]:
        saved, count = self.summary.loc[self.info["guide"]], self.predictions["image"].nunique()
        interval = accuracy_interval(saved["low"], saved["high"])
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
            verb = standing(row.difference, row.distinct)
            hedge = ", given the number of comparisons" if not row.distinct and row.p < ALPHA else ""
            sentences.append(f"{row.variant} {verb} {row.against}{hedge} ({points}).")
        return sentences

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the findings."""
        counts, saved = self.info["images"], self.predictions[self.predictions["variant"] == self.info["guide"]]
        notes = list(self.info["skipped"].values())
        if self.accuracy <= (commonest := saved["label"].value_counts(normalize=True)).iloc[0] + 1e-9:
            notes.append(
                f"That is no better than always answering {commonest.index[0]!r}, which gets {commonest.iloc[0]:.1%}."
            )
        if not counts["named_test"]:
            by = "with groups kept together" if "group" in saved else "image by image, as the set names no groups"
            notes.append(f"regard chose the test images, {by}. splits.csv lists them.")
        if counts["repeats"]:
            notes.append(f"Left out of training as exact copies of held-out images: {counts['repeats']:,}.")
        if counts.get("train_with_maps", counts["train"]) < counts["train"]:
            notes.append(
                f"{counts['train_with_maps']:,} of the {counts['train']:,} training images have a guiding map."
            )
        if Variant.parse(self.info["guide"]).tests_with_maps and saved.filter(like="without_maps").dropna(axis=1).empty:
            notes.append("Not all images have a map, so KFN was tested on the maps that it predicts.")
        gaze = self.info["gaze"]
        return notes + ([*gaze["notes"], gaze["sigma"]] if gaze else [])

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *self.notes, "", self.summary.round(3).to_string()])


def _worth_comparing(first: str, second: str) -> bool:
    """Everything against no guide, and a guide that follows gaze against its own controls."""
    (guide, _, source), (other_guide, _, other_source) = first.partition(":"), second.partition(":")
    own_control = guide == other_guide and bool(source) != bool(other_source)
    return BASELINE in (first, second) or own_control or {first, second} == {"zoom", "equal-compute"}


def validation_scores(history: pd.DataFrame) -> pd.DataFrame:
    """Each variant's mean over its runs' kept epochs, best first."""
    means = history[history["kept"]].groupby("variant", sort=False)[["val_accuracy", "val_loss"]].mean()
    return means.sort_values(["val_accuracy", "val_loss"], ascending=[False, True], kind="stable")
