"""Splits within one fold's training rows: for what is learnt from labels, and for stopping early."""

from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.dealing import deal
from autoimb.folds.relation import AHEAD, Relation, moments

_FOLDS = 5


@dataclass(frozen=True)
class Inner:
    """Whose labels may go into a training row's features. It stands to them as a new row will to all."""

    block: Ints
    """Per row, the block that it belongs to."""
    view: Ints
    """Per row, its line in `sees`."""
    sees: Mask
    """Views by blocks."""

    @classmethod
    def of_folds(cls, fold: Ints) -> "Inner":
        """Each row sees the other folds."""
        return cls(fold, fold, ~np.eye(fold.max() + 1, dtype=bool))


def inner_folds(y: Ints, relation: Relation, seed: int, periods: int) -> Inner:
    """In time, the rows are cut into so many `periods`, and each sees those that ended long enough ago."""
    if relation.time is None:
        return Inner.of_folds(deal(y, relation.units, _FOLDS, seed))
    earlier = _earlier(relation.time, relation.delay, seed, periods)
    if not relation.grouped:
        return earlier
    others = Inner.of_folds(deal(y, relation.units, _FOLDS, seed))
    count = len(others.sees)
    return Inner(
        block=earlier.block * count + others.block,
        view=earlier.view * count + others.view,
        sees=np.kron(earlier.sees, others.sees).astype(bool),
    )


def _earlier(time: Floats, delay: float, seed: int, periods: int) -> Inner:
    ends = np.unique(np.quantile(time, np.arange(1, periods + 1) / periods, method="lower"))
    ordered = np.sort(time)
    # A new row finds the labels anything from just known to a whole `AHEAD` older. Ages count rows.
    ages = np.random.default_rng([seed, 7]).uniform(0, AHEAD * len(time), len(time)).astype(int)
    newest = ordered.searchsorted(time) - 1 - ages
    until = np.where(newest >= 0, ordered[np.maximum(newest, 0)], -np.inf) - delay
    sees = np.tri(len(ends) + 1, len(ends), -1, dtype=bool)
    return Inner(block=ends.searchsorted(time), view=ends.searchsorted(until, "right"), sees=sees)


def stopping_split(y: Ints, relation: Relation, seed: int) -> tuple[Mask, Mask] | None:
    """The rows to train on and the fifth to stop on. None where any fifth will do."""
    if relation.time is not None:
        origin = moments(relation.time, y, 1 - 1 / _FOLDS)
        return relation.time <= origin - relation.delay, relation.time > origin
    if relation.grouped:
        held = deal(y, relation.units, _FOLDS, seed) == 0
        return ~held, held
    return None
