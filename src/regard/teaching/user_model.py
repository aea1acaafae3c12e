"""The user model g (equation 6.4): the concept model with each concept scaled by the user's expertise in it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from regard.kernels import f32, kernel

EPOCHS, LEARNING_RATE = 40, 0.01  # the paper's, with Adam
BATCH_SIZE = 32


@dataclass(frozen=True)
class UserModel:
    """The mapping's first layer is linear in the expertise, so each image is reduced once to its `evidence`."""

    evidence: np.ndarray  # (N, H, m): what each concept adds to each hidden unit
    hidden_bias: np.ndarray
    weights: np.ndarray  # (K, H): the mapping's second layer and the model's head, multiplied out
    bias: np.ndarray

    @property
    def expert(self) -> np.ndarray:
        """The expertise of someone who reasons as the model does."""
        return np.ones(self.evidence.shape[2], np.float32)

    def on(self, rows: np.ndarray) -> "UserModel":
        return UserModel(self.evidence[rows], self.hidden_bias, self.weights, self.bias)

    def _hidden(self, expertise: np.ndarray) -> np.ndarray:
        count, width, concepts = self.evidence.shape
        sums = expertise.astype(np.float32) @ self.evidence.reshape(-1, concepts).T
        hidden = sums.reshape(*expertise.shape[:-1], count, width)
        hidden += self.hidden_bias
        return np.maximum(hidden, 0, out=hidden)

    def logits(self, expertise: np.ndarray) -> np.ndarray:
        """(..., N, K) for (..., m) expertise."""
        return self._hidden(expertise) @ self.weights.T + self.bias

    def beliefs(self, expertise: np.ndarray) -> np.ndarray:
        return softmax(self.logits(expertise), axis=-1)

    def gradients(self, expertise: np.ndarray) -> np.ndarray:
        """(N, K, m): the gradient of each image's loss under each label, for one user."""
        slopes = (self.weights * (self._hidden(expertise) > 0)[:, None]) @ self.evidence
        return self.beliefs(expertise)[:, None] @ slopes - slopes

    def fit(self, start: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(U, m) expertise in [0, 1] of many users at once, who set out from `start`.

        `rows` (U, n) are each user's images, padded with -1. `labels` are their classes, or (U, n, K) distributions.
        """
        targets = labels if labels.ndim == 3 else np.eye(len(self.bias))[labels]
        expertise = np.array(np.broadcast_to(start, (len(rows), len(self.expert))), np.float32, order="C")
        parts = (self.evidence, self.hidden_bias, self.weights, self.bias, targets)
        _adam(expertise, np.array(rows, np.int64, order="C"), *(np.ascontiguousarray(p, np.float32) for p in parts))
        return expertise


@kernel
def _pull_back(
    hidden: np.ndarray, weights: np.ndarray, bias: np.ndarray, targets: np.ndarray, batch: np.ndarray
) -> None:
    """Replace what each image's hidden units receive by the gradient of its loss."""
    classes, width = weights.shape
    error, pull = np.empty_like(bias), np.empty(width, f32)
    for image in range(len(batch)):
        peak, mass = f32(-3e38), f32(0)
        for label in range(classes):
            total = bias[label]
            for unit in range(width):
                total += weights[label, unit] * max(hidden[image, unit], f32(0))
            error[label] = total
            peak = max(peak, total)
        for label in range(classes):
            error[label] = math.exp(max(error[label] - peak, f32(-30)))  # the floor keeps slow denormal numbers out
            mass += error[label]
        pull[:] = 0
        for label in range(classes):
            slope = error[label] / mass - targets[batch[image], label]
            for unit in range(width):
                pull[unit] += weights[label, unit] * slope
        for unit in range(width):
            hidden[image, unit] = pull[unit] * f32(hidden[image, unit] > 0)


@kernel
def _adam(
    expertise: np.ndarray,
    rows: np.ndarray,
    evidence: np.ndarray,
    hidden_bias: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    targets: np.ndarray,
) -> None:
    """Batches take every so-many-th image, so that a set sorted by class still gives mixed ones."""
    _, width, concepts = evidence.shape
    hidden = np.empty((BATCH_SIZE, width), f32)
    units = hidden.reshape(-1)
    for user in range(len(expertise)):
        omega, given = expertise[user], np.flatnonzero(rows[user] >= 0)
        first, second = np.zeros_like(omega), np.zeros_like(omega)
        batches = -(-len(given) // BATCH_SIZE)
        # A concept's evidence for a whole batch lies in one row: only long loops gain from vectorizing.
        batched = np.empty((batches, concepts, len(units)), f32)
        for place, at in enumerate(given):
            for unit in range(width):
                for concept in range(concepts):
                    value = evidence[rows[user, at], unit, concept]
                    batched[place % batches, concept, place // batches * width + unit] = value
        for step in range(EPOCHS * batches):
            batch, terms = given[step % batches :: batches], batched[step % batches]
            for image in range(len(batch)):
                for unit in range(width):
                    hidden[image, unit] = hidden_bias[unit]
            for concept in range(concepts):
                level = omega[concept]
                for unit in range(len(batch) * width):
                    units[unit] += level * terms[concept, unit]
            _pull_back(hidden, weights, bias, targets[user], batch)
            rate, unbias = f32(LEARNING_RATE / (1 - 0.9 ** (step + 1))), f32(1 / (1 - 0.999 ** (step + 1)))
            share = f32(1 / len(batch))
            for concept in range(concepts):
                total = f32(0)
                for unit in range(len(batch) * width):
                    total += units[unit] * terms[concept, unit]
                mean = total * share
                first[concept] = f32(0.9) * first[concept] + f32(0.1) * mean
                second[concept] = f32(0.999) * second[concept] + f32(0.001) * mean * mean
                moved = omega[concept] - rate * first[concept] / (np.sqrt(second[concept] * unbias) + f32(1e-8))
                omega[concept] = min(max(moved, f32(0)), f32(1))
