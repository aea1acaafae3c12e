"""Rank correlation."""

from typing import Any

import numpy as np
import pandas as pd


def spearman(first: Any, second: Any) -> float:
    """Spearman's correlation, with ties given their mean rank. NaN if either side is constant."""
    return float(pd.DataFrame({"a": np.ravel(first), "b": np.ravel(second)}).corr("spearman").to_numpy()[0, 1])
