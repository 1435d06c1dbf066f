"""What the search's choice is worth on new rows (bootstrap bias-corrected cross-validation).

The best of many noisy scores is too high. So each bootstrap draw of the validation rows makes the selection
anew, and that recipe is scored on the rows that the draw left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.relation import moments
from autoimb.scoring.decision import Objective
from autoimb.scoring.intervals import Bounds, bounds, counted_rates, counted_totals, effective_cases
from autoimb.scoring.metrics import recalls
from autoimb.scoring.reliability import Reliability, risk
from autoimb.scoring.tally import Levels, Tally
from autoimb.selection.ahead import ahead
from autoimb.selection.evidence import Evidence, Steadying, StoredRecipe, Votes
from autoimb.selection.judging import Judged, class_rates, judged, share_flagged, weights_as_table
from autoimb.selection.reliability import expected_reliability

_CURVE_ROWS = 1e5
"""Draws times rows behind the report's curves; more would not show in a chart."""
_MIN_CURVE_DRAWS = 3
_MAX_CURVE_DRAWS = 40
_MAX_AGE_RANGES = 4
_MIN_RARE_PER_AGE = 15
_UNBOUNDED_MEASURES = ("savings", "cost", "money_saved")


@dataclass(frozen=True, kw_only=True)
class Estimate:
    measures: dict[str, Bounds]
    recalls: list[Bounds]
    rates: Floats
    """Per true class, the share of its rows expected in each predicted class."""
    reliability: Reliability
    """Its measures are among the `measures` too."""


@dataclass(frozen=True, kw_only=True)
class AgeRange:
    """What to expect while the model's age lies between two ends."""

    start: float
    end: float
    measures: dict[str, float]


