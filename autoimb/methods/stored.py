"""The fitted ensembles. Model files name these classes and their fields, so neither may move or change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.plugin.calls import score


@dataclass(frozen=True, eq=False)
class Stumps:
    """The score is `bias`, plus the step of each stump whose column exceeds its threshold."""

    columns: Ints
    thresholds: Floats
    steps: Floats
    bias: float

    def decision_function(self, X: Floats) -> Floats:
        order = np.lexsort((self.thresholds, self.columns))
        columns, thresholds, steps = self.columns[order], self.thresholds[order], self.steps[order]
        total = np.full(len(X), self.bias)
        # All the stumps on a column make one staircase, which a single binary search evaluates.
        for column, start, count in zip(
            *np.unique(columns, return_index=True, return_counts=True), strict=True
        ):
            levels = np.zeros(count + 1)
            steps[start : start + count].cumsum(out=levels[1:])
            total += levels[thresholds[start : start + count].searchsorted(X[:, column])]
        return total


@dataclass(frozen=True, eq=False)
class Committee:
    """The score is the mean of the members' scores."""

    members: list[Any]

    def decision_function(self, X: Floats) -> Floats:
        return np.mean([score(member, X) for member in self.members], axis=0)
