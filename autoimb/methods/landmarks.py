"""A least-squares kernel machine on a few landmark rows. Unlike an SVM, its time is linear in the rows."""

from dataclasses import replace

import numpy as np

from autoimb.arrays import Floats, Ints, Rng
from autoimb.scorers.fitted import Kernel, blocks

_PER_CLASS = 128
"""Set by hand. Landmarks drawn from all rows would hardly ever fall in the minority."""


def fit_landmarks(
    X: Floats, y: Ints, weight: Floats, rng: Rng, *, kernel: str, C: float, gamma: float
) -> Kernel:
    """`gamma` is relative to the mean distance between a row and a landmark."""
    rows = X[np.concatenate([rng.permutation(np.flatnonzero(y == c))[:_PER_CLASS] for c in (0, 1)])]
    model = Kernel(rows, kernel == "gaussian", 1.0, np.empty(0))
    usual = model.distances(X[:: 1 + len(X) // 256]).mean() or 1.0
    model = replace(model, rate=float(gamma * (1 + model.gaussian) / usual))
    normal, right = model.bumps(rows) / C, np.zeros(len(rows))
    for block in blocks(len(X), len(rows) // 4):
        root = np.sqrt(weight[block])
        features = model.bumps(X[block]) * root[:, None]
        normal += features.T @ features
        right += (root * (2 * y[block] - 1)) @ features
    # Repeated landmarks make the matrix singular.
    normal += 1e-10 * normal.diagonal().mean() * np.eye(len(rows))
    return replace(model, coefficients=np.linalg.solve(normal, right))
