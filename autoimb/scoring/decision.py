"""From scores to probabilities and classes. All of it is fitted to out-of-fold scores.

Scores have one column for two classes, and one per class for more. A member is one strategy: a plain
model has one, a blend several. An `amount` is what each row would cost if it were a missed positive.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
from scipy.special import expit, logit

from autoimb.arrays import Floats, Ints, sigmoid
from autoimb.scoring.calibration import platt
from autoimb.scoring.goal import Metric
from autoimb.scoring.metrics import confusion, one_against_rest, rankings
from autoimb.scoring.multiclass import best_thresholds, smoothed_value
from autoimb.scoring.threshold import best_threshold, confusions, shrunk

_EDGE = 30.0
"""Log-odds are capped here, short of where a probability would round to 1."""
_ALONE = np.ones(1)
_SHARPNESS = 4.0
"""In a search score, a row whose expected loss is twice an alarm's cost counts as 94% flagged."""


@dataclass(frozen=True)
class Decision:
    calibration: Floats
    """Members by columns by (slope, intercept)."""
    thresholds: Floats
    """Per column, on the probability."""
    weights: Floats
    """Per member. They add up to 1."""
    alarm_cost: float | None = None
    """With one, a row is flagged when its probability times its amount exceeds it, whatever `thresholds`."""

    def probabilities(self, members: Sequence[Floats]) -> Floats:
        """Per column, the weighted mean of the members' calibrated probabilities."""
        slopes, intercepts = self.calibration.transpose(2, 0, 1)[:, :, None]
        return np.einsum(
            "m,mrc->rc", self.weights, sigmoid(np.clip(members * slopes + intercepts, -_EDGE, _EDGE))
        )

    def classes(self, probabilities: Floats, amount: Floats | None = None) -> Ints:
        if self.alarm_cost:
            return (probabilities[:, 0] * np.asarray(amount) > self.alarm_cost).astype(int)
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
        decision = Decision(fits, np.ones(truth.shape[1]), shares, self.metric.alarm_cost)
        if decision.alarm_cost:
            return decision
        if self.fixed_threshold:
            # Each classifier's own threshold is at a score of 0.
            own = decision.probabilities([np.zeros((1, truth.shape[1]))] * len(members))
            return replace(decision, thresholds=own[0])
        return self.tuned(decision, decision.probabilities(members), y, weight)

    def tuned(self, rule: Decision, p: Floats, y: Ints, weight: Floats) -> Decision:
        """The rule with the best thresholds for its probabilities."""
        if p.shape[1] > 1:
            thresholds = np.exp(best_thresholds(np.log(p), y, weight, self.metric))
        else:
            thresholds = expit([best_threshold(logit(p[:, 0]), y, weight, self.metric)[1]])
        return Decision(rule.calibration, thresholds, rule.weights)

    def value(self, scores: Floats, y: Ints, weight: Floats, amount: Floats | None = None) -> Floats:
        """One strategy's search score, for one weight vector or a stack of them."""
        if self.metric.ranks:
            return rankings(scores, y, weight)[self.metric.name]
        if scores.shape[1] == 1 and not self.metric.alarm_cost:
            return self._binary_value(scores[:, 0], y, weight)
        decision = self.decide([scores], y, weight if weight.ndim == 1 else weight.mean(axis=0))
        p = decision.probabilities([scores])
        if not decision.alarm_cost:
            return smoothed_value(np.log(p / decision.thresholds), y, weight, self.metric)
        lead = p[:, 0] * np.asarray(amount) / decision.alarm_cost
        flagged = expit(_SHARPNESS * np.log(lead + 1e-300))
        cells = (np.eye(2)[y][:, :, None] * np.column_stack([1 - flagged, flagged])[:, None]).reshape(-1, 4)
        both = (weight @ each for each in (cells, cells * np.asarray(amount)[:, None]))
        return self.metric.money(*(each.reshape(*each.shape[:-1], 2, 2) for each in both))["savings"]

    def _binary_value(self, score: Floats, y: Ints, weight: Floats) -> Floats:
        if self.fixed_threshold:
            # With no threshold to overfit, there is nothing to smooth.
            return self.metric.of(confusions(score, y, weight, np.zeros(1)))[..., 0]
        value, _ = best_threshold(score, y, weight, self.metric)
        balanced = self.metric.name in ("g_mean", "balanced_accuracy")
        return shrunk(value, score, y, weight) if balanced else value

    def reached(
        self, rule: Decision, p: Floats, y: Ints, weight: Floats, amount: Floats | None = None
    ) -> float:
        """The objective as it stands on some rows, with no smoothing."""
        if self.metric.ranks or self.metric.alarm_cost:
            return self.judge(rule, p, y, weight, amount)[1][self.metric.name]
        return float(self.metric.of(confusion(y, rule.classes(p), max(2, p.shape[1]), weight)))

    def judge(
        self, rule: Decision, p: Floats, y: Ints, weight: Floats, amount: Floats | None = None
    ) -> tuple[Floats, dict[str, float]]:
        """The confusion matrix of a rule on some rows' probabilities, and every measure of it."""
        said = rule.classes(p, amount)
        matrix = confusion(y, said, max(2, p.shape[1]), weight)
        found = self.metric.measures(matrix) | rankings(p, y, weight)
        if self.metric.alarm_cost:
            found |= self.metric.money(matrix, confusion(y, said, 2, weight * np.asarray(amount)))
        return matrix, {name: float(value) for name, value in found.items()}


def pooled(by_fold: Floats) -> Floats:
    """The mean of the log-odds.

    The threshold was tuned on one fold at a time. It is low for a rare class, so in a mean of probabilities
    one fold that is sure would outweigh all the others, and many more rows would be flagged.
    """
    return np.asarray(expit(logit(by_fold).mean(axis=0)))
