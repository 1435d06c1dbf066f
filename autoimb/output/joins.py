"""What is said of a table's joins, in the summary, the report and by `predict`."""

from collections.abc import Iterator, Sequence

from autoimb.joining.newer import stale_warning
from autoimb.output.plurals import plural
from autoimb.read.spelling import listed, shown
from autoimb.schema.joins import Join, JoinRecord, Matches


def join_sentences(joins: Sequence[JoinRecord]) -> Iterator[str]:
    """Of `result.data.joins`. They hold the user's names, so a page must escape them."""
    for join in joins:
        pairs = zip(join.keys, join.side_keys, strict=True)
        keys = listed(shown(key) if key == own else f"{shown(key)} = {shown(own)}" for key, own in pairs)
        yield f"Joined {join.name} on {keys}: {_found(join, join.matched, join.rows)}. {_how(join)}"
        if join.stale:
            yield stale_warning(join.name, join.stale)


def match_sentences(joins: Sequence[Join], matches: Sequence[Matches]) -> Iterator[str]:
    """Of new rows."""
    for join, found in zip(joins, matches, strict=False):
        if found.rows:
            yield f"Joined {join.name}: {_found(join.record, found.matched, found.rows)}."


def _found(join: JoinRecord, matched: int, rows: int) -> str:
    what = {"lookup": "a match", "summary": "earlier rows", "label": "a label"}[join.kind]
    return f"{matched:,} of {rows:,} {plural('row', rows)} ({matched / rows:.1%}) found {what}"


def _how(join: JoinRecord) -> str:
    columns = f"{len(join.columns):,} {plural('column', len(join.columns))}"
    if join.kind == "label":
        return f"It holds the target {shown(join.columns[0])}."
    if join.kind == "summary":
        return f"By its {shown(join.side_time)}, those before {shown(join.time)} give {columns}."
    if join.time:
        return f"It adds {columns}, unless its {shown(join.side_time)} is after {shown(join.time)}."
    return f"It adds {columns}."
