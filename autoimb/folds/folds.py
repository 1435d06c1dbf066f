"""A table with its splits, and the rows that each split trains on at each stage of a search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.forward import recent_ordinary
from autoimb.folds.policy import SplitPolicy
from autoimb.folds.relation import Relation
from autoimb.folds.stratified import Split
from autoimb.folds.validation import Validation
from autoimb.schema.rows import Rows

PROBE = -1
"""The number of the stage that has too few rows for a model, and only serves to compare methods."""


@dataclass(frozen=True)
class Stage:
    """How thoroughly a trial is run. Each stage has all the rows and splits of the one before, and more."""

    rows: Mask
    """The rows of the table that may be trained on."""
    splits: Sequence[int]
    """The splits that a trial is scored on, as places in `Folds.splits`."""

    @cached_property
    def n_rows(self) -> int:
        return int(self.rows.sum())


class FeaturesKey(NamedTuple):
    """Equal for stages that train a fold on the same rows, so that they can share its features."""

    n_rows: int
    fold: int


@dataclass(frozen=True, kw_only=True)
class Variant:
    """Splits whose models do without some columns."""

    ignored: list[int]
    """Places in `Rows.columns`."""
    has_history: bool
    relation: Relation
    scored: range
    saved: range

    def __contains__(self, fold: int) -> bool:
        return fold in self.scored or fold in self.saved


@dataclass(frozen=True, kw_only=True)
class Folds:
    """In its methods, a `stage` is a place in `stages` or `PROBE`, and a `fold` is a place in `splits`."""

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
    stages: list[Stage]
    """Candidates run at the first, and finalists again at a later one."""
    probe: Stage | None = None
    """The stage `PROBE`, if the first has so many rows that trying every method there would take long."""
    replaced: list[int] = field(default_factory=list)
    """The `Rows.columns` that the usual splits do without, since history stands in for them."""
    without_history: Variant | None = None
    """In a log, the usual splits for the cautious part that answers where a row's history has a hole."""
    unseen: dict[int, Variant] = field(default_factory=dict)
    """By an entity's column: the splits that hold out whole entities, for a model's cautious part."""
    honest: Variant | None = None
    """The usual splits, without the columns that give the label away."""
    notes: list[str] = field(default_factory=list)

    @property
    def units(self) -> Ints:
        return self.relation.units

    @property
    def last_stage(self) -> int:
        return len(self.stages) - 1

    def stage(self, number: int) -> Stage:
        return self.probe if number == PROBE and self.probe else self.stages[number]

    def variant(self, fold: int) -> Variant:
        """The one that a split belongs to."""
        for variant in [*self.unseen.values(), self.honest, self.without_history]:
            if variant is not None and fold in variant:
                return variant
        return Variant(
            ignored=self.replaced,
            has_history=True,
            relation=self.relation,
            scored=self.scored,
            saved=self.saved,
        )

    def repeats(self, stage: int) -> int:
        """How many times each validation row is scored."""
        return len(self.stages[stage].splits) // len(self.scored)

    def out_of_fold(self, stage: int, by_fold: Sequence[Floats]) -> Floats:
        """The scores of the validation rows, as means over the repeats."""
        folds = self.stages[stage].splits
        total = np.zeros((len(self.y), by_fold[0].shape[1]))
        for fold, scores in zip(folds, by_fold, strict=True):
            total[self.splits[fold].valid] += scores
        return np.asarray(total[self.validation.rows] * len(self.scored) / len(folds), np.float32)

    def feature_rows(self, stage: int, fold: int) -> Ints:
        """The rows that a fold's features learn from."""
        rows = self.splits[fold].train
        return rows[self.stage(stage).rows[rows]]

    def features_key(self, stage: int, fold: int) -> FeaturesKey:
        return FeaturesKey(self.stage(stage).n_rows, fold)

    def withheld(self, stage: int, fold: int) -> Mask | None:
        """Of the `feature_rows`, those that the classifier is not fitted to.

        A saved model in time order has no validation rows, and needs these to show where its scores lie.
        Where the rules change, the folds learnt other ones, and their scores are no standard for it.
        """
        variant = self.variant(fold)
        if self.relation.time is None or self.relation.forgets or fold not in variant.saved:
            return None
        policy = self.relation.forward
        if variant.has_history and self.rows.past and self.rows.past.has_labels:
            policy = policy.for_known_labels()
        rows = self.feature_rows(stage, fold)
        found = recent_ordinary(self.relation.time[rows], self.y[rows], policy)
        return found if found.any() else None

    def train(self, stage: int, fold: int) -> Ints:
        """The rows that a fold's classifier is fitted to."""
        rows = self.feature_rows(stage, fold)
        withheld = self.withheld(stage, fold)
        return rows if withheld is None else rows[~withheld]

    def train_weight(self, stage: int, fold: int) -> Floats | None:
        return None if self.weight is None else self.weight[self.train(stage, fold)]

    def saved_training_rows(self, stage: int) -> Ints:
        """The rows that the saved model learns from, in one fold or another."""
        if len(self.saved) > 1:
            return np.flatnonzero(self.stages[stage].rows)
        return self.feature_rows(stage, self.saved[0])

    def size(self, stage: int, among: Sequence[int] = ()) -> int:
        """The training rows of the largest fold `among` some, or else among the scored ones."""
        return max(len(self.train(stage, fold)) for fold in among or self.scored)

    @cached_property
    def validation(self) -> Validation:
        return self.validation_of(self.variant(self.scored[0]))

    def validation_of(self, variant: Variant) -> Validation:
        splits = {fold: self.splits[fold] for fold in variant.scored}
        return Validation.of(self.rows, self.y, variant.relation, splits)

    def newcomers(self, column: int, policy: SplitPolicy) -> Mask | None:
        """The validation rows whose entity their fold has not seen. None if they are too few to judge by."""
        entity = self.rows.levels(column)
        splits = [self.splits[fold] for fold in self.scored]
        new = np.concatenate([~np.isin(entity[split.valid], entity[split.train]) for split in splits])
        counts = np.bincount(self.validation.y[new], minlength=self.y.max() + 1)
        if new.mean() < policy.min_newcomer_share or counts.min() < policy.min_rare_newcomers:
            return None
        return new
