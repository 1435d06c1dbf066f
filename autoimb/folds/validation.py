"""The rows that get an out-of-fold score."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.forward import periods
from autoimb.folds.policy import ForwardPolicy
from autoimb.folds.relation import Relation
from autoimb.folds.stratified import Split
from autoimb.schema.rows import Rows


@dataclass(frozen=True, kw_only=True)
class Validation:
    """Each array has a value per validation row, fold after fold."""

    rows: Ints
    y: Ints
    weight: Floats
    units: Ints
    fold: Ints
    amount: Floats | None
    period: Ints | None = None
    """In time order, the stretch of time that each row lies in, if those are what the bootstrap draws."""
    age: Floats | None = None
    """In time order, how long after its fold's last training row each row lies."""

    @classmethod
    def of(cls, table: Rows, y: Ints, relation: Relation, splits: Mapping[int, Split]) -> Self:
        """The `splits` are given by their numbers."""
        rows = np.concatenate([split.valid for split in splits.values()])
        found = cls(
            rows=rows,
            y=y[rows],
            weight=table.weight[rows],
            units=np.unique(relation.units[rows], return_inverse=True)[1],
            fold=np.repeat(list(splits), [len(split.valid) for split in splits.values()]),
            amount=None if table.amount is None else table.amount[rows],
        )
        time = relation.time
        if time is None:
            return found
        age = np.concatenate([time[split.valid] - time[split.train].max() for split in splits.values()])
        period = periods(time[rows], found.y, relation.forward)
        if _can_draw_periods(period, found.units, found.y, relation.forward):
            return replace(found, age=age, period=period)
        return replace(found, age=age)

    def __getitem__(self, rows: Mask) -> Self:
        arrays = {name: array[rows] for name, array in vars(self).items() if array is not None}
        return replace(self, **arrays)

    def cases(self, rows: Any = slice(None)) -> tuple[Ints, Floats, Floats | None]:
        """The labels, weights and amounts of some rows, as `Objective` takes them."""
        return self.y[rows], self.weight[rows], None if self.amount is None else self.amount[rows]


def _can_draw_periods(period: Ints, units: Ints, y: Ints, policy: ForwardPolicy) -> bool:
    n_periods = _fewest_in_a_class(period, y)
    if n_periods < policy.min_periods:
        return False
    return _fewest_in_a_class(units, y) > policy.min_units_per_period * n_periods


def _fewest_in_a_class(values: Ints, y: Ints) -> int:
    """The least number of different values that a class has."""
    return min(len(np.unique(values[y == c])) for c in range(y.max() + 1))
