"""Splits within one fold's training rows: for features that use the labels, and for stopping early."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.relation import Relation, moments
from autoimb.folds.stratified import stratified_group_folds


@dataclass(frozen=True, kw_only=True)
class InnerFolds:
    """Whose labels may go into a training row's features. It stands to them as a new row will to all."""

    block: Ints
    """Per row, the block that it belongs to."""
    view: Ints
    """Per row, its line in `sees`."""
    sees: Mask
    """Views by blocks."""

    @classmethod
    def of_folds(cls, fold: Ints) -> Self:
        """Each row sees the other folds."""
        return cls(block=fold, view=fold, sees=~np.eye(fold.max() + 1, dtype=bool))


def inner_folds(y: Ints, relation: Relation, seed: int, periods: int) -> InnerFolds:
    """In time, the rows are cut into so many `periods`, and each sees those that ended long enough ago."""
    if relation.time is None:
        return InnerFolds.of_folds(_random_folds(y, relation, seed))
    earlier = _earlier(relation.time, relation, seed, periods)
    if not relation.grouped:
        return earlier
    # A row sees only what is both earlier and of other groups.
    others = InnerFolds.of_folds(_random_folds(y, relation, seed))
    count = len(others.sees)
    return InnerFolds(
        block=earlier.block * count + others.block,
        view=earlier.view * count + others.view,
        sees=np.kron(earlier.sees, others.sees).astype(bool),
    )


def stopping_split(y: Ints, relation: Relation, seed: int) -> tuple[Mask, Mask] | None:
    """The rows to train on, and one inner fold to stop on. None where any rows will do."""
    if relation.time is not None:
        origin = moments(relation.time, y, 1 - 1 / relation.inner_folds)
        return relation.time <= origin - relation.delay, relation.time > origin
    if relation.grouped:
        held = _random_folds(y, relation, seed) == 0
        return ~held, held
    return None


def _random_folds(y: Ints, relation: Relation, seed: int) -> Ints:
    return stratified_group_folds(y, relation.units, relation.inner_folds, seed)


def _earlier(time: Floats, relation: Relation, seed: int, periods: int) -> InnerFolds:
    ends = np.unique(np.quantile(time, np.arange(1, periods + 1) / periods, method="lower"))
    ordered = np.sort(time)
    # A new row may come right after training or at the end of the model's use, so each training row gets
    # labels of a random age in that range. Ages count rows.
    max_age = relation.forward.ahead * len(time)
    ages = np.random.default_rng([seed, 7]).uniform(0, max_age, len(time)).astype(int)
    newest = ordered.searchsorted(time) - 1 - ages
    until = np.where(newest >= 0, ordered[np.maximum(newest, 0)], -np.inf) - relation.delay
    sees = np.tri(len(ends) + 1, len(ends), -1, dtype=bool)
    return InnerFolds(block=ends.searchsorted(time), view=ends.searchsorted(until, "right"), sees=sees)
