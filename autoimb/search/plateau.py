"""When a search without a budget has nothing left to gain."""

from collections.abc import Mapping

import numpy as np

from autoimb.search.blend import blend_value
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial


class Plateau:
    """It looks at trials in number order only, so timing cannot move the end."""

    def __init__(self, plan: Plan, trials: Mapping[int, Trial], first: int) -> None:
        """`trials` is a view that grows with the search. `first` is the first number after the survey."""
        self._plan = plan
        self._trials = trials
        self._patience = plan.policy.survey.patience
        rare_rows = np.bincount(plan.folds.validation.y).min()
        self._least_gain = plan.policy.survey.least_gain / np.sqrt(rare_rows)
        self._examined = first
        self._since_gain = first
        self._best = self._value()

    def allows(self, number: int) -> bool:
        """Whether the blend is known to have improved in the last few trials before this one."""
        while number >= self._since_gain + self._patience and self._examined in self._trials:
            trial = self._trials[self._examined]
            self._examined += 1
            if trial.state == "complete" and (value := self._value()) > self._best + self._least_gain:
                self._best = value
                self._since_gain = self._examined
        return number < self._since_gain + self._patience

    def _value(self) -> float:
        earlier = [each for each in self._trials.values() if each.number < self._examined]
        return blend_value(self._plan, [each for each in earlier if each.stage == 0])
