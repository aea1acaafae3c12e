"""The audit's work on one batch of images: explain, score, and check the maps."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from regard.attribution.explainer import Explainer
from regard.attribution.methods import MethodSettings
from regard.attribution.sanity import likeness, randomized
from regard.data.contents import content_digest
from regard.data.framing import Shape
from regard.data.images import ImageSet, Sample
from regard.data.seeds import digest, shuffled
from regard.errors import RegardError, some_of
from regard.faithfulness.controls import CONTROLS
from regard.faithfulness.fill_keys import probe_fill
from regard.faithfulness.imputers import Imputer
from regard.faithfulness.scorer import Explained, Scorer
from regard.faithfulness.settings import RoadSettings
from regard.faithfulness.supplied import SuppliedMaps, name_maps
from regard.nn.classifier import Classifier
from regard.nn.runner import Runner, default_target
from regard.nn.user_code import describe_code
from regard.workflows.audit_gaze import AuditGaze
from regard.workflows.audit_reader import AuditReader
from regard.workflows.code_probes import own_code, probe
from regard.workflows.with_gaze import with_gaze

SANITY_IMAGES = 4
_IMAGES_PER_BATCH = 1 / 8  # each image becomes dozens of passes, and small steps make stopping prompt


@dataclass(frozen=True)
class AuditPlan:
    """What the user asked for."""

    methods: Any
    maps: Any
    gaze: Any
    reader: Any
    target: Any
    explaining: MethodSettings
    removing: RoadSettings
    imputer: Imputer
    batch_size: int | None
    limit: int | None


class AuditJob:
    """Use inside `evaluating(model)`."""

    def __init__(self, model: Classifier, images: ImageSet, plan: AuditPlan) -> None:
        self.model, self.images, self.plan = model, images, plan
        passes = len(images) * (1 + len(CONTROLS)) * len(plan.removing.cuts)
        self.runner = Runner(model, images, plan.batch_size, passes)
        maps, viewed = with_gaze(name_maps(plan.maps), plan.gaze, images)
        self.gaze = None if plan.gaze is None else AuditGaze(maps)
        order = np.array(shuffled(images.ids, plan.removing.seed))
        self.wanted = order[np.isin(order, viewed)]
        self.without_gaze = len(images) - len(self.wanted)
        self.reader = None if plan.reader is None else AuditReader(plan.reader, images, self.runner.class_names)
        if self.reader:
            self.wanted = self.wanted[np.isin(self.wanted, self.reader.positions)]
            if not len(self.wanted):
                raise RegardError("No image has both gaze and a place in the reader's study. Audit them separately.")
        self.supplied = SuppliedMaps(maps, images, self.runner, plan.removing.channels, self.wanted[: plan.limit])
        self.explainer = Explainer(self.runner, plan.methods, plan.explaining)
        if twice := set(self.explainer.names) & set(self.supplied.names):
            raise RegardError(f"{some_of(twice)} names both a method and saved maps. Give the maps another name.")
        names = [*self.explainer.names, *self.supplied.names]
        if self.reader and not names:
            raise RegardError("The reader has nothing to read. Give at least one method or map.")
        self.scorer = Scorer(self.runner, images, names, plan.removing, plan.imputer)
        self._target = default_target(plan.target, plan.removing.preset)
        self.runner.targets([self.runner.example], self._target)  # a bad target is refused as such, and at once

    def step_size(self, shape: Shape) -> int:
        return max(1, int(self.runner.batch_size(shape) * _IMAGES_PER_BATCH))

    def settings(self) -> dict[str, Any]:
        explaining = asdict(replace(self.plan.explaining, layer=self.explainer.layer_name))
        target = self._target if np.ndim(self._target) == 0 else "given for each image"
        return {"methods": self.scorer.names, "target": target, **explaining, **asdict(self.plan.removing)}

    def fingerprint(self) -> dict[str, Any]:
        """All that a score depends on, apart from the image's own data."""
        settings = self.settings() | {
            "methods": [self.scorer.names, own_code(self.plan.methods)],
            "gaze": self.gaze and self.gaze.reference.fingerprint(),
            "reader": self.reader and self.reader.fitted.fingerprint(),
        }
        return {"model": self.model.fingerprint(), **settings, "imputer": describe_code(self.plan.imputer.fill)}

    def inputs_digest(self, sample: Sample) -> str:
        """Of the image's own data: pixels, label, group, target and saved maps."""
        saved = [part[0] for method in self.supplied([sample], np.array([-1])).values() for part in method]
        group = None if self.images.groups is None else self.images.groups[sample.index]
        target = int(self._target[sample.index]) if np.ndim(self._target) else None
        return digest(sample.key, self.runner.label_index(sample.label), group, target, *map(np.asarray, saved))

    def probes(self, sample: Sample) -> dict[str, np.ndarray]:
        own_fill = callable(self.plan.imputer.fill)
        filled = {"the imputer": probe_fill(self.plan.imputer, sample)} if own_fill else {}
        return probe(self.runner, self.explainer, sample, filled)

    def explain(self, samples: Sequence[Sample], predicted: np.ndarray) -> tuple[dict[str, Explained], np.ndarray]:
        classes = self.runner.targets(samples, self._target, predicted)
        classes = self.supplied.common_targets(samples, classes, chosen=self.plan.target is not None)
        made = {name: Explained(maps, classes) for name, maps in self.explainer(samples, classes).items()}
        return made | self.supplied(samples, classes), classes

    def run(self, samples: Sequence[Sample]) -> tuple[list[dict[str, Any]], dict[str, Explained]]:
        """A record for each sample, and their maps."""
        clean = self.scorer.classify(samples)
        explained, classes = self.explain(samples, clean.argmax(axis=1))
        scores = self.scorer.score(samples, clean, explained, classes)
        records: list[dict[str, Any]] = [
            {"content": content_digest(self.images, sample.index), "road": vars(found)}
            for sample, found in zip(samples, scores, strict=True)
        ]
        if self.gaze:
            for n, record in enumerate(records):
                record["gaze"] = self.gaze.compare(samples[n], {name: made.maps[n] for name, made in explained.items()})
        if self.reader:
            for n, record in enumerate(records):
                record["reader"] = self.reader.read(samples[n], n, explained, scores[n])
        if self.explainer.names and (checked := [sample for sample in samples if sample.id in self._first_images]):
            for record, sanity in zip(records, self._sanity(checked, classes[: len(checked)], explained), strict=False):
                record["sanity"] = sanity
        return records, explained

    @cached_property
    def _first_images(self) -> set[str]:
        """Those of the sanity check, whichever process comes to them. They lead their batch."""
        readable = self.images.batches(self.model.spec, lambda _: 1, {}, self.wanted.tolist())
        return {sample.id for (sample,) in islice(readable, SANITY_IMAGES)}

    def _sanity(self, samples: Sequence[Sample], classes: np.ndarray, trained: Mapping[str, Explained]) -> list[Any]:
        if not any(weights.ndim > 1 for weights in self.model.parameters()):
            return []
        with randomized(self.model.module, self.plan.removing.seed):
            try:
                runner = Runner(self.model, self.images, self.plan.batch_size)
                untrained = Explainer(runner, self.plan.methods, self.plan.explaining)(samples, classes)
            except RegardError:  # random weights can overflow or leave no gradient; the report then has no check
                return []
        return [
            {name: likeness(trained[name].maps[n], maps[n]) for name, maps in untrained.items() if name in trained}
            for n in range(len(samples))
        ]
