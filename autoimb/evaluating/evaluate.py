"""A model's measures on labelled rows, beside those that its run expected."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.evaluating.auditing import Auditor
from autoimb.evaluating.by_entity import EntityCounter
from autoimb.evaluating.entities import NO_ENTITY, Counting, entity_numbers, run_entities, training_column
from autoimb.evaluating.measuring import Answers, measure, measure_reliability
from autoimb.evaluating.verdicts import agrees, expectation, miscalibration, verdicts
from autoimb.history.events import Events
from autoimb.model.model import Model, Scored
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.results.operating import has_other_threshold, watch_of
from autoimb.runs.evaluation import Evaluation, Measured
from autoimb.runs.records import Interval, Result
from autoimb.schema.added import own_name
from autoimb.schema.dataset import rows_left_out
from autoimb.schema.groups import join, read_groups
from autoimb.schema.labels import match_labels
from autoimb.schema.roles import ORIGIN, Roles, real_rows, side_column, weighed_rows
from autoimb.schema.schema import Schema
from autoimb.schema.segments import segments
from autoimb.scoring.metrics import confusion


@dataclass(frozen=True, kw_only=True)
class _LabelledRows:
    """The rows of a table that are measured."""

    places: Ints
    """In the table."""
    y: Ints
    weight: Floats
    left_out: dict[str, int]
    """By reason, the number of other rows."""

    def only(self, kept: Ints, reason: str) -> Self:
        """`reason` says why the others are left out."""
        return type(self)(
            places=self.places[kept],
            y=self.y[kept],
            weight=self.weight[kept],
            left_out=self.left_out | {reason: len(self.y) - len(kept)},
        )


@dataclass(frozen=True, kw_only=True)
class _AnsweredRows:
    answers: Answers
    entities: list[Ints]
    """For each of the run's entity columns that the table has."""
    lacks_history: Mask

    def __getitem__(self, rows: Mask) -> Self:
        return type(self)(
            answers=self.answers[rows],
            entities=[entity[rows] for entity in self.entities],
            lacks_history=self.lacks_history[rows],
        )

    def expected(self, result: Result) -> dict[str, Interval]:
        return expectation(result, float(np.average(self.lacks_history, weights=self.answers.weight)))


def evaluate(
    model: Model,
    result: Result,
    table: Table,
    y: Any = None,
    by: Any = None,
    weight: Any = None,
    earlier: Sequence[Events] = (),
    counting: Counting | None = None,
    audit: Any = None,
) -> Evaluation:
    """Each of `y`, `by` and `weight` is a column or an array. Labels and weights default to the run's.

    `audit` is one such or a list of them, and defaults to the columns that the run audited.

    Rows that the model learnt from are left out, unless there are no others. In a log, all rows look back on
    the whole table and on the `earlier` ones.
    """
    y = own_name(table, y)
    by = own_name(table, by)
    weight = own_name(table, weight)
    if y is None:
        y = _target(model, result, table)
    labels = side_column(table, y, "y")
    by_column = None if by is None else side_column(table, by, "by")
    auditor = Auditor.of(model.schema, result, table, audit, labels)
    if weight is None:
        weight = table.lookup(result.data.weight)
    rows = _labelled_rows(table, labels, weight, result)

    measured_table = table.take(rows.places)
    if model.live:
        scored = model.answered(measured_table, model.live.rows_at(rows.places, table, labels, earlier))
    else:
        scored = model.scored(measured_table)
    learnt = model.profile.learnt_from(scored.rows, rows.y) if model.profile else None
    training_rows = learnt is not None and bool(learnt.all())
    if learnt is not None and learnt.any() and not training_rows:
        new = np.flatnonzero(~learnt)
        rows = rows.only(new, "the model learnt from them")
        scored = Scored(
            table=scored.table.take(new),
            rows=scored.rows[new],
            probabilities=scored.probabilities[new],
            classes=scored.classes[new],
        )

    counter = EntityCounter.of(model, result, table, rows.places, counting or Counting())
    answers = Answers(
        y=rows.y,
        predicted=scored.classes,
        probabilities=scored.probabilities,
        weight=rows.weight,
        units=_units(scored.table, result.data.groups),
        amount=np.zeros(len(rows.y)) if scored.rows.amount is None else scored.rows.amount,
    )
    past = scored.rows.past
    answered = _AnsweredRows(
        answers=answers,
        entities=_entities(scored.table, model.schema, result),
        lacks_history=past.has_hole if past else np.zeros(len(rows.y), bool),
    )
    decisive = list(dict.fromkeys([result.objective.name, "sensitivity", "specificity", "precision"]))
    overall = _measured(table.name, answered, result, decisive)
    by_segment = []
    if by_column:
        segment, names = segments(by_column.take(rows.places), model.schema)
        by_segment = [
            _measured(name, answered[segment == i], result, decisive) for i, name in enumerate(names)
        ]
    by_entity = counter.count(rows.y, scored.classes, model.urgency(scored)) if counter else None
    notes = [*_notes(model, result, scored, overall, weight, training_rows), *auditor.notes]
    if by_entity and weight is not None:
        notes.append("The counts by entity take no notice of the weights.")

    watch = watch_of(model, result)
    watch.add(scored.rows, scored.classes)
    return Evaluation(
        **vars(overall),
        expected=answered.expected(result),
        without_history=int(answered.lacks_history.sum()),
        decisive=decisive,
        training_rows=training_rows,
        threshold=_threshold(model),
        confusion=confusion(rows.y, scored.classes, len(model.classes)).astype(int).tolist(),
        left_out=rows.left_out,
        by=by_column.names[0] if by_column else None,
        segments=by_segment,
        by_entity=by_entity,
        audit=auditor.audits(rows.places, answers, answered.entities),
        drift=watch.warnings(),
        psi=watch.stability(),
        bound_to_move=watch.bound_to_move(),
        notes=notes,
    )


