"""What an estimate rests on. A run keeps it, so that another threshold needs neither table nor search."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import logit

from autoimb.arrays import Floats, Ints, Mask
from autoimb.folds.validation import Validation
from autoimb.scoring.audit import Membership
from autoimb.scoring.decision import Decision, Objective, pooled

_FOLD_DRAWS = 40
"""How often fold models are drawn for a row, to see how often a single one flags it."""
_SEEN_IN_A_VOTE = 2.0
"""Having trained on the rows moves a vote's flagged share about so many times as far as a single fold's."""


@dataclass(frozen=True)
class StoredRecipe:
    """A recipe without its trials."""

    members: list[int]
    """Places in `Evidence.scores`."""
    decision: Decision


@dataclass(frozen=True, kw_only=True)
class Steadying:
    """How the folds' vote differs from the single folds that were calibrated: it has less of their noise."""

    variance_ratio: float = 1.0
    """Of a single fold's log-odds to the vote's. The calibration slope grows by as much."""
    mean_ratio: float = 1.0
    """Of a single fold's probabilities to the vote's."""
    squared_gap: float = 0.0
    """Between the two probabilities. The Brier score falls by as much."""


@dataclass(frozen=True, kw_only=True)
class Votes:
    """What each of the saved model's folds says of a weighted sample of the validation rows."""

    probabilities: Floats
    """Folds by rows."""
    shares: Floats
    """Of the table, the share that each row stands for."""
    fold: Ints
    """The fold that each row was left out of."""
    amount: Floats | None
    repeats: int
    """The fold models behind one out-of-fold score."""

    def more_flagged(self, decision: Decision) -> float:
        """The share of rows that the folds' vote flags, less the share that a single fold flags.

        Where many rows are alike, a vote takes all of a block that only some folds flag, or none of it. Each
        row is put to the folds that trained on it, so that vote and single fold have both seen it. That is
        not enough where each fold learns another sample of its rows by heart, as trees do after random
        under-sampling. So only that part of the difference counts which having seen the rows cannot explain.
        """
        threshold = decision.thresholds[0]
        if decision.alarm_cost:
            threshold = decision.alarm_cost / np.maximum(np.asarray(self.amount), 1e-300)

        flagged_singly = np.mean(self._singly() >= threshold, axis=0)
        flagged_by_vote = pooled(self.probabilities) >= threshold
        more = self.shares @ (flagged_by_vote - flagged_singly)

        flags = self._said_by_others(np.arange(len(self.probabilities))[:, None]) >= threshold
        unseen, seen = flags[0], flags[1:].mean(axis=0)
        explained = _SEEN_IN_A_VOTE * abs(self.shares @ (seen - unseen))
        return float(more - np.clip(more, -explained, explained))

    def steadying(self) -> Steadying:
        """No label takes part. As in `more_flagged`, a row is put only to the folds that trained on it."""
        singly = self._singly()
        vote = pooled(self._said_by_others(np.arange(1, len(self.probabilities))[:, None]))
        # These are the weights that the rows have in the fit of a slope.
        weight = self.shares * vote * (1 - vote)
        centre = np.average(logit(vote), weights=weight)
        single_variance = weight @ np.mean((logit(singly) - centre) ** 2, axis=0)
        vote_variance = weight @ (logit(vote) - centre) ** 2
        return Steadying(
            variance_ratio=float(single_variance / vote_variance) if np.ptp(vote) else 1.0,
            mean_ratio=float(self.shares @ singly.mean(axis=0) / (self.shares @ vote)),
            squared_gap=float(self.shares @ np.mean((singly - vote) ** 2, axis=0)),
        )

    def _singly(self) -> Floats:
        """Draws by rows: what as many folds say as stand behind an out-of-fold score."""
        n_folds, n_rows = self.probabilities.shape
        offsets = np.random.default_rng(0).integers(1, n_folds, size=(self.repeats, _FOLD_DRAWS, n_rows))
        return pooled(self._said_by_others(offsets))

    def _said_by_others(self, offsets: Ints) -> Floats:
        """What the folds say that come so many places after each row's own."""
        n_folds, n_rows = self.probabilities.shape
        return np.asarray(self.probabilities[(self.fold + offsets) % n_folds, np.arange(n_rows)])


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
    saved: list[StoredRecipe]
    """What was chosen on all rows, and then on each draw."""
    single: list[StoredRecipe]
    """The same for the best strategy alone."""
    seed: int
    votes: Votes | None = None
    unseen: list[Unseen] = field(default_factory=list)
    honest: "Evidence | None" = None
    """Of a model without the columns that give the label away."""
    without_history: "Evidence | None" = None
    """Of the cautious part that does without history, on the same rows and draws."""
    optimism: float = 0.0
    """In ROC AUC: what an earlier search gained by luck on these rows, which no draw can show."""
    audited: list[Membership] = field(default_factory=list)

    def probabilities(self, choice: StoredRecipe) -> Floats:
        return choice.decision.probabilities([np.asarray(self.scores[i], float) for i in choice.members])

    def by_draw(self, choices: list[StoredRecipe]) -> Iterator[tuple[Decision, Floats, Mask]]:
        """Each draw's decision, its probabilities of all rows, and the rows that it left out."""
        for choice, counts in zip(choices[1:], self.counts, strict=True):
            yield choice.decision, self.probabilities(choice), counts == 0

    def tuned(self, objective: Objective) -> Self:
        """With every threshold chosen again for another objective, on the rows that chose it before."""
        return replace(
            self,
            saved=self._tuned(self.saved, objective),
            single=self._tuned(self.single, objective),
            honest=self.honest.tuned(objective) if self.honest else None,
            without_history=self.without_history.tuned(objective) if self.without_history else None,
        )

    def deciding_like(self, rule: Decision) -> Self:
        """With the rule's thresholds or costs in every choice."""
        saved = []
        for choice in self.saved:
            decision = replace(choice.decision, thresholds=rule.thresholds, alarm_cost=rule.alarm_cost)
            saved.append(StoredRecipe(choice.members, decision))
        return replace(self, saved=saved)

    def of_rows(self, among: Mask) -> "Evidence | None":
        """With the draws that left out some of these rows in every class. None if no draw did."""
        rows = self.rows[among]
        counts = self.counts[:, among]
        in_class = np.eye(self.rows.y.max() + 1)[rows.y]
        left_per_class = (counts == 0) @ in_class
        usable = np.flatnonzero(left_per_class.all(axis=1))
        if not len(usable):
            return None
        return Evidence(
            rows=rows,
            scores=[each[among] for each in self.scores],
            counts=counts[usable],
            saved=[self.saved[0], *(self.saved[1 + draw] for draw in usable)],
            single=[],
            seed=self.seed,
        )

    def _tuned(self, choices: list[StoredRecipe], objective: Objective) -> list[StoredRecipe]:
        every_row_once = np.ones(len(self.rows.y), int)
        found = []
        for choice, counts in zip(choices, [every_row_once, *self.counts], strict=False):
            drawn = counts > 0
            y, weight, _ = self.rows.cases(drawn)
            p = self.probabilities(choice)[drawn]
            decision = objective.tuned(choice.decision, p, y, weight * counts[drawn])
            found.append(StoredRecipe(choice.members, decision))
        return found
