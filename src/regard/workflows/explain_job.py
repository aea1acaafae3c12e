"""The work of `save_explanations` on one batch of images, and the joining of the batches."""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from regard.attribution.explainer import Explainer
from regard.attribution.methods import MethodSettings
from regard.data.files import file_stems, replacing, save_arrays, save_jpeg
from regard.data.framing import Shape
from regard.data.images import ImageSet, Sample
from regard.data.map_files import MapsWriter
from regard.data.results import ResultFolder
from regard.data.seeds import digest
from regard.errors import RegardError, some_of
from regard.nn.runner import Runner, default_target
from regard.render.overlays import display_limits, overlay, picture
from regard.workflows.code_probes import own_code, probe
from regard.workflows.image_work import Record


class ExplainJob:
    """Use inside `evaluating(model)`. Each batch's maps and overlays wait in the folder `work`."""

    def __init__(
        self,
        runner: Runner,
        images: ImageSet,
        methods: Any,
        target: Any,
        settings: MethodSettings,
        overlays: bool,
        work: Path,
    ) -> None:
        self.runner, self.images, self.explainer = runner, images, Explainer(runner, methods, settings)
        self._methods, self._settings, self._overlays, self._work = methods, settings, overlays, work
        self._target, self._stems = default_target(target, settings.preset), file_stems(list(images.ids))
        _check_names(self.explainer.names)
        runner.targets([runner.example], self._target)  # a bad target is refused as such, and at once
        self.archives = [f"{name}.npz" for name in self.explainer.names]

    def step_size(self, shape: Shape) -> int:
        return self.runner.batch_size(shape)

    def settings(self) -> dict[str, Any]:
        found = {"methods": self.explainer.names, "layer": self.explainer.layer_name, "target": self._target}
        return vars(self._settings) | found

    def fingerprint(self) -> dict[str, Any]:
        made_by = {"model": self.runner.model.fingerprint(), "code": own_code(self._methods)}
        return made_by | self.settings() | {"images": digest(list(self.images.ids)), "overlays": self._overlays}

    def inputs_digest(self, sample: Sample) -> str:
        return digest(sample.key, sample.label)

    def probes(self, sample: Sample) -> dict[str, np.ndarray]:
        return probe(self.runner, self.explainer, sample, {})

    def run(self, samples: list[Sample]) -> list[Record]:
        classes, file = self.runner.targets(samples, self._target), f"run-{uuid.uuid4().hex}.npz"
        maps = self.explainer(samples, classes)
        arrays = {f"maps-{name}": values for name, values in maps.items()}
        save_arrays(self._work / file, {**arrays, "views": [sample.view for sample in samples]})
        for name, values in maps.items() if self._overlays else ():
            for sample, single in zip(samples, values, strict=True):
                self._draw(sample, name, single)
        return [{"file": file, "at": s.index, "target": target} for s, target in zip(samples, classes, strict=True)]

    def _overlay_name(self, position: int, method: str) -> str:
        return f"overlays/{method}/{self._stems[position]}.jpg"

    def _waiting(self, position: int, method: str) -> Path:
        return self._work / f"run-{self._overlay_name(position, method)}"

    def _draw(self, sample: Sample, method: str, values: np.ndarray) -> None:
        with replacing(self._waiting(sample.index, method)) as draft:
            save_jpeg(overlay(picture(sample.pixels, display_limits(sample.pixels)), values), draft, 92)

    def _maps(self, records: Iterable[Record], method: str) -> Iterator[tuple[Record, np.ndarray, np.ndarray]]:
        for file, batch in groupby(records, lambda record: record["file"]):
            with np.load(self._work / file) as arrays:
                yield from zip(batch, arrays[f"maps-{method}"], arrays["views"], strict=True)

    def save(self, records: Callable[[], Iterable[Record]], folder: ResultFolder) -> None:
        for method, archive in zip(self.explainer.names, self.archives, strict=True):
            writer, count = MapsWriter(folder.file(archive)), 0
            for record, values, view in self._maps(records(), method):
                writer.add(record["image"], values, record["target"], view)
                count += 1
                if self._overlays and not self._waiting(record["at"], method).exists():  # a failed save took it
                    self._draw(self.images.load(record["at"], self.runner.model.spec), method, values)
            writer.save(count)
        for record in records() if self._overlays else ():
            for method in self.explainer.names:
                self._waiting(record["at"], method).replace(folder.file(self._overlay_name(record["at"], method)))


def _check_names(names: list[str]) -> None:
    if not names:
        raise RegardError("There is nothing to explain with. Give at least one method.")
    if unfit := [name for name in names if not re.fullmatch(r"\w[\w+.\- ]*", name)]:
        raise RegardError(f"{some_of(unfit)} cannot name a file. Name the method with letters, digits and dashes.")
