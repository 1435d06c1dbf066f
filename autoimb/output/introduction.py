"""What the commands say of a table that they have read."""

from collections.abc import Iterator, Mapping

from autoimb.read.quoting import for_terminal
from autoimb.read.spelling import listed, shown
from autoimb.schema.dataset import Dataset


def introduction(data: Dataset) -> Iterator[str]:
    yield f"{data.name}: {len(data.y):,} rows ({data.detected})"
    positive = f"; positive: {data.labels.texts[1]}" * (len(data.labels.texts) == 2)
    yield f"Target {data.target}: {class_counts(data.class_counts)}{positive}"
    kinds = {"numeric": data.numeric, "categorical": data.schema.categorical, "text": data.schema.texts}
    yield "Columns: " + "; ".join(f"{len(c):,} {kind} ({listed(c, 3)})" for kind, c in kinds.items() if c)
    if data.dropped:
        reasons = (f"{name} ({for_terminal(reason)})" for name, reason in data.dropped.items())
        yield f"Dropped: {listed(reasons, 6)}"
    yield from (f"Left out: {rows:,} rows ({reason})" for reason, rows in data.left_out.items())
    yield from (f"Note: {for_terminal(note)}" for note in data.notes)


def class_counts(counts: Mapping[str, int]) -> str:
    total = sum(counts.values())
    return ", ".join(
        f"{n:,} row{'s' * (n != 1)} of {shown(label)} ({n / total:.1%})" for label, n in counts.items()
    )
