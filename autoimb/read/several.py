"""Several files as one table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from autoimb.errors import InputError
from autoimb.read.layout import Expected
from autoimb.read.places import Place
from autoimb.read.spelling import folded, listed, shown
from autoimb.read.table import Stretch, Table


def one_after_another(
    places: Sequence[Place], read: Callable[[Place, Expected], Iterator[Table]], expected: Expected
) -> Iterator[Table]:
    """The parts of all places, with the columns of the first, and with lines that say where they are from."""
    first: Table | None = None
    marked: Table | None = None
    stretches: tuple[Stretch, ...] = ()
    kinds: dict[str, None] = {}
    last_line = 0
    for place in places:
        lines_before = last_line
        for number, part in enumerate(read(place, expected)):
            if first is None:
                first = part
                expected = _after(first, place, expected)
            if part.sep and part.decimal:
                marked = marked or part
                _require_same_mark(marked, part)
            if number == 0:
                stretches += (Stretch(name=place.name, unit=part.unit, lines_before=lines_before),)
                kinds[part.detected] = None
            if len(part):
                last_line = lines_before + int(part.lines[-1])
            yield replace(
                _in_order_of(first, part),
                lines=lines_before + part.lines,
                stretches=stretches,
                detected=f"{len(places):,} files: {'; '.join(list(kinds)[:3])}",
            )


def _after(first: Table, place: Place, expected: Expected) -> Expected:
    """A file of a few rows may not show its header or separator, but the first file's names do."""
    if expected.names or not first.sep:
        return expected
    names = tuple(name for name in first.names if name not in getattr(place, "keys", ()))
    return replace(expected, names=names, named=first.named)


def _require_same_mark(marked: Table, part: Table) -> None:
    if marked.decimal != part.decimal:
        raise InputError(
            f"{marked.name} has the decimal mark {shown(marked.decimal)} and {part.name} has "
            f"{shown(part.decimal)}; export them alike."
        )


def _in_order_of(first: Table, part: Table) -> Table:
    if part.names == first.names:
        return part
    exact = {name: position for position, name in enumerate(part.names)}
    own = set(first.names)
    loose = {folded(name): position for name, position in exact.items() if name not in own}
    found = {name: exact[name] if name in exact else loose.pop(folded(name), None) for name in first.names}
    positions = [position for position in found.values() if position is not None]
    taken = set(positions)
    lacking = [name for name, position in found.items() if position is None]
    extra = [name for name, position in exact.items() if position not in taken]
    if lacking or extra:
        raise _disagreement(first, part, lacking, extra)
    ordered = part.select(positions)
    names = zip(first.names, ordered.names, strict=True)
    declared = {name: part.declared[theirs] for name, theirs in names if theirs in part.declared}
    return replace(ordered, names=first.names, declared=declared)


def _disagreement(first: Table, part: Table, lacking: list[str], extra: list[str]) -> InputError:
    faults = []
    if lacking:
        faults.append(f"lacks {listed(map(shown, lacking))}")
    if extra:
        faults.append(f"has {listed(map(shown, extra))}")
    return InputError(
        f"Unlike {first.name}, {part.name} {' and '.join(faults)}; "
        "give only files that have the same columns."
    )
