"""Trains variants on splits, each once, with the runs that they depend on."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from safetensors.torch import load_file

from regard.data.files import write_text
from regard.data.map_files import LazyMaps
from regard.data.maps import Maps
from regard.data.seeds import digest
from regard.data.splits import Split
from regard.errors import RegardError
from regard.guidance.finetune import FineTuner
from regard.guidance.frozen import FrozenTrainer
from regard.guidance.guide_maps import GuideMaps
from regard.guidance.recipes import Variant
from regard.guidance.workbench import Workbench
from regard.nn.checkpoints import weights_of
from regard.nn.networks import Network
from regard.nn.saved import save_weights

EXPLAINED_SOURCES = ("gradcam", "ig")
_EXPLAINED_AT_ONCE = 256
_FULL_COVERAGE = 0.98


@dataclass(frozen=True)
class Run:
    variant: Variant
    seed: int
    fold: int
    refit: bool = True  # off for a run that another builds on, whose validation images must stay unseen


class Runs:
    """A finished run is a file in the workbench's folder, so a killed job repeats only the run that it was in.

    The processes of a team go through the runs together, and the first one saves them.
    """

    def __init__(self, bench: Workbench, splits: Mapping[int, list[Split]], sources: Mapping[str, GuideMaps]) -> None:
        self._bench, self._splits, self._sources = bench, splits, sources
        self._explained: dict[tuple[str, Run], GuideMaps] = {}

    def split(self, run: Run) -> Split:
        return self._splits[run.seed][run.fold]

    def _file(self, run: Run, ending: str) -> Any:
        return self._bench.folder / f"run-{digest(run)}{ending}"

    def _trainer(self, run: Run, network: Network, with_maps: bool) -> FrozenTrainer | FineTuner:
        several = sum(map(len, self._splits.values())) > 1
        label = f"{run.variant}" + (f", seed {run.seed}, fold {run.fold + 1}" if several else "")
        maps = self._maps(run) if with_maps else None
        if self._bench.recipe.freeze:
            return FrozenTrainer(self._bench, network, maps, label, refit=run.refit)
        return FineTuner(self._bench, network, maps, label, self._file(run, ".checkpoint.safetensors"))

    def _beneath(self, run: Run, variant: Variant) -> Run:
        """The run that `run` starts from or takes its maps from. Only frozen runs are refitted at all."""
        return replace(
            run, variant=variant, refit=not (self._bench.recipe.freeze and run.variant.tests_with_maps) and run.refit
        )

    def _new_network(self, run: Run) -> Network:
        return self._bench.network(self._bench.recipe.architecture(run.variant, self._bench.classes), run.seed)

    def history(self, run: Run) -> pd.DataFrame:
        """Train, unless that is done, and return the learning curves with the kept epoch marked."""
        team = self._bench.team
        if not team.lead(self._file(run, ".json").exists):
            variant, split = run.variant, self.split(run)
            start = (
                self.network(self._beneath(run, replace(variant, guide="gat"))) if variant.guide == "gat+kfn" else None
            )
            if variant.follows_maps and not self._maps(run).present(split.train).any():
                raise RegardError(
                    f"None of the training images has a {variant.source} map. Check that they are named alike."
                )
            if variant.tests_with_maps and not self._covers(run, split.train, split.val):
                variant = replace(variant, guide="kfn-predicted")
            network = self._new_network(run)
            history = self._trainer(run, network, variant.follows_maps).train(variant, split, run.seed, start)
            team.lead(partial(self._save, run, network, history))
        return pd.DataFrame(json.loads(self._file(run, ".json").read_text(encoding="utf-8")))

    def _save(self, run: Run, network: Network, history: pd.DataFrame) -> None:
        frozen = "backbone." if self._bench.recipe.freeze else "\0"
        trained = {name: value for name, value in weights_of(network).items() if not name.startswith(frozen)}
        save_weights(trained, self._file(run, ".safetensors"))
        write_text(self._file(run, ".json"), json.dumps(history.to_dict("list")))
        self._file(run, ".checkpoint.safetensors").unlink(missing_ok=True)

    def network(self, run: Run) -> Network:
        self.history(run)
        network = self._new_network(run)
        network.load_state_dict(load_file(self._file(run, ".safetensors")), strict=False)
        return network

    def has_test_maps(self, run: Run) -> bool:
        return run.variant.tests_with_maps and self._covers(run, *self.split(run))

    def _covers(self, run: Run, *parts: np.ndarray) -> bool:
        """KFN can tell a real map from a predicted one, so where only some images have one, it could learn which."""
        return all(self._maps(run).present(rows).mean() >= _FULL_COVERAGE for rows in parts)

    def test(self, run: Run, known: bool) -> np.ndarray:
        """Class probabilities of the test images. Their maps are read only if `known`."""
        return (
            self._trainer(run, self.network(run), known)
            .logits(self.split(run).test, known)
            .softmax(dim=1)
            .cpu()
            .numpy()
        )

    def _maps(self, run: Run) -> GuideMaps:
        source = run.variant.source
        if source in self._sources:
            return self._sources[source]
        key = source, self._beneath(run, Variant("none"))
        if key not in self._explained:
            self._explained[key] = self._explanations(run)
        return self._explained[key]

    def _explanations(self, run: Run) -> GuideMaps:
        """The unguided model's maps, made when first asked for. They explain its prediction, so no label leaks."""
        from regard.attribution.explain import explain  # Captum is slow to import, and most guides do without it

        bench, method, split = self._bench, run.variant.source, self.split(run)
        model = self.network(self._beneath(run, Variant("none"))).with_preprocessing()
        # Test images get chunks of their own, so that they are explained only for a guide that is tested with maps.
        parts = (np.concatenate([split.train, split.val]), split.test)
        chunks = [chunk for rows in parts for chunk in np.array_split(rows, -(-len(rows) // _EXPLAINED_AT_ONCE))]
        rows, owners = np.concatenate(chunks), [chunk for chunk in chunks for _ in chunk]
        made: dict[int, np.ndarray] = {}

        def read(position: int) -> np.ndarray:
            if rows[position] not in made:
                progress = bench.stage(f"{method} maps")
                chunk = bench.images.subset(owners[position])
                maps = explain(model, chunk, method, channels="abs", progress=progress)[method]
                made.update((row, maps.render(at, (56, 56))) for at, row in enumerate(owners[position]))
            return made[rows[position]]

        maps = Maps(LazyMaps(len(rows), read), ids=[bench.images.ids[row] for row in rows], geometry="input")
        return GuideMaps(maps, bench.images, bench.any_photos)
