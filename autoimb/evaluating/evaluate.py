"""A model's measures on labelled rows, beside those that its run expected."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from autoimb.arrays import Ints
from autoimb.errors import InputError
from autoimb.evaluating.measuring import Answers, measure
from autoimb.evaluating.segments import segments
from autoimb.evaluating.verdicts import agrees, verdicts
from autoimb.model.model import Model, Scored
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.results.operating import watch_of
from autoimb.runs.evaluation import Evaluation, Measured
from autoimb.runs.records import Interval, Result
from autoimb.schema.added import own_name
from autoimb.schema.dataset import rows_left_out
from autoimb.schema.groups import join, read_groups
from autoimb.schema.labels import match_labels
from autoimb.schema.roles import ORIGIN, Roles, real_rows, side_column, weighed_rows
from autoimb.scoring.metrics import confusion


def evaluate(
    model: Model, result: Result, table: Table, y: Any = None, by: Any = None, weight: Any = None
) -> Evaluation:
    """Each of the last three is a column or an array. The labels and weights default to the run's columns.

    Rows that the model learnt from are left out, unless there are no others.
    """
    data = result.data
    y, by, weight = (own_name(table, given) for given in (y, by, weight))
    labels = side_column(table, _target(model, result, table) if y is None else y, "y")
    column = None if by is None else side_column(table, by, "by")
    weight = table.lookup(data.weight) if weight is None else weight
    real = real_rows(table, Roles(scored=False))
    weighed, weights = weighed_rows(table, weight, real)
    truth = match_labels(labels.take(weighed), data.labels)
    labelled = truth >= 0
    if not labelled.any():
        raise InputError(
            f"No row of {table.name} has a label in {shown(labels.names[0])}; for such rows use predict."
        )
    kept = weighed[labelled]
    weights = weights[labelled]
    truth = truth[labelled]
    left_out = rows_left_out(len(table), len(real), len(weighed), len(kept))

    scored = model.scored(table.take(kept))
    learnt = model.profile.learnt_from(scored.rows, truth) if model.profile else None
    training_rows = learnt is not None and bool(learnt.all())
    if learnt is not None and learnt.any() and not training_rows:
        left_out["the model learnt from them"] = int(learnt.sum())
        new = np.flatnonzero(~learnt)
        kept = kept[new]
        weights = weights[new]
        truth = truth[new]
        scored = Scored(
            scored.table.take(new), scored.rows[new], scored.probabilities[new], scored.classes[new]
        )

    watch = watch_of(model, result)
    watch.add(scored.rows, scored.classes)
    answers = Answers(
        y=truth,
        said=scored.classes,
        probabilities=scored.probabilities,
        weight=weights,
        units=_units(scored.table, data.groups),
        amount=np.zeros(len(kept)) if scored.rows.amount is None else scored.rows.amount,
    )
    decisive = list(dict.fromkeys([result.objective.name, "sensitivity", "specificity", "precision"]))
    overall = _measured(table.name, answers, result, decisive)
    place, names = segments(column.take(kept), model.schema) if column else (truth, [])
    threshold = model.threshold
    if isinstance(threshold, dict):
        threshold = dict(zip(model.labels, threshold.values(), strict=True))
    return Evaluation(
        **vars(overall),
        expected=result.estimate,
        decisive=decisive,
        training_rows=training_rows,
        threshold=threshold,
        confusion=confusion(truth, scored.classes, len(model.classes)).astype(int).tolist(),
        left_out=left_out,
        by=column.names[0] if column else None,
        segments=[_measured(name, answers[place == i], result, decisive) for i, name in enumerate(names)],
        drift=watch.warnings(),
        notes=list(_notes(model, result, scored, overall, weight, training_rows)),
    )


def _units(table: Table, groups: list[str]) -> Ints:
    """Rows that share a value in any of the run's group columns are drawn together."""
    present = filter(None, map(table.lookup, groups))
    each = [read_groups(table.select([table.find(name)])) for name in present]
    return reduce(join, each) if each else np.arange(len(table))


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
    labels = result.data.class_counts
    counts = np.bincount(answers.y, minlength=len(labels))
    judged = verdicts(found, result.estimate, counts.min())
    return Measured(
        name=name,
        rows=len(answers.y),
        class_counts=dict(zip(labels, counts.tolist(), strict=True)),
        measured=found,
        verdicts=judged,
        agrees=agrees(judged, decisive, counts.min()),
    )


def _notes(
    model: Model, result: Result, scored: Scored, overall: Measured, weight: Any, training_rows: bool
) -> Iterator[str]:
    data = result.data
    if training_rows:
        yield "These are rows that the model learnt from. To check it, give rows that it has not seen."
    elif overall.class_counts == data.class_counts and (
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
