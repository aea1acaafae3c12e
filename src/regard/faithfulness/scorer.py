"""The removal pipeline: rank, remove, impute, classify."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from regard.data.images import ImageSet, Sample
from regard.errors import RegardError, some_of
from regard.faithfulness.controls import CONTROLS, control_map
from regard.faithfulness.imputers import Imputer, fills_on
from regard.faithfulness.ranking import ranking_keys, tie_break
from regard.faithfulness.records import ImageScores
from regard.faithfulness.removal import Ranking, removed_on_device, removed_on_host
from regard.faithfulness.settings import RoadSettings
from regard.nn.runner import Runner, finite_on_host
from regard.nn.transfer import upload

_BATCHES_PER_FILL = 4  # fewer hand-overs between the solver's threads and torch's, and fewer waits for a GPU


class Explained(NamedTuple):
    """One method's maps for a batch, on the model's input, and the classes that they explain."""

    maps: Sequence[np.ndarray]
    targets: np.ndarray


class Scorer:
    def __init__(
        self, runner: Runner, images: ImageSet, names: Collection[str], settings: RoadSettings, imputer: Imputer
    ) -> None:
        self._runner, self._images, self._settings, self._imputer = runner, images, settings, imputer
        self.controls = CONTROLS if settings.controls else ()
        if taken := [name for name in names if name in self.controls]:
            raise RegardError(f"{some_of(taken)} is the name of a control. Rename the map, or turn the controls off.")
        self.names = [*names, *self.controls]
        if not self.names:
            raise RegardError("There is nothing to score. Give at least one method or map.")
        runner.label_index(runner.example.label)  # labels that do not fit are refused before any long work

    def classify(self, samples: Sequence[Sample]) -> np.ndarray:
        return self._runner.probabilities(np.stack([sample.pixels for sample in samples]))

    def score(
        self, samples: Sequence[Sample], clean: np.ndarray, explained: Mapping[str, Explained], targets: np.ndarray
    ) -> list[ImageScores]:
        """`clean` holds the whole images' probabilities, and `targets` the classes that the controls are scored on."""
        predicted = clean.argmax(axis=1)
        labels = [self._runner.label_index(sample.label) for sample in samples]
        truth = np.array([guess if label is None else label for label, guess in zip(labels, predicted, strict=True)])
        classes = np.stack([explained[name].targets if name in explained else targets for name in self.names], axis=1)
        constant = np.zeros(classes.shape, bool)
        blocks = self._removed(samples, self._rankings(samples, explained, constant))
        probability, guesses = self._classified(blocks, classes[:, :, None].repeat(len(self._settings.cuts), axis=2))
        correct = guesses == truth[:, None, None]

        groups = self._images.groups
        return [
            ImageScores(
                image=sample.id,
                group=None if groups is None else groups[sample.index],
                label=labels[n],
                predicted=int(predicted[n]),
                confidence=float(clean[n, predicted[n]]),
                target=classes[n],
                whole=clean[n, classes[n]],
                constant=constant[n],
                probability=probability[n],
                correct=correct[n],
            )
            for n, sample in enumerate(samples)
        ]

    def _rankings(
        self, samples: Sequence[Sample], explained: Mapping[str, Explained], constant: np.ndarray
    ) -> Iterator[Ranking]:
        for n, sample in enumerate(samples):
            ties = self.tie_break(sample)
            for method, name in enumerate(self.names):
                values = (
                    explained[name].maps[n] if name in explained else control_map(name, sample, self._settings.seed)
                )
                constant[n, method] = values.min() == values.max()
                yield Ranking(n, ranking_keys(values, ties))

    def _removed(self, samples: Sequence[Sample], rankings: Iterator[Ranking]) -> Iterator[Tensor]:
        size, device = _BATCHES_PER_FILL * self._runner.batch_size(samples[0].shape), self._runner.device
        if fills_on(device):
            return removed_on_device(samples, rankings, self._imputer, self._settings, size, device)
        return removed_on_host(samples, rankings, self._imputer, self._settings, size)

    def _classified(self, blocks: Iterator[Tensor], classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each imputed image's probability of its class, and its top class. They leave the device together, last."""
        wanted, parts = upload(classes.reshape(-1, 1).astype(np.int64), self._runner.device), []
        for pixels in blocks:
            found = self._runner.probabilities_on_device(pixels)
            top, guesses = found.max(dim=1, keepdim=True)  # NaN in any class shows in `top`
            parts.append(torch.cat([found.gather(1, wanted[: len(found)]), guesses.float(), top], dim=1))
            wanted = wanted[len(found) :]
        probability, guessed, _ = finite_on_host(torch.cat(parts)).T.reshape(3, *classes.shape)
        return probability, guessed

    def tie_break(self, sample: Sample) -> np.ndarray:
        return tie_break(sample, self._settings.seed)

    def fill(self, samples: Sequence[Sample], masks: Sequence[np.ndarray]) -> np.ndarray:
        return self._imputer.fill_samples(samples, masks, self._settings.seed)
