"""The folds that strategies are scored on: all of a small table, a weighted sample of a large one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, turns
from autoimb.folds.dealing import Split
from autoimb.folds.forward import final_split, periods, recent_ordinary
from autoimb.folds.relation import Relation
from autoimb.folds.split import relation_of, repeated_splits, split_rows, unseen_splits
from autoimb.folds.weights import training_weights, validation_weights
from autoimb.schema.dataset import Dataset
from autoimb.schema.groups import join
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
_FEWEST_PERIODS = 3
_NEWCOMERS, _RARE_NEWCOMERS = 0.1, 20
"""With this share of the validation rows from entities that their fold has not seen, and so many of the
rarest class among them, the usual folds show how a model does on those."""


@dataclass(frozen=True)
class Validation:
    """The rows that get an out-of-fold score, fold after fold."""

    rows: Ints
    y: Ints
    weight: Floats
    units: Ints
    fold: Ints
    amount: Floats | None
    period: Ints | None = None
    """In time order, the stretch of time that each row lies in, if those are what the bootstrap draws."""
    age: Floats | None = None
    """In time order, how long after its fold's last training row each row lies."""

    def __getitem__(self, rows: Mask) -> Self:
        return replace(self, **{name: kind[rows] for name, kind in vars(self).items() if kind is not None})

    def cases(self, rows: Any = slice(None)) -> tuple[Ints, Floats, Floats | None]:
        """The labels, weights and amounts of some rows, as `Objective` takes them."""
        return self.y[rows], self.weight[rows], None if self.amount is None else self.amount[rows]


@dataclass(frozen=True)
class Variant:
    """Further splits, whose models do without some columns."""

    ignored: list[int]
    """Places in `Rows.columns`."""
    relation: Relation
    scored: range
    saved: range

    def __contains__(self, fold: int) -> bool:
        return fold in self.scored or fold in self.saved


@dataclass(frozen=True, kw_only=True)
class Folds:
    rows: Rows
    """Their weights are for validation: the user's, scaled up for the rows that a sample leaves out."""
    y: Ints
    relation: Relation
    weight: Floats | None
    """For training: the user's weights, if they differ."""
    measures: list[int]
    """The numeric columns that are never codes."""
    splits: list[Split]
    scored: range
    """The splits that every trial is scored on."""
    saved: range
    """Those whose models are saved. In time order that is one more, which trains on all rows."""
    levels: Ints
    """Per row, the lowest level at which it trains. Higher levels of a large table have more rows."""
    n_levels: int = 1
    repeats: range = range(0)
    """Of a small table: further splits, each few of which validate all rows once more."""
    unseen: dict[int, Variant] = field(default_factory=dict)
    """By an entity's column: the splits that hold out whole entities, for a model's cautious part."""
    honest: Variant | None = None
    """The usual splits, without the columns that give the label away."""
    notes: list[str] = field(default_factory=list)

    @property
    def units(self) -> Ints:
        return self.relation.units

    def variant(self, fold: int) -> Variant:
        """The one that a split belongs to. The usual splits ignore no column."""
        others = [*self.unseen.values(), *filter(None, [self.honest])]
        usual = Variant([], self.relation, self.scored, self.saved)
        return next((variant for variant in others if fold in variant), usual)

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

    def given(self, level: int, fold: int) -> Ints:
        """The rows that a fold's features learn from."""
        rows = self.splits[fold].train
        return rows[self.levels[rows] <= level]

    def withheld(self, level: int, fold: int) -> Mask | None:
        """Of the `given` rows, those that the classifier is not fitted to.

        A saved model in time order has no validation rows, and needs these to show where its scores lie.
        Where the rules change, the folds learnt other ones, and their scores are no standard for it.
        """
        if self.relation.time is None or self.relation.forgets or fold not in self.variant(fold).saved:
            return None
        rows = self.given(level, fold)
        found = recent_ordinary(self.relation.time[rows], self.y[rows])
        return found if found.any() else None

    def train(self, level: int, fold: int) -> Ints:
        rows = self.given(level, fold)
        withheld = self.withheld(level, fold)
        return rows if withheld is None else rows[~withheld]

    def train_weight(self, level: int, fold: int) -> Floats | None:
        return None if self.weight is None else self.weight[self.train(level, fold)]

    def learnt(self, level: int) -> Ints:
        """The rows that the saved model learns from, in one fold or another."""
        if self.relation.time is None:
            return np.flatnonzero(self.levels <= level)
        return self.given(level, self.saved[0])

    def rows_key(self, level: int, fold: int) -> tuple[int, int]:
        """Equal where `train` is."""
        return min(level, self.n_levels - 1), fold

    def size(self, level: int) -> int:
        return max(len(self.train(level, fold)) for fold in self.scored)

    @cached_property
    def validation(self) -> Validation:
        return self.validation_of(self.variant(self.scored[0]))

    def validation_of(self, variant: Variant) -> Validation:
        splits = [self.splits[fold] for fold in variant.scored]
        rows = np.concatenate([split.valid for split in splits])
        found = Validation(
            rows=rows,
            y=self.y[rows],
            weight=self.rows.weight[rows],
            units=np.unique(variant.relation.units[rows], return_inverse=True)[1],
            fold=np.repeat(variant.scored, [len(split.valid) for split in splits]),
            amount=None if self.rows.amount is None else self.rows.amount[rows],
        )
        if (time := variant.relation.time) is None:
            return found
        age = np.concatenate([time[split.valid] - time[split.train].max() for split in splits])
        period = periods(time[rows], found.y)
        # A few large groups differ by still more than periods do, and then the bootstrap draws those.
        drawn = _FEWEST_PERIODS <= _fewest(period, found.y) < _fewest(found.units, found.y) / 3
        return replace(found, period=period if drawn else None, age=age)

    def newcomers(self, column: int) -> Mask | None:
        """The validation rows whose entity their fold has not seen. None if they are too few to judge by."""
        entity = self.rows.levels(column)
        splits = [self.splits[fold] for fold in self.scored]
        new = np.concatenate([~np.isin(entity[split.valid], entity[split.train]) for split in splits])
        counts = np.bincount(self.validation.y[new], minlength=self.y.max() + 1)
        return new if new.mean() >= _NEWCOMERS and counts.min() >= _RARE_NEWCOMERS else None


