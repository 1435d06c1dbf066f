"""Splitting a dataset's rows into folds so that nothing leaks from validation into training."""

from dataclasses import replace

import numpy as np

from autoimb.arrays import Ints
from autoimb.errors import InputError
from autoimb.folds.copies import originals
from autoimb.folds.forward import forward_splits, held_out_forward
from autoimb.folds.policy import ForwardPolicy, SplitPolicy
from autoimb.folds.relation import Relation
from autoimb.folds.stratified import Split, stratified_group_splits
from autoimb.schema.dataset import Dataset
from autoimb.schema.groups import join
from autoimb.schema.labels import MIN_CLASS_ROWS


def relation_of(
    dataset: Dataset, policy: SplitPolicy = SplitPolicy(), forward: ForwardPolicy = ForwardPolicy()
) -> tuple[Relation, int]:
    """With the number of rows that are copies of earlier ones."""
    units = originals(dataset.rows, dataset.y, policy) if dataset.originals is None else dataset.originals
    copies = len(units) - int(units.max()) - 1
    relation = Relation(units, inner_folds=policy.inner_folds, forward=forward)
    if dataset.groups is not None:
        relation = replace(relation, units=join(units, dataset.groups), grouped=True)
    if timeline := dataset.timeline:
        relation = replace(
            relation,
            time=timeline.values,
            delay=timeline.delay or 0.0,
            span=float(np.ptp(timeline.values)),
            forgets=dataset.forgets,
        )
    elif clock := dataset.harmless_time:
        relation = replace(relation, clock=clock.values, span=float(np.ptp(clock.values)))
    return relation, copies


def split_rows(
    dataset: Dataset, relation: Relation, n_folds: int, seed: int
) -> tuple[list[Split], list[str]]:
    """The splits, and notes."""
    y = dataset.y
    unit_counts = [int(np.count_nonzero(np.bincount(relation.units[y == c]))) for c in range(y.max() + 1)]
    fewest = min(unit_counts)
    rarest = dataset.labels.texts[unit_counts.index(fewest)]
    what = "groups" if relation.grouped else "distinct rows"
    if fewest < MIN_CLASS_ROWS:
        way = "add more or use a finer --group" if relation.grouped else "add more examples of it"
        raise InputError(
            f"Class {rarest!r} has only {fewest} {what} and validation needs {MIN_CLASS_ROWS}; {way}."
        )
    notes = []
    if fewest < n_folds:
        notes.append(f"Using {fewest} folds, not {n_folds}: class {rarest!r} has only {fewest} {what}.")
    splits = _splits(y, relation, min(fewest, n_folds), seed)
    if shortage := _shortage(dataset, splits, relation.units):
        option = "--group" if relation.time is None else "--order-by"
        way = "a shorter --label-delay" if relation.delay else "it a finer column"
        raise InputError(f"Splitting by {option} leaves {shortage}; add rows, or give {way}.")
    return splits, notes


def can_split(dataset: Dataset, relation: Relation, n_folds: int, seed: int) -> bool:
    return not _shortage(dataset, _splits(dataset.y, relation, n_folds, seed), relation.units)


def repeated_splits(dataset: Dataset, units: Ints, n_folds: int, repeats: int, seed: int) -> list[Split]:
    """So many further sets of random folds. Empty if some fold would lack a class."""
    found = []
    for own_seed in np.random.SeedSequence([seed, 4]).generate_state(repeats):
        found += stratified_group_splits(dataset.y, units, n_folds, int(own_seed))
    return [] if _shortage(dataset, found, units) else found


def inner_splits(
    dataset: Dataset, relation: Relation, train: Ints, seed: int, *, n_folds: int = 3
) -> list[Split]:
    """Splits of one fold's training rows, on which to tune without its validation rows."""
    within = _splits(dataset.y[train], relation[train], n_folds, seed)
    found = [Split(train[split.train], train[split.valid]) for split in within if len(split.valid)]
    if shortage := _shortage(dataset, found, relation.units):
        raise InputError(f"Tuning inside each fold leaves {shortage}.")
    return found


def unseen_splits(dataset: Dataset, entities: Relation, n_folds: int, seed: int) -> list[Split]:
    """Splits that hold out whole units of a relation that has entities for units. Empty if too few rows."""
    if entities.time is None:
        found = stratified_group_splits(dataset.y, entities.units, n_folds, seed)
    else:
        found = held_out_forward(dataset.y, entities, n_folds, seed)
    return [] if _shortage(dataset, found, entities.units) else found


def _splits(y: Ints, relation: Relation, n_folds: int, seed: int) -> list[Split]:
    if relation.time is None:
        return stratified_group_splits(y, relation.units, n_folds, seed)
    return forward_splits(y, relation, n_folds, seed)


def _shortage(dataset: Dataset, splits: list[Split], units: Ints) -> str | None:
    """What the splits lack, in words for the user."""
    if not splits:
        return "no rows to validate on"
    for split in splits:
        for c, label in enumerate(dataset.labels.texts):
            if not np.any(dataset.y[split.train] == c):
                return f"0 separate cases of class {label!r} to train on"
    # The bootstrap needs one unit to draw and one to leave out.
    validated = np.concatenate([split.valid for split in splits])
    for c, label in enumerate(dataset.labels.texts):
        own = units[validated[dataset.y[validated] == c]]
        if not len(own) or own.min() == own.max():
            return f"{len(np.unique(own))} separate cases of class {label!r} to validate on"
    return None