@dataclass(frozen=True)
class Outlook:
    """All that the evidence says of new rows."""

    evidence: Evidence
    objective: Objective

    @cached_property
    def saved(self) -> Estimate:
        return self._estimate(self.evidence.saved, self.evidence.votes)

    @cached_property
    def single(self) -> Estimate:
        return self._estimate(self.evidence.single, votes=None)

    def by_age(self) -> list[AgeRange]:
        """Each range gets the estimate, moved by as much as the range's own rows differ from all rows."""
        rows = self.evidence.rows
        n_ranges = min(_MAX_AGE_RANGES, np.bincount(rows.y).min() // _MIN_RARE_PER_AGE)
        if rows.age is None or n_ranges < 2:
            return []
        choice = self.evidence.saved[0]
        p = self.evidence.probabilities(choice)

        def measured(among: Mask) -> dict[str, float]:
            return judged(self.objective, choice.decision, p, rows, among).measures

        overall = measured(np.ones(len(p), bool))
        shifts = {name: self.saved.measures[name].value - value for name, value in overall.items()}
        cuts = np.unique(moments(rows.age, rows.y, np.arange(1, n_ranges) / n_ranges))
        range_of_row = cuts.searchsorted(rows.age)
        found = []
        for each in np.unique(range_of_row):
            inside = range_of_row == each
            has_every_class = len(np.unique(rows.y[inside])) == rows.y.max() + 1
            if not has_every_class:
                continue
            ages = rows.age[inside]
            moved = {name: float(_clipped(name, v + shifts[name])) for name, v in measured(inside).items()}
            found.append(AgeRange(start=float(ages.min()), end=float(ages.max()), measures=moved))
        return found

    def gain_over(self, other: Evidence) -> dict[str, Bounds]:
        """By measure, how much better it is than other evidence with the same rows and draws."""
        ours = self._judged(self.evidence)
        theirs = self._judged(other)
        gains = {}
        for name in ours[0].measures:
            by_draw = [
                own.measures[name] - their.measures[name] for own, their in zip(ours, theirs, strict=True)
            ]
            gains[name] = bounds(np.mean(by_draw), by_draw)
        return gains

    def left_out(self) -> tuple[Floats, Ints, Floats]:
        """Probabilities, labels and weights of the rows that some draws left out, by those draws' recipes."""
        evidence = self.evidence
        rows = evidence.rows
        n_draws = int(np.clip(_CURVE_ROWS / len(rows.y), _MIN_CURVE_DRAWS, _MAX_CURVE_DRAWS))
        left_by_draw = evidence.counts[:n_draws] == 0
        p = [
            evidence.probabilities(choice)[left]
            for choice, left in zip(evidence.saved[1:], left_by_draw, strict=False)
        ]
        y, weight, _ = rows.cases(np.nonzero(left_by_draw)[1])
        return np.vstack(p), y, weights_as_table(rows, y, weight)

    def _estimate(self, choices: list[StoredRecipe], votes: Votes | None) -> Estimate:
        """Of the model made from the first choice. Its `votes` show how it differs from its fold models."""
        more_flagged = votes.more_flagged(choices[0].decision) if votes else 0.0
        steadying = votes.steadying() if votes else Steadying()
        rows = self.evidence.rows
        rare = np.minimum(rows.y, 1)
        levels = Levels.of(risk(self.evidence.probabilities(choices[0])), rare, rows.weight)
        draws = []
        tallies = []
        for decision, p, left in self.evidence.by_draw(choices):
            draws.append(judged(self.objective, decision, p, rows, left))
            tallies.append(Tally.of(risk(p[left]), rare[left], rows.weight[left], levels))
        left_out = Tally.stacked(tallies).with_labels_shuffled(self._luck(draws))
        reliability = expected_reliability(self.evidence, left_out, levels, steadying)
        return self._summed_up(draws, self._shifts_to_saved(choices[0], draws, more_flagged), reliability)

    def _judged(self, evidence: Evidence) -> list[Judged]:
        """Each draw's choice, on the rows that it left out."""
        return [
            judged(self.objective, decision, p, evidence.rows, left)
            for decision, p, left in evidence.by_draw(evidence.saved)
        ]

    def _shifts_to_saved(self, saved: StoredRecipe, draws: list[Judged], more_flagged: float) -> Floats:
        """Per draw, how its rates would change if it flagged as many rows as the saved model does.

        The draws' thresholds scatter, and the saved model has just one. So each draw is moved along the ROC
        curve that the saved model's probabilities imply. No label takes part in that.
        """
        rows = self.evidence.rows
        shifts = np.zeros((len(draws), *draws[0].rates.shape))
        probabilities = self.evidence.probabilities(saved)
        if probabilities.shape[1] > 1:
            # More than two classes have no curve to move along.
            return shifts

        priority = probabilities[:, 0]
        if saved.decision.alarm_cost:
            priority = priority * np.asarray(rows.amount)
        order = np.argsort(-priority)
        p = probabilities[order, 0]
        weight = rows.weight[order]

        flagged = _running_share(weight)
        flagged_by_saved = share_flagged(saved.decision, probabilities, rows) + more_flagged
        flagged_by_draws = [draw.flagged for draw in draws]
        for label, expected in enumerate([weight * (1 - p), weight * p]):
            curve = _running_share(expected)
            more = np.interp(flagged_by_saved, flagged, curve) - np.interp(flagged_by_draws, flagged, curve)
            shifts[:, label, 0] = -more
            shifts[:, label, 1] = more
        return shifts

    def _summed_up(self, draws: list[Judged], shifts: Floats, reliability: Reliability) -> Estimate:
        """The mean of the draws, in an interval that is as wide as the widest source of doubt makes it."""
        rows = self.evidence.rows
        metric = self.objective.metric
        totals = np.bincount(rows.y, rows.weight).astype(float)
        drawn_rates, drawn_measures = self._without_luck(draws, totals / totals.sum())
        rates = class_rates((drawn_rates + shifts).mean(axis=0))

        rng = np.random.default_rng([self.evidence.seed, 5])
        cases = effective_cases(rows.y, rows.weight, rows.units, len(totals))
        shifted = class_rates(drawn_rates + shifts)
        counted = counted_rates(rates, cases, rng)
        rate_spreads = [shifted, counted, drawn_rates]
        # The bootstrap's draws keep the table's class shares, so the counted ones vary those too.
        matrix_spreads = [
            shifted * totals[:, None],
            counted * counted_totals(totals, cases, rng)[:, :, None],
            drawn_rates * totals[:, None],
        ]
        measure_spreads = [metric.measures(matrices) for matrices in matrix_spreads]

        values = metric.measures(rates * totals[:, None])
        spreads = {name: [each[name] for each in measure_spreads] for name in values}
        for name, drawn in drawn_measures.items():
            if name not in values:
                # The areas under the curves and the sums of money do not follow from the rates.
                values[name] = drawn.mean()
                spreads[name] = [drawn]

        if rows.period is not None:
            # The share of the rare class changes with time too, and precision with it.
            drawn_totals = np.array([draw.totals for draw in draws])
            by_period = drawn_measures | metric.measures(drawn_rates * drawn_totals[..., None])
            for name, value in values.items():
                spreads[name].append(_clipped(name, ahead(value, by_period[name], rows.period)))

        measures = {name: bounds(value, *spreads[name]) for name, value in values.items()}
        return Estimate(
            measures=measures | reliability.measures,
            recalls=self._recalls(rates, rate_spreads, drawn_rates),
            rates=rates,
            reliability=reliability,
        )

    def _recalls(self, rates: Floats, rate_spreads: list[Floats], drawn_rates: Floats) -> list[Bounds]:
        recall_spreads = [recalls(each) for each in rate_spreads]
        drawn = recalls(drawn_rates)
        period = self.evidence.rows.period
        found = []
        for label, value in enumerate(recalls(rates)):
            spreads = [each[:, label] for each in recall_spreads]
            if period is not None:
                spreads.append(ahead(value, drawn[:, label], period).clip(0, 1))
            found.append(bounds(value, *spreads))
        return found

    def _without_luck(self, draws: list[Judged], class_shares: Floats) -> tuple[Floats, dict[str, Floats]]:
        """The draws' rates and measures, moved toward guessing by as much as an earlier search was lucky."""
        rates = np.array([draw.rates for draw in draws])
        measures = {name: np.array([draw.measures[name] for draw in draws]) for name in draws[0].measures}
        optimism = self.evidence.optimism
        if optimism:
            luck = self._luck(draws)
            mean_rates = rates.mean(axis=0)
            guessed_rates = class_shares @ mean_rates
            rates = rates - luck * (mean_rates - guessed_rates)

            measures["roc_auc"] = (measures["roc_auc"] - optimism).clip(0, 1)
            guessed_pr_auc = class_shares[1] if len(class_shares) == 2 else class_shares.mean()
            lead = measures["pr_auc"].mean() - guessed_pr_auc
            measures["pr_auc"] = (measures["pr_auc"] - luck * lead).clip(0, 1)
        return class_rates(rates), measures

    def _luck(self, draws: list[Judged]) -> float:
        """The part of the lead over guessing that was an earlier search's luck."""
        optimism = self.evidence.optimism
        lead = float(np.mean([draw.measures["roc_auc"] for draw in draws])) - 0.5
        return optimism / max(lead, optimism) if optimism else 0.0


def _running_share(weight: Floats) -> Floats:
    """The share of the weight in the first 0, 1, 2, ... rows."""
    return np.append(0, weight.cumsum() / weight.sum())


def _clipped(name: str, values: Floats | float) -> Floats:
    """Held to what the measure can be."""
    if name in _UNBOUNDED_MEASURES:
        return np.asarray(values)
    lowest = -1 if name == "mcc" else 0
    return np.asarray(np.clip(values, lowest, 1))
