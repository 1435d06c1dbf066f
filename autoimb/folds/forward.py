"""Splits that validate on rows later than their training rows."""

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.policy import ForwardPolicy
from autoimb.folds.relation import Relation, moments
from autoimb.folds.stratified import Split, stratified_group_folds


def forward_splits(y: Ints, relation: Relation, n_folds: int, seed: int) -> list[Split]:
    """Each fold trains up to its origin and is validated on the stretch of time that follows.

    The stretches overlap, so that every fold is tried at all ages. A row is validated by one of them.
    """
    policy = relation.forward
    time = np.asarray(relation.time)
    shares = np.linspace(policy.first_origin, policy.last_origin, n_folds)
    origins, first = np.unique(_origins(time, y, shares), return_index=True)
    ends = moments(time, y, np.minimum(shares[first] + 1 - policy.last_origin, 1))
    # No row may fall between one stretch and the next.
    ends = np.maximum(ends, np.append(origins[1:], np.inf))

    fold = _validating_fold(time, relation.units, origins, ends, seed)
    splits = [_split_at(origin, np.flatnonzero(fold == f), y, relation) for f, origin in enumerate(origins)]
    known = np.sum(_known(origins[0] - relation.delay, y, relation))
    if len(splits[0].train) < (1 - policy.max_purged_share) * known:
        # Groups that last would leave next to nothing to train on.
        return held_out_forward(y, relation, n_folds, seed)
    return [split for split in splits if len(split.valid)]


def held_out_forward(y: Ints, relation: Relation, n_folds: int, seed: int) -> list[Split]:
    """Each fold is validated on the later rows of its own units, and trains on the earlier rows of others."""
    time = np.asarray(relation.time)
    origin = float(_origins(time, y, np.array([relation.forward.held_out_origin]))[0])
    later = np.flatnonzero(time > origin)
    if not len(later):
        return []
    fold = stratified_group_folds(y[later], relation[later].units, n_folds, seed)
    return [_split_at(origin, later[fold == f], y, relation) for f in np.unique(fold)]


def final_split(y: Ints, relation: Relation) -> Split:
    """For the saved model. It validates on nothing."""
    return Split(np.flatnonzero(_known(np.inf, y, relation)), np.arange(0))


def recent_ordinary(time: Floats, y: Ints, policy: ForwardPolicy) -> Mask:
    """Up to every other row of the largest class among the newest. A small table has none to spare."""
    wanted = max(policy.newest_share * len(y), policy.min_newest_rows)
    count = int(min(wanted, policy.max_newest_share * len(y)))
    newest = np.argsort(time, kind="stable")[len(y) - count :]
    ordinary = newest[y[newest] == np.bincount(y).argmax()]
    found = np.zeros(len(y), bool)
    if len(ordinary) >= policy.min_ordinary_rows:
        density = np.exp(np.linspace(-policy.fading, 0, len(ordinary)))
        step = 2 + density.sum() // policy.max_withheld_rows
        taken = density.cumsum() // step
        found[ordinary[np.diff(taken, prepend=0) > 0]] = True
    return found


def periods(time: Floats, y: Ints, policy: ForwardPolicy = ForwardPolicy()) -> Ints:
    """Per row, its stretch of time, numbered from 0. They are equally long by `moments`."""
    cuts = moments(time, y, np.arange(1, policy.periods) / policy.periods)
    return np.asarray(np.unique(cuts.searchsorted(time), return_inverse=True)[1])


def _origins(time: Floats, y: Ints, shares: Floats) -> Floats:
    """Before the last moment, so that something is left to validate on."""
    last_but_one = time[time < time.max()].max(initial=-np.inf)
    return np.minimum(moments(time, y, shares), last_but_one)


def _validating_fold(time: Floats, units: Ints, origins: Floats, ends: Floats, seed: int) -> Ints:
    """Per row, one of the folds whose stretch it lies in, or -1. The rows of a unit share their draw."""
    oldest = ends.searchsorted(time)
    choices = origins.searchsorted(time) - oldest
    draws = np.random.default_rng([seed, 6]).random(units.max() + 1)[units]
    return np.where(choices > 0, oldest + (draws * choices).astype(int), -1)


def _split_at(origin: float, valid: Ints, y: Ints, relation: Relation) -> Split:
    known = _known(origin - relation.delay, y, relation)
    of_validated_unit = np.isin(relation.units, relation.units[valid])
    return Split(np.flatnonzero(known & ~of_validated_unit), valid)


def _known(until: float, y: Ints, relation: Relation) -> Mask:
    """The rows that a model learns from, if it has the labels up to some moment."""
    time = np.asarray(relation.time)
    known = time <= until
    if not relation.forgets:
        return known
    passed = np.average(known, weights=1 / np.bincount(y)[y])
    oldest = moments(time, y, max(0.0, passed - relation.forward.memory))
    return known & (time >= oldest)
