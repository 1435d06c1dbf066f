"""The weights of a blend: a logistic regression on its members' log-odds, with no weight below 0.

It takes one Newton step from equal weights. That comes close to the full fit, and is quick enough to
repeat on every draw of the estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import entr

from autoimb.arrays import Floats, Ints, Mask, sigmoid, stratified_subsample
from autoimb.scoring.calibration import platt
from autoimb.scoring.metrics import one_against_rest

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
    evenness: float = 30.0
    """How hard the weights are pulled toward each other."""
    least_weight: float = 0.04

    # These were chosen on other folds of the benchmarks' tables than they report. All but the price are in
    # units of the total log-loss, so they count for less the more rows there are to judge by.
    head_start: float = 2.0
    """What a favourite may cost the blend before it is dropped."""
    entry_fee: float = 4.0
    """What another candidate must gain to join the favourites. The best of many gains some by luck."""
    open_entry_fee: float = 1.0
    """The same where there are no favourites."""
    price: float = 5e-4
    """What a member must gain for each microsecond that it takes to score a row, as a share of the log-loss
    of guessing."""


@dataclass(frozen=True)
class Blending:
    """Near equal weights, the log-loss of the weights w is w·curvature·w / 2 − w·pull."""

    curvature: Floats
    pull: Floats
    guessing: float
    """The log-loss of giving every row its class's share."""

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
        shares = weight @ truth / weight.sum()
        guessing = weight.sum() * np.sum(entr(shares) + entr(1 - shares))
        return cls(curvature=np.sum(curvatures, axis=0), pull=np.sum(pulls, axis=0), guessing=float(guessing))

    def weights(
        self, microseconds: Floats, favourite: Mask, policy: BlendPolicy = BlendPolicy()
    ) -> tuple[Ints, Floats]:
        """The few candidates that earn a place, heaviest first, and their weights, which add up to 1.

        Of those that gain more than they cost, the lightest are dropped and the rest fitted again, until few
        enough are left and none is too light.
        """
        fee = policy.entry_fee if favourite.any() else policy.open_entry_fee
        costs = policy.price * self.guessing * microseconds + np.where(favourite, -policy.head_start, fee)
        among = self._worth_their_costs(np.flatnonzero(favourite).tolist() or [0], costs, policy)
        while len(among) > 1:
            [fitted] = self._fitted(among[None], policy.evenness)
            heaviest_first = np.argsort(-fitted, kind="stable")
            if len(among) <= policy.max_members and fitted.min() > policy.least_weight * fitted.sum():
                return among[heaviest_first], fitted[heaviest_first] / fitted.sum()
            among = np.sort(among[heaviest_first[:-1]])
        return among, np.ones(1)

    def _worth_their_costs(self, members: list[int], costs: Floats, policy: BlendPolicy) -> Ints:
        """One member joins, leaves or is exchanged at a time, for as long as loss and costs together fall."""

        def totals(blends: Ints) -> Floats:
            return self._losses(blends, policy.evenness) + costs[blends].sum(axis=1)

        [least] = totals(np.array([members]))
        while True:
            others = [i for i in range(len(costs)) if i not in members]
            fewer = [[i for i in members if i != leaving] for leaving in members]
            more = [[*members, i] for i in others] if len(members) < policy.max_members else []
            exchanged = [[*rest, i] for rest in fewer for i in others]
            steps = [np.array(blends) for blends in (fewer, more, exchanged) if blends and blends[0]]
            found = [
                (total, blend)
                for blends in steps
                for total, blend in zip(totals(blends), blends, strict=True)
            ]
            total, blend = min(found, key=lambda each: each[0], default=(least, members))
            if total >= least - 1e-6:
                return np.sort(members)
            least = total
            members = list(blend)

    def _losses(self, blends: Ints, evenness: float) -> Floats:
        """Of blends by members."""
        weights = self._fitted(blends, evenness)
        curved = np.einsum("bi,bij,bj->b", weights, self._curvatures(blends), weights)
        return np.asarray(curved / 2 - np.vecdot(weights, self.pull[blends]))

    def _fitted(self, blends: Ints, evenness: float) -> Floats:
        """The weights with the least sum of the loss and a penalty on their variance. None is below 0."""
        size = blends.shape[1]
        penalty = evenness * (np.eye(size) - 1 / size) + 1e-6 * np.eye(size)
        weights = np.linalg.solve(self._curvatures(blends) + penalty, self.pull[blends][..., None])
        return np.asarray(weights[..., 0].clip(min=0))

    def _curvatures(self, blends: Ints) -> Floats:
        return self.curvature[blends[:, :, None], blends[:, None, :]]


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
