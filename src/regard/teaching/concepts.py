"""Discovered concepts, as arrays: all that a lesson needs, with no model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from regard.data.files import save_arrays
from regard.teaching.activations import Catalog, load_arrays
from regard.teaching.user_model import UserModel

CONCEPTS_FILE = "concepts.npz"
_OWN = ("vectors", "strengths", "peaks", "places")


@dataclass(frozen=True)
class Concepts:
    catalog: Catalog
    user_model: UserModel  # on each image x
    masked_model: UserModel  # on (x, e), the image weighted by its map
    vectors: np.ndarray  # (m, C), of unit length
    strengths: np.ndarray  # (N, m): each concept's score, averaged over positions
    peaks: np.ndarray  # (N, m): its highest score
    places: np.ndarray  # (N, m, 2): where that is, as shares of the image's height and width

    def __len__(self) -> int:
        return len(self.vectors)

    def agrees(self, rows: np.ndarray) -> np.ndarray:
        """Whether the concepts give the model's label, on each of these images."""
        model = self.user_model.on(rows)
        return model.logits(model.expert).argmax(axis=1) == self.catalog.predicted[rows]

    def top_images(self, concept: int, rows: np.ndarray, count: int) -> np.ndarray:
        """The images where a concept peaks highest, one from each group."""
        ranked = rows[np.argsort(-self.peaks[rows, concept], kind="stable")]
        firsts = np.sort(np.unique(self.catalog.groups[ranked], return_index=True)[1])
        return ranked[firsts[:count]]

    def effects(self, rows: np.ndarray) -> np.ndarray:
        """(m, K): how far each class's log odds fall, on the images of that class, without each concept."""
        model, predicted = self.user_model.on(rows), self.catalog.predicted[rows]
        falls = model.logits(model.expert) - model.logits(1 - np.eye(len(self)))
        falls = (falls - falls.mean(axis=2, keepdims=True))[:, np.arange(len(rows)), predicted]
        members = np.eye(len(self.catalog.classes))[predicted]
        return falls @ members / members.sum(axis=0).clip(min=1)

    def save(self, path: Path) -> None:
        own = {name: getattr(self, name) for name in _OWN} | {"masked_evidence": self.masked_model.evidence}
        save_arrays(path, vars(self.catalog) | vars(self.user_model) | own)

    @classmethod
    def load(cls, path: Path) -> "Concepts":
        catalog = Catalog(*load_arrays(path, list(Catalog.__annotations__)))
        masked, plain, *layers = load_arrays(path, ["masked_evidence", *UserModel.__annotations__])
        return cls(catalog, UserModel(plain, *layers), UserModel(masked, *layers), *load_arrays(path, _OWN))
