"""Everything that depends on a table's size is decided here.

A search first tries candidates, and then runs the best of them, its finalists, again at a later stage:

- A large table has no time for every candidate on all rows. Its stages train on ever larger samples.
- A small table tells close candidates apart only by luck. Its second stage repeats the folds.
- Any other table has one stage: it gains little from a sample, or its folds cannot be repeated.
"""

from dataclasses import dataclass, replace
from math import inf
from typing import Literal

import numpy as np

from autoimb.arrays import Ints
from autoimb.scoring.blending import BlendPolicy

Saves = Literal["every fold", "all rows", "first fold"]
"""The fits of each member that a model is made of, unless its table is in time order."""


@dataclass(frozen=True, kw_only=True)
class Sizing:
    """What `SizePolicy` decided for one table. The defaults are those of a table with one stage."""

    training_quotas: Ints
    """Samples by classes: the rows to train on. The last sample is the whole table."""
    validation_quota: Ints | None = None
    """Per class, the rows that trials are scored on. None for all."""
    repeats: int = 1
    """How many times the finalists are cross-validated, each time on other folds."""
    entity_folds: int
    saves: Saves
    validated_share: float = 1.0
    """Of the rows. Only so many folds are scored as it takes to validate that share."""

    max_candidates: float = inf
    finalist_families: int = 1
    """The leaders of so many families are finalists, besides the members of the blend."""
    finalist_trials: int = 0
    """Of a given number of trials, up to so many are kept for the finalists."""
    reserves_time_for_finalists: bool = False
    """The candidates stop when the finalists need the rest of the time."""
    ends_after_finalists: bool = False
    """Unless a number of trials was asked for."""
    overtime_share: float
    """The last fits may run past the time limit by this share of it."""

    @property
    def sampled(self) -> bool:
        return len(self.training_quotas) > 1

    def candidates(self, trial_limit: float) -> float:
        """How many trials come before the finalists."""
        if trial_limit == inf:
            return self.max_candidates
        kept_back = min(self.finalist_trials, trial_limit // 3)
        return min(trial_limit - kept_back, self.max_candidates)


@dataclass(frozen=True, kw_only=True)
class SizePolicy:
    # A small table.
    repeats: int = 5
    candidates: int = 80
    """Those that any table can tell apart. Set by hand, so that every method gets its turn first."""
    candidates_per_rare_row: float = 0.5
    finalist_families: int = 4
    entity_folds: int = 3
    """The folds that hold out whole entities. Each costs its own features and fits."""
    overtime_share: float = 0.05
    small_portfolio_rows: int = 3000
    """Folds that train on up to so many rows get the portfolio for small tables."""

    probe_rows: int = 3000
    """Where the candidates' folds train on many more, the methods are compared on a sample of this size."""
    probe_class_rows: int = 300
    """That sample has the class shares of the candidates' rows, but no class is cut to fewer than these."""

    # With so many rows, and so many of the rarest class, one fit to all rows is about as good as the mean of
    # the folds' models, and predicts five times as fast. With fewer it lost 0.003 of ROC AUC.
    one_fit_rows: int = 3000
    one_fit_rare_rows: int = 200

    # A very rare class has at most so many rows and such a share, and a portfolio of its own.
    very_rare_rows: int = 500
    very_rare_share: float = 0.005

    # A large table.
    large_rows: int = 30_000
    """A table with more is large. Set by hand: with fewer rows, sampling saves little."""
    sample_rows: tuple[int, ...] = (12_000, 50_000, 200_000, 800_000)
    """Per class, for each stage before the one with all rows. The first was set by hand, to leave time for
    the portfolio, and each further one has about four times the rows."""
    min_growth: float = 1.5
    """A sample is left out unless the table has over so many times its rows."""
    min_majority_ratio: int = 2
    """A sample keeps the majority so many times as large as the next class, if it has the rows."""
    validation_rows: int = 40_000
    """Per class. A rate's standard error is then at most 0.0025."""
    validation_rows_for_precision: int = 120_000
    """Measures that count false alarms against hits hinge on the rare highest-scoring majority rows.
    Set by hand."""
    large_finalist_trials: int = BlendPolicy.max_members + 1
    """The members of the blend, and the best single strategy."""
    large_entity_folds: int = 3

    # A very large table.
    very_large_rows: int = 300_000
    one_fold_rare_rows: int = 2_000
    """With so many rows of the rarest class too, the first fold's model is saved, which spares a long fit."""
    validated_rare_rows: int = 1_000
    """Such a table scores only the folds that hold so many, which leaves time to learn from more rows. The
    standard error of a sensitivity is then at most 0.016."""

    def decide(self, counts: Ints, *, can_repeat: bool, needs_precision: bool) -> Sizing:
        """`counts` has the rows of each class."""
        one_fold = bool(counts.sum() >= self.very_large_rows and counts.min() >= self.one_fold_rare_rows)
        one_stage = Sizing(
            training_quotas=np.array([counts]),
            entity_folds=self.entity_folds,
            saves="first fold" if one_fold else self._saves(counts),
            validated_share=min(1.0, self.validated_rare_rows / counts.min()) if one_fold else 1.0,
            overtime_share=self.overtime_share,
        )
        if counts.sum() > self.large_rows:
            return self._large(one_stage, counts, needs_precision)
        if can_repeat and self.repeats > 1:
            return self._repeated(one_stage, counts)
        return one_stage

    def portfolio_for(self, counts: Ints, fold_rows: int) -> Literal["small", "large", "rare"]:
        """`fold_rows` are those that a candidate trains on, which are known once the folds are made."""
        others = counts.sum() - counts.max()
        if others <= min(self.very_rare_rows, self.very_rare_share * counts.sum()):
            return "rare"
        return "small" if fold_rows <= self.small_portfolio_rows else "large"

    def probe_quota(self, counts: Ints, fold_rows: int) -> Ints | None:
        """Per class, the rows of the stage `PROBE`, given those of the first stage and of its folds."""
        if fold_rows <= self.min_growth * self.probe_rows:
            return None
        return np.maximum(counts * self.probe_rows // fold_rows, np.minimum(counts, self.probe_class_rows))

    def _saves(self, counts: Ints) -> Saves:
        is_steady = counts.sum() >= self.one_fit_rows and counts.min() >= self.one_fit_rare_rows
        return "all rows" if is_steady else "every fold"

    def _repeated(self, sizing: Sizing, counts: Ints) -> Sizing:
        return replace(
            sizing,
            repeats=self.repeats,
            max_candidates=self.candidates + int(self.candidates_per_rare_row * counts.min()),
            finalist_families=self.finalist_families,
            ends_after_finalists=True,
        )

    def _large(self, sizing: Sizing, counts: Ints, needs_precision: bool) -> Sizing:
        validation_rows = self.validation_rows_for_precision if needs_precision else self.validation_rows
        samples = [self._quota(counts, rows) for rows in self.sample_rows]
        worthwhile = [quota for quota in samples if self.min_growth * quota.sum() < counts.sum()]
        sizing = replace(
            sizing,
            training_quotas=np.unique([*worthwhile, counts], axis=0),
            validation_quota=self._quota(counts, validation_rows),
            entity_folds=self.large_entity_folds,
        )
        if not sizing.sampled:
            return sizing
        return replace(
            sizing,
            finalist_trials=self.large_finalist_trials,
            reserves_time_for_finalists=True,
            # Drawing the estimate takes up all the overtime.
            overtime_share=0.0,
        )

    def _quota(self, counts: Ints, rows_per_class: int) -> Ints:
        """The rows to take of each class."""
        quota = np.minimum(counts, rows_per_class)
        next_largest = np.sort(quota)[-2]
        majority = max(rows_per_class, self.min_majority_ratio * next_largest)
        quota[counts.argmax()] = min(counts.max(), majority)
        return quota
