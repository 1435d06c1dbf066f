"""From scores to probabilities and classes. All of it is fitted to out-of-fold scores.

Scores have one column for two classes, and one per class for more. A member is one strategy: a plain
model has one, a blend several.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from autoimb.arrays import Floats, Ints
from autoimb.metrics import Metric, confusion, one_against_rest, rankings
from autoimb.model.calibration import platt
from autoimb.model.multiclass import best_thresholds, smoothed_value
from autoimb.model.threshold import best_threshold, confusions, steadied

_EDGE = 30.0
"""Log-odds are capped here, short of where a probability would round to 1."""


@dataclass(frozen=True)
class Decision:
    lines: Floats
    """Members by columns by (slope, intercept)."""
    thresholds: Floats
    """Per column, on the probability."""

    def calibrated(self, member: int, scores: Floats) -> Floats:
        slope, intercept = self.lines[member].T
        return np.asarray(expit(np.clip(scores * slope + intercept, -_EDGE, _EDGE)))

    def chances(self, members: Sequence[Floats]) -> Floats:
        """Per column, the members' mean calibrated probability."""
        return np.asarray(np.mean([self.calibrated(m, scores) for m, scores in enumerate(members)], axis=0))

    def classes(self, chances: Floats) -> Ints:
        if chances.shape[1] == 1:
            return (chances[:, 0] >= self.thresholds[0]).astype(int)
        return np.asarray(np.argmax(chances / self.thresholds, axis=1))

    def with_threshold(self, threshold: float) -> Self:
        return replace(self, thresholds=np.array([threshold]))


@dataclass(frozen=True)
class Objective:
    """What the user wants maximised, and whether the threshold may move for it."""

    metric: Metric
    fixed_threshold: bool = False

    def decide(self, members: Sequence[Floats], y: Ints, weight: Floats) -> Decision:
        truth = one_against_rest(y, members[0].shape[1])
        lines = np.array([[platt(s, t, weight) for s, t in zip(m.T, truth.T, strict=True)] for m in members])
        # Each classifier's own threshold is at a score of 0.
        own = Decision(lines, np.empty(0)).chances([np.zeros((1, truth.shape[1]))] * len(members))[0]
        decision = Decision(lines, own)
        if self.fixed_threshold:
            return decision
        chances = decision.chances(members)
        if chances.shape[1] > 1:
            return Decision(lines, np.exp(best_thresholds(np.log(chances), y, weight, self.metric)))
        _, threshold = best_threshold(logit(chances[:, 0]), y, weight, self.metric)
        return decision.with_threshold(float(expit(threshold)))

    def value(self, scores: Floats, y: Ints, weight: Floats) -> Floats:
        """One strategy's search score, for one weight vector or a stack of them."""
        if self.metric.ranks:
            return rankings(scores, y, weight)[self.metric.name]
        if scores.shape[1] == 1:
            return self._binary_value(scores[:, 0], y, weight)
        decision = self.decide([scores], y, weight if weight.ndim == 1 else weight.mean(axis=0))
        margins = np.log(decision.chances([scores]) / decision.thresholds)
        return smoothed_value(margins, y, weight, self.metric)

    def _binary_value(self, score: Floats, y: Ints, weight: Floats) -> Floats:
        if self.fixed_threshold:
            # With no threshold to overfit, there is nothing to smooth.
            return self.metric.of(confusions(score, y, weight, np.zeros(1)))[..., 0]
        value, _ = best_threshold(score, y, weight, self.metric)
        return (
            steadied(value, score, y, weight)
            if self.metric.name in ("g_mean", "balanced_accuracy")
            else value
        )

    def judge(
        self, decision: Decision, members: Sequence[Floats], y: Ints, weight: Floats
    ) -> tuple[Floats, dict[str, float]]:
        """The confusion matrix of a decision on some rows, and every measure of it."""
        chances = decision.chances(members)
        matrix = confusion(y, decision.classes(chances), max(2, chances.shape[1]), weight)
        found = self.metric.measures(matrix) | rankings(chances, y, weight)
        return matrix, {name: float(value) for name, value in found.items()}
