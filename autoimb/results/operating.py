"""What a run expects at its threshold, and moving it to another."""

from dataclasses import dataclass, replace

import numpy as np

from autoimb.drift.watch import Watch
from autoimb.model.model import Model
from autoimb.results import diagnostics
from autoimb.results.validation import with_ages
from autoimb.runs import records
from autoimb.runs.records import Interval, Result
from autoimb.scoring.decision import Objective
from autoimb.scoring.goal import Metric
from autoimb.selection.estimate import Estimate, Outlook
from autoimb.selection.evidence import Evidence
from autoimb.selection.newcomers import reconciled

_MISSED = "Expect a "
"""How the note on a limit that is missed begins."""


@dataclass(frozen=True)
class Finished:
    """A run's outcome. The three describe one model at one threshold."""

    model: Model
    evidence: Evidence | None
    """None with more than two classes, which have no threshold to move."""
    result: Result

    def moved(self, metric: Metric) -> "Finished":
        """To the threshold that is best for another objective. The estimate covers that choice too."""
        assert self.evidence
        evidence = reconciled(self.evidence.tuned(Objective(metric)), Objective(metric))
        result = estimated(replace(self.result, threshold_metric=records.Objective.record(metric)), evidence)
        return Finished(replace(self.model, decision=evidence.saved[0].decision), evidence, result)


def estimated(result: Result, evidence: Evidence) -> Result:
    """With everything that follows from the evidence and its thresholds."""
    outlook, decision = Outlook(evidence, Objective(result.measuring)), evidence.saved[0].decision
    labels, thresholds, rows = list(result.data.class_counts), decision.thresholds.tolist(), evidence.rows
    threshold = dict(zip(labels, thresholds, strict=True)) if len(thresholds) > 1 else thresholds[0]
    estimate, counts = _intervals(outlook.saved), np.array(list(result.data.class_counts.values()), float)
    if result.data.weight:
        counts = np.bincount(rows.y, rows.weight) / rows.weight.sum() * counts.sum()
    curves = diagnostics.curves(*outlook.left_out(), thresholds, result.data.classes)
    confusion = (outlook.saved.rates * counts[:, None]).tolist()
    notes = [note for note in result.notes if not note.startswith(_MISSED)]

    def expected(other: Evidence) -> dict[str, Interval]:
        return _intervals(Outlook(other, outlook.objective).saved)

    return replace(
        result,
        best=replace(result.best, threshold=None if decision.alarm_cost else threshold),
        blend=result.blend and replace(result.blend, single_estimate=_intervals(outlook.single)),
        beats_chance=estimate["roc_auc"].low > 0.5,
        estimate=estimate,
        recalls={label: Interval(*r) for label, r in zip(labels, outlook.saved.recalls, strict=True)},
        unseen={each.column: expected(each.evidence) for each in evidence.unseen},
        without_giveaways=expected(evidence.honest) if evidence.honest else {},
        validation=with_ages(result.validation, outlook),
        notes=notes + _missed_limit(result.objective, estimate),
        diagnostics=replace(result.diagnostics, confusion=confusion, curves=curves),
    )


def corrected(evidence: Evidence, refit: records.Refit) -> Evidence:
    """With the correction of the search that chose a refit's recipe.

    On the rows that the search saw, the recipe is worth what that run expected. What it seems to be worth
    beyond that is the luck that made it win.
    """
    area = Outlook(evidence, Objective(Metric())).saved.measures["roc_auc"][0]
    return replace(evidence, optimism=refit.searched_share * max(0.0, area - refit.searched_auc))


def watch_of(model: Model, result: Result) -> Watch:
    """Rows may be like the table's as they stood or as weighted. Another threshold expects no share."""
    if len(model.classes) == 2 and model.threshold != result.best.threshold:
        return Watch(model.schema, model.profile, None)
    passed = np.array(result.diagnostics.confusion)
    as_they_stood = (1 - passed[:, 0] / passed.sum(axis=1)) @ list(result.data.class_counts.values())
    share, flagged = float(as_they_stood) / result.data.rows, result.estimate["flagged"]
    return Watch(model.schema, model.profile, (min(flagged.low, share), max(flagged.high, share)))


def _intervals(estimate: Estimate) -> dict[str, Interval]:
    return {name: Interval(*bounds) for name, bounds in estimate.measures.items()}


def _missed_limit(metric: Metric, estimate: dict[str, Interval]) -> list[str]:
    if not metric.limit:
        return []
    name, limit, sign = metric.limit
    what = {"precision": "precision", "sensitivity": "recall", "flagged": "share flagged"}[name]
    value, side = estimate[name].value, "short of" if sign > 0 else "above"
    missed = sign * (limit - value) > 0.01 * limit
    return [f"{_MISSED}{what} of {value:.3f}, {side} the {limit:g} asked for."] * missed
