"""What the user wants maximised, as `--metric` spells it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats
from autoimb.errors import InputError
from autoimb.scoring.metrics import LABELS, MEASURES, costs, f_beta

_PLAIN = ("g_mean", "f_value", "balanced_accuracy", "mcc", "pr_auc", "roc_auc")
_WITH_NUMBER = {
    # name: the measure, the field that takes the number, its upper end, what it is, an example
    "cost": ("savings", "miss_cost", np.inf, "the cost of a miss in false alarms", 20),
    "f_beta": ("f_beta", "beta", 1e6, "how many times recall counts as much as precision", 2),
    "recall_at_precision": ("sensitivity", "least_precision", 1, "a precision between 0 and 1", 0.8),
    "specificity_at_recall": ("specificity", "least_recall", 1, "a recall between 0 and 1", 0.9),
    "recall_at_flagged": ("sensitivity", "most_flagged", 1, "a share of the rows between 0 and 1", 0.05),
}
_NAMES = ", ".join([*_PLAIN, *(f"{name}:{about[-1]}" for name, about in _WITH_NUMBER.items())]).replace(
    "_", "-"
)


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
        if (name := spelt.replace("-", "_")) in _PLAIN and not argument:
            return cls(name)
        if name not in _WITH_NUMBER:
            raise InputError(f"There is no metric {text!r}; choose from {_NAMES}.")
        measure, field, end, meaning, example = _WITH_NUMBER[name]
        try:
            number = float(argument)
        except ValueError:
            number = np.nan
        if not 0 < number < end:
            raise InputError(f"Give {meaning}, as in --metric {spelt}:{example}.")
        return cls(measure, **{field: number})

    @property
    def title(self) -> str:
        labels = {
            "Cost saved (a miss = {:g} false alarms)": self.miss_cost,
            "Cost saved (an alarm costs {:,.10g})": self.alarm_cost,
            "Recall at precision {:g}": self.least_precision,
            "Specificity at recall {:g}": self.least_recall,
            "Recall at {:g}% flagged": self.most_flagged and 100 * self.most_flagged,
            "F{:g}": self.beta,
        }
        return next((label.format(number) for label, number in labels.items() if number), LABELS[self.name])

    @property
    def ranks(self) -> bool:
        """Whether it judges the ranking, whatever the threshold."""
        return self.name in ("roc_auc", "pr_auc")

    @property
    def limit(self) -> tuple[str, float, int] | None:
        """The measure that it holds to a limit, that limit, and 1 for a floor or -1 for a ceiling."""
        limits = (
            ("precision", self.least_precision, 1),
            ("sensitivity", self.least_recall, 1),
            ("flagged", self.most_flagged, -1),
        )
        return next(((name, number, sign) for name, number, sign in limits if number), None)

    @property
    def needs_two_classes(self) -> bool:
        return bool(self.limit) or self.name == "savings"

    def of(self, matrix: Floats) -> Floats:
        """What the threshold maximises. Past a limit, it is below 0 by as much."""
        if not self.limit:
            return self.unlimited(matrix)
        name, number, sign = self.limit
        room = sign * (MEASURES[name](matrix) - number)
        return np.where(room >= -1e-9, self.unlimited(matrix), room)

    @property
    def of_threshold(self) -> str:
        """The measure that the threshold is tuned for."""
        return {"roc_auc": "g_mean", "pr_auc": "f_value"}.get(self.name, self.name)

    def unlimited(self, matrix: Floats) -> Floats:
        """For an area under a curve, it is the measure which goes with that."""
        name = self.of_threshold
        return MEASURES[name](matrix) if name in MEASURES else self._own(matrix)[name]

    def measures(self, matrix: Floats) -> dict[str, Floats]:
        """Everything that is reported of a confusion matrix."""
        return {name: measure(matrix) for name, measure in MEASURES.items()} | self._own(matrix)

    def money(self, matrix: Floats, amounts: Floats) -> dict[str, Floats]:
        """`amounts` is the same confusion matrix with the rows' amounts summed."""
        at_stake = amounts[..., 1, :]
        found = costs(matrix, at_stake, matrix.sum(-2) * (self.alarm_cost or 0))
        return found | {"money_saved": at_stake.sum(-1) / matrix.sum((-2, -1)) - found["cost"]}

    def _own(self, matrix: Floats) -> dict[str, Floats]:
        if self.miss_cost:
            return costs(matrix, matrix[..., 1, :] * self.miss_cost, matrix[..., 0, :])
        return {"f_beta": f_beta(matrix, self.beta)} if self.beta else {}
