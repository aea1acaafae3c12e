"""Turns the methods that a user asked for into maps, one batch at a time."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from regard.attribution.custom import adapt
from regard.attribution.ensembles import noisy_moments
from regard.attribution.methods import BuiltIns, Method, MethodSettings
from regard.attribution.names import check_methods
from regard.data.images import Sample
from regard.data.maps import merge_channels
from regard.data.seeds import stream
from regard.errors import RegardError, UnsuitedMethodError
from regard.nn.runner import Runner
from regard.nn.user_code import load_object


class Explainer:
    """With `methods` None, it runs the defaults that suit the model, and lists the others in `unsuited`."""

    def __init__(self, runner: Runner, methods: Any, settings: MethodSettings) -> None:
        self._runner, self._settings = runner, settings
        self._built_ins = BuiltIns(runner, settings)
        self._plan, own = check_methods(methods)
        self.own: dict[str, Method] = {
            name: adapt(name, load_object(spec)[0] if isinstance(spec, str) else spec, runner.model)
            for name, spec in own.items()
        }
        self._bases = dict(self.own)
        self.unsuited: dict[str, str] = {}
        for name, (base, _) in list(self._plan.items()):
            try:
                self._bases[base] = self._bases.get(base) or self._built_ins.get(base)
            except UnsuitedMethodError as error:
                if methods is not None:
                    raise
                self.unsuited[name] = str(error)
                del self._plan[name]
        self.names = list(self._plan)

    @property
    def layer_name(self) -> str | None:
        return self._built_ins.layer_name

    def __call__(self, samples: Sequence[Sample], targets: np.ndarray) -> dict[str, list[np.ndarray]]:
        """An (H, W) map of each sample by each method. The samples share a shape and fit in one batch."""
        inputs = self._runner.inputs(samples)
        classes = torch.tensor(targets, device=inputs.device)
        made: dict[tuple[str, str | None], torch.Tensor] = {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Setting forward, backward hooks|Setting backward hooks")  # Captum's
            for base, method in self._bases.items():
                kinds = {kind for wanted, kind in self._plan.values() if wanted == base}
                if None in kinds:
                    made[base, None] = method(inputs.detach(), classes).detach().cpu()
                if kinds - {None}:
                    made |= {
                        (base, kind): maps for kind, maps in self._ensembles(base, samples, inputs, classes).items()
                    }
        return {name: self._finished(name, made[key], samples) for name, key in self._plan.items()}

    def _ensembles(self, base: str, samples: Sequence[Sample], inputs: Any, classes: Any) -> dict[Any, torch.Tensor]:
        spread = float(self._runner.model.std.mean())
        counts, noise = zip(*(self._settings.ensemble(base, sample.span / spread) for sample in samples), strict=True)
        streams = [stream(self._settings.seed, sample.key, "ensemble") for sample in samples]
        batch_size = self._runner.batch_size(samples[0].shape)
        return noisy_moments(self._bases[base], inputs, classes, streams, noise, counts[0], batch_size)

    def _finished(self, name: str, maps: torch.Tensor, samples: Sequence[Sample]) -> list[np.ndarray]:
        merged = [merge_channels(values, self._settings.channels) for values in maps.float().numpy()]
        for sample, values in zip(samples, merged, strict=True):
            if not np.isfinite(values).all():
                raise RegardError(
                    f"The {name} map of image {sample.id!r} holds NaN or infinite values. Check the method, and the "
                    "model's gradients; in half precision they overflow easily."
                )
        return merged
