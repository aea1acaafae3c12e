"""Probabilistic linear discriminant analysis (Ioffe 2006), the user model of Bayesian Teaching."""

import numpy as np
from scipy.linalg import eigh

_RIDGE = 1e-6


def fit_plda(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each image's latent position u, where classes have unit variance, and the variance Psi between classes."""
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    centered = features - features.mean(axis=0, dtype=np.float64)
    means = np.eye(len(sizes))[codes].T @ centered / sizes[:, None]
    residuals = centered - means[codes]
    within, between = residuals.T @ residuals / len(codes), (means.T * sizes) @ means / len(codes)
    ratios, axes = eigh(between, within + _RIDGE * (centered.var() or 1) * np.eye(len(within)))
    size = max(float(sizes.mean()), 2)
    psi = (size - 1) / size * ratios - 1 / size
    return centered @ axes[:, psi > 0] * np.sqrt((size - 1) / size), psi[psi > 0]


def teaching_scores(latent: np.ndarray, psi: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each example, the mean log density (equation F.1) that it gives to the images of its class."""
    shrink = psi / (psi + 1)  # the equation prints 2 psi + 1, which belongs to the sum of two examples
    scores = np.zeros(len(latent))
    for label in np.unique(classes):
        members = latent[classes == label]
        squares = (members.mean(axis=0) - shrink * members) ** 2 + members.var(axis=0)
        scores[classes == label] = -(squares / (1 + shrink) + np.log(2 * np.pi * (1 + shrink))).sum(axis=1) / 2
    return scores
