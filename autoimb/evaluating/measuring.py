"""The measures of a model's answers on some rows, with 95% intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, Rng
from autoimb.scoring.audit import Audit, Compared, GroupSums, Membership, audit_of, group_cases
from autoimb.scoring.goal import Metric
from autoimb.scoring.intervals import DRAWS, Bounds, bounds, counted_rates, effective_cases
from autoimb.scoring.metrics import confusion, divide, one_against_rest, ranking, rankings
from autoimb.scoring.reliability import Reliability, calibration_slope, counted_figures, figures, risk
from autoimb.scoring.tally import Levels, Tally

_BLOCKS = 400
"""Units are drawn in at most so many blocks. It only bounds the time."""
_LEVELS = 100
"""On a draw, the probabilities of a class are rounded to so many quantiles. It only bounds the time."""


@dataclass(frozen=True, kw_only=True)
class Answers:
    """Each field has an entry per row."""

    y: Ints
    predicted: Ints
    probabilities: Floats
    weight: Floats
    units: Ints
    amount: Floats

    def __getitem__(self, rows: Mask) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})


class _BayesianBootstrap:
    """Each draw gives every block of units a random weight."""

    def __init__(self, units: Ints, rng: Rng) -> None:
        _, unit = np.unique(units, return_inverse=True)
        self._block = rng.permutation(unit.max() + 1)[unit] % _BLOCKS
        self._block_weights = rng.exponential(size=(DRAWS, self._block.max() + 1))

    def totals(self, cell: Ints, n_cells: int, values: Floats) -> Floats:
        """Draws by cells: the sum of the rows' values in each."""
        n_blocks = self._block_weights.shape[1]
        by_block = np.bincount(self._block * n_cells + cell, values, n_blocks * n_cells)
        return np.asarray(self._block_weights @ by_block.reshape(n_blocks, n_cells))

    def confusions(self, y: Ints, predicted: Ints, n_classes: int, weight: Floats) -> Floats:
        return self.totals(y * n_classes + predicted, n_classes**2, weight).reshape(-1, n_classes, n_classes)


def measure(answers: Answers, metric: Metric, entities: Sequence[Ints] = ()) -> dict[str, Bounds]:
    """The intervals are those of a Bayesian bootstrap of the units, widened to what the counts allow.

    Each of a log's `entities` is drawn whole too, and the widest ends count. They are drawn in turn, since
    cards and terminals together link all rows into one unit.
    """
    found: dict[str, Bounds] = {}
    for drawn_units, case_units in _ways_to_draw(answers, entities):
        for name, other in _measure(answers, metric, drawn_units=drawn_units, case_units=case_units).items():
            own = found.get(name, other)
            found[name] = Bounds(own.value, low=min(own.low, other.low), high=max(own.high, other.high))
    return found


def measure_reliability(answers: Answers, entities: Sequence[Ints] = ()) -> Reliability:
    """Of the probability of not being the first class. The rows are drawn as in `measure`."""
    p = risk(answers.probabilities)
    y = np.minimum(answers.y, 1)
    levels = Levels.of(p, y, answers.weight)
    tally = Tally.of(p, y, answers.weight, levels)
    tallied = figures(tally, levels)
    slope = calibration_slope(p, y, answers.weight)
    spreads = []
    for drawn_units, case_units in _ways_to_draw(answers, entities):
        rng = np.random.default_rng(0)
        bootstrap = _BayesianBootstrap(drawn_units, rng)
        drawn = figures(Tally.of(p, y, answers.weight, levels, bootstrap.totals), levels)
        # The draws fit rounded probabilities, so they give only the spread around the exact slope.
        drawn["calibration_slope"] += slope - tallied["calibration_slope"]
        cases = effective_cases(y, answers.weight, case_units, 2)
        spreads += [drawn, counted_figures(tally, levels, cases, rng)]
    return Reliability.of(tally, levels, tallied | {"calibration_slope": np.asarray(slope)}, spreads)


def measure_groups(answers: Answers, members: Membership, entities: Sequence[Ints] = ()) -> Audit:
    """The rows are drawn as in `measure`, and all groups on the same draws, which their ratios need."""
    y = np.minimum(answers.y, 1)
    flagged = answers.predicted > 0
    summed = partial(GroupSums.of, members, y, flagged, risk(answers.probabilities), answers.weight)
    sums = summed()
    spreads = []
    for drawn_units, case_units in _ways_to_draw(answers, entities):
        rng = np.random.default_rng(0)
        drawn = summed(_BayesianBootstrap(drawn_units, rng).totals)
        counted = sums.counted(group_cases(members, y, answers.weight, case_units), rng)
        spreads += [Compared.of(each, members.reference) for each in (drawn, counted)]
    return audit_of(members, y, sums, spreads)


