"""Means with 95% intervals and paired tests, over images or over groups of them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtri, stdtr, stdtrit

ALPHA = 0.05


def satterthwaite(parts: Any, freedoms: Any) -> float:
    """The degrees of freedom of a sum of independent variances."""
    doubt = (np.square(parts) / freedoms).sum()
    return float(np.sum(parts) ** 2 / doubt if doubt else np.sum(freedoms))


class Variance(NamedTuple):
    """Of a mean, with the degrees of freedom of its estimate."""

    value: float = 0.0
    freedom: float = 0

    def plus(self, other: "Variance") -> "Variance":
        if not (self.freedom and other.freedom and other.value):
            return self
        return Variance(
            self.value + other.value, satterthwaite([self.value, other.value], [self.freedom, other.freedom])
        )


NO_VARIANCE = Variance()


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    p: float  # two-sided, against a mean of zero


def _spread(values: np.ndarray, groups: Any) -> Variance:
    """The mean's variance by the leave-one-group-out jackknife."""
    codes = np.arange(len(values)) if groups is None else pd.factorize(np.asarray(groups))[0]
    sizes = np.bincount(codes)
    if len(sizes) < 2:
        return Variance(np.nan, 0)
    shifts = np.bincount(codes, values - values.mean()) / (len(values) - sizes)
    return Variance(float((1 - 1 / len(sizes)) * (shifts**2).sum()), len(sizes) - 1)


def student(mean: float, variance: float, freedom: float) -> Estimate:
    error = variance**0.5
    margin = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
    p = float(2 * stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    return Estimate(mean, mean - margin, mean + margin, p)


def estimate_mean(values: Any, groups: Any = None, extra: Variance = NO_VARIANCE) -> Estimate:
    """Student's interval for a mean. With groups, its standard error is the leave-one-group-out jackknife's.

    With one value in each group the two are the same. NaN values are left out; under two groups there is no interval.
    `extra` is a variance that all values share, which their spread cannot show.
    """
    values = np.asarray(values, np.float64)
    present = ~np.isnan(values)
    if not present.any():
        return Estimate(np.nan, np.nan, np.nan, np.nan)
    groups = None if groups is None else np.asarray(groups)[present]
    return student(float(values[present].mean()), *_spread(values[present], groups).plus(extra))


def estimate_over_seeds(table: Any, groups: Any = None) -> Estimate:
    """The mean of a seeds-by-images table, where both the images and the seeds could have been others.

    The two variances are added. That counts their interaction twice, so the interval errs on the wide side.
    """
    table = np.asarray(table, np.float64)
    return student(float(table.mean()), *_spread(table.mean(axis=0), groups).plus(_spread(table.mean(axis=1), None)))


def estimate_accuracy(correct: Any, groups: Any = None) -> Estimate:
    """As `estimate_over_seeds`, but never narrower than Wilson's interval, which stays open at 0% and 100%."""
    mean, low, high, p = estimate_over_seeds(correct, groups)
    count = len(set(groups)) if groups is not None and not high > low else np.shape(correct)[1]
    spread = float(ndtri(1 - ALPHA / 2)) ** 2 / count
    center, margin = mean + spread / 2, (spread * mean * (1 - mean) + spread**2 / 4) ** 0.5
    low, high = np.minimum(low, (center - margin) / (1 + spread)), np.maximum(high, (center + margin) / (1 + spread))
    return Estimate(mean, float(np.clip(low, 0, 1)), float(np.clip(high, 0, 1)), p)


def as_accuracy_change(estimate: Estimate, changes: Any) -> Estimate:
    """Student's estimate is too sure where few images change. `changes` has each image's, from -1 to 1.

    The interval is widened to Agresti and Min's, and p raised to McNemar's exact one. For means over seeds, which that
    test does not take, p is at least that of every change having one sign.
    """
    changes = np.asarray(changes, np.float64)
    count, changed = len(changes) + 2, changes[changes != 0]
    center = changes.sum() / count
    margin = float(ndtri(1 - ALPHA / 2)) * ((changes**2).sum() + 1 - count * center**2) ** 0.5 / count
    against = min((changed > 0).sum(), (changed < 0).sum()) if (np.abs(changed) == 1).all() else 0
    exact = min(1.0, 2 * float(bdtr(against, len(changed), 0.5)))
    low, high = np.clip([np.minimum(estimate.low, center - margin), np.maximum(estimate.high, center + margin)], -1, 1)
    return Estimate(estimate.mean, float(low), float(high), float(np.maximum(estimate.p, exact)))


def holm(p_values: Any) -> np.ndarray:
    """Holm's step-down correction. NaN stays NaN."""
    p_values = np.asarray(p_values, np.float64)
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(
        p_values[order] * np.arange(np.isfinite(p_values).sum(), -len(order), -1)[: len(order)]
    )
    return adjusted.clip(max=1)


def paired_comparisons(
    table: pd.DataFrame,
    pairs: Iterable[tuple[str, str]],
    groups: Any = None,
    extras: Mapping[str, Variance] | None = None,
) -> pd.DataFrame:
    """Compare pairs of columns row by row. `extras` has each column's, as in `estimate_mean`."""
    rows = []
    for first, second in pairs:
        extra = extras[first].plus(extras[second]) if extras else NO_VARIANCE
        rows.append((first, second, *estimate_mean(table[first] - table[second], groups, extra)))
    return comparison_table(rows, "method")


def comparison_table(rows: Iterable[tuple[Any, ...]], subject: str) -> pd.DataFrame:
    """Rows of two names and an estimate of their difference, as one family under Holm's correction."""
    frame = pd.DataFrame(rows, columns=[subject, "against", "difference", "low", "high", "p"])
    frame["p_holm"] = holm(frame["p"])
    frame["distinct"] = frame["p_holm"] < ALPHA
    return frame
