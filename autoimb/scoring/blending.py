"""The weights of a blend: a logistic regression on its members' log-odds, with no weight below 0.

It takes one Newton step from equal weights. That comes close to the full fit, and is quick enough to
repeat on every draw of the estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, sigmoid, stratified_subsample
from autoimb.scoring.calibration import platt
from autoimb.scoring.metrics import one_against_rest

LEAST_WEIGHT = 0.04
_ROWS = 10_000
"""Enough to fit a few weights."""
_MAX_LOG_ODDS = 12.0
"""A member is not believed past this, in either direction."""
_RARE_LOG_ODDS = -8.0
"""For a class rarer than this, the lower cap moves down too, so that its rows are still told apart."""


@dataclass(frozen=True, kw_only=True)
class BlendPolicy:
    max_members: int = 5
    """On both benchmark suites, more members made no difference."""
    evenness: float = 10.0
    """How hard the weights are pulled toward each other. On both suites, 1 to 40 all did as well."""
    kept_per_step: float = 0.8
    """The share of the candidates that stay each time that a blend is cut down."""


@dataclass(frozen=True)
class Blending:
    """Near equal weights, the log-loss of the weights w is w·curvature·w / 2 − w·pull."""

    curvature: Floats
    pull: Floats

    @classmethod
    def of(cls, candidates: Sequence[Floats], y: Ints, weight: Floats) -> Self:
        rows, weight = stratified_subsample(y, weight, _ROWS // (y.max() + 1))
        scores = np.array([each[rows] for each in candidates], float)
        by_column = scores.transpose(2, 0, 1)
        truth = one_against_rest(y[rows], len(by_column))
        curvatures = []
        pulls = []
        for column, labels in zip(by_column, truth.T, strict=True):
            curvature, pull = _quadratic(column, labels, weight)
            curvatures.append(curvature)
            pulls.append(pull)
        return cls(curvature=np.sum(curvatures, axis=0), pull=np.sum(pulls, axis=0))

    def weights(
        self,
        among: Ints,
        least_weight: float = LEAST_WEIGHT,
        policy: BlendPolicy = BlendPolicy(),
    ) -> tuple[Ints, Floats]:
        """The few candidates that earn a place, heaviest first, and their weights, which add up to 1.

        The lightest are dropped and the rest fitted again, until few enough are left and none is too light.
        """
        while len(among) > 1:
            fitted = self._fitted(among, policy.evenness)
            heaviest_first = np.argsort(-fitted, kind="stable")
            if len(among) <= policy.max_members and fitted.min() > least_weight * fitted.sum():
                return among[heaviest_first], fitted[heaviest_first] / fitted.sum()
            n_kept = min(np.count_nonzero(fitted), int(len(among) * policy.kept_per_step), len(among) - 1)
            among = among[np.sort(heaviest_first[: max(1, n_kept)])]
        return among, np.ones(1)

    def _fitted(self, among: Ints, evenness: float) -> Floats:
        """The weights, none below 0, with the least sum of the loss and a penalty on their variance."""
        from scipy.optimize import nnls

        identity = np.eye(len(among))
        penalty = evenness * (identity - 1 / len(among)) + 1e-6 * identity
        root = np.linalg.cholesky(self.curvature[np.ix_(among, among)] + penalty)
        return np.asarray(nnls(root.T, np.linalg.solve(root, self.pull[among]))[0])


def _quadratic(scores: Floats, y: Ints, weight: Floats) -> tuple[Floats, Floats]:
    """The curvature and the pull of one score column. `scores` is candidates by rows."""
    class_log_odds = np.log(weight @ y) - np.log(weight @ (1 - y))
    lowest = -_MAX_LOG_ODDS + min(0, class_log_odds - _RARE_LOG_ODDS)
    lines = platt(scores, y, weight)
    log_odds = np.clip(scores * lines[:, :1] + lines[:, 1:], lowest, _MAX_LOG_ODDS)

    # The step starts from the calibrated mean of the members.
    mean = log_odds.mean(axis=0)
    slope, intercept = platt(mean, y, weight)
    p = sigmoid(np.clip(slope * mean + intercept, lowest, _MAX_LOG_ODDS))
    hessian = weight * p * (1 - p)

    # Centring leaves the intercept free.
    log_odds -= (log_odds @ hessian / hessian.sum())[:, None]
    curvature = (log_odds * hessian) @ log_odds.T
    pull = log_odds @ (weight * (y - p) + hessian * slope * log_odds.mean(axis=0))
    return curvature, pull
