"""Parameter types. A space is a dict of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError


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
        majority = len(y) - minority
        return cls(
            n_rows=len(y),
            n_columns=X.shape[1],
            n_minority=minority,
            n_majority=majority,
            ratio=minority / majority,
        )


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
    label: str = ""
    """With one, the report charts the scores against every parameter of this one's name."""

    def __post_init__(self) -> None:
        if not all(_is(value, Integral) for value in (self.low, self.high, self.default)):
            raise InputError("Int takes whole numbers for low, high and default; use Float for fractions.")
        _check_range(self, "below", self.below, ("n_rows", "n_columns", "n_minority", "n_majority"))

    def __contains__(self, value: Any) -> bool:
        return _is(value, Integral) and self.low <= value <= self.high

    def __str__(self) -> str:
        ends = f"{self.low} to {self.high}"
        return f"{ends}, below {self.below}" if self.below else ends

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
    label: str = ""

    def __post_init__(self) -> None:
        if not all(_is(value, Real) and math.isfinite(value) for value in (self.low, self.high)):
            raise InputError("Float takes finite numbers for low and high.")
        if not isinstance(self.also, tuple | list) or not all(isinstance(word, str) for word in self.also):
            raise InputError('`also` must be a tuple of strings, as in also=("auto",).')
        _check_range(self, "at_least", self.at_least, tuple(Facts.__annotations__))

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, str):
            return value in self.also
        return _is(value, Real) and self.low <= value <= self.high

    def __str__(self) -> str:
        return " or ".join([f"{self.low:g} to {self.high:g}", *self.also])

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

    def __post_init__(self) -> None:
        if isinstance(self.options, str) or not isinstance(self.options, Sequence) or not self.options:
            raise InputError('Choice takes a list of options, as in Choice(["a", "b"], default="a").')
        for option in self.options:
            if not isinstance(option, str | int | float | None):
                raise InputError(
                    f"Choice cannot hold {option!r}, because strategies are saved as JSON; "
                    "list names, and look them up in the function."
                )
        if self.default not in self:
            raise InputError(f"Choice's default {self.default!r} is not an option; choose {self}.")

    def __contains__(self, value: Any) -> bool:
        return value in self.options

    def __str__(self) -> str:
        return " or ".join(map(str, self.options))

    def within(self, facts: Facts) -> Self:
        return self


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _check_range(parameter: Int | Float, bound: str, fact: str | None, facts: Sequence[str]) -> None:
    kind = type(parameter).__name__
    if parameter.low > parameter.high:
        raise InputError(f"{kind}'s low, {parameter.low}, is above its high, {parameter.high}; swap them.")
    if parameter.log and parameter.low <= 0:
        raise InputError(f"{kind} with log=True needs a low above 0; raise low or leave out log.")
    if fact is not None and fact not in facts:
        raise InputError(f"{bound}={fact!r} names no fact of a table; use one of {', '.join(facts)}.")
    if parameter.default not in parameter:
        raise InputError(f"{kind}'s default {parameter.default!r} is out of range; choose from {parameter}.")


Parameter = Int | Float | Choice
Space = Mapping[str, Parameter]

RATIO = Float(0.0, 1.0, default=1.0, at_least="ratio", label="Ratio")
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
