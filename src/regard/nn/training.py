"""The one supervised training loop."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from regard.data.batches import sliced
from regard.data.results import Progress
from regard.data.seeds import stream
from regard.errors import RegardError, check_choice, check_count
from regard.nn.accelerating import accelerating
from regard.nn.checkpoints import TrainingState, best_epoch
from regard.nn.team import SOLO, Team

_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "adam-gan": lambda groups, **options: torch.optim.Adam(groups, betas=(0.5, 0.999), **options),
    "sgd": lambda groups, **options: torch.optim.SGD(groups, momentum=0.9, **options),
}
_WARM_UP_SHARE = 0.1


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a network trains.

    With `drops`, the rate falls tenfold at each of those epochs. Without, it warms up and then follows a cosine.
    """

    epochs: int
    batch_size: int
    lr: float
    optimizer: str = "adamw"
    weight_decay: float = 0.0
    drops: tuple[int, ...] | None = None
    choose_by: str = "accuracy"  # or "loss": what picks the epoch on validation data

    def __post_init__(self) -> None:
        check_count("The number of epochs", self.epochs, 1, 100_000)
        check_count("The batch size", self.batch_size)
        check_choice("optimizer", self.optimizer, _OPTIMIZERS)
        if not 0 < self.lr <= 100:
            raise RegardError(f"The learning rate must be above 0 and at most 100, as in 0.001, not {self.lr}.")

    def check_for_batch_norm(self) -> None:
        if self.batch_size < 2:
            raise RegardError("Batch norm cannot learn from one image at a time. Use a batch size of 2 or more.")

    def rate(self, elapsed: float) -> float:
        """The share of the full learning rate after this many epochs."""
        if self.drops is not None:
            return 0.1 ** sum(elapsed >= drop for drop in self.drops)
        share = elapsed / self.epochs
        return min(share / _WARM_UP_SHARE, (1 + math.cos(math.pi * share)) / 2)


FINE_TUNING = Schedule(10, 16, 3e-4, weight_decay=0.05)
NEW_LAYER_BOOST = 10.0  # the learning rate of layers added to a pretrained backbone, relative to the backbone's


class Task(Protocol):
    """What to learn. All its randomness must come from `random` or from torch's global generator."""

    def __len__(self) -> int: ...

    def batch(self, positions: np.ndarray, random: np.random.Generator) -> Any: ...

    def loss(self, module: Any, batch: Any, epoch: int) -> Tensor: ...

    def validate(self, module: Any) -> Mapping[str, float]:
        """The held-out "loss", and perhaps "accuracy". With neither, the last epoch is kept."""


@dataclass
class PairTask:
    """Inputs and targets that `pairs` looks up by row, and the loss of a module on them."""

    pairs: Callable[[np.ndarray], tuple[Tensor, Tensor]]
    error: Callable[[Any, Tensor, Tensor], Tensor]
    train: np.ndarray
    val: np.ndarray
    val_batch_size: int

    def __len__(self) -> int:
        return len(self.train)

    def batch(self, positions: np.ndarray, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        return self.pairs(self.train[positions])

    def loss(self, module: nn.Module, batch: tuple[Tensor, Tensor], epoch: int) -> Tensor:
        return self.error(module, *batch)

    def validate(self, module: nn.Module) -> dict[str, float]:
        def losses(rows: np.ndarray) -> Tensor:
            return self.error(module, *self.pairs(rows)).expand(len(rows))

        return {"loss": float(in_batches(losses, self.val, self.val_batch_size).mean())} if len(self.val) else {}


@contextmanager
def seeded(seed: int, *purpose: object) -> Iterator[np.random.Generator]:
    """Seed torch for a block, and give the user's generator back afterwards."""
    random = stream(seed, *purpose)
    with torch.random.fork_rng(range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)):
        torch.manual_seed(random.integers(2**62))
        yield random


def class_metrics(logits: Tensor, labels: Tensor) -> dict[str, float]:
    accuracy = (logits.argmax(dim=1) == labels).sum().item() / len(labels)
    return {"loss": functional.cross_entropy(logits.float(), labels).item(), "accuracy": accuracy}


