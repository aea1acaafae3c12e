"""How a new classifier is made and trained for each cell."""

import copy
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.data.images import InputSpec
from regard.data.results import Progress
from regard.data.seeds import digest
from regard.nn.classifier import Classifier, evaluating
from regard.nn.probe import ProbeTask, fit_probe
from regard.nn.runner import Runner
from regard.nn.small import FROM_SCRATCH
from regard.nn.training import NEW_LAYER_BOOST, Schedule, class_metrics, fit, in_batches, seeded
from regard.retraining.examples import RANDOM_DRAWS, Examples
from regard.retraining.stock import Stock

_SCRATCH_BATCH, _SCRATCH_STEPS, _SCRATCH_EPOCHS = 64, 400, (8, 30)
_TUNING_RATE = 0.5  # of the rate for a new network


def scratch_schedule(images: int) -> Schedule:
    """A small set gets more epochs, so that it has enough steps."""
    epochs = int(np.clip(round(_SCRATCH_STEPS * _SCRATCH_BATCH / images), *_SCRATCH_EPOCHS))
    return Schedule(epochs, _SCRATCH_BATCH, 5e-3, weight_decay=0.05)


@dataclass
class _Classification:
    examples: Examples
    step: int

    def __len__(self) -> int:
        return len(self.examples.train)

    def batch(self, positions: np.ndarray, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        rows = self.examples.train[positions]
        return torch.from_numpy(self.examples.pixels(rows)).float(), torch.from_numpy(self.examples.labels[rows])

    def loss(self, module: Classifier, batch: tuple[Tensor, Tensor], epoch: int) -> Tensor:
        return functional.cross_entropy(module(batch[0]), batch[1].to(module.device))

    def validate(self, module: Classifier) -> dict[str, float]:
        rows = self.examples.val
        return class_metrics(
            logits_of(module, self.examples, rows, self.step), torch.from_numpy(self.examples.labels[rows])
        )


@torch.no_grad()
def logits_of(network: Classifier, examples: Examples, rows: np.ndarray, step: int) -> Tensor:
    return in_batches(lambda part: network(torch.from_numpy(examples.pixels(part)).float()).cpu(), rows, step)


@dataclass(frozen=True)
class Learner:
    """`build` gives an untrained classifier. With `pretrained`, that is a `PlainNet` whose head alone is new."""

    name: str
    build: Callable[[], Classifier]
    schedule: Schedule
    pretrained: bool = False
    frozen: bool = False

    def fresh(self, seed: int) -> Classifier:
        with seeded(seed, "new network"):
            return self.build()

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "pretrained": self.pretrained, "frozen": self.frozen, **asdict(self.schedule)}

    def fingerprint(self) -> str:
        network = self.fresh(0)
        # Random initial weights may differ in their last bits from one processor to the next.
        weights = network.module.backbone if self.pretrained else nn.Identity()
        shapes = [tuple(values.shape) for values in network.parameters()]
        start = Classifier(weights).fingerprint()  # type: ignore[arg-type]
        return digest(self.describe(), network.describe(), network.source_digest, shapes, start)

    def scheduled(self, schedule: Schedule | None, **given: Any) -> "Learner":
        """With another schedule, and every option that is not None laid over it."""
        schedule = replace(schedule or self.schedule, **{name: v for name, v in given.items() if v is not None})
        if not self.frozen:
            schedule.check_for_batch_norm()
        return replace(self, schedule=schedule)

    def tuning(self) -> "Learner":
        """The learner that goes on from a trained network, over several masks of each image, at the same cost."""
        if self.frozen:
            return self
        epochs, lr = -(-self.schedule.epochs // RANDOM_DRAWS), self.schedule.lr * _TUNING_RATE
        return replace(self, schedule=replace(self.schedule, epochs=epochs, lr=lr, drops=None))

    def train(
        self,
        examples: Examples,
        stock: Stock,
        seed: int,
        start: Classifier | None = None,
        progress: Progress | None = None,
    ) -> Classifier:
        """The network of the epoch that did best on the validation images."""
        network = self.fresh(seed) if start is None else copy.deepcopy(start)
        module: Any = network.module
        if self.frozen:
            self._probe(network, examples, stock, seed, progress)
            return network.eval()
        rates = {module.head: self.schedule.lr * NEW_LAYER_BOOST} if self.pretrained and start is None else None
        task = _Classification(examples.held(stock.step), min(stock.step, 4 * self.schedule.batch_size))
        fit(network.requires_grad_(), task, self.schedule, seed=seed, rates=rates, progress=progress)
        return network

    def _probe(
        self, network: Classifier, examples: Examples, stock: Stock, seed: int, progress: Progress | None
    ) -> None:
        module: Any = network.module
        rows, count = np.concatenate([examples.train, examples.val]), len(examples.train)
        encoder = Classifier(module.backbone.model, network.mean, network.std, outputs="logits")
        encoder.spec, parts = network.spec, []
        with evaluating(encoder):
            runner = Runner(encoder, stock.images, passes=len(rows))
            step = runner.batch_size(stock.example.shape)
            for at in range(0, len(rows), step):
                parts.append(runner.infer(encoder.normalize(torch.from_numpy(examples.pixels(rows[at : at + step])))))
                if progress:
                    progress(min(at + step, len(rows)), len(rows))
        features, labels = torch.cat(parts)[:, None], torch.from_numpy(examples.labels[rows]).to(network.device)
        task = ProbeTask(
            features[:count], features.new_ones(count, 1), labels[:count], (features[count:], labels[count:])
        )
        fit_probe(module.head.requires_grad_(), task, self.schedule, seed=seed)


def scratch_learner(name: str, spec: InputSpec, classes: list[str], images: int, device: torch.device) -> Learner:
    """One of `FROM_SCRATCH`. Zero in its normalized space is mid-grey."""

    def build() -> Classifier:
        assert spec.framing
        module = FROM_SCRATCH[name](spec.channels, min(spec.framing.size), len(classes))
        module = module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        half = [0.5] * spec.channels
        return Classifier(module, half, half, **vars(spec.framing), classes=classes, outputs="logits", name=name)

    return Learner(name, build, scratch_schedule(images))


def untrained_copy(model: Classifier) -> Classifier:
    """The architecture with every layer initialized afresh, so that nothing learned from whole images is left."""
    twin = copy.deepcopy(model)
    for layer in twin.module.modules():
        if callable(reset := getattr(layer, "reset_parameters", None)):
            reset()
        else:
            for weights in (weights for weights in layer.parameters(recurse=False) if weights.ndim > 1):
                nn.init.trunc_normal_(weights, std=0.02)
    return twin
