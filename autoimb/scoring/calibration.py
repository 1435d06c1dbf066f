"""Platt scaling: from a classifier's score to the log-odds that hold in the real table."""

import numpy as np

from autoimb.arrays import Floats, Ints, sigmoid

_LEAST_SLOPE = 1e-3
"""Per standard deviation of the score. A rising curve keeps the order of the rows, and so the threshold."""
_STEEPEST_START = 1.5
"""The largest slope that the fit starts from. From a steeper line, Newton's method can overshoot far."""
_POINTS = 400
"""Per class. Many more rows than this are merged, since the estimate calibrates hundreds of times."""
_MAX_STEPS = 50


def platt(scores: Floats, y: Ints, weight: Floats) -> Floats:
    """Slope and intercept, of one score or of each in a stack.

    The weighted mean probability comes out as the weighted share of positives. The slope is always above 0,
    so a higher score never gives a lower probability.
    """
    positives = weight @ y
    negatives = weight @ (1 - y)
    stack = np.atleast_2d(scores)
    center = stack.mean(axis=1)
    spread = np.where(np.ptp(stack, axis=1) > 0, stack.std(axis=1), 1.0)
    x = (stack - center[:, None]) / spread[:, None]
    if len(y) > 3 * _POINTS:
        x, y, weight = _merged(x, y, weight)
    else:
        weight = np.tile(weight, (len(x), 1))

    # Platt's soft labels keep the slope finite when the classes are separated.
    target = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    base_log_odds = np.log(weight[0] @ target) - np.log(weight[0] @ (1 - target))

    # Starting from the line that two bell curves this far apart would give saves half of the steps.
    mean_gap = np.vecdot(x, weight * (y / positives - (1 - y) / negatives))
    apart = np.clip(mean_gap, -_STEEPEST_START, _STEEPEST_START)
    start = np.column_stack([apart, base_log_odds - apart**2 / 2])
    lines = logistic_lines(x, target, weight, start)

    flat = np.array([_LEAST_SLOPE, base_log_odds])
    slope, intercept = np.where(lines[:, :1] < _LEAST_SLOPE, flat, lines).T
    unscaled = np.column_stack([slope / spread, intercept - slope * center / spread])
    return unscaled.reshape(*scores.shape[:-1], 2)


def _merged(x: Floats, y: Ints, weight: Floats) -> tuple[Floats, Ints, Floats]:
    """Neighbouring scores of a class as one point, with its label and weight. The tails get fewer points."""
    means = np.empty((len(x), 2 * _POINTS))
    totals = np.empty((len(x), 2 * _POINTS))
    sample = x[:, :: 1 + len(y) // 500]
    lows, highs = np.quantile(np.sort(sample), [0.1, 0.9], axis=1)
    for i, (score, low, high) in enumerate(zip(x, lows, highs, strict=True)):
        from_middle = (score - (low + high) / 2) / (2 * (high - low) or 1.0)
        squashed = from_middle / (1 + np.abs(from_middle))
        point = ((1 + squashed) * (_POINTS - 1) / 2).astype(int) + _POINTS * y
        totals[i] = np.bincount(point, weight, 2 * _POINTS)
        means[i] = np.bincount(point, weight * score, 2 * _POINTS) / np.maximum(totals[i], 1e-300)
    return means, np.repeat([0, 1], _POINTS), totals


def logistic_lines(x: Floats, target: Floats, weight: Floats, lines: Floats) -> Floats:
    """Per score, the slope and intercept with the least log-loss, by Newton's method from `lines`."""

    def loss_of(lines: Floats) -> Floats:
        z = lines[:, :1] * x + lines[:, 1:]
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        return np.asarray(np.vecdot(softplus - target * z, weight))

    design = np.stack([x, np.ones_like(x)], axis=1)
    loss = loss_of(lines)
    for _ in range(_MAX_STEPS):
        p = sigmoid(lines[:, :1] * x + lines[:, 1:])
        gradient = design @ (weight * (p - target))[..., None]
        hessian = (design * (weight * p * (1 - p))[:, None]) @ design.mT + 1e-9 * np.eye(2)
        step = np.linalg.solve(hessian, gradient)[..., 0]
        if np.vecdot(gradient[..., 0], step).max() < 1e-4:
            return lines - step
        # A step that overshoots is halved until it does not.
        while True:
            new_loss = loss_of(lines - step)
            worse = new_loss > loss * (1 + 1e-12)
            if not worse.any():
                break
            step[worse] /= 2
        lines = lines - step
        loss = new_loss
    return lines
