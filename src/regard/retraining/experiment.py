"""Runs the cells of a plan. Each is a file named after all that it depends on, so a stale one is never read."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from safetensors.torch import load_file as load_weights
from safetensors.torch import save_file as save_weights

from regard.data.files import replacing
from regard.data.results import Progress, StageProgress
from regard.data.seeds import digest, stream
from regard.data.shared_work import Job, share
from regard.faithfulness.fill_keys import imputer_key
from regard.faithfulness.scorer import Explained, Scorer
from regard.faithfulness.settings import RetrainSettings
from regard.nn.checkpoints import weights_of
from regard.nn.classifier import Classifier, evaluating
from regard.nn.runner import Runner
from regard.retraining.examples import MapsOf
from regard.retraining.map_sources import MapSources
from regard.retraining.plan import Cell, Plan
from regard.retraining.subject import Subject

_FIELDS = ("probability", "correct", "whole", "constant", "predicted", "confidence")


class Experiment:
    def __init__(
        self, subject: Subject, sources: MapSources, plan: Plan, work: Path, seed: int, progress: StageProgress
    ) -> None:
        self.data, self.learner, self._trained = subject
        self.sources, self.plan, self._seed, self._progress = sources, plan, seed, progress
        self._work, self.cells = work, plan.cells(sources.names)
        self._base = digest(self.data.fingerprint(), self.learner.fingerprint(), seed)
        self._model_key = digest(self._base, self._trained and self._trained.fingerprint())
        self._imputer_keys = {name: imputer_key(each, self.data.stock.example) for name, each in plan.imputers.items()}
        sources.place(work, self.stand_in, self._model_key)
        routes = {strategy.retraining for strategy in plan.strategies}
        self.model_is_given = self._trained is not None
        self._needs_whole = not self.model_is_given or "each" in routes

    @cached_property
    def stand_in(self) -> Classifier:
        """A network that works as the model will, before any is trained."""
        return self._trained or self.learner.fresh(self._seed)

    def _file(self, kind: str, *about: object) -> Path:
        return self._work / f"{kind}-{digest(*about)}.safetensors"

    def cell_file(self, cell: Cell) -> Path:
        route, imputer = cell.strategy
        network = self._base if route == "each" else self._model_key
        about = (self._imputer_keys[imputer], self.sources.keys[cell.method], cell.settings.cuts, cell.repeat)
        return self._file("cell", network, route, *about)

    def fingerprint(self) -> str:
        named = [(cell.method, str(cell.strategy), self.cell_file(cell).name) for cell in self.cells]
        images = self.data.stock.images
        return digest(named, [images.ids[row] for row in self.data.split.test], images.groups, self.data.classes)

    def _seed_of(self, repeat: int) -> int:
        return int(stream(self._seed, "training", repeat).integers(2**31))

    def _stage(self, name: str) -> Progress:
        return partial(self._progress, name)

    def _network_job(self, file: Path, train: Callable[[], Classifier]) -> Job:
        def make() -> None:
            started, network = time.perf_counter(), train()
            with replacing(file) as draft:
                save_weights(weights_of(network.module), draft, {"seconds": str(time.perf_counter() - started)})

        return Job([file], make)

    def _loaded(self, job: Job, like: Classifier) -> Classifier:
        like.module.load_state_dict(load_weights(job.files[0]))
        return like.eval()

    @cached_property
    def whole_job(self) -> Job:
        examples, progress = self.data.examples(self.data.stock.pixels), self._stage("Training on whole images")
        train = partial(self.learner.train, examples, self.data.stock, self._seed_of(0), progress=progress)
        return self._network_job(self._file("whole", self._base), train)

    @cached_property
    def whole_network(self) -> Classifier:
        return self._loaded(self.whole_job, self.learner.fresh(self._seed))

    def model(self) -> Classifier:
        return self._trained or self.whole_network

    def tuning_job(self, imputer: str, repeat: int) -> Job:
        def train() -> Classifier:
            examples = self.data.randomly_removed(self.plan.imputers[imputer], repeat)
            progress = self._stage(f"Fine-tuning once, {imputer}")
            return self.learner.tuning().train(examples, self.data.stock, self._seed_of(repeat), self.model(), progress)

        return self._network_job(self._file("tuned", self._model_key, self._imputer_keys[imputer], repeat), train)

    def tunings(self) -> list[tuple[str, int]]:
        tuned = [(cell.strategy.imputer, cell.repeat) for cell in self.cells if cell.strategy.retraining == "once"]
        return list(dict.fromkeys(tuned))

    def first_jobs(self) -> list[Job]:
        return [self.whole_job] if self._needs_whole else []

    def run(self) -> None:
        locks = self._work / "locks"
        share(self.first_jobs(), locks)
        share(
            [*self.sources.jobs(self.model, self._progress), *(self.tuning_job(*each) for each in self.tunings())],
            locks,
        )
        self._cell_jobs = [Job([self.cell_file(cell)], partial(self._run_cell, cell)) for cell in self.cells]
        share(self._cell_jobs, locks)

    def _run_cell(self, cell: Cell) -> None:
        route, imputer = cell.strategy
        # The cells without retraining take no time beside the others, and would spoil the estimate of what is left.
        pairs = zip(self._cell_jobs, self.cells, strict=True)
        jobs = [job for job, other in pairs if (other.strategy.retraining == "each") == (route == "each")]
        self._progress("Retraining" if route == "each" else "Scoring", sum(job.done for job in jobs), len(jobs))
        started, maps_of = time.perf_counter(), self.sources.maps_of(cell.method)
        if route == "each":
            examples = self.data.removed(maps_of, cell.settings.cuts[0], self.plan.imputers[imputer])
            network = self.learner.train(examples, self.data.stock, self._seed_of(cell.repeat))
        elif route == "once":
            network = self._loaded(self.tuning_job(imputer, cell.repeat), self.learner.fresh(self._seed))
        else:
            network = self.model()
        scores = self._score(network, maps_of, cell.settings)
        with replacing(self.cell_file(cell)) as draft:
            save_file(scores, draft, {"seconds": str(time.perf_counter() - started)})

    def _score(self, network: Classifier, maps_of: MapsOf, settings: RetrainSettings) -> dict[str, Any]:
        """ROAD's own pipeline on the test images, always for the true class."""
        stock, test, records = self.data.stock, self.data.split.test, []
        with evaluating(network):
            runner = Runner(network, stock.images, passes=len(test) * len(settings.cuts))
            scorer = Scorer(runner, stock.images, ["map"], settings, self.plan.imputers[settings.imputer])
            for samples in stock.batches(test, runner.batch_size(stock.example.shape)):
                labels = self.data.labels[[sample.index for sample in samples]]
                explained = {"map": Explained(maps_of(samples), labels)}
                # A network that learned from one cut has no use for whole images.
                blind = settings.retraining == "each"
                clean = np.zeros((len(samples), runner.outputs)) if blind else scorer.classify(samples)
                records += scorer.score(samples, clean, explained, labels)
        return {
            name: np.array([getattr(record, name) for record in records]).reshape(len(test), -1) for name in _FIELDS
        }

    def scores(self, cell: Cell) -> dict[str, Any]:
        """Each of a cell's arrays has a row for each test image."""
        return load_file(self.cell_file(cell))

    def whole_scores(self) -> dict[str, Any]:
        """Of the network that was trained on whole images."""
        nothing = replace(self.cells[0].settings, fractions=(0.0,), orders=("morf",), preset=None, retraining="none")
        return self._score(self.whole_network, lambda samples: [sample.pixels[0] for sample in samples], nothing)


def seconds_of(file: Path) -> float:
    with safe_open(file, "np") as opened:
        return float(opened.metadata()["seconds"])
