"""Splits that validate on rows later than their training rows."""

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.dealing import Split, deal
from autoimb.folds.relation import AHEAD, MEMORY, Relation, moments

_FIRST, _LAST = 0.5, 1 / (1 + AHEAD)
"""The shares of the table that the first and the last fold train on. The last looks `AHEAD` to its end."""
_ONE_ORIGIN = 0.6
_MOST_PURGED = 0.25
_PERIODS = 12
_NEWEST, _FEWEST_NEWEST, _MOST_NEWEST = 0.1, 1500, 0.4
"""The share of the rows that count as the newest; their least number; and their largest share."""
_ORDINARY = (300, 5000)
"""Fewer among the newest rows would add more noise than time does, and more are not needed."""


def forward_splits(y: Ints, relation: Relation, n_folds: int, seed: int) -> list[Split]:
    """Each fold trains up to its origin and is validated on the stretch of time that follows.

    The stretches overlap, so that every fold is tried at all ages. A row is validated by one of them.
    """
    time = np.asarray(relation.time)
    shares = np.linspace(_FIRST, _LAST, n_folds)
    origins, first = np.unique(_origins(time, y, shares), return_index=True)
    ends = moments(time, y, np.minimum(shares[first] + 1 - _LAST, 1))
    ends = np.maximum(ends, np.append(origins[1:], np.inf))
    oldest = ends.searchsorted(time)
    choices = origins.searchsorted(time) - oldest
    draws = np.random.default_rng([seed, 6]).random(relation.units.max() + 1)[relation.units]
    fold = np.where(choices > 0, oldest + (draws * choices).astype(int), -1)
    splits = [_after(origin, np.flatnonzero(fold == f), y, relation) for f, origin in enumerate(origins)]
    known = np.sum(_known(origins[0] - relation.delay, y, relation))
    if len(splits[0].train) < (1 - _MOST_PURGED) * known:
        # Groups that last would leave next to nothing to train on.
        return held_out_forward(y, relation, n_folds, seed)
    return [split for split in splits if len(split.valid)]


def held_out_forward(y: Ints, relation: Relation, n_folds: int, seed: int) -> list[Split]:
    """Each fold is validated on the later rows of its own units, and trains on the earlier rows of others."""
    time = np.asarray(relation.time)
    origin = float(_origins(time, y, np.array([_ONE_ORIGIN]))[0])
    later = np.flatnonzero(time > origin)
    if not len(later):
        return []
    fold = deal(y[later], relation[later].units, n_folds, seed)
    return [_after(origin, later[fold == f], y, relation) for f in np.unique(fold)]


def final_split(y: Ints, relation: Relation) -> Split:
    """For the saved model. It validates on nothing."""
    return Split(np.flatnonzero(_known(np.inf, y, relation)), np.arange(0))


def recent_ordinary(time: Floats, y: Ints) -> Mask:
    """Every other row of the largest class among the newest. A small table has none to spare."""
    count = int(min(max(_NEWEST * len(y), _FEWEST_NEWEST), _MOST_NEWEST * len(y)))
    newest = np.argsort(time, kind="stable")[len(y) - count :]
    ordinary = newest[y[newest] == np.bincount(y).argmax()]
    found = np.zeros(len(y), bool)
    if len(ordinary) >= _ORDINARY[0]:
        found[ordinary[1 :: 2 + len(ordinary) // _ORDINARY[1]]] = True
    return found


def periods(time: Floats, y: Ints) -> Ints:
    """Per row, its stretch of time, numbered from 0. They are equally long by `moments`."""
    cuts = moments(time, y, np.arange(1, _PERIODS) / _PERIODS)
    return np.asarray(np.unique(cuts.searchsorted(time), return_inverse=True)[1])


def _origins(time: Floats, y: Ints, shares: Floats) -> Floats:
    """Before the last moment, so that something is left to validate on."""
    return np.minimum(moments(time, y, shares), time[time < time.max()].max(initial=-np.inf))


def _after(origin: float, valid: Ints, y: Ints, relation: Relation) -> Split:
    known = _known(origin - relation.delay, y, relation)
    return Split(np.flatnonzero(known & ~np.isin(relation.units, relation.units[valid])), valid)


def _known(until: float, y: Ints, relation: Relation) -> Mask:
    """The rows that a model learns from, if it has the labels up to some moment."""
    time = np.asarray(relation.time)
    known = time <= until
    if not relation.forgets:
        return known
    passed = np.average(known, weights=1 / np.bincount(y)[y])
    return known & (time >= moments(time, y, max(0.0, passed - MEMORY)))
