"""Newer versions of a model's side tables, and what to say of how new rows fared in its joins."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt

from autoimb.errors import InputError
from autoimb.joining.sides import Side
from autoimb.read.spelling import folded, listed, shown
from autoimb.schema.joins import Join, Matches
from autoimb.schema.schema import Schema

_FAR_BELOW = 0.75
"""Of the share of training rows that found a match."""
_STANDARD_ERRORS = 3


def with_sides(schema: Schema, sides: Sequence[Side], *, must_be_fresh: bool = False) -> Schema:
    """If they `must_be_fresh`, rows beyond their end are refused, as they are for the model's own."""
    if not schema.joins:
        raise InputError("This model was tuned without --join, so it has no use for a side table.")
    joins = list(schema.joins)
    done: set[str] = set()
    for side in sides:
        table = replace(side.table, missing=(*schema.missing, *side.table.missing))
        name = _name_of(side, [join for join in joins if join.name not in done])
        done.add(name)
        for place, join in enumerate(joins):
            # A side table that held the label in training need not hold it now.
            if join.name == name and not join.lacking(table):
                joins[place] = join.updated(table, _side_keys(join, side) or [], must_be_fresh=must_be_fresh)
    return replace(schema, joins=joins)


def _name_of(side: Side, joins: Sequence[Join]) -> str:
    """A newer file often has another name, so it is known by its keys and columns first."""
    keyed = [join for join in joins if _side_keys(join, side)]
    if not keyed:
        known = [f"{join.name} on {listed(map(shown, join.record.keys))}" for join in joins]
        raise InputError(
            f"{side.table.name} and its keys fit no join that is left ({'; '.join(known) or 'none is'}); "
            "give each side table once, with the keys that it had in training."
        )
    namesakes = [join for join in keyed if join.name == side.name]
    namesakes = namesakes or [join for join in keyed if folded(join.name) in folded(side.name)]
    candidates = namesakes or keyed
    names = list(dict.fromkeys(join.name for join in candidates if not join.lacking(side.table)))
    if not names:
        nearest = min(reversed(candidates), key=lambda join: len(join.lacking(side.table)))
        raise InputError(
            f"The model needs {listed(map(shown, nearest.lacking(side.table)))} of {nearest.name}, which "
            f"{side.table.name} lacks; add or rename them."
        )
    if len(names) > 1:
        raise InputError(
            f"{side.table.name} could be a version of {' or '.join(names)}; give it that name, or its keys."
        )
    return names[0]


def _side_keys(join: Join, side: Side) -> list[str] | None:
    """The side table's columns for the join's keys, in their order. None if it was given with other keys."""
    record = join.record
    given = [(side.keys, side.side_keys), (side.side_keys, side.keys)]
    for keys, side_keys in given if side.keys else [(record.keys, record.side_keys)]:
        found = {folded(key): side.table.lookup(own) for key, own in zip(keys, side_keys, strict=True)}
        if set(found) == set(map(folded, record.keys)) and all(found.values()):
            return [str(found[folded(key)]) for key in record.keys]
    return None


def join_warnings(joins: Sequence[Join], matches: Sequence[Matches]) -> list[str]:
    warnings = []
    for join, found in zip(joins, matches, strict=False):
        if join.record.kind != "label" and _is_far_below(found, join.training):
            warnings.append(
                f"Only {found.matched:,} of {found.rows:,} rows found a match in {join.name}, against "
                f"{join.training.matched / join.training.rows:.0%} in training. The others were scored "
                "without it; give a newer version with --join."
            )
        if found.stale:
            warnings.append(stale_warning(join.name, found.stale))
    return warnings


def stale_warning(name: str, rows: int) -> str:
    return (
        f"{name} has no rows at all for an unusually long time before {rows:,} of the rows. If it ends too "
        "early or has a hole, their past is incomplete; give it whole with --join."
    )


def _is_far_below(found: Matches, training: Matches) -> bool:
    """A few new customers among a few rows are no surprise."""
    share = training.matched / training.rows
    expected = share * found.rows
    noise = _STANDARD_ERRORS * max(1, sqrt(expected * (1 - share)))
    return found.matched < min(_FAR_BELOW * expected, expected - noise)
