"""The one supervised training loop."""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from accelerate import Accelerator
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from regard.data.files import replacing
from regard.data.results import Progress
from regard.data.seeds import stream
from regard.errors import RegardError, check_choice, check_count

_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "sgd": lambda groups, **options: torch.optim.SGD(groups, momentum=0.9, **options),
}
_WARM_UP_SHARE = 0.1


@dataclass(frozen=True)
class Schedule:
    """With `drops`, the rate falls tenfold at each of those epochs. Without, it warms up and then follows a cosine."""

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
        if not (0 < self.lr <= 100 and 0 <= self.weight_decay <= 100):
            raise RegardError(
                f"The learning rate must be above 0, as in 0.001, and the decay 0 or more, not {self.lr}."
            )

    def rate(self, elapsed: float) -> float:
        """The share of the full learning rate after this many epochs."""
        if self.drops is not None:
            return 0.1 ** sum(elapsed >= drop for drop in self.drops)
        share = elapsed / self.epochs
        return min(share / _WARM_UP_SHARE, (1 + math.cos(math.pi * share)) / 2)


class Task(Protocol):
    """What to learn. All its randomness must come from `random` or from torch's global generator."""

    def __len__(self) -> int: ...

    def batch(self, positions: np.ndarray, random: np.random.Generator) -> Any: ...

    def loss(self, module: Any, batch: Any, epoch: int) -> Tensor: ...

    def validate(self, module: Any) -> Mapping[str, float]:
        """The held-out "loss", and perhaps "accuracy". With neither, the last epoch is kept."""


@contextmanager
def seeded(seed: int, *purpose: object) -> Iterator[np.random.Generator]:
    """Seed torch for a block, and give the user's generator back afterwards."""
    random = stream(seed, *purpose)
    with torch.random.fork_rng(range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)):
        torch.manual_seed(random.integers(2**62))
        yield random


def best_epoch(history: Sequence[Mapping[str, float]], choose_by: str) -> float:
    """Ties go to the lower validation loss, and then to the later epoch."""

    def merit(row: Mapping[str, float]) -> tuple[float, float, float]:
        loss = float(np.nan_to_num(row.get("val_loss", 0), nan=np.inf))
        return row.get("val_accuracy", 0) if choose_by == "accuracy" else 0, -loss, row["epoch"]

    return max(history, key=merit)["epoch"]


def class_metrics(logits: Tensor, labels: Tensor) -> dict[str, float]:
    accuracy = (logits.argmax(dim=1) == labels).sum().item() / len(labels)
    return {"loss": functional.cross_entropy(logits.float(), labels).item(), "accuracy": accuracy}


