"""Splitting rows into folds so that nothing leaks from validation into training."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from autoimb.arrays import Floats, Ints
from autoimb.data.dataset import Dataset
from autoimb.errors import InputError

_FEWEST = 3
_FIRST_BLOCK = 0.4
"""With time order, the share of the rarest class that only ever trains."""


@dataclass(frozen=True)
class Folds:
    splits: list[tuple[Ints, Ints]]
    """Training and validation rows."""
    units: Ints
    """Per row. The rows of a unit (a group, or copies of one row) never lie on both sides of a split."""
    notes: list[str]


def make_folds(dataset: Dataset, n_folds: int, seed: int) -> Folds:
    y, notes = dataset.y, []
    originals = _originals(dataset)
    if copies := int(np.sum(originals != np.arange(len(y)))):
        notes.append(
            f"{copies:,} minority rows repeat an earlier row; each stays in the fold of its original."
        )
    units = _join(originals, dataset.groups)

    counts = [len(np.unique(units[y == c])) for c in range(len(dataset.classes))]
    fewest, rarest = min(counts), dataset.classes[int(np.argmin(counts))]
    what = "distinct rows" if dataset.groups is None else "groups"
    if fewest < _FEWEST:
        raise InputError(
            f"Class {rarest!r} has only {fewest} {what} and validation needs {_FEWEST}; "
            + ("add more examples of it." if dataset.groups is None else "add more or use a finer --group.")
        )
    if fewest < n_folds:
        notes.append(f"Using {fewest} folds, not {n_folds}: class {rarest!r} has only {fewest} {what}.")
        n_folds = fewest

    splits: list[tuple[Ints, Ints]]
    if dataset.order is None:
        fold = _deal(y, units, n_folds, np.random.default_rng(seed))
        splits = [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(n_folds)]
    else:
        splits = _forward(y, units, dataset.order, n_folds)
    _require_every_class(dataset, splits, units)
    return Folds(splits, units, notes)


def strata(y: Ints, units: Ints) -> Ints:
    """For each unit, the rarest class among its rows."""
    stratum = np.zeros(units.max() + 1, dtype=int)
    for c in np.argsort(-np.bincount(y), kind="stable"):
        stratum[units[y == c]] = c
    return stratum


def _originals(dataset: Dataset) -> Ints:
    """For each row, the first minority row that it is a copy of, or itself."""
    y, originals = dataset.y, np.arange(len(dataset.y))
    rows = np.flatnonzero(y != np.bincount(y).argmax())
    # Where the columns allow few combinations, equal rows are separate cases and not copies.
    spread = dataset.features[:: max(1, len(y) // 5000)]
    variety = sum(np.log(len(np.unique(column))) for column in [*spread.numbers.T, *spread.codes.T])
    continuous = any(np.any(column % 1 > 0) and len(np.unique(column)) > 20 for column in spread.numbers.T)
    if continuous or variety >= np.log(20 * len(y)):
        minority = dataset.features[rows]
        cells = np.column_stack([np.nan_to_num(minority.numbers, nan=np.inf), minority.codes, y[rows]])
        whole_rows = np.ascontiguousarray(cells).view(f"V{cells.shape[1] * cells.itemsize}").ravel()
        _, first, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)
        originals[rows] = rows[first[inverse]]
    return originals


def _join(originals: Ints, groups: Ints | None) -> Ints:
    """Units: rows connected through a shared original or a shared group."""
    if groups is None:
        return np.unique(originals, return_inverse=True)[1]
    groups = np.unique(groups, return_inverse=True)[1]
    size = groups.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, groups[originals])), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1])[groups]


def _deal(y: Ints, units: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """A fold per row. Units are dealt class by class, big ones first, so that folds come out alike."""
    stratum = strata(y, units)
    size = np.bincount(units, weights=y == stratum[units])
    order = np.lexsort((rng.random(len(size)), -size, stratum))
    fold = np.empty(len(size), dtype=int)
    fold[order] = np.arange(len(size)) % n_folds
    return fold[units]


def _forward(y: Ints, units: Ints, order: Floats, n_folds: int) -> list[tuple[Ints, Ints]]:
    """Consecutive blocks of time with equal shares of the rarest class, each validated on all before it."""
    times = order[y == np.bincount(y).argmin()]
    cuts = np.quantile(times, np.linspace(_FIRST_BLOCK, 1, n_folds + 1)[:-1], method="lower")
    if cuts[0] == order.max():
        cuts[0] = order[order < order.max()].max(initial=-np.inf)
    block = np.searchsorted(np.unique(cuts), order)
    splits: list[tuple[Ints, Ints]] = []
    for b in np.unique(block[block > 0]):
        valid = np.flatnonzero(block == b)
        splits.append((np.flatnonzero((block < b) & ~np.isin(units, units[valid])), valid))
    return splits


def _require_every_class(dataset: Dataset, splits: list[tuple[Ints, Ints]], units: Ints) -> None:
    """Each fold trains on every class, and the bootstrap needs one unit to draw and one to leave out."""
    validated = np.concatenate([valid for _, valid in splits])
    option = "--group" if dataset.order is None else "--order-by"
    for rows, role, need in [*((train, "train", 1) for train, _ in splits), (validated, "validate", 2)]:
        for c, label in enumerate(dataset.classes):
            if (found := len(np.unique(units[rows[dataset.y[rows] == c]]))) < need:
                raise InputError(
                    f"Splitting by {option} leaves {found} separate cases of class {label!r} to {role} on; "
                    f"add rows, or give {option} a column with more distinct values."
                )
