"""What `evaluate` prints."""

from collections.abc import Iterator, Mapping

from autoimb.output import agreement, audit, calibration, entities, phrases
from autoimb.output.aligned import aligned
from autoimb.output.introduction import class_counts, left_out_rows
from autoimb.read.spelling import printable, short, shown
from autoimb.runs.evaluation import ByEntity, Evaluation, Measured
from autoimb.runs.records import Interval, Result
from autoimb.scoring.metrics import LABELS

_LEAST_STABLE = 3
"""The columns whose PSI is printed."""


def summary(evaluation: Evaluation, result: Result) -> Iterator[str]:
    yield f"{evaluation.name}: {class_counts(evaluation.class_counts)}"
    yield from left_out_rows(evaluation.left_out)
    yield ""
    yield agreement.headline(evaluation)
    if saved := phrases.money(result, evaluation.measured):
        yield f"On these rows the model saved {saved}"
    yield from _measures(evaluation, result)
    yield from calibration.verdicts(evaluation, result)
    yield from _stability(evaluation)
    if evaluation.by:
        yield ""
        yield from _segments(evaluation)
    yield from audit.lines(evaluation.audit, result)
    if evaluation.by_entity:
        yield from map(printable, _by_entity(evaluation.by_entity, result))
    for note in evaluation.notes:
        yield f"Note: {note}"


def _measures(evaluation: Evaluation, result: Result) -> Iterator[str]:
    lines = [["", "Measured (95% interval)", "Expected (95% interval)", ""]]
    for name in [*agreement.evaluated_measures(result), *calibration.MEASURES]:
        measured = _cell(evaluation.measured, name)
        expected = _cell(evaluation.expected, name)
        lines.append([LABELS[name], measured, expected, evaluation.verdicts.get(name, "")])
    return aligned(lines, left=4)


def _cell(measures: Mapping[str, Interval], name: str) -> str:
    return phrases.with_interval(name, measures[name]) if name in measures else "-"


def _stability(evaluation: Evaluation) -> Iterator[str]:
    steady = [name for name in evaluation.psi if name not in evaluation.bound_to_move]
    if largest := [f"{shown(name)} {evaluation.psi[name]:.3f}" for name in steady[:_LEAST_STABLE]]:
        yield printable(f"Largest PSI against the training table: {', '.join(largest)}.")


def _by_entity(counts: ByEntity, result: Result) -> Iterator[str]:
    yield ""
    yield f"By {counts.column}:"
    for sentence in entities.first_alarm_sentences(counts):
        yield f"  {sentence}"
    if counts.review:
        yield f"{entities.review_title(counts, counts.review)}:"
        for sentence in entities.review_sentences(counts.review, result):
            yield f"  {sentence}"


def _segments(evaluation: Evaluation) -> Iterator[str]:
    names = agreement.segment_measures(evaluation)
    titles = [short(segment.name, 30) for segment in evaluation.segments]
    if len(set(titles)) < len(titles):
        # Shortening made two of them the same.
        titles = [segment.name for segment in evaluation.segments]
    head = [str(evaluation.by), "Rows", "Positive", *(LABELS[name] for name in names)]
    lines = [head]
    for title, segment in zip(titles, evaluation.segments, strict=True):
        figures = [_marked(segment, name) for name in names]
        lines.append([title, f"{segment.rows:,}", f"{segment.rare:,}", *figures])
    yield from aligned(lines, left=len(head))
    yield "A + or - marks a figure that is clearly higher or lower than the run expected of all rows."


def _marked(segment: Measured, name: str) -> str:
    if name not in segment.measured:
        return "-"
    mark = {"higher": " +", "lower": " -"}.get(segment.verdicts.get(name, ""), "")
    return phrases.with_interval(name, segment.measured[name]) + mark
