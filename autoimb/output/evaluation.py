"""What `evaluate` prints."""

from collections.abc import Iterator

from autoimb.output import phrases
from autoimb.output.aligned import aligned
from autoimb.output.introduction import class_counts
from autoimb.read.spelling import short
from autoimb.runs.evaluation import Evaluation
from autoimb.runs.records import Result
from autoimb.scoring.metrics import LABELS


def summary(found: Evaluation, result: Result) -> Iterator[str]:
    yield f"{found.name}: {class_counts(found.class_counts)}"
    yield from (f"Left out: {rows:,} rows ({reason})" for reason, rows in found.left_out.items())
    yield from ("", phrases.agreement(found))
    if saved := phrases.money(result, found.measured):
        yield f"On these rows the model saved {saved}"
    lines = [["", "Measured (95% interval)", "Expected (95% interval)", ""]]
    for name in phrases.evaluated_measures(result):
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
    names, marks = phrases.segment_measures(found), {"higher": " +", "lower": " -"}
    lines = [[str(found.by), "Rows", "Positive", *(LABELS[name] for name in names)]]
    for each in found.segments:
        cells = (
            phrases.with_interval(n, each.measured[n]) + marks.get(each.verdicts[n], "")
            if n in each.measured
            else "-"
            for n in names
        )
        lines.append([short(each.name, 30), f"{each.rows:,}", f"{each.rare:,}", *cells])
    yield from ("", *aligned(lines, left=len(lines[0])))
    yield "A + or - marks a figure that is clearly higher or lower than the run expected of all rows."
