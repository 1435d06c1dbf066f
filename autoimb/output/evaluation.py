"""What `evaluate` prints."""

from collections.abc import Iterator

from autoimb.output import agreement, phrases
from autoimb.output.aligned import aligned
from autoimb.output.introduction import class_counts
from autoimb.read.spelling import short
from autoimb.runs.evaluation import Evaluation, Measured
from autoimb.runs.records import Result
from autoimb.scoring.metrics import LABELS


def summary(found: Evaluation, result: Result) -> Iterator[str]:
    yield f"{found.name}: {class_counts(found.class_counts)}"
    yield from (f"Left out: {rows:,} rows ({reason})" for reason, rows in found.left_out.items())
    yield from ("", agreement.headline(found))
    if saved := phrases.money(result, found.measured):
        yield f"On these rows the model saved {saved}"
    lines = [["", "Measured (95% interval)", "Expected (95% interval)", ""]]
    for name in agreement.evaluated_measures(result):
        measured = phrases.with_interval(name, found.measured[name]) if name in found.measured else "-"
        lines.append(
            [
                LABELS[name],
                measured,
                phrases.with_interval(name, found.expected[name]),
                found.verdicts.get(name, ""),
            ]
        )
    yield from aligned(lines, left=4)
    yield from _segments(found) if found.by else ()
    yield from (f"Note: {note}" for note in found.notes)


def _segments(found: Evaluation) -> Iterator[str]:
    names = agreement.segment_measures(found)
    titles = [short(each.name, 30) for each in found.segments]
    if len(set(titles)) < len(titles):
        titles = [each.name for each in found.segments]
    lines = [[str(found.by), "Rows", "Positive", *(LABELS[name] for name in names)]]
    for title, each in zip(titles, found.segments, strict=True):
        lines.append([title, f"{each.rows:,}", f"{each.rare:,}", *(_marked(each, name) for name in names)])
    yield from ("", *aligned(lines, left=len(lines[0])))
    yield "A + or - marks a figure that is clearly higher or lower than the run expected of all rows."


def _marked(segment: Measured, name: str) -> str:
    if name not in segment.measured:
        return "-"
    mark = {"higher": " +", "lower": " -"}.get(segment.verdicts.get(name, ""), "")
    return phrases.with_interval(name, segment.measured[name]) + mark
