"""Accuracy, the two F1 scores, confusions and the threshold policy, from a table of predictions."""

import numpy as np
import pandas as pd

from regard.driving.maneuver.labels import MANEUVERS, STRAIGHT
from regard.stats.intervals import estimate_accuracy

MAJORITY, MISSING_FRAMES = CONTROLS = ("majority", "missing-frames")
THRESHOLDS = np.arange(10) / 10
_KEYS = ["stream", "time"]


def decide(probabilities: np.ndarray, threshold: float = 0.0) -> np.ndarray:
    """The likeliest maneuver, or going straight if its probability does not exceed the threshold (appendix B.2)."""
    return np.where(probabilities.max(axis=-1) > threshold, probabilities.argmax(axis=-1), STRAIGHT)


def confusion_matrix(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    count = len(MANEUVERS)
    return np.bincount(true * count + predicted, minlength=count**2).reshape(count, count)


def class_scores(confusion: np.ndarray) -> dict[str, float]:
    """`f1` is equation 4.1: the harmonic mean of macro precision and macro recall. `macro_f1` averages each class's.

    Both cover the maneuvers that occur or are predicted. A ratio over zero counts as zero.
    """
    hits, true, predicted = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    used = (true + predicted) > 0
    precision, recall = ((hits / total.clip(1))[used].mean() for total in (predicted, true))
    return {
        "accuracy": hits.sum() / true.sum(),
        "f1": 2 * precision * recall / ((precision + recall) or 1),
        "macro_f1": (2 * hits[used] / (true + predicted)[used]).mean(),
    }


def _confusion(rows: pd.DataFrame, threshold: float = 0.0) -> np.ndarray:
    true = rows["maneuver"].map(MANEUVERS.index).to_numpy(int)
    return confusion_matrix(true, decide(rows[list(MANEUVERS)].to_numpy(), threshold))


def summary(predictions: pd.DataFrame) -> pd.DataFrame:
    found = []
    for (stream, time), rows in predictions.groupby(_KEYS, sort=False):
        accuracy = estimate_accuracy([rows["maneuver"] == rows["predicted"]], rows["recording"].to_numpy())
        about = {"stream": stream, "time": time, "clips": len(rows), "accuracy": accuracy.mean}
        found.append(about | {"low": accuracy.low, "high": accuracy.high} | class_scores(_confusion(rows)))
    return pd.DataFrame(found)


def confusions(predictions: pd.DataFrame) -> pd.DataFrame:
    """For each true maneuver, how many clips were taken for each."""
    return pd.concat(
        pd.DataFrame({"stream": stream, "time": time, "maneuver": MANEUVERS}).join(
            pd.DataFrame(_confusion(rows), columns=list(MANEUVERS))
        )
        for (stream, time), rows in predictions.groupby(_KEYS, sort=False)
    ).reset_index(drop=True)


def by_threshold(predictions: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"stream": stream, "time": time, "threshold": threshold} | class_scores(_confusion(rows, threshold))
        for (stream, time), rows in predictions[~predictions["stream"].isin(CONTROLS)].groupby(_KEYS, sort=False)
        for threshold in THRESHOLDS
    )


def best_thresholds(predictions: pd.DataFrame) -> dict[str, float]:
    """For each output, the lowest threshold with the best accuracy over all seconds. Give it validation clips."""
    accuracy = by_threshold(predictions).pivot_table("accuracy", "threshold", "stream")
    return {str(stream): float(threshold) for stream, threshold in accuracy.round(9).idxmax().items()}
