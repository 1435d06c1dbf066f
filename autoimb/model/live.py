"""A model's history at work: giving new rows their past, and remembering them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from autoimb.arrays import Ints
from autoimb.errors import InputError
from autoimb.history.events import NO_TIME, Events
from autoimb.history.layers import Layer
from autoimb.history.memory import Memory
from autoimb.read.spelling import listed, shown
from autoimb.read.table import Table
from autoimb.schema.past import Coverage
from autoimb.schema.roles import side_column
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema


@dataclass(frozen=True, kw_only=True)
class Remembered:
    """What `remember` did."""

    rows: int
    """All that it was given."""
    new_rows: int
    new_labels: int
    without_time: int
    """These cannot be placed in the log, and were left out."""
    too_old: int
    """These lie further back than any new row looks, and were left out too."""


@dataclass(frozen=True, kw_only=True)
class LogPart:
    """A part of a log that was read for its replay, and need not be read again to be scored."""

    table: Table
    rows: Rows
    events: Events


@dataclass(frozen=True)
class Live:
    schema: Schema
    memory: Memory
    replay: list[Layer] | None = None
    """If set, all that rows look back on. Otherwise that is the memory, and the other rows of their table."""

    def events(self, parts: Iterable[Any], labels: Any = None) -> Events:
        """Of one table, which may come in parts. `labels` is another column than the run's, or an array."""
        return Events.joined([self.read(part, labels).events for part in parts])

    def read(self, data: Any, labels: Any = None) -> LogPart:
        table = self.schema.table(data)
        rows = self.schema.rows(table)
        column = None if labels is None else side_column(table, labels, "y")
        events = self.memory.history.reader.events(table, rows, self.schema, column)
        return LogPart(table=table, rows=rows, events=events)

    def replayed(self, part: LogPart) -> Rows:
        """Its rows with their past, while `replaying`."""
        assert self.replay is not None
        return replace(part.rows, past=self.memory.past(self.replay, part.events))

    def replaying(self, tables: Sequence[Events]) -> Self:
        """For scoring a table piece by piece, while each piece looks back on all these tables."""
        return replace(self, replay=self._layers(tables))

    def with_past(self, table: Table, rows: Rows, earlier: Sequence[Events], *, remember: bool) -> Rows:
        if remember:
            self.require_columns(table)
        events = self.memory.history.reader.events(table, rows, self.schema)
        layers = self.replay
        if not layers:
            # No row can see those of the last moment.
            visible = events[events.times < events.times.max(initial=NO_TIME)]
            layers = self._layers([*earlier, visible])
        past = self.memory.past(layers, events)
        if remember:
            self.memory.remember(events.of_one_table())
        return replace(rows, past=past)

    def rows_at(self, places: Ints, table: Table, labels: Table, earlier: Sequence[Events]) -> Rows:
        """Some rows of a table, which look back on all of it and on the `earlier` ones."""
        rows = self.schema.rows(table)
        events = self.memory.history.reader.events(table, rows, self.schema, labels)
        past = self.memory.past(self._layers([*earlier, events]), events[places])
        return replace(rows[places], past=past)

    def earlier(self, parts: Iterable[Any], labels: Any = None) -> Events:
        """Like `events`, for a table that is given only for the sake of its history."""
        return self.events(map(self.require_columns, map(self.schema.table, parts)), labels)

    def remember(self, parts: Iterable[Any], labels: Any = None) -> Remembered:
        events = self.earlier(parts, labels)
        timed = events.of_one_table()
        news = self.memory.remember(timed)
        return Remembered(
            rows=len(events),
            new_rows=news.rows,
            new_labels=news.labels,
            without_time=len(events) - len(timed),
            too_old=news.too_old,
        )

    def require_columns(self, table: Table) -> Table:
        reader = self.memory.history.reader
        if reader.places(table, self.schema):
            return table
        lacking = [name for name in reader.columns if not table.lookup(name)] or reader.columns
        raise InputError(f"History needs {listed(map(shown, lacking))}, which {table.name} lacks.")

    def warnings(self, coverage: Counter[int]) -> list[str]:
        """From how many rows had each `Coverage`."""
        reader = self.memory.history.reader
        advice = {
            Coverage.MISSING_ROWS: (
                "the log before them is missing or thin, or they have no time. Give the whole log since "
                f"training, with the columns {listed(map(shown, reader.columns))}"
            ),
            Coverage.MISSING_LABELS: (
                "labels that should be known by then are missing. Give the labelled rows, negative ones too"
                + (f", with the column {shown(reader.target)}" if reader.target else "")
            ),
        }
        return [
            f"The cautious part answered {coverage[kind]:,} of {coverage.total():,} rows without their "
            f"history, since {advice[kind]}, to `remember` or as --history."
            for kind in advice
            if coverage[kind]
        ]

    def _layers(self, tables: Sequence[Events]) -> list[Layer]:
        return self.memory.layers([events.of_one_table() for events in tables])
