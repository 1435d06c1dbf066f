"""From a training table and one side table to the way in which they are joined."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from autoimb.arrays import Ints
from autoimb.errors import InputError
from autoimb.history.events import NO_KEY
from autoimb.joining.choosing import KINDS, Choices
from autoimb.joining.columns import SideColumn
from autoimb.joining.keys import KeyPair, key_hashes
from autoimb.joining.lookup import MOST_REPEATS, Lookup
from autoimb.joining.sides import Side
from autoimb.joining.summary import Summary
from autoimb.joining.summing_up import early_rows, summary_of, tracked_of
from autoimb.joining.timing import TimeColumn, Timing, column_of, has_values, main_time, side_time
from autoimb.read.numbers import read_numbers
from autoimb.read.spelling import listed, shown
from autoimb.read.table import FEW, Table, distinct
from autoimb.schema.columns import classify
from autoimb.schema.joins import Join


@dataclass(frozen=True, kw_only=True)
class Designer:
    table: Table
    """With the columns of the joins before this one."""
    side: Side
    choices: Choices
    order_by: str | None
    """The time of the rows, if the user named it and the table has it."""
    own_columns: list[str]
    """Otherwise it is looked for among these, and last among those that the user has `dropped`."""
    dropped: set[str | None]

    def joins(self) -> list[Join]:
        """One, or two if the side table holds the label beside other columns."""
        self._require_shared_key()
        repeats = len(self._different_rows) - len(np.unique(self._hashes[self._different_rows]))
        if repeats > MOST_REPEATS * len(self._different_rows):
            return [self._summary()]
        if repeats:
            self.choices.notes.append(
                f"{repeats:,} rows of {self.side.name} repeat a key with other cells. Where rows of one key "
                "and time disagree, the cell is left empty."
            )
        return self._lookups()

    @cached_property
    def _pairs(self) -> list[KeyPair]:
        side = self.side
        keys = zip(side.keys, side.side_keys, strict=True)
        return [KeyPair.of(self.table, key, side.table, side_key) for key, side_key in keys]

    @cached_property
    def _hashes(self) -> Ints:
        return key_hashes(self._pairs, self.side.table, of_side=True)

    @cached_property
    def _sources(self) -> list[str]:
        return [name for name in self.side.table.names if name not in self.side.side_keys]

    @cached_property
    def _different_rows(self) -> Ints:
        """The side rows that have a key, without exact copies."""
        side = self.side.table
        cells = [self._hashes, *(distinct(side.columns[side.find(name)])[1] for name in self._sources)]
        is_copy = pd.DataFrame(dict(enumerate(cells))).duplicated().to_numpy()
        return np.flatnonzero(~is_copy & (self._hashes != NO_KEY))

    @cached_property
    def _main_time(self) -> TimeColumn | None:
        if not self.order_by:
            kept = [name for name in self.own_columns if name not in self.dropped]
            return main_time(self.table, kept) or main_time(self.table, self.own_columns)
        time = TimeColumn.of(self.table, self.order_by)
        return time if has_values(self.table, time) else None

    def _role(self, source: str) -> str | None:
        return self.choices.role(self.table, self.side, source)

    def _require_shared_key(self) -> None:
        # Summed up by time, a side table need not have a row at the very moment of any main row.
        pairs = [pair for pair in self._pairs if not pair.main_dates]
        keys = key_hashes(pairs, self.table, of_side=False)
        side_keys = key_hashes(pairs, self.side.table, of_side=True)
        if not np.isin(keys[keys != NO_KEY], side_keys).any():
            raise self._no_shared_key()

    def _no_shared_key(self) -> InputError:
        def example(table: Table, names: list[str]) -> str:
            if not len(table):
                return f"{table.name} has no rows"
            cells = [column_of(table, name).text(0).slice(0, 1).to_pylist() for name in names]
            values = listed(shown(text) for texts in cells for text in texts)
            return f"{listed(map(shown, names))} begins with {values} in {table.name}"

        side = self.side
        return InputError(
            f"No row of {self.table.name} finds its key in {side.table.name}: "
            f"{example(self.table, side.keys)}, and {example(side.table, side.side_keys)}. Name columns that "
            "hold the same keys, as in --join FILE:COL=COL."
        )

    def _timing(self, *, of_events: bool) -> Timing | None:
        """A column to which the user gave a kind, or another role, is no time."""
        side = self.side.table
        if not self._main_time:
            return None
        names = [source for source in self._sources if self._role(source) not in (*KINDS, "target")]
        time = side_time(side, names, self._main_time, of_events=of_events)
        return Timing.of(self.table, self._main_time, side, time) if time else None

    def _lookups(self) -> list[Join]:
        labels = [source for source in self._sources if self._role(source) == "target"]
        sources = [source for source in self._sources if source not in labels]
        once = replace(self.side, table=self.side.table.take(self._different_rows))
        columns = self.choices.columns(self.table, once, sources, summed=False)
        label_columns = [SideColumn(source=label, kind="text", sentinels=[]) for label in labels]
        joins: list[Join] = []
        if labels:
            joins.append(replace(self._lookup(label_columns, None), is_label=True))
        if columns or not labels:
            joins.append(self._lookup(columns, self._timing(of_events=False)))
        return joins

    def _lookup(self, columns: list[SideColumn], timing: Timing | None) -> Lookup:
        side = self.side
        names = [self.choices.name(self.table, side, column.source) for column in columns]
        lookup = Lookup(name=side.name, pairs=self._pairs, timing=timing, names=names, columns=columns)
        lookup = lookup.updated(side.table, side.side_keys)
        added, matches = lookup.added(self.table)
        if not matches.matched:
            raise self._all_later(timing) if timing else self._no_shared_key()

        kept = []
        for place, column in enumerate(columns):
            if self._is_copy(added.select([place]), column):
                self.choices.leave_out(side, column.source, "a copy")
            elif self._is_alias(added.select([place]), column):
                self.choices.leave_out(side, column.source, "another name for the key")
            elif later := self._later_dates(added, names[place], column):
                self.choices.leave_out(side, column.source, "later than the row")
                self.choices.notes.append(
                    f"In {later:,} rows, {shown(column.source)} of {side.name} is later than the row, so it "
                    "is left out. Name it in --numeric if it is a plan; otherwise the table was written "
                    "afterwards, so --drop whatever else was not known at the time."
                )
            else:
                kept.append(names[place])
        lookup = lookup.trained(self.table, matches, kept)
        return lookup if kept else replace(lookup, names=[f"in {side.name}"])

    def _is_copy(self, added: Table, column: SideColumn) -> bool:
        """Of the main table's column of that name, in all rows that it fills."""
        name = self.table.lookup(column.source)
        if not name or self._role(column.source):
            return False
        own = column_of(self.table, name)
        is_filled = added.columns[0].is_valid().to_numpy()
        if column.kind == "numeric":
            values, _ = read_numbers(own.columns[0], own.decimal)
            return np.array_equal(values[is_filled], added.columns[0].to_numpy()[is_filled])
        pair = KeyPair.of(own, name, added, added.names[0])
        is_equal = pair.hashes(own, of_side=False) == pair.hashes(added, of_side=True)
        return bool(is_equal[is_filled].all())

    def _is_alias(self, added: Table, column: SideColumn) -> bool:
        """Long names pass for text in the side table, but repeat as mere categories once joined."""
        if column.kind != "text" or self._role(column.source):
            return False
        found = classify(added, 0, None, find_ids=True)
        return found.kind == "categorical" and len(found.categories) > FEW

    def _later_dates(self, added: Table, name: str, column: SideColumn) -> int:
        """Only the user can tell a plan, such as a day of expiry, from what happened after the row."""
        time = self._main_time
        if column.kind != "date" or self._role(column.source) or not time or not time.unit:
            return 0
        return int(np.sum(TimeColumn.dated(added, name).read(added) > time.read(self.table)))

    def _all_later(self, timing: Timing) -> InputError:
        stamp = shown(timing.side.name)
        return InputError(
            f"By its {stamp}, every row of {self.side.table.name} with a matching key is later than the "
            f"rows of {self.table.name}, so it was not known then. Give the table as it was at the time, or "
            f"if {stamp} does not say when a row was written, name it in --numeric or --drop."
        )

    def _summary(self) -> Summary:
        side = self.side
        if any(self._role(source) == "target" for source in self._sources):
            raise InputError(
                f"{side.table.name} holds the label, and has several rows for one key; join it on columns "
                "that single out one row."
            )
        time_key = self._time_key()
        timing = self._timing_of_key(time_key) if time_key else self._timing(of_events=True)
        if not timing:
            raise self._untimed()
        if copies := np.sum(self._hashes != NO_KEY) - len(self._different_rows):
            self.choices.notes.append(
                f"{copies:,} rows of {side.name} repeat another exactly, and count again."
            )

        sources = [source for source in self._sources if source != timing.side.name]
        columns = self.choices.columns(self.table, side, sources, summed=True)
        tracked = tracked_of(columns, early_rows(self.table, side.table, timing))
        for column in columns:
            if all(each.column is not column for each in tracked):
                self.choices.leave_out(side, column.source, "not summed up")
        summary = summary_of(
            side.name,
            self.table,
            side.table,
            pairs=[pair for pair in self._pairs if pair is not time_key],
            timing=timing,
            time_is_key=bool(time_key),
            tracked=tracked,
        )
        if not np.isin(key_hashes(summary.pairs, self.table, of_side=False), summary.events.keys).any():
            raise self._no_shared_key()
        return summary

    def _time_key(self) -> KeyPair | None:
        """The key that is the time of the main rows, or a date in place of it."""
        name = self._main_time.name if self._main_time else None
        if exact := [pair for pair in self._pairs if pair.main == name]:
            return exact[0]
        dated = [pair for pair in self._pairs if pair.main_dates]
        return dated[0] if dated and not self._timing(of_events=True) else None

    def _timing_of_key(self, pair: KeyPair) -> Timing | None:
        side = self.side.table
        main = pair.main_dates or TimeColumn.of(self.table, pair.main)
        time = pair.side_dates or TimeColumn.of(side, pair.side)
        if not (has_values(self.table, main) and has_values(side, time)):
            return None
        timing = Timing.of(self.table, main, side, time)
        if (
            self._main_time
            and self._main_time.unit
            and np.any(main.read(self.table) > self._main_time.read(self.table))
        ):
            # A key such as a day of delivery lies ahead, so rows before it may not be known yet.
            return None
        return timing

    def _untimed(self) -> InputError:
        why = f"{self.side.table.name} has several rows for one key, so only those before a row may count"
        keys = "or join on more columns, so that each key has one row"
        if not self._main_time:
            return InputError(
                f"{why}, but no column of {self.table.name} clearly is the time of its rows; name that "
                f"column with --order-by, {keys}."
            )
        name = shown(self._main_time.name)
        return InputError(
            f"{why}, but none of its columns clearly is a time that compares with {name}; call that column "
            f"{name} and write it the same way, {keys}."
        )
