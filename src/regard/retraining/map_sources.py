"""The maps that rank each image's pixels: explanations of the model, saved maps, and controls."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from regard.attribution.explainer import Explainer
from regard.attribution.methods import MethodSettings
from regard.attribution.names import ENSEMBLES, name_methods
from regard.data.images import Sample
from regard.data.map_files import MapsWriter
from regard.data.results import StageProgress
from regard.data.seeds import digest
from regard.data.shared_work import Job
from regard.errors import RegardError, some_of
from regard.faithfulness.controls import CONTROLS, control_map
from regard.faithfulness.supplied import PairedMaps
from regard.nn.classifier import Classifier, evaluating
from regard.nn.runner import Runner
from regard.nn.user_code import describe_code
from regard.retraining.examples import MapsOf
from regard.retraining.stock import Stock

DEFAULT_METHODS = ("gradcam", "ig")
DEFAULT_CONTROLS = ("random", "center")


class MapSources:
    """Explanations are saved in `folder`, under names that change with anything that they depend on."""

    def __init__(
        self, stock: Stock, methods: Any, maps: dict[str, Any], controls: bool, target: Any, settings: MethodSettings
    ) -> None:
        self._stock, self._target, self._settings = stock, target, settings
        asked = name_methods((() if maps else DEFAULT_METHODS) if methods is None else methods)
        named = [name for name, method in asked.items() if isinstance(method, str) and method in CONTROLS]
        self.controls = [name for name in CONTROLS if name in named or (controls and name in DEFAULT_CONTROLS)]
        self.methods = {name: method for name, method in asked.items() if name not in named}
        self._saved = PairedMaps(maps, stock.images, stock.spec, settings.channels, stock.rows)
        self.names = [*self.methods, *self._saved.names, *self.controls]
        if taken := [name for name in self.names[: -len(self.controls) or None] if name in CONTROLS and self.controls]:
            raise RegardError(f"{some_of(taken)} is the name of a control. Rename the map, or turn the controls off.")
        if twice := set(self.methods) & set(self._saved.names):
            raise RegardError(f"{some_of(twice)} names both a method and saved maps. Give the maps another name.")
        if not self.names:
            raise RegardError("There is nothing to score. Give at least one method or map.")
        self.keys = {name: digest(name, settings.seed) for name in self.controls}
        self.keys |= {name: self._content(name) for name in self._saved.names}
        self.files: dict[str, Path] = {}

    def _content(self, name: str) -> str:
        batches = self._stock.batches(self._stock.rows)
        return digest([digest(values) for samples in batches for values in self._saved.on_input(name, samples)])

    def explainer(self, model: Classifier, names: Any = None) -> tuple[Runner, Explainer]:
        runner = Runner(model, self._stock.images)
        runner.targets([runner.example], self._target)
        return runner, Explainer(runner, {name: self.methods[name] for name in names or self.methods}, self._settings)

    def place(self, folder: Path, model: Classifier, *about: str) -> None:
        """Name the files. `model` may still be untrained: it shows that the methods suit it, and `about` says which."""
        with evaluating(model):
            _, explainer = self.explainer(model)
        settings = self._described = replace(self._settings, layer=self._settings.layer and explainer.layer_name)
        for name in self.methods:
            code = [describe_code(self.methods[each]) for each in self._family(name) if each in explainer.own]
            self.keys[name] = digest(
                *about, name, code, describe_code(self.methods[name]), settings, np.asarray(self._target)
            )
            self.files[name] = folder / f"maps-{self.keys[name]}.npz"

    def describe(self) -> dict[str, Any] | None:
        target = self._target if np.ndim(self._target) == 0 else "given for each image"
        return {**vars(self._described), "target": target} if self.methods else None

    def _family(self, name: str) -> list[str]:
        """A method and its ensembles, which share their noisy passes."""
        suffix = re.compile(f"-({'|'.join(ENSEMBLES)})$")
        return [other for other in self.methods if suffix.sub("", other) == suffix.sub("", name)]

    def families(self) -> list[list[str]]:
        return [family for name in self.methods if (family := self._family(name))[0] == name]

    def jobs(self, model: Callable[[], Classifier], progress: StageProgress) -> list[Job]:
        return [
            Job([self.files[name] for name in family], partial(self._explain, model, family, progress))
            for family in self.families()
        ]

    def _explain(self, model: Callable[[], Classifier], names: list[str], progress: StageProgress) -> None:
        stock, done = self._stock, 0
        self.files[names[0]].parent.mkdir(parents=True, exist_ok=True)
        writers = {name: MapsWriter(self.files[name]) for name in names}
        with evaluating(model()):
            runner, explainer = self.explainer(model(), names)
            for samples in stock.batches(stock.rows, runner.batch_size(stock.example.shape)):
                classes = runner.targets(samples, self._target)
                for name, maps in explainer(samples, classes).items():
                    for sample, values, explained in zip(samples, maps, classes.tolist(), strict=True):
                        writers[name].add(sample.id, values, explained, sample.view)
                done += len(samples)
                progress(f"Explaining by {', '.join(names)}", done, len(stock.rows))
        for writer in writers.values():
            writer.save(done)

    def maps_of(self, name: str) -> MapsOf:
        stock = self._stock
        if name in self.controls:
            return partial(_controls, name, self._settings.seed)
        made = {name: self.files[name]} if name in self.files else None
        return partial(
            (PairedMaps(made, stock.images, stock.spec, "sum", stock.rows) if made else self._saved).on_input, name
        )


def _controls(name: str, seed: int, samples: Sequence[Sample]) -> list[np.ndarray]:
    return [control_map(name, sample, seed) for sample in samples]
