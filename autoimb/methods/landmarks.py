"""A least-squares kernel machine on a few landmark rows. Unlike an SVM, its time is linear in the rows."""

from dataclasses import replace

import numpy as np

from autoimb.arrays import Floats, Ints, Rng
from autoimb.methods.rows import by_class
from autoimb.scorers.fitted import Kernel, row_blocks


def fit_landmarks(
    X: Floats,
    y: Ints,
    weight: Floats,
    rng: Rng,
    *,
    kernel: str,
    C: float,
    gamma: float,
    landmarks_per_class: int = 128,
    scale_sample: int = 256,
) -> Kernel:
    """`gamma` is relative to the mean distance from a landmark, of up to `scale_sample` rows."""
    # Landmarks drawn from all rows would hardly ever fall in the minority. Their number is set by hand.
    minority, majority = by_class(y)
    drawn = [rng.permutation(rows)[:landmarks_per_class] for rows in (majority, minority)]
    landmarks = X[np.concatenate(drawn)]

    model = Kernel(rows=landmarks, gaussian=kernel == "gaussian", rate=1.0, coefficients=np.empty(0))
    mean_distance = model.distances(X[:: 1 + len(X) // scale_sample]).mean() or 1.0
    power = 2 if model.gaussian else 1
    model = replace(model, rate=float(gamma * power / mean_distance))
    return replace(model, coefficients=_ridge_coefficients(model, X, y, weight, C))


def _ridge_coefficients(model: Kernel, X: Floats, y: Ints, weight: Floats, C: float) -> Floats:
    """Fits labels of ±1 by the normal equations, which are summed over blocks of rows."""
    n_landmarks = len(model.rows)
    gram = model.bumps(model.rows) / C  # the penalty
    moments = np.zeros(n_landmarks)
    for block in row_blocks(len(X), n_landmarks // 4):
        root_weight = np.sqrt(weight[block])
        features = model.bumps(X[block]) * root_weight[:, None]
        gram += features.T @ features
        moments += (root_weight * (2 * y[block] - 1)) @ features
    # Repeated landmarks make the matrix singular.
    gram += 1e-10 * gram.diagonal().mean() * np.eye(n_landmarks)
    return np.linalg.solve(gram, moments)
