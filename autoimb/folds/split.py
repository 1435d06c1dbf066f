"""Splitting a dataset's rows into folds so that nothing leaks from validation into training."""

from dataclasses import replace

import numpy as np

from autoimb.arrays import Ints
from autoimb.errors import InputError
from autoimb.folds.copies import originals
from autoimb.folds.dealing import Split, dealt_splits
from autoimb.folds.forward import forward_splits, held_out_forward
from autoimb.folds.relation import Relation
from autoimb.schema.dataset import Dataset
from autoimb.schema.groups import join
from autoimb.schema.labels import MIN_CLASS_ROWS

_INNER = 3
_UNSEEN = 3
"""The folds that hold out whole entities. Each costs its own features and fits."""


def relation_of(dataset: Dataset) -> tuple[Relation, int]:
    """With the number of rows that are copies of earlier ones."""
    units = originals(dataset.rows, dataset.y) if dataset.originals is None else dataset.originals
    copies = len(units) - int(units.max()) - 1
    relation = Relation(units)
    if dataset.groups is not None:
        relation = Relation(join(units, dataset.groups), grouped=True)
    if timeline := dataset.timeline:
        span = float(np.ptp(timeline.values))
        relation = replace(
            relation, time=timeline.values, delay=timeline.delay or 0.0, span=span, forgets=dataset.forgets
        )
    elif clock := dataset.harmless_time:
        relation = replace(relation, clock=clock.values, span=float(np.ptp(clock.values)))
    return relation, copies


def split_rows(
    dataset: Dataset, relation: Relation, n_folds: int, seed: int
) -> tuple[list[Split], list[str]]:
    """The splits, and notes."""
    y = dataset.y
    counts = [int(np.count_nonzero(np.bincount(relation.units[y == c]))) for c in range(y.max() + 1)]
    fewest = min(counts)
    rarest = dataset.labels.texts[int(np.argmin(counts))]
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
    if lack := _lacking(dataset, splits, relation.units):
        option = "--group" if relation.time is None else "--order-by"
        way = "a shorter --label-delay" if relation.delay else "it a finer column"
        raise InputError(f"Splitting by {option} leaves {lack}; add rows, or give {way}.")
    return splits, notes


def can_split(dataset: Dataset, n_folds: int, seed: int) -> bool:
    relation, _ = relation_of(dataset)
    return not _lacking(dataset, _splits(dataset.y, relation, n_folds, seed), relation.units)


def repeated_splits(dataset: Dataset, units: Ints, n_folds: int, repeats: int, seed: int) -> list[Split]:
    """The rows dealt anew, so many times. Empty if some fold would lack a class."""
    seeds = np.random.SeedSequence([seed, 4]).generate_state(repeats)
    found = [split for each in seeds for split in dealt_splits(dataset.y, units, n_folds, int(each))]
    return [] if _lacking(dataset, found, units) else found


def inner_splits(dataset: Dataset, relation: Relation, train: Ints, seed: int) -> list[Split]:
    """Splits of one fold's training rows, on which a threshold can be tuned without its validation rows."""
    found = _splits(dataset.y[train], relation[train], _INNER, seed)
    found = [Split(train[split.train], train[split.valid]) for split in found if len(split.valid)]
    if lack := _lacking(dataset, found, relation.units):
        raise InputError(f"Tuning a threshold inside each fold leaves {lack}.")
    return found


def unseen_splits(dataset: Dataset, entities: Relation, seed: int) -> list[Split]:
    """Splits that hold out whole units of a relation that has entities for units. Empty if too few rows."""
    if entities.time is None:
        found = dealt_splits(dataset.y, entities.units, _UNSEEN, seed)
    else:
        found = held_out_forward(dataset.y, entities, _UNSEEN, seed)
    return [] if _lacking(dataset, found, entities.units) else found


def _splits(y: Ints, relation: Relation, n_folds: int, seed: int) -> list[Split]:
    if relation.time is None:
        return dealt_splits(y, relation.units, n_folds, seed)
    return forward_splits(y, relation, n_folds, seed)


def _lacking(dataset: Dataset, splits: list[Split], units: Ints) -> str | None:
    """Each fold trains on every class, and the bootstrap needs one unit to draw and one to leave out."""
    if not splits:
        return "no rows to validate on"
    validated = np.concatenate([split.valid for split in splits])
    for rows, role, need in [*((split.train, "train", 1) for split in splits), (validated, "validate", 2)]:
        for c, label in enumerate(dataset.labels.texts):
            own = units[rows[dataset.y[rows] == c]]
            if (found := len(own) and 1 + int(own.min() < own.max())) < need:
                return f"{found} separate cases of class {label!r} to {role} on"
    return None
