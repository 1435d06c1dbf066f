"""Runs a sampler on any number of classes, and works out which rows it kept and which it made."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError, MethodError
from autoimb.plugin import calls, values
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
class Outcome:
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


def resample_rows(
    method: Sampler, X: Floats, y: Ints, rng: np.random.Generator, params: calls.Params
) -> Outcome:
    """With two classes, 1 is the minority. With more, y counts from 0 in any order."""
    counts = np.bincount(y)
    if len(counts) == 2:
        return _binary(method, X, y, rng, values.settle(method, params, Facts.of(X, y)))
    # Growing and cutting are separate calls. Taken from one call per class against the rest, the
    # removals would add up until nothing was left.
    kept, new = np.ones(len(y), dtype=bool), []
    for c in range(len(counts)):
        for step, applies in ((_grown, counts[c] < counts.max()), (_cut, counts[c] > counts.min())):
            if applies:
                stays, added = step(method, X, y, c, rng, params)
                kept[y == c] &= stays
                new.append(NewRows(added.X, np.full(len(added), c), added.copied))
    outcome = Outcome(kept, _stacked(new, X.shape[1]))
    if len(np.unique(np.r_[y[kept], outcome.new.y])) < len(counts):
        raise MethodError(f"{calls.describe(method)} removed every row of a class")
    return outcome


def _grown(
    method: Sampler, X: Floats, y: Ints, c: int, rng: np.random.Generator, params: calls.Params
) -> tuple[Mask, NewRows]:
    """Class c as the minority against the rest, growing toward the largest class and no further."""
    binary, largest = (y == c).astype(int), np.bincount(y).max()
    facts = Facts.of(X, binary)
    settled: dict[str, Any] = values.settle(method, params, facts)
    if getattr(method.space.get("ratio"), "at_least", None) == "ratio":
        asked = params.get("ratio", method.space["ratio"].default)
        settled["ratio"] = max(facts.ratio, asked * largest / facts.n_majority)
    outcome = _binary(method, X, binary, rng, settled)
    stays = outcome.kept[y == c]
    own = rng.permutation(np.flatnonzero(outcome.new.y == 1))
    return stays, outcome.new[np.sort(own[: largest - stays.sum()])]


def _cut(
    method: Sampler, X: Floats, y: Ints, c: int, rng: np.random.Generator, params: calls.Params
) -> tuple[Mask, NewRows]:
    """Class c as the majority against the smallest class."""
    rows = np.flatnonzero((y == c) | (y == np.bincount(y).argmin()))
    binary = (y[rows] != c).astype(int)
    outcome = _binary(method, X[rows], binary, rng, values.settle(method, params, Facts.of(X[rows], binary)))
    own = outcome.new[outcome.new.y == 0]
    return outcome.kept[binary == 0], NewRows(own.X, own.y, np.where(own.copied < 0, -1, rows[own.copied]))


def _binary(method: Sampler, X: Floats, y: Ints, rng: np.random.Generator, params: calls.Params) -> Outcome:
    rows, labels = calls.resample(method, X, y, rng, params)
    # A sampler returns values only. Of n equal rows in and m out, min(n, m) count as kept and the rest
    # as copies. Which of the equal rows is drawn, since they may differ in columns that it did not see.
    # Adding 0.0 gives -0.0 the bytes of 0.0.
    cells = np.ascontiguousarray(np.column_stack([np.vstack([X, rows]), np.r_[y, labels]]) + 0.0)
    group = np.unique(cells.view(f"V{cells.shape[1] * cells.itemsize}").ravel(), return_inverse=True)[1]
    given, returned = group[: len(y)], group[len(y) :]
    size = np.bincount(given, minlength=group.max() + 1)
    members = np.lexsort((rng.random(len(y)), given))
    turn, known = _turns(returned), size[returned] > 0
    source = np.full(len(labels), -1)
    source[known] = members[(np.cumsum(size) - size)[returned[known]] + turn[known] % size[returned[known]]]
    fresh = turn >= size[returned]
    kept = np.zeros(len(y), dtype=bool)
    kept[source[~fresh]] = True
    return Outcome(kept, NewRows(rows[fresh], labels[fresh], source[fresh]))


def _turns(groups: Ints) -> Ints:
    """For each item, how many of its group come before it."""
    order = np.argsort(groups, kind="stable")
    turns = np.empty(len(groups), dtype=int)
    turns[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return turns


def _stacked(parts: list[NewRows], width: int) -> NewRows:
    nothing = np.empty(0, dtype=int)
    return NewRows(
        np.vstack([np.empty((0, width)), *(part.X for part in parts)]),
        np.concatenate([nothing, *(part.y for part in parts)]),
        np.concatenate([nothing, *(part.copied for part in parts)]),
    )
