"""A least-squares kernel machine on a few landmark rows. Unlike an SVM, its time is linear in the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats, Ints

_PER_CLASS = 128
"""Landmarks drawn from all rows would hardly ever fall in the minority."""
_BLOCK = 1024


@dataclass
class Landmarks:
    """Part of the stored model format: keep its name and fields."""

    rows: Floats
    gaussian: bool
    """Whether the kernel falls with the squared distance rather than the distance."""
    rate: float
    coefficients: Floats

    def decision_function(self, X: Floats) -> Floats:
        return np.concatenate([self.kernel(X[block]) @ self.coefficients for block in _blocks(len(X))])

    def kernel(self, X: Floats) -> Floats:
        distances = _distances(X, self.rows, self.gaussian)
        distances *= -self.rate
        return np.exp(distances, out=distances)


def fit_landmarks(
    X: Floats, y: Ints, weight: Floats, rng: np.random.Generator, *, kernel: str, C: float, gamma: float
) -> Landmarks:
    """`gamma` is relative to the mean distance between a row and a landmark."""
    rows = X[np.concatenate([rng.permutation(np.flatnonzero(y == c))[:_PER_CLASS] for c in (0, 1)])]
    gaussian = kernel == "gaussian"
    usual = _distances(X[:: 1 + len(X) // 256], rows, gaussian).mean() or 1.0
    model = Landmarks(rows, gaussian, float(gamma * (1 + gaussian) / usual), np.empty(0))
    normal, right = model.kernel(rows) / C, np.zeros(len(rows))
    for block in _blocks(len(X)):
        root = np.sqrt(weight[block])
        features = model.kernel(X[block]) * root[:, None]
        normal += features.T @ features
        right += (root * (2 * y[block] - 1)) @ features
    # Repeated landmarks make the matrix singular.
    normal += 1e-10 * normal.diagonal().mean() * np.eye(len(rows))
    model.coefficients = np.linalg.solve(normal, right)
    return model


def _distances(X: Floats, rows: Floats, squared: bool) -> Floats:
    distances = X @ (-2 * rows.T)
    distances += np.square(X).sum(axis=1)[:, None]
    distances += np.square(rows).sum(axis=1)
    np.maximum(distances, 0, out=distances)
    return distances if squared else np.sqrt(distances, out=distances)


def _blocks(rows: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, rows, _BLOCK))
