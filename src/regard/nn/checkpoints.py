"""The state of a training run between epochs, and its checkpoint file."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from regard.data.files import replacing


def best_epoch(history: Sequence[Mapping[str, float]], choose_by: str) -> float:
    """Ties go to the lower validation loss, and then to the later epoch."""

    def merit(row: Mapping[str, float]) -> tuple[float, float, float]:
        loss = row.get("val_loss", 0)
        loss = math.inf if math.isnan(loss) else loss
        return row.get("val_accuracy", 0) if choose_by == "accuracy" else 0, -loss, row["epoch"]

    return max(history, key=merit)["epoch"]


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """A copy that safetensors can save."""
    state = module.state_dict().items()
    return {name: value.to("cpu", copy=True, memory_format=torch.contiguous_format) for name, value in state}


class TrainingState:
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
