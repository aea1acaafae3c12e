"""Means of conditions and their differences, where both the people and the images could have been others.

A condition's mean is the mean of its participants' means. Its variance has two parts. The spread between participants
gives the first, as in Welch's or the paired t test. That misses what different people's answers to one image have in
common, which the leave-one-image-out jackknife gives. With complete, balanced data the sum is the quasi-F ratio's
denominator (Clark 1973). Nothing is fitted, so nothing can fail to converge.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regard.stats.intervals import satterthwaite, student

SMALLEST_LIST = 3  # people; smaller lists would cost more degrees of freedom than they gain


class Contrast(NamedTuple):
    value: float
    low: float
    high: float
    p: float  # two-sided, against zero
    error: float
    freedom: float


def as_contrast(value: float, variance: float, freedom: float, size: float = 1) -> Contrast:
    """A spread that is mere rounding, in answers of this `size`, gives no interval rather than a certain one."""
    if not (variance > (1e-12 * size) ** 2 and freedom > 0):
        return Contrast(value, np.nan, np.nan, np.nan, np.nan, np.nan)
    return Contrast(*student(value, float(variance), freedom), float(variance**0.5), float(freedom))


def combine(people: Any, people_freedom: Any, images: Any, images_freedom: Any, overlap: Any) -> tuple[Any, Any]:
    """Total variance and its degrees of freedom. `overlap` is the noise that both parts count.

    A few images can look alike by chance, and Satterthwaite's rule then forgets how few they are, which gives false
    findings. So the rule is also applied with their variance one standard error higher, and the lesser wins.
    """
    total = people + np.maximum(images - overlap, 0)
    doubt = people**2 / people_freedom
    plain = total**2 / (doubt + np.where(images > overlap, images**2 / images_freedom, 0))
    high = images * (1 + (2 / images_freedom) ** 0.5)
    wary = (people + np.maximum(high - overlap, 0)) ** 2 / (doubt + high**2 / images_freedom)
    return total, np.minimum(plain, np.maximum(wary, min(people_freedom, images_freedom)))


def _codes(*keys: np.ndarray) -> np.ndarray:
    """Each distinct combination of non-negative integer keys as 0, 1, 2 and so on."""
    joint = np.ravel_multi_index(keys, [key.max() + 1 for key in keys])
    if joint.max() > 4 * len(joint):  # too sparse to count
        return pd.factorize(joint)[0]
    return (np.cumsum(np.bincount(joint) > 0) - 1)[joint]


def _shared_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each code, the value that all its members have."""
    result = np.empty(codes.max() + 1, values.dtype)
    result[codes] = values
    return result


def _members(owner: np.ndarray, member: np.ndarray) -> np.ndarray:
    """A code for each owner, equal where owners have the same set of members."""
    tokens = np.random.default_rng(0).integers(2**63, size=member.max() + 1, dtype=np.uint64)
    pair = _codes(owner, member)
    sums = np.zeros(owner.max() + 1, np.uint64)
    np.add.at(sums, _shared_by(pair, owner), tokens[_shared_by(pair, member)])
    return pd.factorize(sums)[0]


def _pool_small(groups: np.ndarray, fallback: np.ndarray, least: int) -> np.ndarray:
    """Pool the groups under `least` members by `fallback`. Anyone still alone joins the largest group."""
    small = np.bincount(groups)[groups] < least
    pooled = np.where(small, groups.max() + 1 + fallback, groups)
    sizes = np.bincount(pooled)
    return _codes(np.where(sizes[pooled] == 1, sizes.argmax(), pooled))


