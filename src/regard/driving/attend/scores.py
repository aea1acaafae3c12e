"""Scores objects by a map, and measures those scores against people's gaze."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from regard.stats.intervals import estimate_mean

MAP_METRICS = ("kl", "cc")
OBJECT_METRICS = ("auc", "precision", "recall", "f1", "accuracy")
REGIONS = ("center", "periphery")
OBJECT_COLUMNS = ("left", "top", "right", "bottom", "confidence", "class")
FALLBACK_THRESHOLD = 0.5  # the paper's for BDD-A


def _pixels(fractions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Rows of x, y, x, y... as whole pixels."""
    sides = np.resize(shape[::-1], fractions.shape[1])
    return np.minimum((fractions * sides).astype(int), sides - 1)


def box_maxima(values: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The highest value in each box of left, top, right and bottom fractions, both edges included."""
    corners = np.sort(_pixels(boxes[:, :4], values.shape).reshape(-1, 2, 2), axis=1)
    return np.array([values[top : bottom + 1, left : right + 1].max() for (left, top), (right, bottom) in corners])


def is_central(mean_map: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether the middle of each box lies where the mean map is above half its peak."""
    x, y = _pixels((boxes[:, :2] + boxes[:, 2:4]) / 2, mean_map.shape).T
    return mean_map[y, x] > mean_map.max() / 2


def roc_threshold(attended: np.ndarray, scores: np.ndarray) -> float | None:
    """The threshold that maximizes the geometric mean of both rates, midway between two scores. None if none does."""
    levels = np.unique(scores)
    if len(levels) < 2 or attended.all() or not attended.any():
        return None
    missed, rejected = (np.sort(scores[rows]).searchsorted(levels[:-1], "right") for rows in (attended, ~attended))
    best = np.argmax((attended.sum() - missed) * rejected)
    return float(levels[best : best + 2].mean(dtype=np.float64))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    if not below.any():
        return np.full(len(below), np.nan)
    ratio = above.sum() / below.sum()
    return ratio + (above - ratio * below) / below.mean()


def _auc(attended: np.ndarray, scores: np.ndarray) -> np.ndarray:
    if attended.all() or not attended.any():
        return np.full(len(scores), np.nan)
    ranks, placed = rankdata(scores), np.empty(len(scores))
    placed[attended] = (ranks[attended] - rankdata(scores[attended])) / (~attended).sum()
    placed[~attended] = 1 - (ranks[~attended] - rankdata(scores[~attended])) / attended.sum()
    return _ratio(placed * attended, attended) + _ratio(placed * ~attended, ~attended) - placed[attended].mean()


def contributions(attended: np.ndarray, scores: np.ndarray, threshold: float) -> dict[str, np.ndarray]:
    """For each metric, a value for each object. Their mean is the metric, and their spread is its standard error.

    These are the delta method's influence values; for AUC, DeLong's.
    """
    chosen = scores > threshold
    hit = attended & chosen
    return {
        "auc": _auc(attended, scores),
        "precision": _ratio(hit, chosen),
        "recall": _ratio(hit, attended),
        "f1": _ratio(2 * hit, chosen.astype(int) + attended),
        "accuracy": (chosen == attended).astype(float),
    }


def summarize(frames: pd.DataFrame, objects: pd.DataFrame, threshold: float, baseline: float) -> pd.DataFrame:
    """A row for each region, metric and map ("head", "mean map" and their paired "difference"), with its interval."""
    compared = [("all", name, frames[name], frames[f"baseline_{name}"], frames["group"]) for name in MAP_METRICS]
    for region, rows in {"all": objects, **{name: objects[objects["region"] == name] for name in REGIONS}}.items():
        attended = rows["attended"].to_numpy(bool)
        ours = contributions(attended, rows["score"].to_numpy(float), threshold)
        theirs = contributions(attended, rows["baseline_score"].to_numpy(float), baseline)
        compared += [(region, name, ours[name], theirs[name], rows["group"]) for name in OBJECT_METRICS]
    table = []
    for region, metric, head, mean_map, groups in compared:
        for name, values in {"head": head, "mean map": mean_map, "difference": head - mean_map}.items():
            value, low, high, _ = estimate_mean(values, groups)
            # Groups that all agree show that they are few, not that the value is certain.
            ends = [low, high] if high - low > 1e-9 else [np.nan, np.nan]
            if metric in OBJECT_METRICS:
                value, *ends = np.clip([value, *ends], -1 if name == "difference" else 0, 1)
            table.append((region, metric, name, value, *ends))
    return pd.DataFrame(table, columns=["region", "metric", "map", "value", "low", "high"])
