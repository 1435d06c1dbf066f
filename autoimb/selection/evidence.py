"""What an estimate rests on. A run keeps it, so that another threshold needs neither table nor search."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.sample import Validation
from autoimb.scoring.decision import Decision, Objective, pooled

_VOTES = 40
"""Draws of the folds that a row is put to."""


@dataclass(frozen=True)
class Choice:
    """A recipe without its trials."""

    members: list[int]
    """Places in `Evidence.scores`."""
    decision: Decision


@dataclass(frozen=True)
class Votes:
    """What each of the saved model's folds says of a weighted sample of the validation rows."""

    probabilities: Floats
    """Folds by rows."""
    shares: Floats
    fold: Ints
    amount: Floats | None
    repeats: int
    """The fold models behind one out-of-fold score."""

    def more_flagged(self, decision: Decision) -> float:
        """The share of rows that the folds' vote flags, less the share that a single fold flags.

        Where many rows are alike, a vote takes all of a block that only some folds flag, or none of it. Each
        row is put to the folds that trained on it, so that having seen it does not pass for a difference.
        """
        found, rows = self.probabilities, len(self.fold)
        threshold = decision.thresholds[0]
        if decision.alarm_cost:
            threshold = decision.alarm_cost / np.maximum(np.asarray(self.amount), 1e-300)
        others = np.random.default_rng(0).integers(1, len(found), size=(self.repeats, _VOTES, rows))
        singly = np.mean(
            pooled(found[(self.fold + others) % len(found), np.arange(rows)]) >= threshold, axis=0
        )
        return float(self.shares @ ((pooled(found) >= threshold) - singly))


@dataclass(frozen=True)
class Unseen:
    """How the saved model does on values of a column that it has never seen."""

    column: str
    evidence: "Evidence"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    rows: Validation
    scores: list[Floats]
    """Out of fold, of each trial that some draw chose."""
    counts: Ints
    """Draws by rows: how often each row was drawn."""
    saved: list[Choice]
    """What was chosen on all rows, and then on each draw."""
    single: list[Choice]
    """The same for the best strategy alone."""
    seed: int
    votes: Votes | None = None
    unseen: list[Unseen] = field(default_factory=list)
    honest: "Evidence | None" = None
    """Of a model without the columns that give the label away."""
    optimism: float = 0.0
    """In ROC AUC: what an earlier search gained by luck on these rows, which no draw can show."""

    def probabilities(self, choice: Choice) -> Floats:
        return choice.decision.probabilities([np.asarray(self.scores[i], float) for i in choice.members])

    def tuned(self, objective: Objective) -> Self:
        """With every threshold chosen again for another objective, on the rows that chose it before."""
        counts = [np.ones(len(self.rows.y), int), *self.counts]

        def again(choice: Choice, counts: Ints) -> Choice:
            y, weight, _ = self.rows.cases(drawn := counts > 0)
            p = self.probabilities(choice)[drawn]
            return Choice(choice.members, objective.tuned(choice.decision, p, y, weight * counts[drawn]))

        saved, single = (list(map(again, choices, counts)) for choices in (self.saved, self.single))
        return replace(self, saved=saved, single=single, honest=self.honest and self.honest.tuned(objective))

    def deciding_like(self, rule: Decision) -> Self:
        """With the rule's thresholds or costs in every choice."""
        saved = [
            replace(c, decision=replace(c.decision, thresholds=rule.thresholds, alarm_cost=rule.alarm_cost))
            for c in self.saved
        ]
        return replace(self, saved=saved)

    def of_rows(self, rows: Mask) -> "Evidence | None":
        """With the draws that left out some of these rows in every class. None if no draw did."""
        own = self.rows[rows]
        counts = self.counts[:, rows]
        classes = np.eye(self.rows.y.max() + 1)[own.y]
        usable = np.flatnonzero(((counts == 0) @ classes).all(axis=1))
        if not len(usable):
            return None
        saved = [self.saved[0], *(self.saved[1 + draw] for draw in usable)]
        scores = [each[rows] for each in self.scores]
        return Evidence(
            rows=own, scores=scores, counts=counts[usable], saved=saved, single=[], seed=self.seed
        )