def make_folds(dataset: Dataset, n_folds: int, seed: int, validated: int | None = None) -> Folds:
    """A large table is scored on `validated` rows per class. Without that, all rows are used."""
    y = dataset.y
    relation, copies = relation_of(dataset)
    splits, notes = split_rows(dataset, relation, n_folds, seed)
    if copies:
        notes.insert(0, f"{copies:,} rows repeat an earlier row; each stays in the fold of its original.")
    scored = range(len(splits))
    folds = Folds(
        rows=replace(dataset.rows, weight=validation_weights(dataset)),
        y=y,
        relation=relation,
        weight=training_weights(y, dataset.rows.weight),
        measures=dataset.measures,
        splits=splits,
        scored=scored,
        saved=_saved(splits, scored, y, relation),
        levels=np.zeros_like(y),
        notes=notes,
    )
    if not validated:
        return folds
    folds = _with_variants(folds, dataset, seed)
    if len(y) > _LARGE:
        return _sampled(folds, validated, seed)
    if relation.time is None:
        more = repeated_splits(dataset, relation.units, len(scored), REPEATS - 1, seed)
        return replace(folds, repeats=_added(folds.splits, more))
    return folds


def unsplit(dataset: Dataset) -> Folds:
    """One fold, which trains on all rows with their weights as they are."""
    return Folds(
        rows=dataset.rows,
        y=dataset.y,
        relation=relation_of(dataset)[0],
        weight=dataset.rows.weight if dataset.weight else None,
        measures=dataset.measures,
        splits=[Split.of_all(len(dataset.y))],
        scored=range(1),
        saved=range(1),
        levels=np.zeros_like(dataset.y),
    )


def _fewest(units: Ints, y: Ints) -> int:
    """The least number of different units that a class has."""
    return min(len(np.unique(units[y == c])) for c in range(y.max() + 1))


def _added(splits: list[Split], more: list[Split]) -> range:
    """Appends them, and gives their numbers."""
    splits += more
    return range(len(splits) - len(more), len(splits))


def _saved(splits: list[Split], scored: range, y: Ints, relation: Relation) -> range:
    """In time order no fold has seen the newest rows, so this appends a split that has."""
    return scored if relation.time is None else _added(splits, [final_split(y, relation)])


def _with_variants(folds: Folds, dataset: Dataset, seed: int) -> Folds:
    splits = list(folds.splits)
    unseen = {}
    for column in dataset.entities:
        if folds.newcomers(column) is not None:
            continue
        entity = folds.rows.levels(column)
        relation = replace(folds.relation, units=join(folds.units, entity), grouped=True)
        if held_out := unseen_splits(dataset, relation, seed):
            scored = _added(splits, held_out)
            unseen[column] = Variant([column], relation, scored, _saved(splits, scored, folds.y, relation))
    honest = None
    if dataset.giveaways:
        scored = _added(splits, splits[: len(folds.scored)])
        honest = Variant(dataset.giveaways, folds.relation, scored, range(0))
    return replace(folds, splits=splits, unseen=unseen, honest=honest)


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
    notes = list(folds.notes)
    if len(quotas) > 1:
        notes.append(
            f"Large table: trials learn from a sample of {quotas[0].sum():,} rows, and the finalists from as "
            f"many more as time allows. All are scored on {validates[usual.rows].sum():,} rows, "
            "weighted back to the table."
        )
    splits = [Split(split.train, split.valid[validates[split.valid]]) for split in folds.splits]
    rows = replace(folds.rows, weight=folds.rows.weight * weight[y])
    saved = folds.saved[:1] if len(y) >= _ONE_FOLD[0] and counts.min() >= _ONE_FOLD[1] else folds.saved
    return replace(
        folds, rows=rows, levels=levels, n_levels=len(quotas), splits=splits, saved=saved, notes=notes
    )


def _quota(counts: Ints, cap: int) -> Ints:
    """Rows to take of each class. A capped majority still outnumbers the next class."""
    quota = np.minimum(counts, cap)
    quota[counts.argmax()] = min(counts.max(), max(cap, 2 * np.sort(quota)[-2]))
    return quota
