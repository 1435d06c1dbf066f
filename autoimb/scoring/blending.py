"""The weights of a blend: a logistic regression on its members' log-odds, with no weight below 0.

It takes one Newton step from equal weights. That comes close to the full fit, and is quick enough to
repeat on every draw of the estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, sigmoid, thinned
from autoimb.scoring.calibration import platt
from autoimb.scoring.metrics import one_against_rest

MOST_MEMBERS, _EVENNESS = 5, 10.0
"""The second pulls the weights toward each other. Replayed on both suites, neither more members nor a pull
from 1 to 40 made a difference."""
LEAST_WEIGHT = 0.04
_ROWS, _EDGE = 10_000, 12.0
"""The rows that are enough for a few weights, and the log-odds past which a member is not believed."""
_RAREST = -8.0
"""The log-odds of a class below which that edge moves down with it, so that its rows are still told apart."""


@dataclass(frozen=True)
class Blending:
    """Near equal weights, the log-loss of the weights w is w·curvature·w / 2 − w·pull."""

    curvature: Floats
    pull: Floats

    @classmethod
    def of(cls, candidates: Sequence[Floats], y: Ints, weight: Floats) -> Self:
        rows, weight = thinned(y, weight, _ROWS // (y.max() + 1))
        scores = np.array([each[rows] for each in candidates], float).transpose(2, 0, 1)
        parts = [
            _quadratic(*pair, weight)
            for pair in zip(scores, one_against_rest(y[rows], len(scores)).T, strict=True)
        ]
        return cls(*(np.sum(part, axis=0) for part in zip(*parts, strict=True)))

    def weights(self, among: Ints, least: float = LEAST_WEIGHT) -> tuple[Ints, Floats]:
        """The few candidates that earn a place, heaviest first, and their weights, which add up to 1."""
        from scipy.optimize import nnls

        while len(among) > 1:
            even = _EVENNESS * (np.eye(len(among)) - 1 / len(among)) + 1e-6 * np.eye(len(among))
            root = np.linalg.cholesky(self.curvature[np.ix_(among, among)] + even)
            found = nnls(root.T, np.linalg.solve(root, self.pull[among]))[0]
            order = np.argsort(-found, kind="stable")
            if len(among) <= MOST_MEMBERS and found.min() > least * found.sum():
                return among[order], found[order] / found.sum()
            among = among[np.sort(order[: max(1, min(np.count_nonzero(found), len(among) * 4 // 5))])]
        return among, np.ones(1)


def _quadratic(scores: Floats, y: Ints, weight: Floats) -> tuple[Floats, Floats]:
    lines = platt(scores, y, weight)
    lowest = -_EDGE + min(0, np.log(weight @ y) - np.log(weight @ (1 - y)) - _RAREST)
    odds = np.clip(scores * lines[:, :1] + lines[:, 1:], lowest, _EDGE)
    slope, intercept = platt(mean := odds.mean(axis=0), y, weight)
    p = sigmoid(np.clip(slope * mean + intercept, lowest, _EDGE))
    bend = weight * p * (1 - p)
    # Centring leaves the intercept free.
    odds -= (odds @ bend / bend.sum())[:, None]
    return (odds * bend) @ odds.T, odds @ (weight * (y - p) + bend * slope * odds.mean(axis=0))
