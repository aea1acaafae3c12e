"""Means with 95% intervals and paired tests, over images or over groups of them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

ALPHA = 0.05


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    p: float  # two-sided, against a mean of zero


def estimate_mean(values: Any, groups: Any = None) -> Estimate:
    """Student's interval for a mean. With groups, its standard error is the leave-one-group-out jackknife's.

    With one value in each group the two are the same. NaN values are left out; under two groups there is no interval.
    """
    values = np.asarray(values, np.float64)
    present = ~np.isnan(values)
    values = values[present]
    if not len(values):
        return Estimate(np.nan, np.nan, np.nan, np.nan)
    mean = float(values.mean())
    codes = np.arange(len(values)) if groups is None else pd.factorize(np.asarray(groups)[present])[0]
    sizes = np.bincount(codes)
    count = len(sizes)
    if count < 2:
        return Estimate(mean, np.nan, np.nan, np.nan)
    shifts = np.bincount(codes, values - mean) / (len(values) - sizes)
    error = float(np.sqrt((count - 1) / count * (shifts**2).sum()))
    margin = float(stdtrit(count - 1, 1 - ALPHA / 2)) * error
    p = float(2 * stdtr(count - 1, -abs(mean) / error)) if error else float(mean == 0)
    return Estimate(mean, mean - margin, mean + margin, p)


def holm(p_values: Any) -> np.ndarray:
    """Holm's step-down correction. NaN stays NaN."""
    p_values = np.asarray(p_values, np.float64)
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(
        p_values[order] * np.arange(np.isfinite(p_values).sum(), -len(order), -1)[: len(order)]
    )
    return adjusted.clip(max=1)


def paired_comparisons(table: pd.DataFrame, pairs: Iterable[tuple[str, str]], groups: Any = None) -> pd.DataFrame:
    """Compare pairs of columns row by row, as one family under Holm's correction."""
    rows = [(first, second, *estimate_mean(table[first] - table[second], groups)) for first, second in pairs]
    frame = pd.DataFrame(rows, columns=["method", "against", "difference", "low", "high", "p"])
    frame["p_holm"] = holm(frame["p"])
    frame["distinct"] = frame["p_holm"] < ALPHA
    return frame
