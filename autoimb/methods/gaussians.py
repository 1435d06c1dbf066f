"""Regularised discriminant analysis, which needs very few minority rows."""

import numpy as np

from autoimb.arrays import Floats, Ints, Rng
from autoimb.scorers.fitted import Gaussians

_MOST_COLUMNS = 300
"""Past this, covariances between columns cost too much and are mostly noise, so they are taken as zero."""


def fit_gaussians(
    X: Floats, y: Ints, weight: Floats, rng: Rng, *, pooling: float, shrinkage: float
) -> Gaussians:
    """Each class's covariance moves toward the mean of the two by `pooling`, then toward a sphere."""
    full = X.shape[1] <= _MOST_COLUMNS
    means, covariances, log_scales, whitening = [], [], [], []
    for c in (0, 1):
        share = weight[y == c] / weight[y == c].sum()
        means.append(share @ X[y == c])
        rows = (X[y == c] - means[c]) * np.sqrt(share)[:, None]
        covariances.append(rows.T @ rows if full else np.square(rows).sum(axis=0))
    pooled = (covariances[0] + covariances[1]) / 2
    variance = (pooled.diagonal() if full else pooled).mean() + 1e-9
    for own in covariances:
        mixed = (1 - pooling) * own + pooling * pooled
        variances, axes = np.linalg.eigh(mixed) if full else (mixed, 1.0)
        scales = np.sqrt((1 - shrinkage) * np.maximum(variances, 0) + shrinkage * variance)
        whitening.append(axes / scales)
        log_scales.append(np.log(scales).sum())
    prior = np.log(weight[y == 1].sum() / weight[y == 0].sum())
    return Gaussians(means, whitening, float(prior + log_scales[0] - log_scales[1]))
