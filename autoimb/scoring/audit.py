"""How a model treats each group of rows, and how that compares with a reference group."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, Rng
from autoimb.scoring.intervals import DRAWS, Bounds, bounds, effective_cases
from autoimb.scoring.metrics import divide
from autoimb.scoring.tally import Summing, summed

RATES = ("flagged", "recall", "false_alarms")
MEASURES = (*RATES, "observed_to_expected")
FEWEST_ROWS = 5
"""A figure that would rest on fewer rows is left out."""
_ALIKE = 1.1
"""A ratio within this factor of 1 is no clear gap, however many rows make it sure."""

ByGroup = dict[str, Floats]
"""By measure, any axis of draws and then the groups. What is undefined is not finite."""


@dataclass(frozen=True, kw_only=True)
class Ratio:
    """Of a group's figure to the reference group's."""

    value: float
    low: float
    high: float
    clear: bool
    """It is further from 1 than chance explains, and by more than a tenth."""


@dataclass(frozen=True, kw_only=True)
class Figure:
    value: float
    low: float
    high: float
    ratio: Ratio | None
    """None for the reference group, and where that has no such figure or one of 0."""


@dataclass(frozen=True, kw_only=True)
class Group:
    name: str
    rows: int
    positives: int
    judged_rows: int
    judged_positives: int
    """Those that the figures rest on. A run may validate on only a part of its table."""
    figures: dict[str, Figure]
    """Without those that would rest on too few rows."""


@dataclass(frozen=True, kw_only=True)
class Audit:
    column: str
    as_written: bool
    """The user said that it holds categories, so its numbers are not cut into ranges."""
    reference: str
    groups: list[Group]
    used: bool = False
    """The model reads this column."""

    @property
    def differs(self) -> bool:
        """Whether some group clearly differs from the reference."""
        return any(
            each.ratio and each.ratio.clear for group in self.groups for each in group.figures.values()
        )


@dataclass(frozen=True, kw_only=True)
class Membership:
    """The group of each row, by the values of one column."""

    column: str
    as_written: bool
    names: list[str]
    group: Ints
    counts: Ints
    """Groups by the two classes: the rows of the whole table, of which `group` may have only some."""
    reference: int

    def __getitem__(self, rows: Ints) -> Self:
        return replace(self, group=self.group[rows])


@dataclass(frozen=True, kw_only=True)
class GroupSums:
    """Each field is any axis of draws, by groups, by the two classes."""

    weight: Floats
    flagged: Floats
    expected: Floats
    """Weight times probability."""

    @classmethod
    def of(
        cls, members: Membership, y: Ints, flagged: Mask, p: Floats, weight: Floats, summing: Summing = summed
    ) -> Self:
        """`y` is 0 or 1, and `p` is the probability of 1."""

        def total(values: Floats) -> Floats:
            sums = summing(2 * members.group + y, 2 * len(members.names), values)
            return sums.reshape(*sums.shape[:-1], -1, 2)

        return cls(weight=total(weight), flagged=total(weight * flagged), expected=total(weight * p))

    @classmethod
    def stacked(cls, draws: list["GroupSums"]) -> Self:
        return cls(**{name: np.stack([vars(draw)[name] for draw in draws]) for name in vars(draws[0])})

    def figures(self) -> ByGroup:
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "flagged": self.flagged.sum(axis=-1) / self.weight.sum(axis=-1),
                "recall": self.flagged[..., 1] / self.weight[..., 1],
                "false_alarms": self.flagged[..., 0] / self.weight[..., 0],
                "observed_to_expected": self.weight[..., 1] / self.expected.sum(axis=-1),
            }

    def counted(self, cases: Floats, rng: Rng) -> Self:
        """Draws of the sums, as far as the number of `cases` leaves them open. Jeffreys' prior adds halves.

        A few positives that were all found give bootstrap draws that all agree, so no interval is narrower.
        """
        shape = (DRAWS, *cases.shape)
        # A class without rows in a group would have had cases as heavy as it has elsewhere.
        elsewhere = np.where(cases.any(axis=0), divide(self.weight.sum(axis=0), cases.sum(axis=0)), 1)
        per_case = np.where(cases > 0, divide(self.weight, cases), elsewhere)
        weight = rng.gamma(cases + 0.5, size=shape) * per_case
        rates = divide(self.flagged, self.weight).clip(0, 1)
        drawn_rates = rng.beta(rates * cases + 0.5, (1 - rates) * cases + 0.5, size=shape)
        mean_probability = divide(self.expected.sum(axis=-1), self.weight.sum(axis=-1))
        return type(self)(
            weight=weight, flagged=weight * drawn_rates, expected=weight * mean_probability[:, None]
        )


@dataclass(frozen=True)
class Compared:
    """The groups' figures and their ratios, or draws of both."""

    figures: ByGroup
    ratios: ByGroup

    @classmethod
    def of(cls, sums: GroupSums, reference: int) -> Self:
        figures = sums.figures()
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(figures, {name: each / each[..., [reference]] for name, each in figures.items()})


