"""What the search's choice is worth on new rows (bootstrap bias-corrected cross-validation).

The best of many noisy scores is too high. So each bootstrap draw of the validation rows makes the selection
anew, and that recipe is scored on the rows that the draw left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.sample import Validation
from autoimb.scoring.decision import Decision, Objective
from autoimb.scoring.intervals import Bounds, bounds, counted_rates
from autoimb.scoring.metrics import recalls
from autoimb.selection.draws import draws
from autoimb.selection.evidence import Choice, Evidence, Unseen

_POOLED = 1e5
"""Draws times rows behind the report's curves; more would not show in a chart."""


@dataclass(frozen=True)
class Estimate:
    measures: dict[str, Bounds]
    recalls: list[Bounds]
    rates: Floats
    """Per true class, the share of its rows expected in each predicted class."""


@dataclass(frozen=True)
class Judged:
    rates: Floats
    measures: dict[str, float]
    flagged: float
    """The share of all rows, and not only of those that it was judged on."""


def judged(objective: Objective, decision: Decision, p: Floats, rows: Validation, left: Mask) -> Judged:
    y, weight, amount = rows.cases(left)
    matrix, measures = objective.judge(decision, p[left], y, _as_table(rows, y, weight), amount)
    return Judged(_rates(matrix), measures, _flagged(decision, p, rows))


@dataclass(frozen=True)
class Outlook:
    """All that the evidence says of new rows."""

    evidence: Evidence
    objective: Objective

    @cached_property
    def saved(self) -> Estimate:
        votes, decision = self.evidence.votes, self.evidence.saved[0].decision
        more = votes.more_flagged(decision) if votes else 0.0
        return self._estimate(self.evidence.saved, more)

    @cached_property
    def single(self) -> Estimate:
        return self._estimate(self.evidence.single, 0.0)

    def unseen(self, found: Unseen) -> Estimate:
        """The saved model's estimate, less what one strategy loses on values that it has not seen."""
        rows, decision, p = self.evidence.rows, found.usual.decision, self.evidence.probabilities(found.usual)
        usual = judged(self.objective, decision, p, rows, np.ones(len(p), bool))
        p, drawn = decision.probabilities([found.scores]), draws(found.rows, self._rng())
        each = [judged(self.objective, decision, p, found.rows, counts == 0) for counts in drawn]
        ours = {name: value for name, (value, _, _) in self.saved.measures.items()}
        shifts = {name: ours[name] - usual.measures[name] for name in ours}
        return self._summed_up(each, self.saved.rates - usual.rates, found.rows, shifts)

    def left_out(self) -> tuple[Floats, Ints, Floats]:
        """Probabilities, labels and weights of the rows that some draws left out, by those draws' recipes."""
        evidence, rows = self.evidence, self.evidence.rows
        left = evidence.counts[: int(np.clip(_POOLED / len(rows.y), 3, 40))] == 0
        p = [evidence.probabilities(c)[own] for c, own in zip(evidence.saved[1:], left, strict=False)]
        y, weight, _ = rows.cases(np.nonzero(left)[1])
        return np.vstack(p), y, _as_table(rows, y, weight)

    def _estimate(self, choices: list[Choice], more_flagged: float) -> Estimate:
        """Of the model made from the first choice, which flags a share more than its fold models do."""
        evidence, rows, decision = self.evidence, self.evidence.rows, choices[0].decision
        each = [
            judged(self.objective, choice.decision, evidence.probabilities(choice), rows, counts == 0)
            for choice, counts in zip(choices[1:], evidence.counts, strict=True)
        ]
        change, own = np.zeros((len(each), *each[0].rates.shape)), evidence.probabilities(choices[0])
        if own.shape[1] == 1:
            # The draws' thresholds scatter, and the saved model has just one. So each draw is moved along the
            # curve to the share of rows that the saved model flags. No label takes part in that.
            order = np.argsort(-own[:, 0] * (np.asarray(rows.amount) if decision.alarm_cost else 1))
            p, weight = own[order, 0], rows.weight[order]
            shares = np.append(0, weight.cumsum() / weight.sum())
            ends = [_flagged(decision, own, rows) + more_flagged, *(j.flagged for j in each)]
            for c, expected in enumerate([weight * (1 - p), weight * p]):
                reached = np.interp(ends, shares, np.append(0, expected.cumsum() / expected.sum()))
                change[:, c] = np.outer(reached[0] - reached[1:], [-1, 1])
        return self._summed_up(each, change, rows, {})

    def _summed_up(
        self, each: list[Judged], change: Floats, rows: Validation, shifts: dict[str, float]
    ) -> Estimate:
        """`change` moves the rates, and `shifts` the measures that do not follow from those."""
        drawn = np.array([j.rates for j in each])
        rates, moved = _rates((drawn + change).mean(axis=0)), _rates(drawn + change)
        stacks = rates, moved, counted_rates(rates, rows.y, rows.weight, rows.units, self._rng()), drawn
        totals = np.bincount(rows.y, rows.weight)[:, None]
        found = [self.objective.metric.measures(stack * totals) for stack in stacks]
        measures = {name: bounds(*(stack[name] for stack in found)) for name in found[0]}
        for name in [name for name in each[0].measures if name not in measures]:
            values = np.array([j.measures[name] for j in each]) + shifts.get(name, 0)
            values = values.clip(0, 1) if name.endswith("auc") else values
            measures[name] = bounds(values.mean(), values)
        by_class = zip(*(recalls(stack).T for stack in stacks), strict=True)
        return Estimate(measures, [bounds(*spreads) for spreads in by_class], rates)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.evidence.seed, 5])


def _as_table(rows: Validation, y: Ints, weight: Floats) -> Floats:
    """Rows left out are weighted to the table's class shares, on which precision and costs depend."""
    return np.asarray(weight * (np.bincount(rows.y, rows.weight) / np.bincount(y, weight))[y])


def _flagged(decision: Decision, p: Floats, rows: Validation) -> float:
    return float(np.average(decision.classes(p, rows.amount) > 0, weights=rows.weight))


def _rates(matrix: Floats) -> Floats:
    matrix = np.maximum(matrix, 0)
    return np.asarray(matrix / matrix.sum(axis=-1, keepdims=True))
