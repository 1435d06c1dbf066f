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
    if len(counts) == 2:
        # A method takes class 1 for the minority, whichever class is positive.
        flip = int(counts[1] > counts[0])
        done = _binary(method, X, y ^ flip, rng, values.settle(method, params, Facts.of(X, y ^ flip)))
        return replace(done, new=replace(done.new, y=done.new.y ^ flip))
    # Growing and cutting are separate calls. Taken from one call per class against the rest, the
    # removals would add up until nothing was left.
    kept, new = np.ones(len(y), dtype=bool), [(X[:0], y[:0], y[:0])]
    for c in range(len(counts)):
        for step, applies in ((_grown, counts[c] < counts.max()), (_cut, counts[c] > counts.min())):
            if applies:
                stays, added = step(method, X, y, c, rng, params)
                kept[y == c] &= stays
                new.append((added.X, np.full(len(added), c), added.copied))
    done = Resampled(kept, NewRows(*map(np.concatenate, zip(*new, strict=True))))
    if len(np.unique(np.r_[y[kept], done.new.y])) < len(counts):
        raise MethodError(f"{calls.describe(method)} removed every row of a class")
    return done


def _grown(method: Sampler, X: Floats, y: Ints, c: int, rng: Rng, params: Params) -> tuple[Mask, NewRows]:
    """Class c as the minority against the rest, growing toward the largest class and no further."""
    binary, largest = (y == c).astype(int), np.bincount(y).max()
    facts = Facts.of(X, binary)
    settled: dict[str, Any] = values.settle(method, params, facts)
    for name, parameter in method.space.items():
        if getattr(parameter, "at_least", None) == "ratio":
            settled[name] = max(facts.ratio, params.get(name, parameter.default) * largest / facts.n_majority)
    done = _binary(method, X, binary, rng, settled)
    stays = done.kept[y == c]
    own = rng.permutation(np.flatnonzero(done.new.y == 1))
    return stays, done.new[np.sort(own[: largest - stays.sum()])]


def _cut(method: Sampler, X: Floats, y: Ints, c: int, rng: Rng, params: Params) -> tuple[Mask, NewRows]:
    """Class c as the majority against the smallest class."""
    rows = np.flatnonzero((y == c) | (y == np.bincount(y).argmin()))
    binary = (y[rows] != c).astype(int)
    done = _binary(method, X[rows], binary, rng, values.settle(method, params, Facts.of(X[rows], binary)))
    own = done.new[done.new.y == 0]
    return done.kept[binary == 0], NewRows(own.X, own.y, np.where(own.copied < 0, -1, rows[own.copied]))


def _binary(method: Sampler, X: Floats, y: Ints, rng: Rng, params: Params) -> Resampled:
    rows, labels = calls.resample(method, X, y, rng, params)
    source, new = trace(X, y, rows, labels, rng)
    return Resampled(np.isin(np.arange(len(y)), source[~new]), NewRows(rows[new], labels[new], source[new]))
