"""Random folds that keep each unit whole and spread the classes evenly, like `StratifiedGroupKFold`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Ints


@dataclass(frozen=True)
class Split:
    train: Ints
    valid: Ints

    @classmethod
    def of_all(cls, rows: int) -> Self:
        return cls(np.arange(rows), np.arange(0))


def strata(y: Ints, units: Ints) -> Ints:
    """For each unit, the rarest class among its rows, as its rank by falling count."""
    stratum = np.zeros(units.max() + 1, dtype=int)
    for rank, c in enumerate(_commonest_first(y)):
        stratum[units[y == c]] = rank
    return stratum


def stratified_group_folds(y: Ints, units: Ints, n_folds: int, seed: int) -> Ints:
    """A fold per row. The folds take units in turn, class by class and big ones first, to come out alike."""
    stratum = strata(y, units)
    rarest_class = _commonest_first(y)[stratum]
    size = np.bincount(units, weights=y == rarest_class[units])
    tie_break = np.random.default_rng(seed).random(len(size))
    order = np.lexsort((tie_break, -size, stratum))
    fold = np.empty(len(size), dtype=int)
    fold[order] = np.arange(len(size)) % n_folds
    return fold[units]


def stratified_group_splits(y: Ints, units: Ints, n_folds: int, seed: int) -> list[Split]:
    fold = stratified_group_folds(y, units, n_folds, seed)
    return [Split(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(n_folds)]


def _commonest_first(y: Ints) -> Ints:
    return np.argsort(-np.bincount(y), kind="stable")
