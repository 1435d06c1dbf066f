"""Adding what a search needs to plain folds: its variants, and the stages that the table's size calls for."""

from dataclasses import replace
from math import ceil

import numpy as np

from autoimb.arrays import Ints, Mask, cumcount
from autoimb.folds.folds import Folds, Stage, Variant
from autoimb.folds.making import add_saved_splits, add_splits, saving_all_rows
from autoimb.folds.policy import SplitPolicy
from autoimb.folds.sizes import SizePolicy, Sizing
from autoimb.folds.split import repeated_splits, unseen_splits
from autoimb.folds.stratified import Split
from autoimb.schema.dataset import Dataset
from autoimb.schema.groups import join


def staged(
    folds: Folds,
    dataset: Dataset,
    seed: int,
    *,
    sizes: SizePolicy,
    policy: SplitPolicy,
    needs_precision: bool,
) -> tuple[Folds, Sizing]:
    """The folds for a search, and the decisions that they follow."""
    counts = np.bincount(folds.y)
    sizing = sizes.decide(counts, can_repeat=folds.relation.time is None, needs_precision=needs_precision)
    repeated = repeated_splits(dataset, folds.units, len(folds.scored), sizing.repeats - 1, seed)
    if not repeated:
        sizing = sizes.decide(counts, can_repeat=False, needs_precision=needs_precision)

    n_folds = len(folds.scored)
    if folds.relation.time is None:
        folds = _scored_on_first(folds, ceil(sizing.validated_share * n_folds))
    folds = _with_unseen_entities(folds, dataset, sizing.entity_folds, seed, policy)
    if dataset.giveaways:
        folds = _with_honest_variant(folds, dataset.giveaways)
    if dataset.rows.past is not None:
        folds = _with_variant_without_history(folds, dataset)
    if repeated:
        folds = _with_repeats(folds, repeated)
    rank = _random_ranks(folds.y, seed)
    if sizing.validation_quota is not None:
        quota = sizing.validation_quota * n_folds / len(folds.scored)
        folds = _validated_on(folds, rank < quota[folds.y])
        if sizing.sampled:
            folds = _with_samples(folds, [rank < quota[folds.y] for quota in sizing.training_quotas])
    probe_quota = sizes.probe_quota(sizing.training_quotas[0], folds.size(0))
    if probe_quota is not None:
        folds = replace(folds, probe=Stage(rows=rank < probe_quota[folds.y], splits=folds.scored))
    if sizing.saves == "first fold":
        folds = replace(folds, saved=folds.saved[:1])
    elif sizing.saves == "all rows":
        folds = saving_all_rows(folds)
    return folds, sizing


def _scored_on_first(folds: Folds, count: int) -> Folds:
    scored = folds.scored[:count]
    return replace(folds, scored=scored, stages=[replace(folds.stages[0], splits=scored)])


def _with_unseen_entities(
    folds: Folds, dataset: Dataset, n_folds: int, seed: int, policy: SplitPolicy
) -> Folds:
    """With a variant for each entity whose new values the usual folds hardly meet."""
    splits = list(folds.splits)
    unseen = {}
    for column in dataset.entities:
        if folds.newcomers(column, policy) is not None:
            continue
        entity = folds.rows.levels(column)
        relation = replace(folds.relation, units=join(folds.units, entity), grouped=True)
        if held_out := unseen_splits(dataset, relation, n_folds, seed):
            scored = add_splits(splits, held_out)
            saved = add_saved_splits(splits, scored, dataset, relation)
            unseen[column] = Variant(
                ignored=[column, *folds.replaced],
                has_history=True,
                relation=relation,
                scored=scored,
                saved=saved,
            )
    return replace(folds, splits=splits, unseen=unseen)


def _with_honest_variant(folds: Folds, giveaways: list[int]) -> Folds:
    splits = list(folds.splits)
    scored = add_splits(splits, [splits[fold] for fold in folds.scored])
    honest = Variant(
        ignored=[*giveaways, *folds.replaced],
        has_history=True,
        relation=folds.relation,
        scored=scored,
        saved=range(0),
    )
    return replace(folds, splits=splits, honest=honest)


def _with_variant_without_history(folds: Folds, dataset: Dataset) -> Folds:
    splits = list(folds.splits)
    scored = add_splits(splits, [splits[fold] for fold in folds.scored])
    saved = add_saved_splits(splits, scored, dataset, folds.relation)
    variant = Variant(
        ignored=numbered_ids(dataset), has_history=False, relation=folds.relation, scored=scored, saved=saved
    )
    return replace(folds, splits=splits, without_history=variant)


def numbered_ids(dataset: Dataset) -> list[int]:
    """A log's entities that were read as numbers. A model would keep some of them in the clear."""
    names = dataset.schema.names
    entities = dataset.rows.past.entities if dataset.rows.past else set()
    return [i for i in dataset.replaced if names.all[i] in entities and names.all[i] in names.numbers]


def _with_repeats(folds: Folds, repeated: list[Split]) -> Folds:
    splits = list(folds.splits)
    added = add_splits(splits, repeated)
    once = folds.stages[0]
    again = Stage(rows=once.rows, splits=[*once.splits, *added])
    return replace(folds, splits=splits, stages=[once, again])


def _with_samples(folds: Folds, samples: list[Mask]) -> Folds:
    stages = [Stage(rows=sample, splits=folds.scored) for sample in samples]
    validated = sum(len(folds.splits[fold].valid) for fold in folds.scored)
    note = (
        f"Large table: trials learn from a sample of {stages[0].n_rows:,} rows, and the finalists from as "
        f"many more as time allows. All are scored on {validated:,} rows, weighted back to the table."
    )
    return replace(folds, stages=stages, notes=[*folds.notes, note])


def _validated_on(folds: Folds, kept: Mask) -> Folds:
    """Only the `kept` rows are validated. They also carry the weight of the rest of their class."""
    every = folds.validation
    class_weight = np.bincount(every.y, every.weight)
    kept_weight = np.bincount(every.y, every.weight * kept[every.rows])
    scale = class_weight / kept_weight
    return replace(
        folds,
        rows=replace(folds.rows, weight=folds.rows.weight * scale[folds.y]),
        splits=[Split(split.train, split.valid[kept[split.valid]]) for split in folds.splits],
    )


def _random_ranks(y: Ints, seed: int) -> Ints:
    """Each row's place in a random order of its class, so that a smaller sample lies within a larger."""
    order = np.random.default_rng([seed, 1]).permutation(len(y))
    rank = np.empty(len(y), int)
    rank[order] = cumcount(y[order])
    return rank
