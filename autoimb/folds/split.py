"""Splitting rows into folds so that nothing leaks from validation into training."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.folds.copies import originals
from autoimb.schema.dataset import Dataset
from autoimb.schema.groups import join
from autoimb.schema.labels import MIN_CLASS_ROWS

_FIRST_BLOCK = 0.4  # Set by hand.
"""With time order, the share of the rarest class that only ever trains, so that no fold trains on a scrap."""
_INNER = 3
_ENOUGH = 100
"""So many values in the rarest class show what unseen ones cost. Further folds are not worth their fits."""


@dataclass(frozen=True)
class Split:
    train: Ints
    valid: Ints

    @classmethod
    def of_all(cls, rows: int) -> Self:
        return cls(np.arange(rows), np.arange(0))


def split_rows(dataset: Dataset, n_folds: int, seed: int) -> tuple[list[Split], Ints, list[str]]:
    """The splits, each row's unit, and notes. A unit is a group, or a row with its copies."""
    y, notes = dataset.y, []
    units = originals(dataset.rows, y)
    if copies := len(y) - units.max() - 1:
        notes.append(f"{copies:,} rows repeat an earlier row; each stays in the fold of its original.")
    units = units if dataset.groups is None else join(units, dataset.groups)

    counts = [int(np.count_nonzero(np.bincount(units[y == c]))) for c in range(y.max() + 1)]
    fewest, rarest = min(counts), dataset.labels.texts[int(np.argmin(counts))]
    what = "distinct rows" if dataset.groups is None else "groups"
    if fewest < MIN_CLASS_ROWS:
        way = "add more examples of it" if dataset.groups is None else "add more or use a finer --group"
        raise InputError(
            f"Class {rarest!r} has only {fewest} {what} and validation needs {MIN_CLASS_ROWS}; {way}."
        )
    if fewest < n_folds:
        notes.append(f"Using {fewest} folds, not {n_folds}: class {rarest!r} has only {fewest} {what}.")
        n_folds = fewest

    if dataset.order is None:
        splits = _dealt(y, units, n_folds, seed)
    else:
        splits = _forward(y, units, dataset.order, n_folds)
    if lack := _lacking(dataset, splits, units):
        option = "--group" if dataset.order is None else "--order-by"
        raise InputError(f"Splitting by {option} leaves {lack}; add rows, or give it a finer column.")
    return splits, units, notes


def repeated_splits(dataset: Dataset, units: Ints, n_folds: int, repeats: int, seed: int) -> list[Split]:
    """The rows dealt anew, so many times. Empty if some fold would lack a class."""
    seeds = np.random.SeedSequence([seed, 4]).generate_state(repeats)
    found = [split for each in seeds for split in _dealt(dataset.y, units, n_folds, int(each))]
    return [] if _lacking(dataset, found, units) else found


def inner_splits(dataset: Dataset, units: Ints, train: Ints, seed: int) -> list[Split]:
    """Splits of one fold's training rows, on which a threshold can be tuned without its validation rows."""
    y, own = dataset.y[train], np.unique(units[train], return_inverse=True)[1]
    found = (
        _dealt(y, own, _INNER, seed)
        if dataset.order is None
        else _forward(y, own, dataset.order[train], _INNER)
    )
    found = [Split(train[split.train], train[split.valid]) for split in found if len(split.valid)]
    if lack := _lacking(dataset, found, units) if found else "no rows to validate on":
        raise InputError(f"Tuning a threshold inside each fold leaves {lack}.")
    return found


def unseen_splits(dataset: Dataset, codes: Ints, splits: list[Split], units: Ints, seed: int) -> list[Split]:
    """Splits that validate only on codes which their training rows lack. Empty if there are too few rows."""
    train: Ints = np.arange(len(codes))
    valid = train
    if dataset.order is not None:
        later = splits[len(splits) // 2 :]
        train, valid = later[0].train, np.concatenate([split.valid for split in later])
    n_folds = max(2, len(splits))
    fold = deal(dataset.y, codes, n_folds, seed)
    held_out = [valid[fold[valid] == f] for f in range(n_folds)]
    found = [_purged(train[fold[train] != f], rows, units) for f, rows in enumerate(held_out) if len(rows)]
    rarest = dataset.y == np.bincount(dataset.y).argmin()
    values = np.cumsum([len(np.unique(codes[split.valid[rarest[split.valid]]])) for split in found])
    found = found[: 1 + np.sum(values < _ENOUGH)]
    return [] if _lacking(dataset, found, codes) else found


def strata(y: Ints, units: Ints) -> Ints:
    """For each unit, the rarest class among its rows, as its rank by falling count."""
    stratum = np.zeros(units.max() + 1, dtype=int)
    for rank, c in enumerate(np.argsort(-np.bincount(y), kind="stable")):
        stratum[units[y == c]] = rank
    return stratum


def deal(y: Ints, units: Ints, n_folds: int, seed: int) -> Ints:
    """A fold per row. Units are dealt class by class, big ones first, so that folds come out alike."""
    stratum = strata(y, units)
    size = np.bincount(units, weights=y == np.argsort(-np.bincount(y), kind="stable")[stratum[units]])
    order = np.lexsort((np.random.default_rng(seed).random(len(size)), -size, stratum))
    fold = np.empty(len(size), dtype=int)
    fold[order] = np.arange(len(size)) % n_folds
    return fold[units]


def _dealt(y: Ints, units: Ints, n_folds: int, seed: int) -> list[Split]:
    fold = deal(y, units, n_folds, seed)
    return [Split(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(n_folds)]


def _forward(y: Ints, units: Ints, order: Floats, n_folds: int) -> list[Split]:
    """Consecutive blocks of time with equal shares of the rarest class, each validated on all before it."""
    times = order[y == np.bincount(y).argmin()]
    cuts = np.quantile(times, np.linspace(_FIRST_BLOCK, 1, n_folds + 1)[:-1], method="lower")
    if cuts[0] == order.max():
        cuts[0] = order[order < order.max()].max(initial=-np.inf)
    block = np.searchsorted(np.unique(cuts), order)
    later = np.unique(block[block > 0])
    return [_purged(np.flatnonzero(block < b), np.flatnonzero(block == b), units) for b in later]


def _purged(train: Ints, valid: Ints, units: Ints) -> Split:
    return Split(train[~np.isin(units[train], units[valid])], valid)


def _lacking(dataset: Dataset, splits: list[Split], units: Ints) -> str | None:
    """Each fold trains on every class, and the bootstrap needs one unit to draw and one to leave out."""
    validated = np.concatenate([split.valid for split in splits])
    for rows, role, need in [*((split.train, "train", 1) for split in splits), (validated, "validate", 2)]:
        for c, label in enumerate(dataset.labels.texts):
            own = units[rows[dataset.y[rows] == c]]
            if (found := len(own) and 1 + int(own.min() < own.max())) < need:
                return f"{found} separate cases of class {label!r} to {role} on"
    return None
