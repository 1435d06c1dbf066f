"""The one selection. The saved model makes it on all validation rows, and the estimate on each draw."""

from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats
from autoimb.folds.sample import Validation
from autoimb.scoring.decision import Decision, Objective
from autoimb.search.trial import Trial, winners


@dataclass(frozen=True)
class Recipe:
    members: list[Trial]
    """The best single trial first."""
    decision: Decision
    probabilities: Floats
    """Out of fold, for every validation row."""


def select(best_first: list[Trial], rows: Validation, counts: Floats, goal: Objective, blend: bool) -> Recipe:
    """`counts` says how often each validation row counts, and `best_first` is ranked on the same counts."""
    members, drawn = winners(best_first, blend), counts > 0
    scores = [np.asarray(trial.scores, float) for trial in members]
    decision = goal.decide([each[drawn] for each in scores], rows.y[drawn], (counts * rows.weight)[drawn])
    return Recipe(members, decision, decision.probabilities(scores))
