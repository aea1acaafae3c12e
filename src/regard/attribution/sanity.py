"""The weight-randomization check of Adebayo et al. (2018): a map that survives it does not describe the model."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from regard.stats.ranks import spearman


@contextmanager
def randomized(module: nn.Module, seed: int) -> Iterator[None]:
    """Swap every weight matrix for noise of the same scale, and put the very same tensors back afterwards.

    A copy would not do: users' Captum and grad-cam objects are bound to the model itself.
    """
    generator = torch.Generator().manual_seed(seed)
    kept = [(weights, weights.data) for weights in module.parameters() if weights.ndim > 1]
    try:
        for weights, values in kept:
            weights.data = torch.randn(values.shape, generator=generator).to(values) * values.square().mean().sqrt()
        yield
    finally:
        for weights, values in kept:
            weights.data = values


def likeness(trained: np.ndarray, untrained: np.ndarray) -> float:
    """The rank correlation of two maps or of their magnitudes, whichever is higher. 0 if either is constant."""
    both = [spearman(trained, untrained), spearman(np.abs(trained), np.abs(untrained))]
    return float(np.nan_to_num(both).max())
