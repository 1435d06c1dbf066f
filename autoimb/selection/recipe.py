"""The one selection. The saved model makes it on all validation rows, and the estimate on each draw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats
from autoimb.folds.sample import Validation
from autoimb.scoring.blending import LEAST_WEIGHT, Blending
from autoimb.scoring.decision import Decision, Objective
from autoimb.search.trial import Trial, contenders

_CLEARLY = 0.2
"""Over the root of the rarest class's rows, or in time order of the periods: how far the best single trial
must lead a blend to be kept. It was picked on these very rows, so a small lead is luck."""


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


def select(
    best_first: list[Trial],
    rows: Validation,
    counts: Floats,
    goal: Objective,
    blend: bool | Mapping[Trial, float],
    least: float = LEAST_WEIGHT,
) -> Selection:
    """`counts` says how often each validation row counts, and `best_first` is ranked on the same counts.

    A `blend` of weights by trial is kept as it is, and its first trial counts as the best. Otherwise a
    member needs a weight of `least`.
    """
    drawn = np.flatnonzero(counts)
    y, weight, amount = rows.cases(drawn)
    weight = weight * counts[drawn]

    def recipe(members: list[Trial], shares: Floats) -> Recipe:
        scores = [np.asarray(trial.scores, float) for trial in members]
        decision = goal.decide([each[drawn] for each in scores], y, weight, shares)
        return Recipe(members, decision, decision.probabilities(scores))

    if isinstance(blend, Mapping):
        single, members = (
            recipe([*blend][:1], np.ones(1)),
            sorted(filter(blend.get, blend), key=lambda t: -blend[t]),
        )
        return Selection(single, recipe(members, np.array([blend[trial] for trial in members])))
    single, pool = recipe(best_first[:1], np.ones(1)), contenders(best_first, blend)
    if len(pool) == 1:
        return Selection(single, single)
    blending = Blending.of([np.asarray(trial.scores)[drawn] for trial in pool], y, weight)
    chosen, shares = blending.weights(np.arange(len(pool)), least)
    if len(chosen) == 1:
        return Selection(single, single)
    mixed = recipe([pool[i] for i in chosen], shares)
    alone, together = (
        goal.reached(r.decision, r.probabilities[drawn], y, weight, amount) for r in (single, mixed)
    )
    cases = np.bincount(y, counts[drawn]).min() if rows.period is None else rows.period.max() + 1
    margin = _CLEARLY / np.sqrt(cases)
    return Selection(single, single if alone > together + margin else mixed)
