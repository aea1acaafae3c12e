"""Fits lambda from the disagreements between the two groups.

Take one person from each group who named different classes for an image, j and k. The theory says that the one who
saw the explanation named j with probability sigmoid(lambda * (s_j - s_k)), whatever the prior. A likelihood over all
such pairs (Liang, 1987) is therefore unbiased by noise in the priors, and needs no rule for priors of 0 or 1.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from regard.errors import RegardError
from regard.reader.model import MAX_RATE
from regard.reader.trials import Measures, Statistic, Trials
from regard.stats.intervals import Estimate
from regard.stats.raters import estimate_with_raters

_MOST_NOISE = 0.5  # the share of the information that may be put down to noise in the drawings


class Rate(NamedTuple):
    estimate: Estimate
    uncorrected: float  # before the correction for noise in the drawings


def _derivative(weights: np.ndarray, rate: float, rows: Measures, *, second: bool = False) -> np.ndarray:
    """The slope of each row's log likelihood in lambda, or its downward curvature."""
    total = np.zeros(len(rows.image))
    for named in range(rows.prior.shape[1]):
        lead = rows.cosine[:, [named]] - rows.cosine
        against = expit(-rate * lead)
        term = lead**2 * against * (1 - against) if second else lead * against
        total += rows.response[:, named] * np.einsum("ik,ik->i", rows.prior, term)
    return total * weights[rows.image]


def _without_drawing_noise(trials: Trials, *statistics: Statistic) -> list[np.ndarray]:
    """Each image's values, less the jackknife's estimate of the bias that a finite number of drawings leaves."""
    values, drawn = [statistic(trials.measures) for statistic in statistics], trials.drawn
    if drawn is None:
        return values
    rows = trials.without(drawn)
    return [
        each - np.bincount(drawn.image, (statistic(rows) - each[drawn.image]) * drawn.others, len(each))
        for statistic, each in zip(statistics, values, strict=True)
    ]


def fit_rate(trials: Trials) -> Rate:
    readers = np.nan_to_num(trials.readers, nan=1.0)
    weights = 1 / (1 / readers + 1 / np.where(np.isnan(trials.controls), readers, trials.controls))
    slope, curvature = partial(_derivative, weights), partial(_derivative, weights, second=True)

    def score(rate: float) -> float:
        return float(slope(rate, trials.measures).sum())

    if not curvature(0.0, trials.measures).sum() > 1e-20:
        raise RegardError(
            "These trials say nothing about lambda: on every image, either the map is equally similar to all classes "
            "or everyone gave the same answer. Add images whose classes are drawn differently."
        )
    for limit in (MAX_RATE, -MAX_RATE):
        if score(limit) * limit >= 0:
            return Rate(Estimate(limit, np.nan, np.nan, np.nan), limit)
    rate = brentq(score, -MAX_RATE, MAX_RATE, xtol=1e-12)

    # One Newton step on the corrected likelihood. Each image's part in that step gives the interval.
    observed = curvature(rate, trials.measures)
    corrected, slopes = _without_drawing_noise(trials, partial(curvature, rate), partial(slope, rate))
    information = max(corrected.mean(), _MOST_NOISE * observed.mean())
    step = slopes.mean() / information
    leverage = np.minimum(observed / observed.sum(), 0.9)  # an image pulls the fit toward itself, hiding its own miss
    misses = (slopes - step * corrected) / information / np.sqrt(1 - leverage)
    raters = trials.raters(lambda rows: slope(rate + step, rows) / information)
    return Rate(estimate_with_raters(rate + step + misses - misses.mean(), raters), rate)
