"""Regularised discriminant analysis, which needs very few minority rows."""

import numpy as np

from autoimb.arrays import Floats, Ints, Rng
from autoimb.scorers.fitted import Gaussians


def fit_gaussians(
    X: Floats,
    y: Ints,
    weight: Floats,
    rng: Rng,
    *,
    pooling: float,
    shrinkage: float,
    max_full_columns: int = 300,
) -> Gaussians:
    """Each class's covariance moves toward the mean of the two by `pooling`, then toward a sphere.

    Past `max_full_columns`, covariances between columns cost too much and are mostly noise, so only the
    diagonal is kept.
    """
    full = X.shape[1] <= max_full_columns
    means = []
    covariances = []
    for label in (0, 1):
        mean, covariance = _moments(X[y == label], weight[y == label], full=full)
        means.append(mean)
        covariances.append(covariance)
    pooled = (covariances[0] + covariances[1]) / 2
    pooled_variances = pooled.diagonal() if full else pooled
    sphere_variance = pooled_variances.mean() + 1e-9

    whitening = []
    log_volumes = []
    for covariance in covariances:
        variances, axes = _principal_axes((1 - pooling) * covariance + pooling * pooled)
        scales = np.sqrt((1 - shrinkage) * np.maximum(variances, 0) + shrinkage * sphere_variance)
        whitening.append(axes / scales)
        log_volumes.append(np.log(scales).sum())
    prior_log_odds = np.log(weight[y == 1].sum() / weight[y == 0].sum())
    offset = float(prior_log_odds + log_volumes[0] - log_volumes[1])
    return Gaussians(means=means, whitening=whitening, offset=offset)


def _moments(X: Floats, weight: Floats, *, full: bool) -> tuple[Floats, Floats]:
    """The weighted mean, and the covariance matrix or its diagonal."""
    share = weight / weight.sum()
    mean = share @ X
    deviations = (X - mean) * np.sqrt(share)[:, None]
    if full:
        return mean, deviations.T @ deviations
    return mean, np.square(deviations).sum(axis=0)


def _principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """The variances along the axes, and the axes. A diagonal stands for its matrix, in and out."""
    if covariance.ndim == 1:
        return covariance, np.ones(len(covariance))
    return np.linalg.eigh(covariance)
