"""Parameter types. A space is a dict of them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints


@dataclass(frozen=True)
class Facts:
    """What a bound may refer to. In a search, each is its least value over the training folds."""

    n_rows: int
    n_columns: int
    n_minority: int
    n_majority: int
    ratio: float

    @classmethod
    def of(cls, X: Floats, y: Ints) -> Self:
        minority = int(np.sum(y == 1))
        return cls(len(y), X.shape[1], minority, len(y) - minority, minority / (len(y) - minority))


class EmptyRange(ValueError):
    """No value of a parameter suits the table."""


@dataclass(frozen=True)
class Int:
    """Whole numbers from `low` to `high`, both included, and under the fact that `below` names."""

    low: int
    high: int
    _: KW_ONLY
    default: int
    log: bool = False
    below: str | None = None

    def within(self, facts: Facts) -> Self:
        if self.below is None:
            return self
        limit = getattr(facts, self.below)
        if limit <= self.low:
            raise EmptyRange(f"must be at least {self.low} and below {self.below}, which is {limit}")
        high = min(self.high, limit - 1)
        return replace(self, high=high, default=min(self.default, high))


@dataclass(frozen=True)
class Float:
    """Numbers from `low` to `high`, and from the fact that `at_least` names.

    `also` lists values outside the range, such as "auto"; the default may be one of them.
    """

    low: float
    high: float
    _: KW_ONLY
    default: float | str
    log: bool = False
    at_least: str | None = None
    also: tuple[str, ...] = ()

    def within(self, facts: Facts) -> Self:
        if self.at_least is None:
            return self
        low = min(max(self.low, getattr(facts, self.at_least)), self.high)
        default = self.default if isinstance(self.default, str) else max(self.default, low)
        return replace(self, low=low, default=default)


@dataclass(frozen=True)
class Choice:
    """One of some strings, numbers, booleans or None."""

    options: Sequence[str | int | float | bool | None]
    _: KW_ONLY
    default: str | int | float | bool | None

    def within(self, facts: Facts) -> Self:
        return self


Parameter = Int | Float | Choice
Space = Mapping[str, Parameter]

RATIO = Float(0.0, 1.0, default=1.0, at_least="ratio")
"""Minority rows over majority rows after resampling: from the table's present ratio up to 1."""


def narrow(space: Space, facts: Facts) -> dict[str, Parameter]:
    """The space as it applies to a table. Raises EmptyRange, naming the parameter, if it does not."""
    narrowed: dict[str, Parameter] = {}
    for name, parameter in space.items():
        try:
            narrowed[name] = parameter.within(facts)
        except EmptyRange as error:
            raise EmptyRange(f"{name} {error}") from None
    return narrowed


def defaults(space: Space) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in space.items()}
