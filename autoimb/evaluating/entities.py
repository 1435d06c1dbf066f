"""Whose row it is and when it came: what counting by entity needs of a table."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.history.reading import id_text
from autoimb.model.model import Model
from autoimb.read.spelling import UNKNOWN, shown
from autoimb.read.table import Table, distinct
from autoimb.runs.records import Result
from autoimb.schema.added import own_name
from autoimb.schema.dates import looks_like_dates, read_dates
from autoimb.schema.gaps import blanked, date_sentinels
from autoimb.schema.matching import match_columns
from autoimb.schema.roles import side_column
from autoimb.schema.schema import Schema
from autoimb.schema.times import SECONDS_IN, parse_span, read_times

NO_ENTITY = -1


@dataclass(frozen=True, kw_only=True)
class Counting:
    """What the user asks to have counted by entity."""

    entity: Any = None
    """A column or an array. By default the run's."""
    period: Any = None
    top: int | None = None
    review_again: bool = False

    def __post_init__(self) -> None:
        if self.top is not None and not (isinstance(self.top, Integral) and self.top >= 1):
            raise InputError(f"--top is a whole number from 1 up, not {shown(self.top)}.")

    @property
    def needs_periods(self) -> bool:
        return self.period is not None or self.top is not None or self.review_again

    @property
    def is_asked(self) -> bool:
        return self.entity is not None or self.needs_periods


@dataclass(frozen=True, kw_only=True)
class EntityLog:
    """The entity and the time of each row of a table."""

    entity_column: str
    time_column: str
    unit: str | None
    """Of the times. None for plain numbers."""
    entities: Ints
    times: Floats

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return replace(self, entities=self.entities[rows], times=self.times[rows])

    @property
    def is_placed(self) -> Mask:
        """The rows that have both."""
        return np.asarray((self.entities != NO_ENTITY) & np.isfinite(self.times))


@dataclass(frozen=True, kw_only=True)
class Alarms:
    """What the model said of the rows of a log, and what was true. Each field has an entry per row."""

    entities: Ints
    times: Floats
    risk: Floats
    flagged: Mask
    positive: Mask

    def merged(self, times: Floats) -> Self:
        """A row for each entity at each of these times, as bad as its worst. By entity, and then by time."""
        order = np.lexsort([times, self.entities])
        entities = self.entities[order]
        times = times[order]
        starts = np.flatnonzero(np.append(True, (np.diff(entities) != 0) | (np.diff(times) != 0)))
        return type(self)(
            entities=entities[starts],
            times=times[starts],
            risk=np.maximum.reduceat(self.risk[order], starts),
            flagged=np.logical_or.reduceat(self.flagged[order], starts),
            positive=np.logical_or.reduceat(self.positive[order], starts),
        )


def run_entities(result: Result) -> list[str]:
    """The entities of the run's log, whether or not their history was kept."""
    return result.history.entities if result.history else []


def read_log(model: Model, result: Result, table: Table, places: Ints, entity: Any) -> EntityLog:
    """Of the rows at these places."""
    if not result.data.order_by:
        raise InputError("Counting by entity needs a time, and this run has none; tune with --order-by COL.")
    entity_cells = _entity_column(model.schema, result, table, entity).take(places)
    time_cells = training_column(model.schema, table, result.data.order_by)
    if time_cells is None:
        raise InputError(
            f"Counting by entity needs the time {shown(result.data.order_by)}, which {table.name} lacks."
        )
    if entity_cells.names == time_cells.names:
        raise InputError(f"{shown(time_cells.names[0])} is the time; give --entity another column.")
    times, unit = _times(model, result, model.schema.bare(time_cells.names[0], time_cells.take(places)))
    return EntityLog(
        entity_column=entity_cells.names[0],
        time_column=result.data.order_by,
        unit=unit,
        entities=entity_numbers(entity_cells),
        times=times,
    )


def training_column(schema: Schema, table: Table, name: str) -> Table | None:
    """A column of the training table in a new one, which may have no header."""
    try:
        place = match_columns(table, [name], schema.expected()).get(name)
    except InputError:
        return None
    return None if place is None else replace(table.select([place]), names=(name,))


def entity_numbers(column: Table) -> Ints:
    """Cells match as they do in history. The numbers do not depend on the order of the rows."""
    texts, rows = distinct(blanked(column).columns[0])
    keys = np.array([id_text(text) for text in texts.to_pylist()], object)
    is_unknown = np.array([key in UNKNOWN for key in keys])
    numbers, _ = pd.factorize(keys, sort=True)
    return np.where(is_unknown, NO_ENTITY, numbers)[rows]


def period_length(log: EntityLog, period: Any) -> float:
    """In the units of the log's times."""
    if period is None and log.unit:
        return SECONDS_IN["days"] / SECONDS_IN[log.unit]
    advice = f"{shown(log.time_column)} holds plain numbers, so give --period as a number in its units."
    if period is None:
        raise InputError(advice)
    amount, seconds = parse_span(period, "--period", least="above 0")
    if not 0 < amount < np.inf:
        raise InputError(f"--period must be a length above 0, not {shown(period)}.")
    if seconds is None:
        return amount
    if log.unit is None:
        raise InputError(advice)
    return amount * seconds / SECONDS_IN[log.unit]


def _entity_column(schema: Schema, result: Result, table: Table, entity: Any) -> Table:
    if entity is not None:
        column = side_column(table, own_name(table, entity), "entity")
        if np.isscalar(entity) and column.names[0] == table.lookup(result.data.target):
            raise InputError(f"{shown(column.names[0])} is the target; give --entity another column.")
        return column
    names = [*run_entities(result), *result.data.groups]
    if not names:
        raise InputError("This run has no entity and no group; name the column to count by with --entity.")
    own = training_column(schema, table, names[0])
    if own is None:
        raise InputError(f"{table.name} lacks {shown(names[0])}; add it, or name a column with --entity.")
    return own


def _times(model: Model, result: Result, column: Table) -> tuple[Floats, str | None]:
    """And their unit."""
    date_order = _date_order(model, result, column)
    times = read_times(column, date_order)
    if date_order is None:
        return times, result.validation.unit
    return np.where(np.isin(times, date_sentinels(times)), np.nan, times), "days"


def _date_order(model: Model, result: Result, column: Table) -> str | None:
    """None for numbers. A run of an older format has no record of its unit, so the cells must tell."""
    if model.history:
        return model.history.reader.clock.date_order
    cells = column.columns[0]
    unit = result.validation.unit
    is_dated = unit == "days" if unit else looks_like_dates(cells)
    if not is_dated:
        return None
    return model.schema.orders.get(column.names[0]) or read_dates(cells).order
