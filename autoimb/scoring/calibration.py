"""Platt scaling: from a classifier's score to the log-odds that hold in the real table."""

import numpy as np

from autoimb.arrays import Floats, Ints, sigmoid

_LEAST_SLOPE = 1e-3
"""Per standard deviation of the score. A rising curve keeps the order of the rows, and so the threshold."""
_STEEPEST = 1.5
"""Of the line that the fit starts from. From a steeper one, Newton's method can overshoot far."""
_POINTS = 400
"""Per class. Many more rows than this are merged, since the estimate calibrates hundreds of times."""


def platt(scores: Floats, y: Ints, weight: Floats) -> Floats:
    """Slope and intercept, of one score or of each in a stack.

    The weighted mean probability comes out as the weighted share of positives.
    """
    stack, positives, negatives = np.atleast_2d(scores), weight @ y, weight @ (1 - y)
    center, spread = stack.mean(axis=1), np.where(np.ptp(stack, axis=1) > 0, stack.std(axis=1), 1.0)
    x = (stack - center[:, None]) / spread[:, None]
    x, y, weight = _merged(x, y, weight) if len(y) > 3 * _POINTS else (x, y, np.tile(weight, (len(x), 1)))
    # Platt's soft labels keep the slope finite when the classes are separated.
    target = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    flat = np.array([_LEAST_SLOPE, np.log(weight[0] @ target) - np.log(weight[0] @ (1 - target))])
    # Two bell curves this far apart would give this line, which saves half of the steps.
    apart = np.clip(np.vecdot(x, weight * (y / positives - (1 - y) / negatives)), -_STEEPEST, _STEEPEST)
    lines = _newton(x, target, weight, np.column_stack([apart, flat[1] - apart**2 / 2]))
    slope, intercept = np.where(lines[:, :1] < _LEAST_SLOPE, flat, lines).T
    return np.column_stack([slope / spread, intercept - slope * center / spread]).reshape(
        *scores.shape[:-1], 2
    )


def _merged(x: Floats, y: Ints, weight: Floats) -> tuple[Floats, Ints, Floats]:
    """Neighbouring scores of a class as one point. The points thin out in the tails."""
    points, totals = np.empty((2, len(x), 2 * _POINTS))
    lows, highs = np.quantile(np.sort(x[:, :: 1 + len(y) // 500]), [0.1, 0.9], axis=1)
    for i, (score, low, high) in enumerate(zip(x, lows, highs, strict=True)):
        away = (score - (low + high) / 2) / (2 * (high - low) or 1.0)
        point = ((1 + away / (1 + np.abs(away))) * (_POINTS - 1) / 2).astype(int) + _POINTS * y
        totals[i] = np.bincount(point, weight, 2 * _POINTS)
        points[i] = np.bincount(point, weight * score, 2 * _POINTS) / np.maximum(totals[i], 1e-300)
    return points, np.repeat([0, 1], _POINTS), totals


def _newton(x: Floats, target: Floats, weight: Floats, lines: Floats) -> Floats:
    def loss(lines: Floats) -> Floats:
        z = lines[:, :1] * x + lines[:, 1:]
        return np.asarray(np.vecdot(np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - target * z, weight))

    design, current = np.stack([x, np.ones_like(x)], axis=1), loss(lines)
    for _ in range(50):
        p = sigmoid(lines[:, :1] * x + lines[:, 1:])
        gradient = design @ (weight * (p - target))[..., None]
        curvature = (design * (weight * p * (1 - p))[:, None]) @ design.mT + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, gradient)[..., 0]
        if np.vecdot(gradient[..., 0], step).max() < 1e-4:
            return lines - step
        while (worse := (lower := loss(lines - step)) > current * (1 + 1e-12)).any():
            step[worse] /= 2
        lines, current = lines - step, lower
    return lines
