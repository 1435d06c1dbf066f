"""The folds that strategies are scored on: all of a small table, a weighted sample of a large one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, turns
from autoimb.folds.copies import originals
from autoimb.folds.split import Split, repeated_splits, split_rows, unseen_splits
from autoimb.schema.dataset import Dataset
from autoimb.schema.rows import Rows
from autoimb.scoring.blending import LEAST_WEIGHT

_LARGE = 30_000  # Set by hand: with fewer rows, sampling saves little.
_LEVELS = (12_000, 50_000, 200_000, 800_000)
"""Rows per class that the folds of each level train on. A last level has all rows. The first was set by
hand, to leave time for the portfolio, and each further one has about four times the rows."""
_STEP = 1.5
"""A level with nearly as many rows as the next is left out."""
_ONE_FOLD = 300_000, 2_000
"""With so many rows, and so many of the rarest class, the folds' models hardly differ, and one is saved."""
_HEAVY = 0.2
"""The least weight in the blend of a table with that many rows. Set by hand on two made-up ones, where
lighter members took most of the time to predict and gained nothing."""
REPEATS = 5
_IDENTIFIERS = 3
"""Each identifier that gets an estimate for unseen values costs more fits of the best strategy."""


@dataclass(frozen=True)
class Validation:
    """The rows that get an out-of-fold score, fold after fold."""

    rows: Ints
    y: Ints
    weight: Floats
    units: Ints
    fold: Ints
    amount: Floats | None

    def cases(self, rows: Any = slice(None)) -> tuple[Ints, Floats, Floats | None]:
        """The labels, weights and amounts of some rows, as `Objective` takes them."""
        return self.y[rows], self.weight[rows], None if self.amount is None else self.amount[rows]


@dataclass(frozen=True)
class Folds:
    rows: Rows
    """Their weights are for validation: the user's, scaled up for the rows that a sample leaves out."""
    y: Ints
    units: Ints
    levels: Ints
    """Per row, the lowest level at which it trains. Higher levels of a large table have more rows."""
    n_levels: int
    splits: list[Split]
    scored: range
    """The splits that every trial is scored on."""
    saved: range
    """Those whose models are saved. In time order that is one more, which trains on all rows."""
    unseen: dict[int, range]
    """By an identifier's categorical column, those that validate only on values that they do not train on."""
    notes: list[str]
    measures: list[int]
    """The numeric columns that are never codes."""
    repeats: range
    """Of a small table: further splits, each few of which validate all rows once more."""
    weight: Floats | None
    """For training: the user's weights, if they differ."""

    @property
    def top_level(self) -> int:
        return 1 if self.repeats else self.n_levels - 1

    @property
    def least_weight(self) -> float:
        """That a member of the blend needs."""
        return _HEAVY if len(self.y) >= _ONE_FOLD[0] else LEAST_WEIGHT

    def scored_at(self, level: int) -> list[int]:
        return [*self.scored, *(self.repeats if level else ())]

    def out_of_fold(self, level: int, by_fold: Sequence[Floats]) -> Floats:
        """The scores of the validation rows, as means over the repeats."""
        total, folds = np.zeros((len(self.y), by_fold[0].shape[1])), self.scored_at(level)
        for fold, scores in zip(folds, by_fold, strict=True):
            total[self.splits[fold].valid] += scores
        return np.asarray(total[self.validation.rows] * len(self.scored) / len(folds), np.float32)

    def train(self, level: int, fold: int) -> Ints:
        rows = self.splits[fold].train
        return rows[self.levels[rows] <= level]

    def train_weight(self, level: int, fold: int) -> Floats | None:
        return None if self.weight is None else self.weight[self.train(level, fold)]

    def rows_key(self, level: int, fold: int) -> tuple[int, int]:
        """Equal where `train` is."""
        return min(level, self.n_levels - 1), fold

    def size(self, level: int) -> int:
        return max(len(self.train(level, fold)) for fold in self.scored)

    @cached_property
    def validation(self) -> Validation:
        return self._validation(self.scored, self.units)

    def unseen_validation(self, identifier: int) -> Validation:
        """Its values are what would differ in another table, so they are the units."""
        return self._validation(self.unseen[identifier], self.rows.categories[:, identifier])

    def _validation(self, folds: range, units: Ints) -> Validation:
        valid = [self.splits[fold].valid for fold in folds]
        rows, fold = np.concatenate(valid), np.repeat(folds, list(map(len, valid)))
        units = np.unique(units[rows], return_inverse=True)[1]
        amount = None if self.rows.amount is None else self.rows.amount[rows]
        return Validation(rows, self.y[rows], self.rows.weight[rows], units, fold, amount)