def group_cases(members: Membership, y: Ints, weight: Floats, units: Ints) -> Floats:
    """Groups by the two classes: the independent cases that the rows are worth."""
    n_groups = len(members.names)
    return effective_cases(2 * members.group + y, weight, units, 2 * n_groups).reshape(n_groups, 2)


def class_counts(group: Ints, y: Ints, n_groups: int) -> Ints:
    """Groups by the two classes."""
    return np.bincount(2 * group + y, minlength=2 * n_groups).reshape(n_groups, 2)


def audit_of(members: Membership, y: Ints, sums: GroupSums, spreads: list[Compared]) -> Audit:
    """Each interval holds the value that the `sums` give, and the middle 95% of each of the `spreads`."""
    reference = members.reference
    values = Compared.of(sums, reference)
    judged = class_counts(members.group, y, len(members.names))
    is_known = _known(judged, sums)

    def figure(name: str, i: int) -> Figure:
        own = _bounds(values.figures[name][i], (each.figures[name][:, i] for each in spreads))
        ratio = None
        if i != reference and is_known[name][reference] and np.isfinite(values.ratios[name][i]):
            ratio = _ratio(_bounds(values.ratios[name][i], (each.ratios[name][:, i] for each in spreads)))
        return Figure(value=own.value, low=own.low, high=own.high, ratio=ratio)

    groups = [
        Group(
            name=group_name,
            rows=int(members.counts[i].sum()),
            positives=int(members.counts[i, 1]),
            judged_rows=int(judged[i].sum()),
            judged_positives=int(judged[i, 1]),
            figures={name: figure(name, i) for name in MEASURES if is_known[name][i]},
        )
        for i, group_name in enumerate(members.names)
    ]
    return Audit(
        column=members.column,
        as_written=members.as_written,
        reference=members.names[reference],
        groups=groups,
    )


def _known(judged: Ints, sums: GroupSums) -> dict[str, Mask]:
    """By measure, the groups that have enough rows for it."""
    rows = judged.sum(axis=1)
    # That none came of many expected positives is a finding too.
    expected = rows * divide(sums.expected.sum(axis=1), sums.weight.sum(axis=1))
    return {
        "flagged": rows >= FEWEST_ROWS,
        "recall": judged[:, 1] >= FEWEST_ROWS,
        "false_alarms": judged[:, 0] >= FEWEST_ROWS,
        "observed_to_expected": (np.maximum(judged[:, 1], expected) >= FEWEST_ROWS) & (expected > 0),
    }


def _bounds(value: float, spreads: Iterable[Floats]) -> Bounds:
    """A draw that has none of the rows in question says nothing."""
    defined = [draws[np.isfinite(draws)] for draws in spreads]
    return bounds(value, *(draws for draws in defined if len(draws)))


def _ratio(found: Bounds) -> Ratio:
    is_higher = found.low > 1 and found.value > _ALIKE
    is_lower = found.high < 1 and found.value < 1 / _ALIKE
    return Ratio(value=found.value, low=found.low, high=found.high, clear=is_higher or is_lower)
