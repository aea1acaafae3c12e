"""Ways to choose a lesson's examples. Each returns places in the pool, best first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regard.errors import check_choice, check_count
from regard.teaching.lookahead import look_ahead
from regard.teaching.plda import fit_plda, teaching_scores
from regard.teaching.pool import Pool
from regard.teaching.user_model import UserModel

DEFAULT_STRATEGY = "lookahead"


class User(NamedTuple):
    expertise: np.ndarray
    labels: np.ndarray  # for each image of the pool, given or predicted


def _belief(model: UserModel, pool: Pool, user: User) -> np.ndarray:
    return model.beliefs(user.expertise)[np.arange(len(pool)), pool.predicted]


def _masked(pool: Pool) -> UserModel:
    return pool.concepts.masked_model.on(pool.rows)


def _gradient_length(model: UserModel, user: User) -> np.ndarray:
    return (model.beliefs(user.expertise) * np.linalg.norm(model.gradients(user.expertise), axis=2)).sum(axis=1)


def hypercorrection(pool: Pool, user: User) -> np.ndarray:
    """Equation 6.5: g(y | x) - g(y | x, e)."""
    return _belief(pool.model, pool, user) - _belief(_masked(pool), pool, user)


def most_wrong(pool: Pool, user: User) -> np.ndarray:
    return -_belief(pool.model, pool, user)


def egl(pool: Pool, user: User) -> np.ndarray:
    """Equation F.3."""
    return _gradient_length(_masked(pool), user)


def egl_shift(pool: Pool, user: User) -> np.ndarray:
    """Equation F.4."""
    return egl(pool, user) - _gradient_length(pool.model, user)


def density_weighted(pool: Pool, user: User) -> np.ndarray:
    """Equation F.5."""
    return egl(pool, user) * pool.density


def _class_turns(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Every class's best, then every class's second best, and so on."""
    order = np.argsort(-scores, kind="stable")
    ranked = classes[order]
    turns = np.eye(ranked.max() + 1)[ranked].cumsum(axis=0)[np.arange(len(order)), ranked]
    return order[np.argsort(turns, kind="stable")]


SCORES: dict[str, Callable[[Pool, User], np.ndarray]] = {
    "most-wrong": most_wrong,
    "hypercorrection": hypercorrection,
    "egl": egl,
    "egl-shift": egl_shift,
    "density-weighted": density_weighted,
}
STRATEGIES = ("lookahead", *SCORES, "bayesian-teaching", "random")


def choose(strategy: str, pool: Pool, user: User, count: int, random: np.random.Generator) -> np.ndarray:
    """A lesson of `count` examples. Its first few are the shorter lesson."""
    check_choice("strategy", strategy, STRATEGIES)
    check_count("The number of examples", count, 1, len(pool))
    if strategy == "lookahead":
        return look_ahead(pool, user.expertise, count)
    if strategy == "bayesian-teaching":
        scores = teaching_scores(*fit_plda(pool.components, user.labels), pool.predicted)
        return _class_turns(scores, pool.predicted)[:count]
    scores = random.random(len(pool)) if strategy == "random" else SCORES[strategy](pool, user)
    return np.argsort(-scores, kind="stable")[:count]
