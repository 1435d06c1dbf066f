"""A scorecard in the terms of the table's own columns."""

from dataclasses import dataclass, field, replace
from math import ceil
from typing import Literal, Self

import numpy as np
from scipy.special import logit

from autoimb.arrays import Floats, Ints, sigmoid

_TIE = 1e-9
"""In points. A threshold that is the probability of some total flags that total, however it was rounded."""


@dataclass(frozen=True, kw_only=True)
class Bin:
    kind: Literal["range", "missing", "values", "other"]
    """A number or date has ranges and then `missing`. A category has lists of values and then `other`,
    which takes every value that is not listed, unseen ones too."""
    label: str
    points: int
    above: float | None = None
    up_to: float | None = None
    """A range has the values over `above`, up to and including `up_to`. None is an open end. A date is in
    days since 1970."""
    values: list[str] = field(default_factory=list)
    """As the training table spells them. An empty one is an empty cell."""
    sentinels: list[float] = field(default_factory=list)
    """Of `missing`: the numbers or days that count as an empty cell, and so are in no range."""


@dataclass(frozen=True, kw_only=True)
class Characteristic:
    """A column, or a part of a date. Each row is in exactly one of its bins."""

    column: str
    kind: Literal["number", "date", "category"]
    part: str | None
    """`month`, `day of month`, `weekday` from Monday as 0, or `time of day` in hours. Such a part is a
    number, which is missing where its date is."""
    bins: list[Bin]

    @property
    def name(self) -> str:
        return f"{self.part} of {self.column}" if self.part else self.column


@dataclass(frozen=True, kw_only=True)
class Card:
    """A row's total is the sum of the points of its bins. More points mean more risk."""

    characteristics: list[Characteristic]
    """The one whose points differ most comes first."""
    intercept: float
    slope: float
    """The log-odds are the intercept, plus the slope times the total."""
    cutoff: int | None = None
    """The least total that is flagged. None where a row's amount decides too."""

    @property
    def n_bins(self) -> int:
        return sum(len(each.bins) for each in self.characteristics)

    @property
    def highest_total(self) -> int:
        return sum(max(own.points for own in each.bins) for each in self.characteristics)

    def probability(self, total: Ints) -> Floats:
        return sigmoid(self.intercept + self.slope * np.asarray(total))

    def at(self, threshold: float | None) -> Self:
        """With the cut-off for a threshold on the probability."""
        if threshold is None:
            return replace(self, cutoff=None)
        total = (logit(threshold) - self.intercept) / self.slope
        return replace(self, cutoff=ceil(np.clip(total - _TIE, 0, self.highest_total + 1)))