def _labelled_rows(table: Table, labels: Table, weight: Any, result: Result) -> _LabelledRows:
    real = real_rows(table, Roles(scored=False))
    weighed, weights = weighed_rows(table, weight, real)
    y = match_labels(labels.take(weighed), result.data.labels)
    has_label = y >= 0
    if not has_label.any():
        raise InputError(
            f"No row of {table.name} has a label in {shown(labels.names[0])}; for such rows use predict."
        )
    places = weighed[has_label]
    return _LabelledRows(
        places=places,
        y=y[has_label],
        weight=weights[has_label],
        left_out=rows_left_out(len(table), len(real), len(weighed), len(places)),
    )


def _threshold(model: Model) -> float | dict[str, float] | None:
    """With more than two classes it is by label as written, since a record's keys are texts."""
    threshold = model.threshold
    if isinstance(threshold, dict):
        return dict(zip(model.labels, threshold.values(), strict=True))
    return threshold


def _units(table: Table, groups: list[str]) -> Ints:
    """Rows that share a value in any of the run's group columns are drawn together."""
    by_column = []
    for group in groups:
        if name := table.lookup(group):
            by_column.append(read_groups(table.only(name)))
    if not by_column:
        return np.arange(len(table))
    return reduce(join, by_column)


def _entities(table: Table, schema: Schema, result: Result) -> list[Ints]:
    """A row without an entity is one of its own."""
    found = []
    for name in run_entities(result):
        if column := training_column(schema, table, name):
            numbers = entity_numbers(column)
            found.append(np.where(numbers == NO_ENTITY, -1 - np.arange(len(table)), numbers))
    return found


def _target(model: Model, result: Result, table: Table) -> str:
    name = result.data.target
    found = model.schema.label_column(table, name)
    if not found:
        raise InputError(
            f"{table.name} has no column {shown(name)} with the true labels; add it or give --target."
        )
    return found


def _measured(name: str, rows: _AnsweredRows, result: Result, decisive: list[str]) -> Measured:
    answers = rows.answers
    reliability = measure_reliability(answers, rows.entities)
    measures = measure(answers, result.measuring, rows.entities) | reliability.measures
    found = {key: Interval(*bounds) for key, bounds in measures.items()}
    labels = result.data.class_counts
    counts = np.bincount(answers.y, minlength=len(labels))
    judged = verdicts(found, rows.expected(result), counts.min())
    return Measured(
        name=name,
        rows=len(answers.y),
        class_counts=dict(zip(labels, counts.tolist(), strict=True)),
        measured=found,
        verdicts=judged,
        agrees=agrees(judged, decisive, counts.min()),
        miscalibration=miscalibration(found, min(counts[0], counts[1:].sum())),
        calibration_curve=reliability.calibration_curve,
        decision_curve=reliability.decision_curve,
    )


def _notes(
    model: Model, result: Result, scored: Scored, overall: Measured, weight: Any, training_rows: bool
) -> Iterator[str]:
    data = result.data
    same_counts = overall.class_counts == data.class_counts
    if training_rows:
        yield "These are rows that the model learnt from. To check it, give rows that it has not seen."
    elif same_counts and (not model.profile or model.profile.drawn_from(scored.rows)):
        yield "These look like the rows that the model learnt from, on which it does better than on new ones."
    yield from model.history_warnings(scored)
    if ORIGIN in scored.table.names:
        yield "resample wrote this file. If it removed rows, these figures will not hold on real ones."
    if data.weight and weight is None:
        yield f"The run was weighted by {shown(data.weight)}. These rows lack it, so each counts once."
    if has_other_threshold(model, result):
        yield "The threshold has been changed, and the expected figures are for the run's own."
    for label, count in overall.class_counts.items():
        if not count:
            yield f"No row is {shown(label)}, so some measures cannot be worked out."