def in_batches(compute: Callable[[np.ndarray], Tensor], rows: np.ndarray, size: int) -> Tensor:
    return torch.cat([compute(batch) for batch in sliced(rows, size)])


def fit(
    module: nn.Module,
    task: Task,
    schedule: Schedule,
    *,
    seed: int,
    rates: Mapping[nn.Module, float] | None = None,
    checkpoint: Path | None = None,
    stop_after: int | None = None,
    progress: Progress | None = None,
    team: Team = SOLO,
) -> pd.DataFrame:
    """Train where the module is, leave it with the best epoch's weights, and return a row for each epoch.

    Each epoch's randomness depends on the seed and its number alone, so a run that continues from `checkpoint` ends
    with the weights of an unbroken one. `rates` gives some layers their own learning rate.

    The processes of a `team` take the same batches, which the task splits among them (`nn/parallel.py`), and average
    their gradients. Without one, no other process is waited for, whatever started this one.
    """
    with accelerating(next(module.parameters()).device, team) as accelerator:
        # Accelerate's wrapper for optimizers searches the disk for a package at every step, so it is left out.
        objective, optimizer = accelerator.prepare(_Objective(module, task)), _optimizer(module, schedule, rates or {})
        scaler = accelerator.scaler or torch.GradScaler(enabled=False)
        state = TrainingState(module, optimizer, accelerator.scaler, schedule.choose_by)
        if checkpoint and checkpoint.exists():
            state.load(checkpoint)
        epochs, steps = stop_after or schedule.epochs, min(-(-len(task) // schedule.batch_size), max(1, len(task) // 2))
        for epoch in range(len(state.history), epochs):
            started, loading, total = time.perf_counter(), 0.0, torch.zeros(())
            module.train()
            with seeded(seed, "epoch", epoch) as random, torch.enable_grad():
                # Batches differ in size by one at most: a last batch of one image would break batch norm.
                for step, positions in enumerate(np.array_split(random.permutation(len(task)), steps)):
                    for group in optimizer.param_groups:
                        group["lr"] = group["full_lr"] * schedule.rate(epoch + (step + 0.5) / steps)
                    loading -= time.perf_counter()
                    batch = task.batch(positions, random)
                    loading += time.perf_counter()
                    loss = objective(batch, epoch)
                    scaler.scale(loss).backward()
                    scaler.step(optimizer)
                    scaler.update()
                    optimizer.zero_grad()
                    total = total + loss.detach() * len(positions)
                    if progress:
                        progress(epoch * steps + step + 1, epochs * steps)
            if not total.isfinite():
                raise RegardError(f"The loss became NaN in epoch {epoch + 1}. Lower the learning rate (--lr).")
            timing = {"seconds": time.perf_counter() - started, "loading_seconds": loading}
            with torch.no_grad():
                held_out = {f"val_{name}": float(value) for name, value in task.validate(module.eval()).items()}
            state.record({"epoch": epoch + 1, "loss": total.item() / len(task), **held_out, **timing})
            if checkpoint and team.leads:
                state.save(checkpoint)
    module.load_state_dict(state.best)
    module.eval()
    history = pd.DataFrame(state.history)
    return history.assign(kept=history["epoch"] == best_epoch(state.history, schedule.choose_by))


class _Objective(nn.Module):
    """Accelerate casts and synchronizes around `forward`, and a task may use its module in any way."""

    def __init__(self, module: nn.Module, task: Task) -> None:
        super().__init__()
        self.module, self._task = module, task

    def forward(self, batch: Any, epoch: int) -> Tensor:
        return self._task.loss(self.module, batch, epoch)


def _optimizer(module: nn.Module, schedule: Schedule, rates: Mapping[nn.Module, float]) -> torch.optim.Optimizer:
    own = {weights: rate for layer, rate in rates.items() for weights in layer.parameters()}
    groups: dict[float, list[nn.Parameter]] = {}
    for weights in filter(lambda weights: weights.requires_grad, module.parameters()):
        groups.setdefault(own.get(weights, schedule.lr), []).append(weights)
    listed = [{"params": each, "full_lr": rate} for rate, each in groups.items()]
    return _OPTIMIZERS[schedule.optimizer](listed, lr=schedule.lr, weight_decay=schedule.weight_decay)
