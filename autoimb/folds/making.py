"""A dataset's plain folds, with one stage that has all rows. `staging` adds what a search needs."""

from dataclasses import replace

import numpy as np

from autoimb.folds.folds import Folds, Stage
from autoimb.folds.forward import final_split
from autoimb.folds.policy import ForwardPolicy, SplitPolicy
from autoimb.folds.relation import Relation
from autoimb.folds.split import relation_of, split_rows
from autoimb.folds.stratified import Split
from autoimb.folds.weights import training_weights, validation_weights
from autoimb.schema.dataset import Dataset


def make_folds(
    dataset: Dataset,
    n_folds: int,
    seed: int,
    *,
    policy: SplitPolicy = SplitPolicy(),
    forward: ForwardPolicy = ForwardPolicy(),
) -> Folds:
    relation, copies = relation_of(dataset, policy, forward)
    splits, notes = split_rows(dataset, relation, n_folds, seed)
    if copies:
        notes.insert(0, f"{copies:,} rows repeat an earlier row; each stays in the fold of its original.")
    scored = range(len(splits))
    saved = add_saved_splits(splits, scored, dataset, relation)
    return Folds(
        rows=replace(dataset.rows, weight=validation_weights(dataset)),
        y=dataset.y,
        relation=relation,
        weight=training_weights(dataset.y, dataset.rows.weight, policy.max_class_weight_ratio),
        measures=dataset.measures,
        splits=splits,
        scored=scored,
        saved=saved,
        stages=[Stage(rows=np.ones(len(dataset.y), bool), splits=scored)],
        replaced=dataset.replaced,
        notes=notes,
    )


def unsplit(dataset: Dataset) -> Folds:
    """One fold, which trains on all rows with their weights as they are."""
    relation, _ = relation_of(dataset)
    return Folds(
        rows=dataset.rows,
        y=dataset.y,
        relation=relation,
        weight=dataset.rows.weight if dataset.weight else None,
        measures=dataset.measures,
        splits=[Split.of_all(len(dataset.y))],
        scored=range(1),
        saved=range(1),
        stages=[Stage(rows=np.ones(len(dataset.y), bool), splits=range(1))],
    )


def add_splits(splits: list[Split], more: list[Split]) -> range:
    """Appends them, and gives their numbers."""
    first = len(splits)
    splits.extend(more)
    return range(first, len(splits))


def add_saved_splits(splits: list[Split], scored: range, dataset: Dataset, relation: Relation) -> range:
    """The splits whose models are saved. In time order no fold has seen the newest rows, so it adds one."""
    if relation.time is None:
        return scored
    return add_splits(splits, [final_split(dataset.y, relation)])


def saving_all_rows(folds: Folds) -> Folds:
    """The saved model is one more fit, to all rows, as it is in time order anyway."""
    if folds.saved[0] not in folds.scored:
        return folds
    splits = list(folds.splits)
    saved = add_splits(splits, [Split.of_all(len(folds.y))])
    return replace(folds, splits=splits, saved=saved)
