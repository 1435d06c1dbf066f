"""Which columns could be the time of a table's rows, if the user names none."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.read.numbers import read_numbers
from autoimb.read.table import FEW, Table
from autoimb.schema.columns import Column, are_typos, typo_note
from autoimb.schema.dates import looks_like_dates, read_dates_in_own_order
from autoimb.schema.gaps import blanked
from autoimb.schema.naming import name_words, names_an_entity
from autoimb.schema.roles import Roles, side_column
from autoimb.schema.rows import Rows
from autoimb.schema.times import MIN_MOMENTS, Timeline, rank_correlation, read_timeline
from autoimb.schema.typos import typo_hashes

_MENTIONS_TIME = re.compile(
    r"\b(t|ts|dt|(time|date|step|tick|period|epoch|cycle|second|hour|day|week|month|year)s?)\b|stamp|datetime"
)
_ONLY_TIME = re.compile(
    r"((event|tx|transaction|unix|log|obs|order|visit) )?"
    r"(?P<word>t|ts|dt|time( ?stamp| ?step)?|date( ?time)?|step|tick|period|epoch|hour|day|week|month|year)"
    r"( (id|no|nr|number|index|idx|s|ms))?"
)
"""A name that says nothing but that the column is a time."""
_ALSO_A_MEASURE = {"t", "ts", "dt", "time", "period", "hour", "year"}
_CYCLES = {"hour": 24, "day": 31, "week": 53, "month": 12}
"""A column of that name with no larger value goes round and round."""
_ATTRIBUTE = re.compile(
    r"birth|geburt|naissance|nacimiento|sign ?up|regist|enrol|expir|matur|install|manufactur"
    r"|\b(dob|born|signed|join(ed|ing)?|hired?|founded|built|since|due|last|first|previous|until)\b"
    r"|(account|customer|user|member(ship)?|card|contract|policy|subscription) ?(open|creat|start|date)"
    r"|^(dt|date) (of )?(customer|account)"
)
"""A date of a person, an account or a machine, and not of the row."""
_GENERATION_DAYS = 25 * 365
"""Dates that cover more, in no order and under a name that says nothing, are taken for birthdays."""
_MAX_GAP_SHARE = 0.02
_MAX_OUT_OF_PLACE = 0.02
"""In a sorted column, the steps against its direction for each step with it."""
_MAX_RESTARTS = 0.3
"""In a column that rises within each entity, the steps down for each step up."""
_SAME_TIME = 0.95
"""The rank correlation from which two columns tell the same time."""


@dataclass(frozen=True, kw_only=True)
class TimedRows:
    """The rows that remain without those whose `--order-by` date is a typo, and so cannot be placed."""

    places: Ints
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    typos: list[tuple[str, int]] = field(default_factory=list)
    """For the `Schema`, so that the model can still predict those rows."""


def timed_rows(table: Table, roles: Roles, rows: Ints) -> TimedRows:
    if roles.order_by is None:
        return TimedRows(places=rows)
    column = blanked(side_column(table, roles.order_by, "order_by").take(rows))
    name = column.names[0]
    if not looks_like_dates(column.columns[0], name):
        return TimedRows(places=rows)
    dates = read_dates_in_own_order(column.columns[0])
    if not dates.bad.any() or not are_typos(column, dates):
        return TimedRows(places=rows)
    return TimedRows(
        places=rows[~dates.bad],
        left_out={"no readable time": int(dates.bad.sum())},
        notes=[typo_note(column, dates.bad, "leaves its row out")],
        typos=[(name, typo) for typo in typo_hashes(column, dates.bad)],
    )


def settle_time(
    table: Table, roles: Roles, order_by: Table | None, columns: Mapping[str, Column], rows: Rows
) -> tuple[Timeline | None, list[Timeline]]:
    """The time that the user's options settle, or else the columns that could be it."""
    has_delay = roles.label_delay is not None
    if roles.no_order and (order_by is not None or has_delay):
        raise InputError("--no-order says that time does not matter; leave out --order-by and --label-delay.")
    if order_by is not None:
        timeline = read_timeline(order_by)
        if has_delay and roles.scored:
            timeline = timeline.delayed(roles.label_delay)
        return timeline, []
    if roles.no_order or not roles.scored:
        return None, []
    found = _possible_times(table, columns, rows)
    if not has_delay:
        return None, found
    if not found or not found[0].evident:
        raise InputError(
            f"--label-delay needs the time of each row, and no column of {table.name} clearly is that; "
            "name it with --order-by."
        )
    return found[0].delayed(roles.label_delay), []