def share(hits: Mask, *units: Ints) -> Bounds:
    """The share of hits. Each kind of unit is drawn in turn, and the widest ends count."""
    rng = np.random.default_rng(0)
    # Jeffreys' interval, for when the draws all agree.
    spreads = [rng.beta(hits.sum() + 0.5, np.sum(~hits) + 0.5, DRAWS)]
    for unit in units:
        totals = _BayesianBootstrap(unit, rng).totals(hits.astype(int), 2, np.ones(len(hits)))
        spreads.append(totals[:, 1] / totals.sum(axis=1))
    return bounds(hits.mean(), *spreads)


def _ways_to_draw(answers: Answers, entities: Sequence[Ints]) -> Iterator[tuple[Ints, Ints]]:
    """The units that are drawn whole, and those that count as one case."""
    yield answers.units, answers.units
    for entity in entities:
        # A stolen card's positive rows are one case, but its many ordinary rows prove more than one would.
        yield entity, np.where(answers.y > 0, entity, answers.units)


def _measure(answers: Answers, metric: Metric, *, drawn_units: Ints, case_units: Ints) -> dict[str, Bounds]:
    n_classes = max(2, answers.probabilities.shape[1])
    rng = np.random.default_rng(0)
    bootstrap = _BayesianBootstrap(drawn_units, rng)
    matrix = confusion(answers.y, answers.predicted, n_classes, answers.weight)
    drawn_matrices = bootstrap.confusions(answers.y, answers.predicted, n_classes, answers.weight)

    rates = divide(matrix, matrix.sum(axis=1, keepdims=True))
    cases = effective_cases(answers.y, answers.weight, case_units, n_classes)
    counted_matrices = counted_rates(rates, cases, rng) * drawn_matrices.sum(axis=2, keepdims=True)
    drawn = metric.measures(drawn_matrices)
    counted = metric.measures(counted_matrices)
    found = {
        name: bounds(value, drawn[name], counted[name]) for name, value in metric.measures(matrix).items()
    }

    if metric.alarm_cost:
        stakes = answers.weight * answers.amount
        money = metric.money(matrix, confusion(answers.y, answers.predicted, 2, stakes))
        drawn_amounts = bootstrap.confusions(answers.y, answers.predicted, 2, stakes)
        drawn_money = metric.money(drawn_matrices, drawn_amounts)
        found |= {name: bounds(value, drawn_money[name]) for name, value in money.items()}

    if not matrix[:, 0].any():
        # Every row is flagged.
        del found["npv"]
    has_every_class = matrix.sum(axis=1).all()
    if not has_every_class:
        return {name: found[name] for name in _still_defined(matrix) if name in found}
    if not matrix[:, 1:].any():
        # No row is flagged.
        del found["precision"]
    return found | _areas(answers, bootstrap)


def _areas(answers: Answers, bootstrap: _BayesianBootstrap) -> dict[str, Bounds]:
    """The draws rank rounded probabilities, so they give only the spread around the exact area."""
    truth = one_against_rest(answers.y, answers.probabilities.shape[1])
    by_column = [
        _drawn_areas(p, y, answers.weight, bootstrap)
        for p, y in zip(answers.probabilities.T, truth.T, strict=True)
    ]
    found = {}
    for name, area in rankings(answers.probabilities, answers.y, answers.weight).items():
        drawn = np.mean([each[name] for each in by_column], axis=0)
        found[name] = bounds(area, np.clip(drawn - drawn.mean() + area, 0, 1))
    return found


def _drawn_areas(p: Floats, y: Ints, weight: Floats, bootstrap: _BayesianBootstrap) -> dict[str, Floats]:
    """The rows of one class at one level of probability are ranked as a single row with their weight."""
    quantiles = np.linspace(0, 1, _LEVELS)
    levels = np.unique([np.quantile(p[y == label], quantiles, method="lower") for label in (0, 1)])
    n_cells = 2 * len(levels)
    cell_weights = bootstrap.totals(2 * levels.searchsorted(p) + y, n_cells, weight)
    cell_level, cell_label = np.divmod(np.arange(n_cells), 2)
    return ranking(cell_level.astype(float), cell_label, cell_weights)


def _still_defined(matrix: Floats) -> list[str]:
    """The measures that still mean something when a class has no rows."""
    if len(matrix) > 2:
        return ["npv", "flagged"]
    names = []
    if matrix[1].any():
        names.append("sensitivity")
    if matrix[0].any():
        names.append("specificity")
    if matrix[:, 1].any():
        names.append("precision")
    return [*names, "npv", "flagged", "cost", "money_saved"]
