"""A model's measures on labelled rows, beside those that its run expected."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from autoimb.errors import InputError
from autoimb.evaluating.measuring import Answers, measure
from autoimb.evaluating.segments import segments
from autoimb.model.model import Model, Scored
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.runs.evaluation import Evaluation, Measured, Verdict
from autoimb.runs.operating import watch_of
from autoimb.runs.records import Interval, Result
from autoimb.schema.dataset import rows_left_out
from autoimb.schema.groups import read_groups
from autoimb.schema.labels import match_labels
from autoimb.schema.roles import ORIGIN, Roles, real_rows, side_column, weighed_rows
from autoimb.scoring.metrics import confusion

_NEAR = 0.01
"""A difference below this share of a figure is agreement, however many rows make it sure."""


def evaluate(
    model: Model, result: Result, table: Table, y: Any = None, by: Any = None, weight: Any = None
) -> Evaluation:
    """Each of the last three is a column or an array. The labels and weights default to the run's columns."""
    data, whole = result.data, table
    labels = side_column(table, _target(model, result, table) if y is None else y, "y")
    weight = table.lookup(data.weight) if weight is None else weight
    real = real_rows(table, Roles(scored=False))
    weighed, weights = weighed_rows(table, weight, real)
    truth = match_labels(labels.take(weighed), data.labels)
    kept, weights, truth = weighed[truth >= 0], weights[truth >= 0], truth[truth >= 0]
    if not len(kept):
        raise InputError(
            f"No row of {table.name} has a label in {shown(labels.names[0])}; for such rows use predict."
        )
    column = None if by is None else side_column(table, by, "by").take(kept)
    place, names = segments(column, model.schema) if column else (truth, [])

    table = table.take(kept)
    scored, watch = model.scored(table), watch_of(model, result)
    watch.add(scored.rows, scored.classes)
    group = table.lookup(data.group and data.group.split(" and ")[0])
    units = read_groups(table.select([table.find(group)])) if group else np.arange(len(kept))
    amount = np.zeros(len(kept)) if scored.rows.amount is None else scored.rows.amount
    answers = Answers(truth, scored.classes, scored.probabilities, weights, units, amount)
    decisive = list(dict.fromkeys([result.objective.name, "sensitivity", "specificity", "precision"]))
    overall = _measured(table.name, answers, result, decisive)
    return Evaluation(
        **vars(overall),
        expected=result.estimate,
        decisive=decisive,
        threshold=dict(zip(model.labels, t.values(), strict=True))
        if isinstance(t := model.threshold, dict)
        else t,
        confusion=confusion(truth, scored.classes, len(model.classes)).astype(int).tolist(),
        left_out=rows_left_out(len(whole), len(real), len(weighed), len(kept)),
        by=column.names[0] if column else None,
        segments=[_measured(name, answers[place == i], result, decisive) for i, name in enumerate(names)],
        drift=watch.warnings(),
        notes=list(_notes(model, result, scored, overall, weight)),
    )


def _target(model: Model, result: Result, table: Table) -> str:
    name, columns = result.data.target, model.schema.columns
    if not table.named and name in columns and len(table.names) == len(columns):
        return table.names[columns.index(name)]
    if not table.named or not (found := table.lookup(name)):
        raise InputError(
            f"{table.name} has no column {shown(name)} with the true labels; add it or give --target."
        )
    return found


def _measured(name: str, answers: Answers, result: Result, decisive: list[str]) -> Measured:
    found = {measure: Interval(*bounds) for measure, bounds in measure(answers, result.measuring).items()}
    verdicts = {
        each: _verdict(found[each], result.estimate[each]) for each in found if each in result.estimate
    }
    labels = result.data.class_counts
    counts = dict(zip(labels, np.bincount(answers.y, minlength=len(labels)).tolist(), strict=True))
    agrees = all(verdicts[each] == "as expected" for each in decisive if each in verdicts)
    return Measured(name, len(answers.y), counts, found, verdicts, agrees)


def _verdict(measured: Interval, expected: Interval) -> Verdict:
    """The interval of their difference is made of the two that face each other (Newcombe)."""
    low, high = sorted([measured, expected], key=lambda interval: interval.value)
    noise = np.hypot(low.high - low.value, high.value - high.low)
    if high.value - low.value <= max(noise, _NEAR * abs(expected.value)):
        return "as expected"
    return "higher" if high is measured else "lower"


def _notes(model: Model, result: Result, scored: Scored, overall: Measured, weight: Any) -> Iterator[str]:
    data = result.data
    if overall.class_counts == data.class_counts and (
        not model.profile or model.profile.drawn_from(scored.rows)
    ):
        yield "These look like the rows that the model learnt from, on which it does better than on new ones."
    if ORIGIN in scored.table.names:
        yield "resample wrote this file. If it removed rows, these figures will not hold on real ones."
    if data.weight and weight is None:
        yield f"The run was weighted by {shown(data.weight)}. These rows lack it, so each counts once."
    if len(model.classes) == 2 and model.threshold != result.best.threshold:
        yield "The threshold has been changed, and the expected figures are for the run's own."
    for label in (label for label, count in overall.class_counts.items() if not count):
        yield f"No row is {shown(label)}, so some measures cannot be worked out."