def _possible_times(table: Table, columns: Mapping[str, Column], rows: Rows) -> list[Timeline]:
    """The likeliest first, and each time only once."""
    found = []
    for candidate in _candidates(table, columns, rows):
        if timeline := _as_time(candidate):
            found.append(timeline)
    found.sort(key=lambda each: (not each.evident, not _runs_with_file(each.values), not each.dated))
    kept: list[Timeline] = []
    for timeline in found:
        if all(abs(rank_correlation(timeline.values, other.values)) < _SAME_TIME for other in kept):
            kept.append(timeline)
    return kept


def _candidates(table: Table, columns: Mapping[str, Column], rows: Rows) -> Iterator[Timeline]:
    """All columns of dates or numbers, with their gaps, even those dropped or read as categories."""
    for name in rows.names.dates:
        yield Timeline(name, rows.column(name), dated=True)
    for name in rows.names.numbers:
        yield Timeline(name, rows.column(name), dated=False)
    for name, column in columns.items():
        if column.kind not in ("dropped", "categorical") or column.remark in ("constant", "empty"):
            continue
        cells = table.columns[table.names.index(name)]
        if looks_like_dates(cells.slice(0, 1000), name):
            dates = read_dates_in_own_order(cells)
            if not dates.unclear.any():
                yield Timeline(name, dates.days, dated=True, date_order=dates.order)
            continue
        _, bad = read_numbers(cells.slice(0, 100), table.decimal)
        if not bad.any():
            numbers, _ = read_numbers(cells, table.decimal)
            yield Timeline(name, numbers, dated=False)


def _as_time(candidate: Timeline) -> Timeline | None:
    """The candidate without its gaps, if it could be the time of the rows."""
    values = candidate.values
    words = " ".join(name_words(candidate.column))
    if _ATTRIBUTE.search(words):
        return None
    if not (candidate.dated or _MENTIONS_TIME.search(words) or _runs_with_file(values[:1000])):
        return None
    gaps = np.isnan(values)
    if gaps.mean() > _MAX_GAP_SHARE:
        return None
    known = values[~gaps]
    moments = len(pd.unique(known))
    if moments < MIN_MOMENTS:
        return None
    # A row without a time counts as among the oldest, so that it trains and is never validated.
    timeline = replace(candidate, values=np.where(gaps, known.min(), values))
    if timeline.dated:
        return timeline if _are_dates_of_rows(words, known) else None
    return _numbers_as_time(timeline, words, known, moments)


def _are_dates_of_rows(words: str, days: Floats) -> bool:
    """As opposed to times of day, or birthdays."""
    if days.min() >= 0 and days.max() < 1:
        return False
    return bool(np.ptp(days) <= _GENERATION_DAYS or _runs_with_file(days) or _ONLY_TIME.fullmatch(words))


def _numbers_as_time(timeline: Timeline, words: str, known: Floats, moments: int) -> Timeline | None:
    """`known` are the values without the gaps, and `moments` counts the different ones."""
    in_order = _runs_with_file(known)
    if _MENTIONS_TIME.search(words) and (in_order or timeline.unit):
        return timeline
    whole = bool(np.all(known % 1 == 0))
    only_time = _ONLY_TIME.fullmatch(words)
    if only_time and not _goes_round(words, known):
        if only_time["word"] not in _ALSO_A_MEASURE or _runs_within_entities(known):
            return timeline
        return replace(timeline, evident=False) if whole else None
    # A file that is sorted by customer is not sorted by time, but one ID per row may be given out in turn.
    serial = whole and moments > 0.9 * len(known)
    if in_order and moments > FEW and (serial or not names_an_entity(timeline.column)):
        return replace(timeline, evident=False)
    return None


def _goes_round(words: str, values: Floats) -> bool:
    return any(unit in words and values.min() >= 0 and values.max() <= most for unit, most in _CYCLES.items())


def _runs_with_file(values: Floats) -> bool:
    """Rising or falling, with a few rows out of place."""
    stride = 1 + len(values) // 500
    steps = np.diff(values[::stride])
    up = np.sum(steps > 0)
    down = np.sum(steps < 0)
    return bool(min(up, down) < _MAX_OUT_OF_PLACE * max(up, down))


def _runs_within_entities(values: Floats) -> bool:
    """As in a file that lists each machine's rows in turn."""
    steps = np.diff(values)
    return bool(np.sum(steps < 0) < _MAX_RESTARTS * np.sum(steps > 0))
