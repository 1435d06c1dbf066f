"""Selecting what is saved: on all validation rows for the model, and on each draw for the estimate."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats
from autoimb.folds.validation import Validation
from autoimb.scoring.decision import Decision, Objective
from autoimb.search.blend import weighed
from autoimb.search.policy import SelectionPolicy
from autoimb.search.trial import Trial, contenders


@dataclass(frozen=True)
class Recipe:
    members: list[Trial]
    """Heaviest first."""
    decision: Decision
    probabilities: Floats
    """Out of fold, for every validation row."""


@dataclass(frozen=True)
class Selection:
    single: Recipe
    """Of the best trial alone."""
    saved: Recipe


class Selector:
    """Makes recipes on one draw. `counts` says how often each validation row is in it."""

    def __init__(self, rows: Validation, counts: Floats, objective: Objective) -> None:
        self._objective = objective
        self._periods = rows.period
        self._drawn = np.flatnonzero(counts)
        self._counts = counts[self._drawn]
        self._y, weight, self._amount = rows.cases(self._drawn)
        self._weight = weight * self._counts

    def alone(self, trial: Trial) -> Recipe:
        return self._recipe([trial], np.ones(1))

    def given(self, weights: Mapping[Trial, float]) -> Selection:
        """A blend whose weights are kept as they are. Its first trial counts as the best."""
        best = next(iter(weights))
        members = [trial for trial in weights if weights[trial]]
        members.sort(key=lambda trial: -weights[trial])
        shares = np.array([weights[trial] for trial in members])
        return Selection(single=self.alone(best), saved=self._recipe(members, shares))

    def best(self, candidates: list[Trial], policy: SelectionPolicy) -> Selection:
        """A blend of the candidates, unless the first of them is clearly better alone."""
        single = self.alone(candidates[0])
        blend = self._blend(candidates, policy)
        if blend is None or self._reached(single) > self._reached(blend) + self._margin(policy):
            return Selection(single=single, saved=single)
        return Selection(single=single, saved=blend)

    def _blend(self, candidates: list[Trial], policy: SelectionPolicy) -> Recipe | None:
        """None if only one candidate earns a place, unless that one is quicker than the best."""
        scores = [np.asarray(trial.scores)[self._drawn] for trial in candidates]
        shares = weighed(candidates, scores, self._y, self._weight, policy.blend)
        if len(shares) == 1 and next(iter(shares)).microseconds >= candidates[0].microseconds:
            return None
        return self._recipe(list(shares), np.array(list(shares.values())))

    def _recipe(self, members: list[Trial], shares: Floats) -> Recipe:
        scores = [np.asarray(trial.scores, float) for trial in members]
        drawn_scores = [each[self._drawn] for each in scores]
        decision = self._objective.decide(drawn_scores, self._y, self._weight, shares)
        return Recipe(members, decision, decision.probabilities(scores))

    def _reached(self, recipe: Recipe) -> float:
        probabilities = recipe.probabilities[self._drawn]
        return self._objective.reached(recipe.decision, probabilities, self._y, self._weight, self._amount)

    def _margin(self, policy: SelectionPolicy) -> float:
        if self._periods is not None:
            return float(policy.single_margin / np.sqrt(self._periods.max() + 1))
        rarest_rows = np.bincount(self._y, self._counts).min()
        return float(policy.single_margin / np.sqrt(rarest_rows))


def select(
    best_first: list[Trial],
    rows: Validation,
    counts: Floats,
    objective: Objective,
    blend: bool | Mapping[Trial, float],
    policy: SelectionPolicy = SelectionPolicy(),
) -> Selection:
    """`counts` says how often each validation row counts, and `best_first` is ranked on the same counts.

    `blend` says whether to look for a blend. A refit has its blend already, and gives the weights by trial.
    """
    selector = Selector(rows, counts, objective)
    if isinstance(blend, Mapping):
        return selector.given(blend)
    return selector.best(contenders(best_first, blend, policy.contenders), policy)
