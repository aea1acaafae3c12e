"""Trains a network's new layers on the cached features of its frozen backbone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from regard.data.seeds import digest
from regard.data.splits import Split
from regard.guidance.gat import GazeCrops
from regard.guidance.guide_maps import GuideMaps
from regard.guidance.recipes import Variant
from regard.guidance.workbench import Workbench
from regard.nn.backbone import resized
from regard.nn.gaze_head import GAZE_SIDE, gaze_loss, unit_range
from regard.nn.networks import GuidedNet, Network, ZoomNet, known_or_predicted
from regard.nn.probe import ProbeTask, fit_probe
from regard.nn.training import PairTask, Schedule, fit, in_batches

GAZE_SCHEDULE = Schedule(14, 32, 3e-3, weight_decay=0.05)
_ROWS_AT_ONCE = 256
_FEWEST_GAZE_STEPS = 200


class FrozenTrainer:
    def __init__(
        self, bench: Workbench, network: Network, maps: GuideMaps | None, label: str, *, refit: bool = True
    ) -> None:
        self._bench, self._maps, self._label, self._refit = bench, maps, label, refit
        self._network: Any = network
        self._design = network.architecture
        self._store = bench.features(self._design)

    def _cached(self, keys: Sequence[Any], make: Callable[[np.ndarray], Tensor], **options: bool) -> Any:
        named = [(self._design.spec.framing, *key) for key in keys]
        return self._store.get(named, make, self._bench.stage(f"{self._label}: features"), **options)

    def _whole(self, rows: np.ndarray) -> Any:
        def make(positions: np.ndarray) -> Tensor:
            pixels, _ = self._bench.photos(self._design).batch(rows[positions])
            return self._bench.normalized(resized(pixels, self._design.size), self._design)

        return self._cached([(int(row), "whole") for row in rows], make, grids=self._design.kind != "plain")

    def grids(self, rows: np.ndarray) -> Tensor:
        return self._store.grids(self._whole(rows))

    def fit_gaze_head(self, split: Split, seed: int) -> pd.DataFrame:
        assert self._maps
        self._whole(np.concatenate([split.train, split.val]))
        train, val = (rows[self._maps.present(rows)] for rows in (split.train, split.val))
        both = np.concatenate([train, val])
        targets = dict(zip(both.tolist(), self._maps.cut(both, GAZE_SIDE), strict=True))
        steps = -(-len(train) // GAZE_SCHEDULE.batch_size)
        schedule = replace(GAZE_SCHEDULE, epochs=max(GAZE_SCHEDULE.epochs, _FEWEST_GAZE_STEPS // steps))

        def pairs(rows: np.ndarray) -> tuple[Tensor, Tensor]:
            grids = self.grids(rows)
            return grids, torch.stack([targets[row] for row in rows]).to(grids.device)

        task = PairTask(pairs, lambda head, grids, maps: gaze_loss(head(grids), maps), train, val, _ROWS_AT_ONCE)
        progress = self._bench.stage(f"{self._label}: gaze head")
        return fit(self._network.gaze_head, task, schedule, seed=seed, progress=progress)

    @torch.no_grad()
    def _views(self, rows: np.ndarray, known: bool) -> Tensor:
        """The features that the network's head takes."""
        network, whole = self._network, self._whole(rows)
        if not isinstance(network, GuidedNet):
            return self._store.pooled(whole)
        maps = in_batches(lambda part: network.predict_gaze(self.grids(part)).exp(), rows, _ROWS_AT_ONCE)
        views = [
            whole,
            *(self._zoomed(rows, maps) if isinstance(network, ZoomNet) else [self._masked(rows, maps, known)]),
        ]

        def joined(part: np.ndarray) -> Tensor:
            found = ([view[at] for at in part] for view in views)
            return network.joined(
                [(self._store.grids(each), self._store.pooled(each)[:, 0]) for each in found], maps[part]
            )

        return in_batches(joined, np.arange(len(rows)), _ROWS_AT_ONCE)

    def _zoomed(self, rows: np.ndarray, maps: Tensor) -> list[Any]:
        def window(boxes: Tensor) -> Any:
            def make(at: np.ndarray) -> Tensor:
                crops = self._bench.photos(self._design).crops(rows[at], boxes[at].tolist())
                return self._bench.normalized(self._network.zoomed(crops), self._design)

            keys = [(int(row), *box) for row, box in zip(rows, boxes.tolist(), strict=True)]
            return self._cached(keys, make, grids=True, half=True)

        return [window(boxes) for boxes in self._network.windows(maps, [2 * self._design.size] * 2).unbind(dim=1)]

    def _masked(self, rows: np.ndarray, predicted: Tensor, known: bool) -> Any:
        def masks(at: np.ndarray) -> Tensor:
            given = self._maps.cut(rows[at], self._design.size).to(predicted) if known and self._maps else None
            return known_or_predicted(given, predicted[at])

        def make(at: np.ndarray) -> Tensor:
            return self._network.second_views(self._bench.inputs(self._design, rows[at]), masks(at))[0]

        return self._cached(
            [(int(row), digest(masks(np.array([at])).cpu().numpy())) for at, row in enumerate(rows)], make
        )

    def _with_crops(self, rows: np.ndarray, whole: Tensor) -> tuple[Tensor, Tensor]:
        """GAT: the crops are further views, which together weigh as one."""
        assert self._maps
        recipe, maps, design = self._bench.recipe, self._maps, self._design
        count, present = sum(recipe.crops.counts), maps.present(rows)
        viewed = rows[present]

        def make(at: np.ndarray) -> Tensor:
            guides = functional.threshold(unit_range(maps.cut(viewed[at], design.size)), recipe.map_threshold or 0, 0)
            return GazeCrops(recipe.crops)(self._bench.inputs(design, viewed[at]), guides).flatten(0, 1)

        keys = [(int(row), "crops", digest(maps.cut(np.array([row]), GAZE_SIDE).numpy())) for row in viewed]
        found = self._store.pooled(self._cached(keys, make), count)
        crops = found.mean(dim=0, keepdim=True).repeat(len(rows), 1, 1)
        crops[present] = found
        weights = np.column_stack([np.ones(len(rows)), np.repeat(present[:, None] / count, count, axis=1)])
        return torch.cat([whole, crops], dim=1), torch.from_numpy(weights).float().to(whole.device)

    def train(self, variant: Variant, split: Split, seed: int, start: Network | None) -> pd.DataFrame:
        """Choose the epoch on the validation images, then fit that many epochs again with them included."""
        network = self._network
        if getattr(network, "gaze_head", None) is not None:
            self.fit_gaze_head(split, seed)
        rows, count = np.concatenate([split.train, split.val]), len(split.train)
        views = self._views(rows, variant.tests_with_maps)
        features, weights = views, views.new_full(views.shape[:2], 1 / views.shape[1])
        if variant.guide == "gat":
            features, weights = self._with_crops(rows, views)
        labels = torch.from_numpy(self._bench.labels[rows]).to(views.device)
        held_out = views[count:], labels[count:]
        history = self._probe(ProbeTask(features[:count], weights[:count], labels[:count], held_out), seed, start)
        if self._refit:
            self._probe(
                ProbeTask(features, weights, labels), seed, start, int(history["epoch"][history["kept"]].item())
            )
        return history

    def _probe(self, task: ProbeTask, seed: int, start: Any, epochs: int | None = None) -> pd.DataFrame:
        zooms = isinstance(self._network, ZoomNet)
        return fit_probe(
            self._network.head,
            task,
            self._bench.recipe.schedule,
            seed=seed,
            tested=task.features.shape[1] if zooms else 1,
            depths=self._store.backbone.depths if zooms else 1,
            start=0 if start is None else start.head.weight.detach().repeat(1, 2) / 2,
            stop_after=epochs,
            progress=self._bench.stage(f"{self._label}: classifier"),
        )

    @torch.no_grad()
    def logits(self, rows: np.ndarray, known: bool) -> Tensor:
        return self._network.head(self._views(rows, known)).mean(dim=1)
