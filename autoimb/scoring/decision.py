"""From scores to probabilities and classes. All of it is fitted to out-of-fold scores.

Scores have one column for two classes, and one per class for more. A member is one strategy: a plain
model has one, a blend several.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from scipy.special import expit, logit

from autoimb.arrays import Floats, Ints
from autoimb.scoring.calibration import platt
from autoimb.scoring.metrics import Metric, confusion, one_against_rest, rankings
from autoimb.scoring.multiclass import best_thresholds, smoothed_value
from autoimb.scoring.threshold import best_threshold, confusions, shrunk

_EDGE = 30.0
"""Log-odds are capped here, short of where a probability would round to 1."""
_ALONE = np.ones(1)


@dataclass(frozen=True)
class Decision:
    calibration: Floats
    """Members by columns by (slope, intercept)."""
    thresholds: Floats
    """Per column, on the probability."""
    weights: Floats
    """Per member. They add up to 1."""

    def probabilities(self, members: Sequence[Floats]) -> Floats:
        """Per column, the weighted mean of the members' calibrated probabilities."""
        slopes, intercepts = self.calibration.transpose(2, 0, 1)[:, :, None]
        return np.einsum(
            "m,mrc->rc", self.weights, expit(np.clip(members * slopes + intercepts, -_EDGE, _EDGE))
        )

    def classes(self, probabilities: Floats) -> Ints:
        if probabilities.shape[1] == 1:
            return (probabilities[:, 0] >= self.thresholds[0]).astype(int)
        return np.asarray(np.argmax(probabilities / self.thresholds, axis=1))


@dataclass(frozen=True)
class Objective:
    """What the user wants maximised, and whether the threshold may move for it."""

    metric: Metric
    fixed_threshold: bool = False

    def decide(self, members: Sequence[Floats], y: Ints, weight: Floats, shares: Floats = _ALONE) -> Decision:
        """`shares` are the members' weights."""
        truth = one_against_rest(y, members[0].shape[1])
        fits = np.stack([*map(platt, np.transpose(members, (2, 0, 1)), truth.T, repeat(weight))], axis=1)
        decision = Decision(fits, np.empty(0), shares)
        if self.fixed_threshold:
            # Each classifier's own threshold is at a score of 0.
            return Decision(
                fits, decision.probabilities([np.zeros((1, truth.shape[1]))] * len(members))[0], shares
            )
        p = decision.probabilities(members)
        if p.shape[1] > 1:
            return Decision(fits, np.exp(best_thresholds(np.log(p), y, weight, self.metric)), shares)
        _, threshold = best_threshold(logit(p[:, 0]), y, weight, self.metric)
        return Decision(fits, expit([threshold]), shares)

    def value(self, scores: Floats, y: Ints, weight: Floats) -> Floats:
        """One strategy's search score, for one weight vector or a stack of them."""
        if self.metric.ranks:
            return rankings(scores, y, weight)[self.metric.name]
        if scores.shape[1] == 1:
            return self._binary_value(scores[:, 0], y, weight)
        decision = self.decide([scores], y, weight if weight.ndim == 1 else weight.mean(axis=0))
        margins = np.log(decision.probabilities([scores]) / decision.thresholds)
        return smoothed_value(margins, y, weight, self.metric)

    def _binary_value(self, score: Floats, y: Ints, weight: Floats) -> Floats:
        if self.fixed_threshold:
            # With no threshold to overfit, there is nothing to smooth.
            return self.metric.of(confusions(score, y, weight, np.zeros(1)))[..., 0]
        value, _ = best_threshold(score, y, weight, self.metric)
        balanced = self.metric.name in ("g_mean", "balanced_accuracy")
        return shrunk(value, score, y, weight) if balanced else value

    def reached(self, rule: Decision, p: Floats, y: Ints, weight: Floats) -> float:
        """The objective as it stands on some rows, with no smoothing."""
        if self.metric.ranks:
            return float(rankings(p, y, weight)[self.metric.name])
        return float(self.metric.of(confusion(y, rule.classes(p), max(2, p.shape[1]), weight)))

    def judge(self, rule: Decision, p: Floats, y: Ints, weight: Floats) -> tuple[Floats, dict[str, float]]:
        """The confusion matrix of a rule on some rows' probabilities, and every measure of it."""
        matrix = confusion(y, rule.classes(p), max(2, p.shape[1]), weight)
        found = self.metric.measures(matrix) | rankings(p, y, weight)
        return matrix, {name: float(value) for name, value in found.items()}
