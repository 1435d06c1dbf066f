"""Runs a sampler on any number of classes, and works out which rows it kept and which it made."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, Rng
from autoimb.errors import InputError, MethodError
from autoimb.features.trace import trace
from autoimb.plugin import calls, values
from autoimb.plugin.calls import Params
from autoimb.plugin.kinds import Method, Sampler
from autoimb.plugin.space import Facts


@dataclass(frozen=True)
class NewRows:
    X: Floats
    y: Ints
    copied: Ints
    """The input row that each is a copy of, or -1."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(self.X[rows], self.y[rows], self.copied[rows])

    @property
    def is_copy(self) -> Mask:
        return self.copied >= 0

    def among(self, places: Ints) -> Self:
        """With `copied` counted in a larger table, which has the input rows at these places."""
        return replace(self, copied=np.where(self.is_copy, places[self.copied], -1))


@dataclass(frozen=True)
class Resampled:
    kept: Mask
    """Per input row."""
    new: NewRows


def as_sampler(method: Method) -> Sampler:
    if not isinstance(method, Sampler):
        raise InputError(
            f"{method.name} is no sampler: this {method.kind} adds and removes no rows; "
            "choose one of the samplers that `autoimb methods` lists."
        )
    return method


def resample_rows(method: Sampler, X: Floats, y: Ints, rng: Rng, params: Params) -> Resampled:
    """y counts from 0, in any order."""
    counts = np.bincount(y)
    if len(counts) != 2:
        return _class_by_class(method, X, y, rng, params)
    # A method takes class 1 for the minority, whichever class is positive.
    if counts[1] <= counts[0]:
        return _two_classes(method, X, y, rng, params)
    swapped = _two_classes(method, X, 1 - y, rng, params)
    return Resampled(swapped.kept, replace(swapped.new, y=1 - swapped.new.y))


def _class_by_class(method: Sampler, X: Floats, y: Ints, rng: Rng, params: Params) -> Resampled:
    """Each class is grown toward the largest and cut toward the smallest, in separate calls.

    With one call per class against the rest, the removals would add up until nothing was left.
    """
    counts = np.bincount(y)
    changes = []
    for c, count in enumerate(counts):
        if count < counts.max():
            changes.append((c, _grown(method, X, y, c, rng, params)))
        if count > counts.min():
            changes.append((c, _cut(method, X, y, c, rng, params)))

    kept = np.ones(len(y), dtype=bool)
    parts = [NewRows(X[:0], y[:0], y[:0])]
    for c, change in changes:
        kept[y == c] &= change.kept
        parts.append(replace(change.new, y=np.full(len(change.new), c)))
    new = NewRows(
        X=np.concatenate([part.X for part in parts]),
        y=np.concatenate([part.y for part in parts]),
        copied=np.concatenate([part.copied for part in parts]),
    )
    if len(np.union1d(y[kept], new.y)) < len(counts):
        raise MethodError(f"{calls.describe(method)} removed every row of a class")
    return Resampled(kept, new)


def _grown(method: Sampler, X: Floats, y: Ints, c: int, rng: Rng, params: Params) -> Resampled:
    """The rows of class c, as the minority against the rest. They grow to the largest class at most."""
    binary = (y == c).astype(int)
    largest = np.bincount(y).max()
    facts = Facts.of(X, binary)
    settled: dict[str, Any] = values.settle(method, params, facts)
    for name, parameter in method.space.items():
        if getattr(parameter, "at_least", None) == "ratio":
            # The user's ratio is to the largest class, but the method sees all other classes as one.
            to_largest = params.get(name, parameter.default)
            settled[name] = max(facts.ratio, to_largest * largest / facts.n_majority)
    resampled = _traced(method, X, binary, rng, settled)
    kept = resampled.kept[y == c]
    candidates = rng.permutation(np.flatnonzero(resampled.new.y == 1))
    room = largest - kept.sum()
    return Resampled(kept, resampled.new[np.sort(candidates[:room])])


def _cut(method: Sampler, X: Floats, y: Ints, c: int, rng: Rng, params: Params) -> Resampled:
    """The rows of class c, as the majority against the smallest class."""
    smallest = np.bincount(y).argmin()
    rows = np.flatnonzero((y == c) | (y == smallest))
    binary = (y[rows] != c).astype(int)
    resampled = _two_classes(method, X[rows], binary, rng, params)
    new = resampled.new[resampled.new.y == 0]
    return Resampled(resampled.kept[binary == 0], new.among(rows))


def _two_classes(method: Sampler, X: Floats, y: Ints, rng: Rng, params: Params) -> Resampled:
    """Class 1 is the minority. A parameter that is not given has its default."""
    return _traced(method, X, y, rng, values.settle(method, params, Facts.of(X, y)))


def _traced(method: Sampler, X: Floats, y: Ints, rng: Rng, settled: Params) -> Resampled:
    """Calls the method, and matches the rows that it returns to those that it got."""
    rows, labels = calls.resample(method, X, y, rng, settled)
    source, is_new = trace(X, y, rows, labels, rng)
    kept = np.isin(np.arange(len(y)), source[~is_new])
    return Resampled(kept, NewRows(rows[is_new], labels[is_new], source[is_new]))
