"""Platt scaling: from a classifier's score to the log-odds that hold in the real table."""

import numpy as np
from scipy.special import expit

from autoimb.arrays import Floats, Ints

_LEAST_SLOPE = 1e-3
"""Per standard deviation of the score. A rising curve keeps the order of the rows, and so the threshold."""


def platt(score: Floats, y: Ints, weight: Floats) -> tuple[float, float]:
    """Slope and intercept. The weighted mean probability comes out as the weighted share of positives."""
    positives, negatives = weight @ y, weight @ (1 - y)
    # Platt's soft labels keep the slope finite when the classes are separated.
    target = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    center, spread = score.mean(), score.std() or 1.0
    design = np.vstack([(score - center) / spread, np.ones(len(score))])
    flat = np.array([_LEAST_SLOPE, np.log(weight @ target) - np.log(weight @ (1 - target))])
    slope, intercept = _newton(design, target, weight, flat)
    if slope < _LEAST_SLOPE:
        slope, intercept = flat
    return float(slope / spread), float(intercept - slope * center / spread)


def _newton(design: Floats, target: Floats, weight: Floats, line: Floats) -> Floats:
    def loss(line: Floats) -> float:
        z = line @ design
        return float(weight @ (np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - target * z))

    current = loss(line)
    for _ in range(50):
        p = expit(line @ design)
        gradient = design @ (weight * (p - target))
        step = np.linalg.solve((design * (weight * p * (1 - p))) @ design.T + 1e-9 * np.eye(2), gradient)
        if gradient @ step < 1e-4:
            return line - step
        while (lower := loss(line - step)) > current:
            step /= 2
        line, current = line - step, lower
    return line
