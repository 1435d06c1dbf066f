"""The blend that would be saved if the search ended now."""

from collections.abc import Iterable, Sequence

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.scoring.blending import Blending, BlendPolicy
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial, contenders, current, ranked


def contenders_of(plan: Plan, trials: Iterable[Trial]) -> list[Trial]:
    """Those that the saved model may be made of."""
    return contenders(current(ranked(trials)), plan.settings.blend, plan.policy.selection.contenders)


def weighed(
    candidates: Sequence[Trial], scores: Sequence[Floats], y: Ints, weight: Floats, policy: BlendPolicy
) -> dict[Trial, float]:
    """The candidates that earn a place on these rows, heaviest first, with their weights."""
    if len(candidates) <= 1:
        return dict.fromkeys(candidates, 1.0)
    microseconds = np.array([trial.microseconds for trial in candidates])
    favourite = np.array([trial.favourite for trial in candidates])
    chosen, shares = Blending.of(scores, y, weight).weights(microseconds, favourite, policy)
    return {candidates[i]: share for i, share in zip(chosen, shares, strict=True)}


def members(plan: Plan, trials: Iterable[Trial]) -> dict[Trial, float]:
    among = contenders_of(plan, trials)
    rows = plan.folds.validation
    scores = [np.asarray(trial.scores) for trial in among]
    return weighed(among, scores, rows.y, rows.weight, plan.policy.selection.blend)


def blend_value(plan: Plan, trials: Iterable[Trial]) -> float:
    """Its search score."""
    blend = members(plan, trials)
    if not blend:
        return -np.inf
    objective = plan.settings.objective
    rows = plan.folds.validation
    scores = [np.asarray(trial.scores, float) for trial in blend]
    decision = objective.decide(scores, rows.y, rows.weight, np.array(list(blend.values())))
    # Like a classifier's own scores, these are 0 at the threshold.
    blended = np.log(decision.probabilities(scores) / decision.thresholds)
    return float(objective.value(blended, *rows.cases()))
