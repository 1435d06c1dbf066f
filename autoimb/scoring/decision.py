"""From scores to probabilities and classes. All of it is fitted to out-of-fold scores.

Scores have one column for two classes, and one per class for more. A member is one strategy: a plain
model has one, a blend several. An `amount` is what each row would cost if it were a missed positive.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from autoimb.arrays import Floats, Ints, sigmoid
from autoimb.scoring.calibration import platt
from autoimb.scoring.goal import Metric
from autoimb.scoring.metrics import confusion, one_against_rest, rankings
from autoimb.scoring.multiclass import best_thresholds, smoothed_value
from autoimb.scoring.threshold import best_threshold, confusions, shrunk

MAX_LOG_ODDS = 30.0
"""Log-odds are capped here, short of where a probability would round to 1."""
_ALONE = np.ones(1)
"""The weights of a model with one member."""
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
        slopes = self.calibration[:, None, :, 0]
        intercepts = self.calibration[:, None, :, 1]
        log_odds = np.clip(members * slopes + intercepts, -MAX_LOG_ODDS, MAX_LOG_ODDS)
        return np.einsum("m,mrc->rc", self.weights, sigmoid(log_odds))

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
        """Calibrates the members and sets the thresholds. `shares` are the members' weights."""
        n_columns = members[0].shape[1]
        by_column = np.transpose(members, (2, 0, 1))
        truth = one_against_rest(y, n_columns)
        lines = [platt(scores, labels, weight) for scores, labels in zip(by_column, truth.T, strict=True)]
        decision = Decision(
            calibration=np.stack(lines, axis=1),
            thresholds=np.ones(n_columns),
            weights=shares,
            alarm_cost=self.metric.alarm_cost,
        )
        if decision.alarm_cost:
            return decision
        if self.fixed_threshold:
            # Each classifier's own threshold is at a score of 0.
            at_zero = decision.probabilities([np.zeros((1, n_columns)) for _ in members])
            return replace(decision, thresholds=at_zero[0])
        return self.tuned(decision, decision.probabilities(members), y, weight)

    def tuned(self, rule: Decision, p: Floats, y: Ints, weight: Floats) -> Decision:
        """The rule with the best thresholds for its probabilities."""
        if p.shape[1] > 1:
            thresholds = np.exp(best_thresholds(np.log(p), y, weight, self.metric))
        else:
            _, log_odds = best_threshold(logit(p[:, 0]), y, weight, self.metric)
            thresholds = expit([log_odds])
        return Decision(calibration=rule.calibration, thresholds=thresholds, weights=rule.weights)

    def value(self, scores: Floats, y: Ints, weight: Floats, amount: Floats | None = None) -> Floats:
        """One strategy's search score, for one weight vector or a stack of them."""
        if self.metric.ranks:
            return rankings(scores, y, weight)[self.metric.name]
        if scores.shape[1] == 1 and not self.metric.alarm_cost:
            return self._binary_value(scores[:, 0], y, weight)
        mean_weight = weight if weight.ndim == 1 else weight.mean(axis=0)
        decision = self.decide([scores], y, mean_weight)
        p = decision.probabilities([scores])
        if decision.alarm_cost:
            return self._smoothed_savings(p[:, 0], y, weight, np.asarray(amount), decision.alarm_cost)
        return smoothed_value(np.log(p / decision.thresholds), y, weight, self.metric)

    def _smoothed_savings(
        self, p: Floats, y: Ints, weight: Floats, amount: Floats, alarm_cost: float
    ) -> Floats:
        """Each row counts as partly flagged, by how its expected loss compares with an alarm's cost."""
        loss_per_alarm = p * amount / alarm_cost
        flagged = expit(_SHARPNESS * np.log(loss_per_alarm + 1e-300))
        true = np.eye(2)[y]
        predicted = np.column_stack([1 - flagged, flagged])
        # Each row's part in the four cells of the confusion matrix.
        cells = (true[:, :, None] * predicted[:, None]).reshape(-1, 4)
        shape = (*weight.shape[:-1], 2, 2)
        matrix = (weight @ cells).reshape(shape)
        amounts = (weight @ (cells * amount[:, None])).reshape(shape)
        return self.metric.money(matrix, amounts)["savings"]

    def _binary_value(self, score: Floats, y: Ints, weight: Floats) -> Floats:
        if self.fixed_threshold:
            # With no threshold to overfit, there is nothing to smooth.
            return self.metric.of(confusions(score, y, weight, np.zeros(1)))[..., 0]
        value, _ = best_threshold(score, y, weight, self.metric)
        if self.metric.name in ("g_mean", "balanced_accuracy"):
            return shrunk(value, score, y, weight)
        return value

    def reached(
        self, rule: Decision, p: Floats, y: Ints, weight: Floats, amount: Floats | None = None
    ) -> float:
        """The objective as it stands on some rows, with no smoothing."""
        if self.metric.ranks or self.metric.alarm_cost:
            _, measures = self.judge(rule, p, y, weight, amount)
            return measures[self.metric.name]
        matrix = confusion(y, rule.classes(p), max(2, p.shape[1]), weight)
        return float(self.metric.of(matrix))

    def measures(self, scores: Floats, y: Ints, weight: Floats, amount: Floats | None) -> dict[str, float]:
        """Of one strategy, with the rule that is best for these very rows."""
        decision = self.decide([scores], y, weight)
        return self.judge(decision, decision.probabilities([scores]), y, weight, amount)[1]

    def judge(
        self, rule: Decision, p: Floats, y: Ints, weight: Floats, amount: Floats | None = None
    ) -> tuple[Floats, dict[str, float]]:
        """The confusion matrix of a rule on some rows' probabilities, and every measure of it."""
        predicted = rule.classes(p, amount)
        matrix = confusion(y, predicted, max(2, p.shape[1]), weight)
        found = self.metric.measures(matrix) | rankings(p, y, weight)
        if self.metric.alarm_cost:
            amounts = confusion(y, predicted, 2, weight * np.asarray(amount))
            found |= self.metric.money(matrix, amounts)
        return matrix, {name: float(value) for name, value in found.items()}


def pooled(by_fold: Floats) -> Floats:
    """The mean of the log-odds.

    The threshold was tuned on one fold at a time. It is low for a rare class, so in a mean of probabilities
    one fold that is sure would outweigh all the others, and many more rows would be flagged.
    """
    return np.asarray(expit(logit(by_fold).mean(axis=0)))
