"""The measures of a model's answers on some rows, with 95% intervals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from autoimb.arrays import Floats, Ints, Mask
from autoimb.scoring.goal import Metric
from autoimb.scoring.intervals import Bounds, bounds, counted_rates
from autoimb.scoring.metrics import confusion, divide, one_against_rest, ranking, rankings

_DRAWS, _BLOCKS, _LEVELS = 1000, 400, 100
"""Units are drawn in so many blocks, and ranked in so many levels per class. Both only bound the time."""


@dataclass(frozen=True)
class Answers:
    """Per row."""

    y: Ints
    said: Ints
    probabilities: Floats
    weight: Floats
    units: Ints
    amount: Floats

    def __getitem__(self, rows: Mask) -> Self:
        return type(self)(*(kind[rows] for kind in vars(self).values()))


def measure(answers: Answers, metric: Metric) -> dict[str, Bounds]:
    """The intervals are those of a Bayesian bootstrap of the units, widened to what the counts allow."""
    y, weight, k, rng = (
        answers.y,
        answers.weight,
        max(2, answers.probabilities.shape[1]),
        np.random.default_rng(0),
    )
    _, units = np.unique(answers.units, return_inverse=True)
    block = rng.permutation(units.max() + 1)[units] % _BLOCKS
    drawn = rng.exponential(size=(_DRAWS, block.max() + 1))

    def totals(cell: Ints, cells: int, values: Floats) -> Floats:
        """Draws by cells."""
        return np.asarray(drawn @ csr_array((values, (block, cell)), (drawn.shape[1], cells)))

    matrix, matrices = (
        confusion(y, answers.said, k, weight),
        totals(y * k + answers.said, k * k, weight).reshape(-1, k, k),
    )
    rates = counted_rates(divide(matrix, matrix.sum(axis=1, keepdims=True)), y, weight, units, rng)
    exact, *spreads = map(metric.measures, (matrix, matrices, rates * matrices.sum(axis=2, keepdims=True)))
    found = {name: bounds(exact[name], *(each[name] for each in spreads)) for name in exact}
    if metric.alarm_cost:
        stakes = weight * answers.amount
        sums = metric.money(matrix, confusion(y, answers.said, 2, stakes))
        spread = metric.money(matrices, totals(y * 2 + answers.said, 4, stakes).reshape(-1, 2, 2))
        found |= {name: bounds(sums[name], spread[name]) for name in sums}
    if not matrix.sum(axis=1).all():
        return {name: found[name] for name in _defined(matrix) if name in found}
    coarse = []
    for score, truth in zip(
        answers.probabilities.T, one_against_rest(y, answers.probabilities.shape[1]).T, strict=True
    ):
        cuts = np.unique(
            [np.quantile(score[truth == c], np.linspace(0, 1, _LEVELS), method="lower") for c in (0, 1)]
        )
        cells = np.arange(2 * len(cuts))
        coarse.append(
            ranking(
                cells // 2 * 1.0, cells % 2, totals(2 * cuts.searchsorted(score) + truth, len(cells), weight)
            )
        )
    for name, area in rankings(answers.probabilities, y, weight).items():
        areas = np.mean([each[name] for each in coarse], axis=0)
        found[name] = bounds(area, np.clip(areas - areas.mean() + area, 0, 1))
    return {name: found[name] for name in found if name != "precision" or matrix[:, 1:].any()}


def _defined(matrix: Floats) -> list[str]:
    """The measures that still mean something when a class has no rows."""
    if len(matrix) > 2:
        return ["flagged"]
    own = {"sensitivity": matrix[1].any(), "specificity": matrix[0].any(), "precision": matrix[:, 1].any()}
    return [*filter(own.get, own), "flagged", "cost", "money_saved"]
