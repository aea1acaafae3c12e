"""Tells one imputer from another, where a function's source does not say what it closes over."""

import numpy as np

from regard.data.images import Sample
from regard.data.seeds import digest
from regard.faithfulness.imputers import Imputer
from regard.nn.user_code import describe_code


def probe_fill(imputer: Imputer, sample: Sample) -> np.ndarray:
    """Its fill of a fixed pattern of stripes."""
    return imputer.fill_samples([sample], [np.indices(sample.shape).sum(axis=0) % 7 < 4], 0)


def imputer_key(imputer: Imputer, example: Sample) -> str:
    """A function's fill of the example counts too, if it is repeatable."""
    if not callable(imputer.fill):
        return digest(imputer.name, imputer.noise if imputer.fill == "linear" else 0)
    first, second = (probe_fill(imputer, example) for _ in range(2))
    weights = getattr(imputer.fill, "fingerprint", None)
    return digest(weights or (describe_code(imputer.fill), np.array_equal(first, second) and digest(first)))
