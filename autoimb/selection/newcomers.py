"""One threshold for the entities that a model knows and for those that it does not."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from autoimb.arrays import Floats
from autoimb.scoring.decision import Objective
from autoimb.scoring.threshold import best_threshold, confusions
from autoimb.selection.evidence import Evidence, Unseen

_KNOWN = 4.0
"""How many times as much the known entities count as the new ones."""
_WORTH_IT = 0.02
"""The threshold moves only for so much more of the objective on new entities."""
_STEPS = 21


def reconciled(evidence: Evidence, objective: Objective) -> Evidence:
    """With the threshold moved toward the newcomers' best, as far as that costs the others next to nothing.

    Where known entities are told apart almost perfectly, a wide range of thresholds serves them equally
    well, and most of that range would flag no newcomer at all.
    """
    first = evidence.saved[0]
    decision = first.decision
    movable = len(decision.thresholds) == 1 and not (decision.alarm_cost or objective.fixed_threshold)
    if evidence.unseen and movable:
        decision = replace(decision, thresholds=_shared_threshold(evidence, objective))
    return replace(
        evidence,
        saved=[replace(first, decision=decision), *evidence.saved[1:]],
        unseen=[Unseen(each.column, each.evidence.deciding_like(decision)) for each in evidence.unseen],
    )


def _shared_threshold(evidence: Evidence, objective: Objective) -> Floats:
    def log_odds(each: Evidence) -> Floats:
        return np.asarray(logit(each.probabilities(each.saved[0])[:, 0]))

    def reached(each: Evidence, thresholds: Floats) -> Floats:
        return objective.metric.of(confusions(log_odds(each), each.rows.y, each.rows.weight, thresholds))

    usual = evidence.saved[0].decision.thresholds
    leading = evidence.unseen[0].evidence
    wanted = best_threshold(log_odds(leading), leading.rows.y, leading.rows.weight, objective.metric)[1]
    tried = np.sort(np.linspace(logit(usual[0]), wanted, _STEPS))
    start = 0 if logit(usual[0]) <= wanted else -1
    known = reached(evidence, tried)
    new = np.mean([np.maximum(reached(each.evidence, tried), 0) for each in evidence.unseen], axis=0)
    # A value below 0 breaks the objective's limit, which no gain on newcomers makes up for.
    together = np.where(known >= min(0, known[start]), _KNOWN * known + new, -np.inf)
    best = together.argmax()
    return expit(tried[[best]]) if new[best] - new[start] > _WORTH_IT else usual
