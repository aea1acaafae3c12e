"""Chooses and draws the report's examples: the leading method's best and worst cases."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regard.data.images import Sample
from regard.faithfulness.controls import control_map
from regard.faithfulness.ranking import removal_masks
from regard.faithfulness.records import ImageScores
from regard.faithfulness.result import RoadResult, gaps_of
from regard.faithfulness.scorer import Explained
from regard.reader.readings import misleading_example
from regard.render.overlays import display_limits, overlay, picture
from regard.render.page import Example, Tile, number
from regard.workflows.audit_job import AuditJob
from regard.workflows.audit_reader import as_shown
from regard.workflows.audit_result import Audit
from regard.workflows.with_gaze import GAZE

_CASES_AT_EACH_END = 2
_GAZE_CASES = 4
_FRACTIONS_SHOWN = 3


def _ends(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the best and of the worst cases."""
    ranked = np.argsort(-gaps, kind="stable")
    best = min(_CASES_AT_EACH_END, (len(ranked) + 1) // 2)
    return ranked[:best], ranked[best:][::-1][:_CASES_AT_EACH_END]


class Gallery:
    """Keeps the maps of only those images that may still be shown, so memory stays flat and stopping is prompt."""

    def __init__(self, job: AuditJob) -> None:
        self._job = job
        self._kept: dict[str, tuple[np.ndarray, dict[str, np.ndarray]]] = {}

    def consider(self, records: Sequence[Mapping[str, Any]], explained: Mapping[str, Explained]) -> None:
        for n, record in enumerate(records):
            gaps = gaps_of(record["road"]["probability"], self._job.plan.removing)[: len(explained)]
            with_people = record.get("gaze", {}).get("scores", {})
            closeness = [with_people.get(name, {}).get("cc", np.inf) for name in explained]
            maps = {name: method.maps[n].copy() for name, method in explained.items()}
            self._kept[record["road"]["image"]] = np.concatenate([-gaps, gaps, closeness]), maps
        lowest = np.argsort([criteria for criteria, _ in self._kept.values()], axis=0)[:_GAZE_CASES]
        self._kept = {image: kept for at, (image, kept) in enumerate(self._kept.items()) if at in lowest}

    def maps_of(self, record: ImageScores) -> tuple[Sample, dict[str, np.ndarray]]:
        job = self._job
        sample = job.images.load(job.images.ids.index(record.image), job.model.spec)
        if record.image in self._kept:
            return sample, self._kept[record.image][1]
        explained, _ = job.explain([sample], np.array([record.predicted]))
        return sample, {name: method.maps[0] for name, method in explained.items()}

    def all_examples(self, audit: Audit) -> tuple[list[Example], ...]:
        return self.examples(audit.road), self.gaze_examples(audit), self.reader_examples(audit)

    def examples(self, result: RoadResult) -> list[Example]:
        leader = next((name for name in result.summary.index if name in result.methods), result.summary.index[0])
        best, worst = _ends(result.gaps[leader].to_numpy())
        cases = [("Best case", at) for at in best] + [("Worst case", at) for at in worst]
        return [self._example(result, leader, kind, result.records[at]) for kind, at in cases]

    def gaze_examples(self, audit: Audit) -> list[Example]:
        """The images where the method that is closest to people overall is furthest from them."""
        methods = [name for name in audit.road.methods if audit.gaze and name in audit.gaze.summary.index]
        if not (audit.gaze and methods):
            return []
        closest, examples = audit.gaze.summary.loc[methods, "cc"].idxmax(), []
        for image in audit.gaze.most_different(closest, _GAZE_CASES)["image"]:
            record = audit.road.records[audit.road.gaps.index.get_loc(image)]
            sample, maps = self.maps_of(record)
            photo = picture(sample.pixels, display_limits(sample.pixels))
            cc = audit.gaze.scores[audit.gaze.scores["image"] == image].set_index("method")["cc"]
            tiles = [Tile(photo, "The model's input"), Tile(overlay(photo, maps[GAZE]), "People")]
            tiles += [Tile(overlay(photo, maps[name]), f"{name}: CC {number(cc[name])}") for name in methods]
            examples.append(Example(image, _about(audit.road, record), [tiles]))
        return examples

    def reader_examples(self, audit: Audit) -> list[Example]:
        """The maps that would mislead people most."""
        if not (audit.reader and self._job.reader):
            return []
        examples = []
        for case in audit.reader.worst_cases():
            sample, maps = self.maps_of(audit.road.records[audit.road.gaps.index.get_loc(case.image)])
            photo = picture(sample.pixels, display_limits(sample.pixels))
            shown = as_shown(maps[case.method], sample)
            examples.append(misleading_example(case, self._job.reader.stimulus(sample), shown, photo))
        return examples

    def _example(self, result: RoadResult, leader: str, kind: str, record: ImageScores) -> Example:
        sample, maps = self.maps_of(record)
        settings, limits = result.settings, display_limits(sample.pixels)
        photo = picture(sample.pixels, limits)
        gaps = result.gaps.loc[record.image]
        shown = [name for name in result.summary.index if name in maps]
        overlays = [Tile(overlay(photo, maps[name]), f"{name}: gap {number(gaps[name])}") for name in shown]

        steps = np.unique(np.linspace(0, len(settings.fractions) - 1, _FRACTIONS_SHOWN).round().astype(int))
        cuts = [(order, settings.fractions[step]) for order in ("morf", "lerf") for step in steps]
        ranking = maps[leader] if leader in maps else control_map(leader, sample, settings.seed)
        masks = removal_masks(ranking, cuts, self._job.scorer.tie_break(sample))
        method = result.names.index(leader)
        imputed = [
            Tile(
                picture(pixels, limits),
                f"{'Top' if cut[0] == 'morf' else 'Bottom'} {cut[1]:.0%} removed: "
                f"p\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{record.probability[method, settings.cuts.index(cut)]:.2f}",
            )
            for cut, pixels in zip(cuts, self._job.scorer.fill([sample] * len(cuts), list(masks)), strict=True)
        ]

        about = _about(result, record)
        return Example(
            f"{kind} for {leader}: {record.image}", about, [[Tile(photo, "The model's input"), *overlays], imputed]
        )


def _about(result: RoadResult, record: ImageScores) -> str:
    label = "" if record.label is None else f" Label: {result.class_name(record.label)}."
    return f"Predicted: {result.class_name(record.predicted)} (p = {record.confidence:.2f}).{label}"
