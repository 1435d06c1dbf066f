"""Dealing units into folds at random."""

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


def dealt_splits(y: Ints, units: Ints, n_folds: int, seed: int) -> list[Split]:
    fold = deal(y, units, n_folds, seed)
    return [Split(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(n_folds)]