class CrossedTrials:
    """Trials, each with a value, a participant, a condition and perhaps an image."""

    def __init__(self, values: Any, participants: Any, conditions: Any, images: Any = None) -> None:
        self._person = pd.factorize(participants)[0]
        self._condition, names = pd.factorize(conditions)
        self._names = list(names)
        self._image = None if images is None else pd.factorize(images)[0]
        self._values = np.asarray(values, np.float64)

    def contrast(self, weights: Mapping[Any, float]) -> Contrast:
        """The weighted sum of conditions' means: {"a": 1} is a mean, and {"a": 1, "b": -1} a difference."""
        if not set(weights) <= set(self._names):
            return as_contrast(np.nan, np.nan, 0)
        signs = np.array([weights.get(name, 0.0) for name in self._names])
        used = signs[self._condition] != 0
        values, person, condition = self._values[used], _codes(self._person[used]), _codes(self._condition[used])
        cell = _codes(person, condition)
        cell_size, cell_condition = np.bincount(cell), _shared_by(cell, condition)
        cell_mean, people = np.bincount(cell, values) / cell_size, np.bincount(cell_condition)
        condition_mean = np.bincount(cell_condition, cell_mean) / people
        weight = signs[self._condition[used]] / (people[condition] * cell_size[cell])
        value = float(weight @ values)
        if people.min() < 2:
            return as_contrast(value, np.nan, 0)

        # People are compared with those who saw the same conditions and, where there are lists, the same images.
        groups = _members(person, condition)
        image = None if self._image is None else _codes(self._image[used])
        if image is None:
            strata = _pool_small(groups, groups, 2)
        else:
            slot = _codes(cell, image)
            share = np.bincount(slot)[slot] / cell_size[cell]  # of the person's mean that rests on this image
            lists = _members(person, _codes(condition, image)) if share.min() < 1 else groups
            strata = _pool_small(lists, groups, SMALLEST_LIST)
        sizes = np.bincount(strata)
        from_condition = values - condition_mean[condition]
        scores = np.bincount(person, weight * from_condition)
        scores -= (np.bincount(strata, scores) / sizes)[strata]
        parts = np.bincount(strata, scores**2) * sizes / (sizes - 1)
        variance, freedom = parts.sum(), satterthwaite(parts, sizes - 1)
        if image is not None and variance > 0:
            # What leaving out the trial's image would take from the result. A person with one image goes with it.
            alone = share == 1
            influence = weight * np.where(alone, from_condition, (values - cell_mean[cell]) / (1 - share + alone))
            pool = _codes(strata[person], condition)
            pool_images = np.bincount(_shared_by(_codes(pool, image), pool))[pool]
            shrink = 1 - 1 / np.maximum(pool_images, 2)
            influence *= np.where(alone, shrink**-0.5, shrink**0.5)
            by_images = _by_images(influence, weight, person, pool, image, strata)
            variance, freedom = combine(variance, freedom, *by_images)
        return as_contrast(value, float(variance), float(freedom), np.abs(values).max())


def _by_images(
    influence: np.ndarray,
    weight: np.ndarray,
    person: np.ndarray,
    pool: np.ndarray,
    image: np.ndarray,
    strata: np.ndarray,
) -> tuple[float, float, float]:
    """The variance over images, its degrees of freedom, and how much of it the variance over people holds too."""
    squares = np.bincount(image, influence) ** 2
    answer, sizes = _codes(person, image), np.bincount(strata)
    own = np.bincount(answer, influence) ** 2
    own_size = sizes[strata[_shared_by(answer, person)]]
    together = _codes(strata[person], image)
    joint, joint_size = np.bincount(together, influence) ** 2, sizes[_shared_by(together, strata[person])]
    # Centering a stratum's scores removed what its people share, so their products count size / (size - 1) times.
    overlap = (own * own_size / (own_size - 1)).sum() - (joint / (joint_size - 1)).sum()

    # Each condition or list with images of its own loses one degree, and an image that few saw counts for little.
    kinds = _members(image, pool)
    load = np.bincount(image, np.abs(weight)) ** 2
    effective = np.bincount(kinds, load) ** 2 / np.bincount(kinds, load**2)
    freedom = satterthwaite(np.bincount(kinds, squares), np.maximum(effective - 1, 1))
    return float(squares.sum()), freedom, float(overlap)
