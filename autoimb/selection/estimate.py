"""What the search's choice is worth on new rows (bootstrap bias-corrected cross-validation).

The best of many noisy scores is too high. So each bootstrap draw of the validation rows makes the selection
anew, and that recipe is scored on the rows that the draw left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.relation import moments
from autoimb.folds.sample import Validation
from autoimb.scoring.decision import Decision, Objective
from autoimb.scoring.intervals import Bounds, bounds, counted_rates
from autoimb.scoring.metrics import recalls
from autoimb.selection.evidence import Choice, Evidence

_POOLED = 1e5
"""Draws times rows behind the report's curves; more would not show in a chart."""
_AHEAD = 1.5
"""How many times as far the periods ahead stray from the estimate as those that a draw leaves out. The
estimate rests on n periods, about 0.6 n lie ahead, and a draw leaves out 0.37 n, which gives
√((1 + 1/0.6) / (1/0.37 − 1)) = 1.3. The rest allows for neighbouring periods being alike, and was set on
earlier cuts of the benchmark's logs than it reports."""
_AGES, _RARE_PER_AGE = 4, 15
_UNBOUNDED = ("savings", "cost", "money_saved")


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
    totals: Floats
    """Per class, the weight of the rows that it was judged on."""


def judged(objective: Objective, decision: Decision, p: Floats, rows: Validation, left: Mask) -> Judged:
    y, weight, amount = rows.cases(left)
    matrix, measures = objective.judge(decision, p[left], y, _as_table(rows, y, weight), amount)
    return Judged(_rates(matrix), measures, _flagged(decision, p, rows), np.bincount(y, weight).astype(float))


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

    def by_age(self) -> list[tuple[float, float, dict[str, float]]]:
        """For some ranges of the model's age: their ends, and the estimate moved as far as they differ."""
        rows = self.evidence.rows
        count = min(_AGES, np.bincount(rows.y).min() // _RARE_PER_AGE)
        if rows.age is None or count < 2:
            return []
        choice = self.evidence.saved[0]
        p = self.evidence.probabilities(choice)

        def measured(own: Mask) -> dict[str, float]:
            return judged(self.objective, choice.decision, p, rows, own).measures

        overall = measured(np.ones(len(p), bool))
        shifts = {name: self.saved.measures[name][0] - value for name, value in overall.items()}
        step = np.unique(moments(rows.age, rows.y, np.arange(1, count) / count)).searchsorted(rows.age)
        found = []
        for own in (step == each for each in np.unique(step)):
            if len(np.unique(rows.y[own])) == rows.y.max() + 1:
                moved = {name: float(_within(name, v + shifts[name])) for name, v in measured(own).items()}
                found.append((float(rows.age[own].min()), float(rows.age[own].max()), moved))
        return found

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
        return self._summed_up(each, change)

    def _summed_up(self, each: list[Judged], change: Floats) -> Estimate:
        """`change` moves each draw's rates."""
        rows = self.evidence.rows
        totals = np.bincount(rows.y, rows.weight)
        drawn, others = self._without_luck(each, totals / totals.sum())
        rates = _rates((drawn + change).mean(axis=0))
        counted = counted_rates(rates, rows.y, rows.weight, rows.units, self._rng())
        stacks = rates, _rates(drawn + change), counted, drawn
        found = [self.objective.metric.measures(stack * totals[:, None]) for stack in stacks]
        spreads = {name: [stack[name] for stack in found] for name in found[0]}
        spreads |= {name: [values.mean(), values] for name, values in others.items() if name not in spreads}
        by_class = [list(own) for own in zip(*(recalls(stack).T for stack in stacks), strict=True)]
        if rows.period is not None:
            # The share of the rare class changes with time too, and precision with it.
            own_totals = np.array([j.totals for j in each])[..., None]
            varying = others | self.objective.metric.measures(drawn * own_totals)
            for name, own in spreads.items():
                own.append(_within(name, self._ahead(own[0], varying[name])))
            for own in by_class:
                own.append(self._ahead(own[0], own[-1]).clip(0, 1))
        measures = {name: bounds(*own) for name, own in spreads.items()}
        return Estimate(measures, [bounds(*own) for own in by_class], rates)

    def _without_luck(self, each: list[Judged], shares: Floats) -> tuple[Floats, dict[str, Floats]]:
        """The draws' rates and measures, moved toward guessing by as much as an earlier search was lucky."""
        rates = np.array([j.rates for j in each])
        measures = {name: np.array([j.measures[name] for j in each]) for name in each[0].measures}
        if optimism := self.evidence.optimism:
            luck = optimism / max(measures["roc_auc"].mean() - 0.5, optimism)
            rates = rates - luck * (rates.mean(axis=0) - shares @ rates.mean(axis=0))
            guessing = shares[1] if len(shares) == 2 else shares.mean()
            measures["roc_auc"] = (measures["roc_auc"] - optimism).clip(0, 1)
            lead = measures["pr_auc"].mean() - guessing
            measures["pr_auc"] = (measures["pr_auc"] - luck * lead).clip(0, 1)
        return _rates(rates), measures

    def _ahead(self, value: Floats, drawn: Floats) -> Floats:
        """Quantiles of what the periods to come will give. Only a few periods show how those vary."""
        freedom = max(2, len(np.unique(np.asarray(self.evidence.rows.period))) - 1)
        return np.asarray(value + _AHEAD * drawn.std() * stdtrit(freedom, (np.arange(200) + 0.5) / 200))

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.evidence.seed, 5])


def _within(name: str, values: Floats | float) -> Floats:
    """Held to what the measure can be."""
    if name in _UNBOUNDED:
        return np.asarray(values)
    return np.asarray(np.clip(values, -1 if name == "mcc" else 0, 1))


def _as_table(rows: Validation, y: Ints, weight: Floats) -> Floats:
    """Rows left out are weighted to the table's class shares, on which precision and costs depend."""
    return np.asarray(weight * (np.bincount(rows.y, rows.weight) / np.bincount(y, weight))[y])


def _flagged(decision: Decision, p: Floats, rows: Validation) -> float:
    return float(np.average(decision.classes(p, rows.amount) > 0, weights=rows.weight))


def _rates(matrix: Floats) -> Floats:
    matrix = np.maximum(matrix, 0)
    return np.asarray(matrix / matrix.sum(axis=-1, keepdims=True))
