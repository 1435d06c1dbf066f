"""One parameter of one method, varied while all else stays as it is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from autoimb.fitting.strategy import Strategy
from autoimb.plugin.space import Float, Int
from autoimb.search.level_field import LevelField
from autoimb.search.trial import Trial

_DIGITS = 2


class GoodValues(NamedTuple):
    """Those that score as well as the best."""

    low: float | None
    high: float | None
    """Both are None if only a word does."""
    words: list[str]
    matters: bool
    """False if all that were tried do."""


@dataclass(frozen=True, kw_only=True)
class Sweep:
    start: Strategy
    name: str
    parameter: Int | Float

    def at(self, value: Any) -> Strategy:
        return replace(self.start, params={**self.start.params, self.name: value})

    def grid(self, count: int) -> list[Any]:
        """Values across the whole range, and the parameter's words. The start stands in for its nearest."""
        ends = self._scaled(self.parameter.low), self._scaled(self.parameter.high)
        places = np.linspace(*ends, count)
        values = [self.parameter.low, *map(self._value, places[1:-1]), self.parameter.high]
        start = self.start.params[self.name]
        if not isinstance(start, str):
            nearest = 1 + int(np.argmin(np.abs(places[1:-1] - self._scaled(start))))
            if start not in values:
                values[nearest] = start
        return list(dict.fromkeys([start, *values, *getattr(self.parameter, "also", ())]))

    def closer(self, trials: Mapping[Any, Trial], field: LevelField) -> list[float]:
        """The values halfway from the outermost good ones to their worse neighbours."""
        good = _good(trials, field)
        edges = [self._halfway(*pair) for pair in _edges(trials, good) if pair]
        return [value for value in map(self._value, edges) if value not in trials]

    def good_values(self, trials: Mapping[Any, Trial], field: LevelField) -> GoodValues:
        """An end lies halfway to the nearest worse value, since the best need not be one that was tried."""
        good = _good(trials, field)
        words = [value for value in good if isinstance(value, str)]
        numbers = _numbers(good)
        if not numbers:
            return GoodValues(None, None, words, matters=True)
        below, above = _edges(trials, good)
        low = self._end(*below) if below else numbers[0]
        high = self._end(*above) if above else numbers[-1]
        lacks_a_word = len(words) < len(trials) - len(_numbers(trials))
        return GoodValues(low, high, words, matters=bool(below or above or lacks_a_word))

    def _end(self, good: float, worse: float) -> float:
        end = self._value(self._halfway(good, worse))
        return good if end == worse else end

    def _halfway(self, one: float, other: float) -> float:
        return (self._scaled(one) + self._scaled(other)) / 2

    @property
    def _is_logarithmic(self) -> bool:
        """So is a range that starts at the table's own ratio, which may be a thousandth of its other end."""
        parameter = self.parameter
        return parameter.log or (getattr(parameter, "at_least", None) is not None and parameter.low > 0)

    def _scaled(self, value: float) -> float:
        return float(np.log(value)) if self._is_logarithmic else value

    def _value(self, place: float) -> float:
        """A round one."""
        value = float(np.exp(place) if self._is_logarithmic else place)
        rounded = round(value) if isinstance(self.parameter, Int) else float(f"{value:.{_DIGITS}g}")
        return rounded if rounded in self.parameter else value


def _numbers(values: Any) -> list[float]:
    return sorted(value for value in values if not isinstance(value, str))


def _good(trials: Mapping[Any, Trial], field: LevelField) -> list[Any]:
    best = max(trials.values(), key=field.value)
    return [value for value, trial in trials.items() if field.matches(trial, best)]


def _edges(tried: Mapping[Any, Trial], good: list[Any]) -> list[tuple[float, float] | None]:
    """Below and above the good numbers: the last of them and the next that was tried, if there is one."""
    numbers = _numbers(good)
    if not numbers:
        return [None, None]
    lower = [value for value in _numbers(tried) if value < numbers[0]]
    higher = [value for value in _numbers(tried) if value > numbers[-1]]
    return [(numbers[0], lower[-1]) if lower else None, (numbers[-1], higher[0]) if higher else None]