def in_batches(compute: Callable[[np.ndarray], Tensor], rows: np.ndarray, size: int) -> Tensor:
    return torch.cat([compute(rows[start : start + size]) for start in range(0, len(rows), size)])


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
) -> pd.DataFrame:
    """Train where the module is, leave it with the best epoch's weights, and return a row for each epoch.

    Each epoch's randomness depends on the seed and its number alone, so a run that continues from `checkpoint` ends
    with the weights of an unbroken one. `rates` gives some layers their own learning rate.
    """
    device = next(module.parameters()).device
    precision = ("bf16" if torch.cuda.is_bf16_supported() else "fp16") if device.type == "cuda" else None
    accelerator = Accelerator(device_placement=False, mixed_precision=precision)
    own = {weights: rate for layer, rate in (rates or {}).items() for weights in layer.parameters()}
    groups: dict[float, list[nn.Parameter]] = {}
    for weights in filter(lambda weights: weights.requires_grad, module.parameters()):
        groups.setdefault(own.get(weights, schedule.lr), []).append(weights)
    build = _OPTIMIZERS[schedule.optimizer]
    optimizer = accelerator.prepare(
        build([{"params": each} for each in groups.values()], lr=schedule.lr, weight_decay=schedule.weight_decay)
    )
    state = _State(module, optimizer, accelerator.scaler, schedule.choose_by)
    if checkpoint and checkpoint.exists():
        state.load(checkpoint)

    # Batches differ in size by one at most: a last batch of one image would break batch norm.
    epochs, steps = stop_after or schedule.epochs, -(-len(task) // schedule.batch_size)
    for epoch in range(len(state.history), epochs):
        started, loading, total = time.perf_counter(), 0.0, torch.zeros((), device=device)
        module.train()
        with seeded(seed, "epoch", epoch) as random, torch.enable_grad():
            for step, positions in enumerate(np.array_split(random.permutation(len(task)), steps)):
                for group, rate in zip(optimizer.param_groups, groups, strict=True):
                    group["lr"] = rate * schedule.rate(epoch + (step + 0.5) / steps)
                loading -= time.perf_counter()
                batch = task.batch(positions, random)
                loading += time.perf_counter()
                with accelerator.autocast():
                    loss = task.loss(module, batch, epoch)
                accelerator.backward(loss)
                optimizer.step()
                optimizer.zero_grad()
                total += loss.detach() * len(positions)
                if progress:
                    progress(epoch * steps + step + 1, epochs * steps)
        if not total.isfinite():
            raise RegardError(f"The loss became NaN in epoch {epoch + 1}. Lower the learning rate (--lr).")
        timing = {"seconds": time.perf_counter() - started, "loading_seconds": loading}
        with torch.no_grad():
            held_out = {f"val_{name}": float(value) for name, value in task.validate(module.eval()).items()}
        state.record({"epoch": epoch + 1, "loss": total.item() / len(task), **held_out, **timing})
        if checkpoint:
            state.save(checkpoint)
    module.load_state_dict(state.best)
    module.eval()
    history = pd.DataFrame(state.history)
    return history.assign(kept=history["epoch"] == best_epoch(state.history, schedule.choose_by))


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """A copy that safetensors can save."""
    state = module.state_dict().items()
    return {name: value.to("cpu", copy=True, memory_format=torch.contiguous_format) for name, value in state}


class _State:
    """All that the next epoch depends on, saved as one file so that it is replaced whole."""

    def __init__(self, module: nn.Module, optimizer: Any, scaler: Any, choose_by: str) -> None:
        self._module, self._optimizer, self._scaler, self._choose_by = module, optimizer, scaler, choose_by
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}

    def record(self, row: dict[str, float]) -> None:
        self.history.append(row)
        if best_epoch(self.history, self._choose_by) == row["epoch"]:
            self.best = weights_of(self._module)

    def save(self, path: Path) -> None:
        moments = self._optimizer.state_dict()["state"]
        parts = {
            "weights": weights_of(self._module),
            "best": self.best,
            "optimizer": {f"{at}/{name}": value for at, each in moments.items() for name, value in each.items()},
        }
        tensors = {f"{part}/{k}": v.cpu().contiguous() for part, each in parts.items() for k, v in each.items()}
        notes = {"history": self.history, "scaler": self._scaler and self._scaler.state_dict()}
        with replacing(path) as draft:
            save_file(tensors, draft, {name: json.dumps(value) for name, value in notes.items()})

    def load(self, path: Path) -> None:
        parts: dict[str, dict[str, Tensor]] = {"weights": {}, "best": {}, "optimizer": {}}
        for key, value in load_file(path).items():
            part, _, name = key.partition("/")
            parts[part][name] = value.clone()
        with safe_open(path, "pt") as file:
            notes = {name: json.loads(value) for name, value in file.metadata().items()}
        self._module.load_state_dict(parts["weights"])
        self.best, self.history = parts["best"], notes["history"]
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in parts["optimizer"].items():
            at, _, name = key.partition("/")
            moments.setdefault(int(at), {})[name] = value
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": moments})
        if self._scaler and notes["scaler"]:
            self._scaler.load_state_dict(notes["scaler"])
