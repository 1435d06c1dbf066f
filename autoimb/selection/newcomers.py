"""One threshold for the entities that a model knows and for those that it does not."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from autoimb.arrays import Floats
from autoimb.scoring.decision import Objective
from autoimb.scoring.goal import Metric
from autoimb.scoring.threshold import best_threshold, confusions
from autoimb.search.policy import SelectionPolicy
from autoimb.selection.evidence import Evidence, Unseen


def reconciled(
    evidence: Evidence, objective: Objective, policy: SelectionPolicy = SelectionPolicy()
) -> Evidence:
    """With the threshold moved toward the newcomers' best, as far as that costs the others next to nothing.

    Where known entities are told apart almost perfectly, a wide range of thresholds serves them equally
    well, and most of that range would flag no newcomer at all.
    """
    first = evidence.saved[0]
    decision = first.decision
    movable = len(decision.thresholds) == 1 and not (decision.alarm_cost or objective.fixed_threshold)
    if evidence.unseen and movable:
        decision = replace(decision, thresholds=_shared_threshold(evidence, objective.metric, policy))
    return replace(
        evidence,
        saved=[replace(first, decision=decision), *evidence.saved[1:]],
        unseen=[Unseen(each.column, each.evidence.deciding_like(decision)) for each in evidence.unseen],
    )


def _shared_threshold(evidence: Evidence, metric: Metric, policy: SelectionPolicy) -> Floats:
    """It tries log-odds from the known entities' best to the best for the first column's new ones."""
    unmoved = evidence.saved[0].decision.thresholds
    newcomers = evidence.unseen[0].evidence
    known_best = logit(unmoved[0])
    _, new_best = best_threshold(_log_odds(newcomers), newcomers.rows.y, newcomers.rows.weight, metric)
    tried = np.sort(np.linspace(known_best, new_best, policy.newcomer_steps))
    start = 0 if known_best <= new_best else -1

    on_known = _reached(evidence, metric, tried)
    by_column = [np.maximum(_reached(each.evidence, metric, tried), 0) for each in evidence.unseen]
    on_new = np.mean(by_column, axis=0)
    # A value below 0 breaks the objective's limit, which no gain on newcomers makes up for.
    allowed = on_known >= min(0, on_known[start])
    best = np.where(allowed, policy.known_weight * on_known + on_new, -np.inf).argmax()
    if on_new[best] - on_new[start] > policy.min_newcomer_gain:
        return np.asarray(expit(tried[[best]]))
    return unmoved


def _reached(evidence: Evidence, metric: Metric, thresholds: Floats) -> Floats:
    return metric.of(confusions(_log_odds(evidence), evidence.rows.y, evidence.rows.weight, thresholds))


def _log_odds(evidence: Evidence) -> Floats:
    return np.asarray(logit(evidence.probabilities(evidence.saved[0])[:, 0]))
