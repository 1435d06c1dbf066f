"""What a run expects at its threshold, and moving it to another."""

from dataclasses import dataclass, replace

import numpy as np

from autoimb.arrays import Floats
from autoimb.drift.watch import Watch
from autoimb.folds.validation import Validation
from autoimb.model.model import Model
from autoimb.results import diagnostics
from autoimb.results.validation import with_ages
from autoimb.runs import records
from autoimb.runs.records import Interval, Result
from autoimb.scoring.decision import Decision, Objective
from autoimb.scoring.goal import Metric
from autoimb.search.policy import SelectionPolicy
from autoimb.selection.audit import expected_audits
from autoimb.selection.estimate import Estimate, Outlook
from autoimb.selection.evidence import Evidence
from autoimb.selection.newcomers import reconciled

MISSED = "Expect a "
"""How the note on a limit that is missed begins."""
_TOLERATED_MISS = 0.01
"""A limit that is missed by no more than this share of it gets no note."""
_LIMITED_MEASURES = {"precision": "precision", "sensitivity": "recall", "flagged": "share flagged"}
"""What that note calls them."""


@dataclass(frozen=True)
class Finished:
    """A run's outcome. The three describe one model at one threshold."""

    model: Model
    evidence: Evidence | None
    """None with more than two classes, which have no threshold to move."""
    result: Result

    def moved(self, metric: Metric, policy: SelectionPolicy = SelectionPolicy()) -> "Finished":
        """To the threshold that is best for another objective. The estimate covers that choice too."""
        assert self.evidence
        objective = Objective(metric)
        evidence = reconciled(self.evidence.tuned(objective), objective, policy)
        result = replace(self.result, threshold_metric=records.MetricRecord.record(metric))
        return Finished(
            model=replace(self.model, decision=evidence.saved[0].decision),
            evidence=evidence,
            result=estimated(result, evidence),
        )


def estimated(result: Result, evidence: Evidence) -> Result:
    """With everything that follows from the evidence and its thresholds."""
    objective = Objective(result.measuring)
    outlook = Outlook(evidence, objective)
    decision = evidence.saved[0].decision
    labels = list(result.data.class_counts)
    estimate = _intervals(outlook.saved)

    def expected(other: Evidence) -> dict[str, Interval]:
        return _intervals(Outlook(other, objective).saved)

    blend = result.blend
    if blend:
        blend = replace(blend, single_estimate=_intervals(outlook.single))
    history = result.history
    if history and (without := evidence.without_history):
        gain = {name: Interval(*each) for name, each in outlook.gain_over(without).items()}
        history = replace(history, gain=gain, without=expected(without.deciding_like(decision)))
    p, y, weight = outlook.left_out()
    curves = diagnostics.curves(p, y, weight, decision.thresholds.tolist(), result.data.classes)
    confusion = outlook.saved.rates * _class_sizes(result.data, evidence.rows)[:, None]
    other_notes = [note for note in result.notes if not note.startswith(MISSED)]
    return replace(
        result,
        best=replace(result.best, threshold=_threshold(decision, labels)),
        blend=blend,
        history=history,
        beats_chance=estimate["roc_auc"].low > 0.5,
        estimate=estimate,
        recalls={
            label: Interval(*recall) for label, recall in zip(labels, outlook.saved.recalls, strict=True)
        },
        unseen={each.column: expected(each.evidence) for each in evidence.unseen},
        without_giveaways=expected(evidence.honest) if evidence.honest else {},
        audit=expected_audits(evidence, outlook.saved),
        validation=with_ages(result.validation, outlook),
        notes=other_notes + _missed_limit(result.objective, estimate),
        diagnostics=replace(
            result.diagnostics,
            confusion=confusion.tolist(),
            curves=curves,
            calibration_curve=outlook.saved.reliability.calibration_curve,
            decision_curve=outlook.saved.reliability.decision_curve,
        ),
    )


def corrected(evidence: Evidence, refit: records.Refit) -> Evidence:
    """With the correction of the search that chose a refit's recipe.

    On the rows that the search saw, the recipe is worth what that run expected. What it seems to be worth
    beyond that is the luck that made it win.
    """
    area = Outlook(evidence, Objective(Metric())).saved.measures["roc_auc"].value
    return replace(evidence, optimism=refit.searched_share * max(0.0, area - refit.searched_auc))


def has_other_threshold(model: Model, result: Result) -> bool:
    """Whether the model's threshold has been changed from the one that the result's figures are for."""
    return len(model.classes) == 2 and model.threshold != result.best.threshold


def watch_of(model: Model, result: Result) -> Watch:
    """New rows may be like the table's as they stood or as weighted, so both set the share to expect."""
    if has_other_threshold(model, result):
        return Watch(model.schema, model.profile, expected_flagged=None)
    confusion = np.array(result.diagnostics.confusion)
    flagged_per_class = 1 - confusion[:, 0] / confusion.sum(axis=1)
    as_they_stood = float(flagged_per_class @ list(result.data.class_counts.values())) / result.data.rows
    as_weighted = result.estimate["flagged"]
    least = min(as_weighted.low, as_they_stood)
    most = max(as_weighted.high, as_they_stood)
    return Watch(model.schema, model.profile, expected_flagged=(least, most))


def _threshold(decision: Decision, labels: list[str]) -> float | dict[str, float] | None:
    """None where each row's amount sets a threshold of its own."""
    if decision.alarm_cost:
        return None
    if len(decision.thresholds) == 1:
        return float(decision.thresholds[0])
    return dict(zip(labels, decision.thresholds.tolist(), strict=True))


def _class_sizes(data: records.Data, rows: Validation) -> Floats:
    """The table's rows per class. In a weighted run, they are shared out as the weights are."""
    counts = np.array(list(data.class_counts.values()), float)
    if not data.weight:
        return counts
    return np.asarray(np.bincount(rows.y, rows.weight) / rows.weight.sum() * counts.sum())


def _intervals(estimate: Estimate) -> dict[str, Interval]:
    return {name: Interval(*bounds) for name, bounds in estimate.measures.items()}


def _missed_limit(metric: Metric, estimate: dict[str, Interval]) -> list[str]:
    """A note, if the estimate does not keep to the objective's limit."""
    limit = metric.limit
    if not limit:
        return []
    value = estimate[limit.measure].value
    if limit.room(value) >= -_TOLERATED_MISS * limit.bound:
        return []
    name = _LIMITED_MEASURES[limit.measure]
    side = "short of" if limit.is_floor else "above"
    return [f"{MISSED}{name} of {value:.3f}, {side} the {limit.bound:g} asked for."]
