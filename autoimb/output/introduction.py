"""What the commands say of a table that they have read."""

from collections.abc import Iterator, Mapping

from autoimb.output.joins import join_sentences
from autoimb.output.plurals import plural
from autoimb.read.quoting import for_terminal
from autoimb.read.spelling import listed, shown
from autoimb.schema.dataset import Dataset


def introduction(data: Dataset) -> Iterator[str]:
    yield f"{data.name}: {len(data.y):,} rows ({data.detected})"
    yield from join_sentences([join.record for join in data.schema.joins])
    yield _target(data)
    yield _columns(data)
    if data.dropped:
        reasons = (f"{name} ({for_terminal(reason)})" for name, reason in data.dropped.items())
        yield f"Dropped: {listed(reasons, 6)}"
    left_out = dict(data.left_out)
    if data.rows.past and (unlabelled := left_out.pop("no label", 0)):
        yield f"Only history: {unlabelled:,} {plural('row', unlabelled)} (no label)"
    yield from left_out_rows(left_out)
    for note in data.notes:
        yield f"Note: {for_terminal(note)}"


def class_counts(counts: Mapping[str, int]) -> str:
    total = sum(counts.values())
    parts = [f"{n:,} {plural('row', n)} of {shown(label)} ({n / total:.1%})" for label, n in counts.items()]
    return ", ".join(parts)


def left_out_rows(counts: Mapping[str, int]) -> Iterator[str]:
    for reason, rows in counts.items():
        yield f"Left out: {rows:,} {plural('row', rows)} ({reason})"


def _target(data: Dataset) -> str:
    line = f"Target {data.target}: {class_counts(data.class_counts)}"
    if len(data.labels.texts) == 2:
        line += f"; positive: {data.labels.texts[1]}"
    return line


def _columns(data: Dataset) -> str:
    kinds = {"numeric": data.numeric, "categorical": data.schema.categorical, "text": data.schema.texts}
    parts = [f"{len(names):,} {kind} ({listed(names, 3)})" for kind, names in kinds.items() if names]
    return f"Columns: {'; '.join(parts)}"
