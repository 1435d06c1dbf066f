"""The rows that a search works on: all of a small table, a weighted sample of a large one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.data.dataset import Dataset
from autoimb.data.encode import MAX_NUMERIC, Encoder
from autoimb.data.features import Features
from autoimb.data.folds import make_folds
from autoimb.model.part import binary_problems
from autoimb.plugin.space import Facts
from autoimb.search.settings import Settings

_LARGE = 30_000
_LEVELS = (12_000, 50_000, 200_000)
"""Rows per class that the folds of each level train on."""
_VALIDATED = 40_000
_VALIDATED_FOR_PRECISION = 120_000
"""Measures that count false alarms against hits hinge on the rare highest-scoring majority rows."""


@dataclass(frozen=True)
class Validation:
    """The rows that get an out-of-fold score, fold after fold. They are the same for every trial."""

    y: Ints
    weight: Floats
    """How many rows of the table each stands for."""
    units: Ints
    ends: list[int]
    """Where each fold's rows end."""


@dataclass(frozen=True)
class Sample:
    features: Features
    y: Ints
    n_classes: int
    train: list[list[Ints]]
    valid: list[Ints]
    validation: Validation
    final_folds: list[int]
    """The folds whose models are saved. In time order that is an extra fold, which trains on all rows."""
    notes: list[str]

    @property
    def n_folds(self) -> int:
        return len(self.validation.ends)

    @property
    def sampled(self) -> bool:
        return len(self.train) > 1

    def rows(self, level: int) -> int:
        return max(map(len, self.train[level][: self.n_folds]))

    def cells(self, level: int) -> int:
        """A measure of the work in one fit."""
        fitted = self.facts.n_columns * (1 if self.n_classes == 2 else self.n_classes)
        return self.rows(level) * max(fitted, self.features.numbers.shape[1])

    @cached_property
    def facts(self) -> Facts:
        folds = self.train[0][: self.n_folds]
        smallest = min(folds, key=len)
        width = Encoder.fit(self.features[smallest], y=self.y[smallest]).width
        each = [
            Facts.of(np.empty((0, width)), labels)
            for rows in folds
            for labels, _ in binary_problems(self.y[rows], self.n_classes)
        ]
        return Facts(**{name: min(vars(facts)[name] for facts in each) for name in vars(each[0])})


def make_sample(dataset: Dataset, settings: Settings) -> Sample:
    folds = make_folds(dataset, settings.folds, settings.seed)
    y, notes = dataset.y, list(folds.notes)
    counts: Ints = np.bincount(y)
    rank = _ranks(y, settings.seed)
    train, valid = map(list, zip(*folds.splits, strict=True))
    in_table = np.bincount(y[np.concatenate(valid)])

    if len(dataset.schema.numeric) > MAX_NUMERIC:
        notes.append(
            f"Wide table: each fold uses the {MAX_NUMERIC} numeric columns that best part its classes."
        )
    quotas, validated = [counts], counts
    if len(y) > _LARGE:
        by_rates = settings.objective.metric.name in ("g_mean", "balanced_accuracy", "roc_auc")
        validated = _quota(counts, _VALIDATED if by_rates else _VALIDATED_FOR_PRECISION)
        quotas = list(np.unique([_quota(counts, cap) for cap in _LEVELS], axis=0))
        notes.append(
            f"Large table: trials train on folds of {quotas[0].sum():,} rows and the leaders on up to "
            f"{quotas[-1].sum():,}; all are scored on {validated.sum():,} rows, weighted back to the table."
        )
    valid = [rows[rank[rows] < validated[y[rows]]] for rows in valid]
    scored = np.concatenate(valid)
    weight = (in_table / np.bincount(y[scored]))[y[scored]]
    units = np.unique(folds.units[scored], return_inverse=True)[1]
    validation = Validation(y[scored], weight, units, np.cumsum([len(rows) for rows in valid]).tolist())

    final_folds = list(range(len(valid)))
    if dataset.order is not None:
        final_folds = [len(valid)]
        train, valid = [*train, np.arange(len(y))], [*valid, np.arange(0)]

    kept = rank < np.maximum(quotas[-1], validated)[y]
    place = np.cumsum(kept) - 1
    levels = [[place[rows[rank[rows] < quota[y[rows]]]] for rows in train] for quota in quotas]
    valid = [place[rows] for rows in valid]
    return Sample(dataset.features[kept], y[kept], len(counts), levels, valid, validation, final_folds, notes)


def _ranks(y: Ints, seed: int) -> Ints:
    """Each row's place in a random order of its class, so that a smaller sample lies within a larger."""
    rng, rank = np.random.default_rng([seed, 1]), np.empty(len(y), dtype=int)
    for c, count in enumerate(np.bincount(y)):
        rank[y == c] = rng.permutation(count)
    return rank


def _quota(counts: Ints, cap: int) -> Ints:
    """Rows to take of each class. A capped majority still outnumbers the next class."""
    quota = np.minimum(counts, cap)
    quota[counts.argmax()] = min(counts.max(), max(cap, 2 * np.sort(quota)[-2]))
    return quota
