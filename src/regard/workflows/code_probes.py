"""Notices that a user's own code no longer behaves as it did, which its source cannot tell."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from regard.attribution.explainer import Explainer
from regard.attribution.names import name_methods
from regard.data.arrays import to_numpy
from regard.data.images import Sample
from regard.nn.runner import Runner
from regard.nn.user_code import describe_code

_PROBED, _TOLERANCE = 8, 5e-3


def own_code(methods: Any) -> dict[str, Any]:
    """The source of the methods that are the user's."""
    return {name: describe_code(method) for name, method in name_methods(methods or ()).items() if method != name}


def probe(
    runner: Runner, explainer: Explainer, sample: Sample, more: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A few numbers from the model and each of the user's methods on one image, and from `more` outputs."""
    clean = runner.probabilities(sample.pixels[None])
    found = {"the model": np.sort(clean[0])[-_PROBED:], **more}
    for name, method in explainer.own.items():
        inputs = runner.inputs([sample])
        found[name] = to_numpy(method(inputs, torch.from_numpy(clean.argmax(axis=1)).to(inputs.device)))
    weights = np.random.default_rng(0).standard_normal
    return {name: weights((_PROBED, values.size), np.float32) @ values.ravel() for name, values in found.items()}


def changed_code(probes: Callable[[], Mapping[str, Any]], earlier: Mapping[str, Any]) -> list[str]:
    """Code that is random each time is passed."""

    def differ(first: Any, second: Any) -> bool:
        return bool(np.abs(np.subtract(first, second)).max() > _TOLERANCE * np.abs(first).max())

    now, again = (probes() if earlier else {} for _ in range(2))
    return [name for name in earlier if not differ(now[name], again[name]) and differ(now[name], earlier[name])]
