"""What the user wants maximised, as `--metric` spells it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats
from autoimb.errors import InputError
from autoimb.scoring.metrics import LABELS, MEASURES, costs, f_beta


@dataclass(frozen=True, kw_only=True)
class _NumberedMetric:
    """A metric that is spelt with a number, such as `cost:20`."""

    measure: str
    field: str
    """The field of `Metric` that takes the number."""
    below: float
    """The number lies above 0 and below this."""
    meaning: str
    example: float


_PLAIN = ("g_mean", "f_value", "balanced_accuracy", "mcc", "pr_auc", "roc_auc")
_WITH_NUMBER = {
    "cost": _NumberedMetric(
        measure="savings",
        field="miss_cost",
        below=np.inf,
        meaning="the cost of a miss in false alarms",
        example=20,
    ),
    "f_beta": _NumberedMetric(
        measure="f_beta",
        field="beta",
        below=1e6,
        meaning="how many times recall counts as much as precision",
        example=2,
    ),
    "recall_at_precision": _NumberedMetric(
        measure="sensitivity",
        field="least_precision",
        below=1,
        meaning="a precision between 0 and 1",
        example=0.8,
    ),
    "specificity_at_recall": _NumberedMetric(
        measure="specificity",
        field="least_recall",
        below=1,
        meaning="a recall between 0 and 1",
        example=0.9,
    ),
    "recall_at_flagged": _NumberedMetric(
        measure="sensitivity",
        field="most_flagged",
        below=1,
        meaning="a share of the rows between 0 and 1",
        example=0.05,
    ),
}
_EXAMPLES = [f"{name}:{numbered.example}" for name, numbered in _WITH_NUMBER.items()]
_NAMES = ", ".join([*_PLAIN, *_EXAMPLES]).replace("_", "-")


@dataclass(frozen=True)
class MeasureLimit:
    """A floor or a ceiling that the threshold must keep a measure to."""

    measure: str
    bound: float
    is_floor: bool

    def room(self, value: Any) -> Any:
        """How far a value of the measure is within the limit. Past the limit, it is negative."""
        return value - self.bound if self.is_floor else self.bound - value


@dataclass(frozen=True)
class Metric:
    """Higher is better."""

    name: str = "g_mean"
    """The measure that is maximised, as a key of LABELS."""
    miss_cost: float | None = None
    """The cost of a missed positive, where a false alarm costs 1."""
    least_precision: float | None = None
    least_recall: float | None = None
    most_flagged: float | None = None
    beta: float | None = None
    alarm_cost: float | None = None
    """The cost of looking into any flagged row, where a missed positive costs its own amount."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not isinstance(text, str):
            raise InputError(f"The metric is given by name, not as {text!r}; choose from {_NAMES}.")
        spelt, _, argument = text.strip().lower().replace("=", ":").partition(":")
        name = spelt.replace("-", "_")
        if name in _PLAIN and not argument:
            return cls(name)
        if name not in _WITH_NUMBER:
            raise InputError(f"There is no metric {text!r}; choose from {_NAMES}.")
        numbered = _WITH_NUMBER[name]
        try:
            number = float(argument)
        except ValueError:
            number = np.nan
        if not 0 < number < numbered.below:
            raise InputError(f"Give {numbered.meaning}, as in --metric {spelt}:{numbered.example}.")
        return cls(numbered.measure, **{numbered.field: number})

    @property
    def title(self) -> str:
        if self.miss_cost:
            return f"Cost saved (a miss = {self.miss_cost:g} false alarms)"
        if self.alarm_cost:
            return f"Cost saved (an alarm costs {self.alarm_cost:,.10g})"
        if self.least_precision:
            return f"Recall at precision {self.least_precision:g}"
        if self.least_recall:
            return f"Specificity at recall {self.least_recall:g}"
        if self.most_flagged:
            return f"Recall at {100 * self.most_flagged:g}% flagged"
        if self.beta:
            return f"F{self.beta:g}"
        return LABELS[self.name]

    @property
    def ranks(self) -> bool:
        """Whether it judges the ranking, whatever the threshold."""
        return self.name in ("roc_auc", "pr_auc")

    @property
    def limit(self) -> MeasureLimit | None:
        if self.least_precision:
            return MeasureLimit("precision", self.least_precision, is_floor=True)
        if self.least_recall:
            return MeasureLimit("sensitivity", self.least_recall, is_floor=True)
        if self.most_flagged:
            return MeasureLimit("flagged", self.most_flagged, is_floor=False)
        return None

    @property
    def needs_two_classes(self) -> bool:
        return bool(self.limit) or self.name == "savings"

    def of(self, matrix: Floats) -> Floats:
        """What the threshold maximises. Past a limit, it is minus the distance to that limit."""
        limit = self.limit
        if not limit:
            return self.unlimited(matrix)
        room = limit.room(MEASURES[limit.measure](matrix))
        return np.where(room >= -1e-9, self.unlimited(matrix), room)

    @property
    def of_threshold(self) -> str:
        """The measure that the threshold is tuned for. An area under a curve has another stand in."""
        return {"roc_auc": "g_mean", "pr_auc": "f_value"}.get(self.name, self.name)

    def unlimited(self, matrix: Floats) -> Floats:
        """The measure that the threshold is tuned for, whether or not a limit is kept."""
        name = self.of_threshold
        return MEASURES[name](matrix) if name in MEASURES else self._own(matrix)[name]

    def measures(self, matrix: Floats) -> dict[str, Floats]:
        """Everything that is reported of a confusion matrix."""
        return {name: measure(matrix) for name, measure in MEASURES.items()} | self._own(matrix)

    def money(self, matrix: Floats, amounts: Floats) -> dict[str, Floats]:
        """`amounts` is the same confusion matrix with the rows' amounts summed."""
        at_stake = amounts[..., 1, :]
        alarms = matrix.sum(-2) * (self.alarm_cost or 0)
        found = costs(matrix, at_stake, alarms)
        cost_of_no_model = at_stake.sum(-1) / matrix.sum((-2, -1))
        return found | {"money_saved": cost_of_no_model - found["cost"]}

    def _own(self, matrix: Floats) -> dict[str, Floats]:
        """The measures that depend on the metric's number."""
        if self.miss_cost:
            return costs(matrix, at_stake=matrix[..., 1, :] * self.miss_cost, alarms=matrix[..., 0, :])
        if self.beta:
            return {"f_beta": f_beta(matrix, self.beta)}
        return {}
