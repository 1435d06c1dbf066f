"""What to expect for each group of an audited column.

As in the estimate, each draw's recipe is judged on the rows that the draw left out.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from autoimb.arrays import Floats, Ints
from autoimb.scoring.audit import RATES, Audit, Compared, GroupSums, Membership, audit_of, group_cases
from autoimb.scoring.metrics import divide
from autoimb.scoring.reliability import risk
from autoimb.selection.ahead import ahead
from autoimb.selection.estimate import Estimate
from autoimb.selection.evidence import Evidence

_SHIFTS = np.linspace(-6, 6, 1201)
"""The moves in log-odds among which one is looked for."""


def expected_audits(evidence: Evidence, estimate: Estimate) -> list[Audit]:
    if not evidence.audited:
        return []
    rows = evidence.rows
    y = np.minimum(rows.y, 1)
    by_draw = []
    for decision, p, left in evidence.by_draw(evidence.saved):
        flagged = decision.classes(p, rows.amount) > 0
        weight = rows.weight * left
        by_draw.append([GroupSums.of(each, y, flagged, risk(p), weight) for each in evidence.audited])
    return [
        _audit(evidence, estimate, members, GroupSums.stacked([draw[i] for draw in by_draw]))
        for i, members in enumerate(evidence.audited)
    ]


def _audit(evidence: Evidence, estimate: Estimate, members: Membership, left_out: GroupSums) -> Audit:
    rows = evidence.rows
    y = np.minimum(rows.y, 1)
    weight = np.bincount(2 * members.group + y, rows.weight, members.counts.size).astype(float).reshape(-1, 2)
    scale = divide(weight, left_out.weight.sum(axis=0))
    mean = GroupSums(
        weight=weight,
        flagged=scale * left_out.flagged.sum(axis=0),
        expected=scale * left_out.expected.sum(axis=0),
    )
    move = _move_to_estimate(mean, estimate, np.bincount(rows.y, rows.weight).astype(float))
    sums = move.applied_to(mean)

    cases = group_cases(members, y, rows.weight, rows.units)
    counted = sums.counted(cases, np.random.default_rng([evidence.seed, 7]))
    spreads = [
        Compared.of(each, members.reference) for each in (left_out, move.applied_to(left_out), counted)
    ]
    if rows.period is not None:
        spreads.append(_in_later_periods(Compared.of(sums, members.reference), spreads[0], rows.period))
    return audit_of(members, y, sums, spreads)


@dataclass(frozen=True, kw_only=True)
class _Move:
    """The same for every group, so it keeps their order."""

    shifts: Floats
    """Per class, of the log-odds of being flagged."""
    factor: float
    """Of the probabilities."""

    def applied_to(self, sums: GroupSums) -> GroupSums:
        return replace(sums, flagged=_flagged(sums, self.shifts), expected=self.factor * sums.expected)


def _move_to_estimate(mean: GroupSums, estimate: Estimate, class_weights: Floats) -> _Move:
    """What makes the groups add up to the estimate, which allows for the saved threshold, votes and luck."""
    flagged = class_weights * (1 - estimate.rates[:, 0])
    wanted = [flagged[0], flagged[1:].sum()]
    reached = _flagged(mean, _SHIFTS[:, None, None]).sum(axis=1)
    shifts = [np.interp(wanted[label], reached[:, label], _SHIFTS) for label in (0, 1)]
    expected = class_weights[1:].sum() / estimate.measures["observed_to_expected"].value
    return _Move(shifts=np.array(shifts), factor=float(expected / mean.expected.sum()))


def _flagged(sums: GroupSums, shifts: Floats) -> Floats:
    rates = divide(sums.flagged, sums.weight).clip(0, 1)
    return np.asarray(sums.weight * expit(logit(rates) + shifts))


def _in_later_periods(values: Compared, by_period: Compared, period: Ints) -> Compared:
    def later(value: Floats, drawn: Floats) -> Floats:
        return ahead(value, np.where(np.isfinite(drawn), drawn, value), period)

    def later_ratio(value: Floats, drawn: Floats) -> Floats:
        """Half as much is as likely as twice as much."""
        return np.asarray(np.exp(later(np.log(value), np.log(drawn))))

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        figures = {}
        for name, value in values.figures.items():
            drawn = by_period.figures[name]
            figures[name] = later(value, drawn).clip(0, 1) if name in RATES else later_ratio(value, drawn)
        ratios = {name: later_ratio(value, by_period.ratios[name]) for name, value in values.ratios.items()}
    return Compared(figures, ratios)
