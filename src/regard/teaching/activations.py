"""All that teaching needs from the model, so that the model runs once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from regard.data.arrays import StoredArray, npz_names
from regard.data.files import save_arrays
from regard.errors import RegardError


@dataclass(frozen=True)
class Catalog:
    """The images of the classes to teach, with what the model says of each."""

    ids: np.ndarray
    classes: np.ndarray
    labels: np.ndarray  # the true class
    splits: np.ndarray  # train, val or test
    groups: np.ndarray  # images that belong together share a number
    probabilities: np.ndarray  # (N, K), the model's, among these classes
    features: np.ndarray  # (N, C), activations averaged over positions

    @property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    def rows(self, *splits: str) -> np.ndarray:
        return np.flatnonzero(np.isin(self.splits, splits))


@dataclass(frozen=True)
class Activations:
    catalog: Catalog
    grids: np.ndarray  # (N, h, w, C), scaled to fit half precision
    masked: np.ndarray  # the same for each image weighted by its map
    maps: np.ndarray  # (N, H, W) small Grad-CAM maps of the predicted class, from 0 to 1
    info: dict[str, Any]  # the model, its head and the images, for result.json

    def save(self, path: Path) -> None:
        own = {"grids": self.grids, "masked": self.masked, "maps": self.maps, "info": np.array([json.dumps(self.info)])}
        save_arrays(path, vars(self.catalog) | own)

    @classmethod
    def load(cls, path: Path) -> "Activations":
        *columns, grids, masked, maps, info = load_arrays(
            path, [*Catalog.__annotations__, "grids", "masked", "maps", "info"]
        )
        return cls(Catalog(*columns), grids, masked, maps, json.loads(info[0]))


def load_arrays(path: Path, names: Sequence[str]) -> list[np.ndarray]:
    if not path.is_file() or set(names) - set(npz_names(path)):
        raise RegardError(f"{path} is missing or incomplete. Delete it, and run the command that made it again.")
    return [StoredArray(path, name)[:] for name in names]
