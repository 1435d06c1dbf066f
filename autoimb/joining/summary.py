"""A side table with many rows per key, of which each main row gets a summary of the strictly earlier ones."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, slices
from autoimb.errors import InputError
from autoimb.history.activity import Activity
from autoimb.history.events import NO_KEY, NO_LABEL, NO_TIME, Events
from autoimb.history.layers import Layer
from autoimb.history.reading import EventReader, id_text
from autoimb.joining.columns import SideColumn, number_cells
from autoimb.joining.keys import KeyPair, key_hashes
from autoimb.joining.timing import Timing
from autoimb.read.spelling import shown, tidy
from autoimb.read.table import Table
from autoimb.schema.joins import Join, JoinRecord, Matches
from autoimb.schema.past import Signal
from autoimb.schema.times import SECONDS_IN

FOREVER = 2**41
"""A window that is longer than any that a clock can tell."""
_ROWS_AT_ONCE = 20_000
_DECIMALS = 9
"""Beyond these, a mean has only the noise of floats, which a reason would show."""


@dataclass(frozen=True, kw_only=True)
class Tracked:
    """A column of numbers, or whether a column of categories has one value."""

    column: SideColumn
    category: str | None = None

    @property
    def name(self) -> str:
        source = self.column.source
        return source if self.category is None else f"{source} = {self.category}"

    def read(self, side: Table) -> Floats:
        values, words = self.column.read(side)
        if self.category is None:
            return values
        wanted = id_text(self.category)
        places = [place for place, word in enumerate(words) if id_text(word) == wanted]
        return np.isin(values, places).astype(float)


@dataclass(frozen=True, kw_only=True, eq=False)
class Summary(Join):
    pairs: list[KeyPair]
    """Without a key that is the time itself, since all rows of one moment are simultaneous."""
    timing: Timing
    time_is_key: bool
    tracked: list[Tracked]
    activity: Activity
    events: Events
    by_day: bool
    """Its rows have no time of day, so those of a main row's own day may have come after it."""
    patience: int
    """The ticks for which the whole side table may be silent before rows are taken to be missing."""
    fresh_until: int | None
    """Later main rows are refused once the side table has ended. None if the user vouches for it."""

    @property
    def record(self) -> JoinRecord:
        keys = [pair.main for pair in self.pairs]
        side_keys = [pair.side for pair in self.pairs]
        if self.time_is_key:
            keys.append(self.timing.main.name)
            side_keys.append(self.timing.side.name)
        return JoinRecord(
            name=self.name,
            kind="summary",
            keys=keys,
            side_keys=side_keys,
            time=self.timing.main.name,
            side_time=self.timing.side.name,
            columns=list(self._outputs),
            **vars(self.training),
        )

    @property
    def describes_row(self) -> bool:
        return False

    def added(self, table: Table) -> tuple[Table, Matches]:
        keys = key_hashes(self.pairs, table, of_side=False)
        times = self.main_times(table)
        is_stale = self.silences(times) > self.patience
        self._require_fresh(table, times, is_stale)

        places = [place for place, _ in self._outputs.values()]
        factors = np.array([factor for _, factor in self._outputs.values()])[:, None]
        values = np.empty((len(places), len(table)))
        for some in slices(len(table), _ROWS_AT_ONCE):
            asking = as_events(keys[some], times[some], np.zeros((len(keys[some]), len(self.tracked))))
            signals = self.activity.values([self._layer], asking, self.timing.clock.tick)
            values[:, some] = np.concatenate(signals)[places] * factors
        # Adding 0 turns -0 into 0.
        values = values.round(_DECIMALS) + 0.0
        # Of a row that cannot be placed nothing is known, which is not to say that it has no earlier rows.
        values[:, (keys == NO_KEY) | (times == NO_TIME)] = np.nan

        names = tuple(self._outputs)
        added = Table(
            names=names,
            columns=tuple(map(number_cells, values)),
            lines=table.lines,
            declared=dict.fromkeys(names, "number"),
        )
        since_last = values[0]
        matched = int(np.sum(~np.isnan(since_last)))
        return added, Matches(rows=len(table), matched=matched, stale=int(is_stale.sum()))

    def lacking(self, side: Table) -> list[str]:
        needed = [each.column.source for each in self.tracked]
        if not self.time_is_key:
            needed.append(self.timing.side.name)
        return [name for name in dict.fromkeys(needed) if not side.lookup(name)]

    def updated(self, side: Table, keys: Sequence[str], *, must_be_fresh: bool = False) -> Self:
        """The rows from before the new version begins are kept, so it may hold only the newest ones."""
        pairs = [pair.with_side(side, key) for pair, key in zip(self.pairs, keys, strict=False)]
        name = keys[-1] if self.time_is_key else self.timing.side.name
        timing = replace(self.timing, side=self.timing.side.as_in(side, name))
        moments = timing.side.read(side)
        numbers = np.array([each.read(side) for each in self.tracked]).reshape(len(self.tracked), len(side))
        events = as_events(key_hashes(pairs, side, of_side=True), timing.clock.times(moments), numbers.T)
        events = events[(events.times != NO_TIME) & (events.keys[:, 0] != NO_KEY)]
        if not len(events):
            raise InputError(f"No row of {side.name} has both a key and a readable time in {shown(name)}.")
        events = Events.joined([self.events[self.events.times < events.times.min()], events])
        # In one order, so that the model file does not depend on that of the rows.
        events = events[np.lexsort([*events.numbers.T, events.keys[:, 0], events.times])]
        are_days = bool(timing.clock.unit) and not np.nansum(moments % 1)
        return replace(
            self,
            pairs=pairs,
            timing=timing,
            events=events,
            by_day=self.by_day or are_days,
            fresh_until=self.fresh_until if must_be_fresh else None,
        )

    def trained(self, table: Table, matches: Matches, used: Collection[str]) -> Self:
        return replace(self, training=matches, fresh_until=int(self.main_times(table).max()))

    def main_times(self, table: Table) -> Ints:
        moments = self.timing.main.read(table)
        return self.timing.clock.times(np.floor(moments) if self.by_day else moments)

    def silences(self, times: Ints) -> Ints:
        """Before each time, for how long no key had a row. It is 0 until the side table begins."""
        before = self.events.times.searchsorted(times) - 1
        return np.where(before >= 0, times - self.events.times[before], 0)

    def _require_fresh(self, table: Table, times: Ints, is_stale: Mask) -> None:
        if self.fresh_until is None:
            return
        end = int(self.events.times[-1])
        is_beyond = is_stale & (times > max(end, self.fresh_until))
        if is_beyond.any():
            row = int(is_beyond.argmax())
            raise InputError(
                f"The model knows {self.name} only up to {self.timing.moment(end)}, and {table.place(row)} "
                f"of {table.name} is of {self.timing.moment(times[row])}, so its past would be incomplete; "
                f"give the newer rows of {self.name} with --join."
            )

    @cached_property
    def _layer(self) -> Layer:
        return Layer(self.events, self.events[:0])

    @cached_property
    def _outputs(self) -> dict[str, tuple[int, float]]:
        """By name, the place among the activity's signals, and a factor. The time since the last is first."""
        names = [each.name for each in self.tracked]
        reader = EventReader(
            clock=self.timing.clock,
            key_columns=[self.name],
            key_kinds=[self.name],
            number_columns=names,
            target=None,
            classes=None,
            ordinary_class=0,
            salt="",
        )
        outputs: dict[str, tuple[int, float]] = {}
        for place, signal in enumerate(self.activity.signals(reader)):
            is_share = (
                signal.column in names and self.tracked[names.index(signal.column)].category is not None
            )
            if worded := self._worded(signal, is_share=is_share):
                words, factor = worded
                outputs[tidy(f"{self.name}: {words}")] = (place, factor)
        return outputs

    def _worded(self, signal: Signal, *, is_share: bool) -> tuple[str, float] | None:
        """None for a signal that compares the past with the row's own value, which a main row lacks."""
        clock = self.timing.clock
        longest = int(self.activity.windows[-1])
        window = signal.window or (clock.words(longest) if longest < FOREVER else None)
        stretch = f"in the last {window}" if window else "so far"
        match signal.kind:
            case "since" if clock.unit:
                return "days since the last row", 1 / SECONDS_IN["days"]
            case "since":
                return "time since the last row", 1.0
            case "rows":
                return f"rows {stretch}", 1.0
            case "change" if not is_share:
                # The main row stands in with 0, so this is the last value with its sign turned.
                return f"last {signal.column}", -1.0
            case "mean":
                return f"{'share of' if is_share else 'mean'} {signal.column} {stretch}", 1.0
        return None


def as_events(keys: Ints, times: Ints, numbers: Floats) -> Events:
    return Events(
        ids=np.zeros(len(keys), np.int64),
        times=times,
        keys=keys[:, None],
        numbers=numbers,
        labels=np.full(len(keys), NO_LABEL, np.int8),
    )