def make_folds(dataset: Dataset, n_folds: int, seed: int, validated: int | None = None) -> Folds:
    """A large table is scored on `validated` rows per class. Without that, all rows are used."""
    y, (splits, units, notes) = dataset.y, split_rows(dataset, n_folds, seed)
    scored = saved = range(len(splits))
    if dataset.order is not None:
        saved, splits = range(len(splits), len(splits) + 1), [*splits, Split.of_all(len(y))]
    unseen = {}
    for column in dataset.identifiers()[:_IDENTIFIERS] if validated else ():
        codes = dataset.rows.categories[:, column]
        if more := unseen_splits(dataset, codes, splits[: len(scored)], units, seed):
            unseen[column], splits = range(len(splits), len(splits) + len(more)), [*splits, *more]
    small = validated and len(y) <= _LARGE and dataset.order is None
    more = repeated_splits(dataset, units, len(scored), REPEATS - 1, seed) if small else []
    repeats, splits = range(len(splits), len(splits) + len(more)), [*splits, *more]
    # The weights' unit must not matter. Calibration counts the rarest class, and a penalty all rows.
    given = dataset.rows.weight
    rows = replace(dataset.rows, weight=given / given[y == np.bincount(y).argmin()].mean())
    per_row, weight = (rows, y, units, np.zeros_like(y)), given / given.mean() if np.ptp(given) else None
    folds = Folds(*per_row, 1, splits, scored, saved, unseen, notes, dataset.measures, repeats, weight)
    return _sampled(folds, validated, seed) if validated and len(y) > _LARGE else folds


def unsplit(dataset: Dataset) -> Folds:
    """One fold, which trains on all rows with their weights as they are."""
    y, one = dataset.y, range(1)
    per_row, splits = (dataset.rows, y, originals(dataset.rows, y), np.zeros_like(y)), [Split.of_all(len(y))]
    weight = dataset.rows.weight if dataset.weight else None
    return Folds(*per_row, 1, splits, one, one, {}, [], dataset.measures, range(0), weight)


def _sampled(folds: Folds, validated: int, seed: int) -> Folds:
    y, counts = folds.y, np.bincount(folds.y)
    # Each row's place in a random order of its class, so that a smaller sample lies within a larger.
    order, rank = np.random.default_rng([seed, 1]).permutation(len(y)), np.empty(len(y), int)
    rank[order] = turns(y[order])
    smaller = [_quota(counts, cap) for cap in _LEVELS]
    quotas = np.unique([*(quota for quota in smaller if _STEP * quota.sum() < len(y)), counts], axis=0)
    levels, validates = np.sum(rank >= quotas[:, y], axis=0), rank < _quota(counts, validated)[y]
    usual = folds.validation
    weight = np.bincount(usual.y, usual.weight) / np.bincount(usual.y, usual.weight * validates[usual.rows])
    notes = [
        f"Large table: trials train on folds of {quotas[0].sum():,} rows, and the finalists on as many more "
        f"as time allows. All are scored on {validates.sum():,} rows, weighted back to the table."
    ] * (len(quotas) > 1)
    splits = [Split(split.train, split.valid[validates[split.valid]]) for split in folds.splits]
    rows = replace(folds.rows, weight=folds.rows.weight * weight[y])
    saved = folds.saved[:1] if len(y) >= _ONE_FOLD[0] and counts.min() >= _ONE_FOLD[1] else folds.saved
    notes = folds.notes + notes
    return replace(
        folds, rows=rows, levels=levels, n_levels=len(quotas), splits=splits, saved=saved, notes=notes
    )


def _quota(counts: Ints, cap: int) -> Ints:
    """Rows to take of each class. A capped majority still outnumbers the next class."""
    quota = np.minimum(counts, cap)
    quota[counts.argmax()] = min(counts.max(), max(cap, 2 * np.sort(quota)[-2]))
    return quota
