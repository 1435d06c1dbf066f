"""A side table with one row per key, whose cells the main rows of that key get."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.history.events import NO_KEY, NO_TIME
from autoimb.history.ledger import Ledger, Lookback
from autoimb.joining.columns import SideColumn, number_cells
from autoimb.joining.keys import KeyPair, key_hashes
from autoimb.joining.timing import Timing
from autoimb.read.table import Declared, Table
from autoimb.schema.joins import Join, JoinRecord, Matches

MOST_REPEATS = 0.02
"""The share of a lookup's rows that may repeat a key with other cells, as when the clocks change."""
_DECLARED: dict[str, Declared] = {"numeric": "number", "categorical": "categorical"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Lookup(Join):
    pairs: list[KeyPair]
    timing: Timing | None
    """If its rows say when they were written. A main row then gets the last that is not later than itself."""
    names: list[str]
    """Of the added columns. If there is one more than `columns`, it says whether the row found a match."""
    columns: list[SideColumn]
    is_label: bool = False
    """Its column is the target, which no model carries."""
    is_shared: bool = False
    """Each side row that was found served two training rows or more, on average."""
    keys: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    values: list[Floats] = field(default_factory=list)
    words: list[list[str]] = field(default_factory=list)
    """Per column, what `SideColumn.read` gave, with one row for each key and time."""

    @property
    def record(self) -> JoinRecord:
        return JoinRecord(
            name=self.name,
            kind="label" if self.is_label else "lookup",
            keys=[pair.main for pair in self.pairs],
            side_keys=[pair.side for pair in self.pairs],
            time=self.timing.main.name if self.timing else None,
            side_time=self.timing.side.name if self.timing else None,
            columns=self.names,
            **vars(self.training),
        )

    @property
    def inputs(self) -> list[str]:
        return [] if self.is_label and not self.values else super().inputs

    @property
    def describes_row(self) -> bool:
        return not self.is_shared

    def added(self, table: Table) -> tuple[Table, Matches]:
        if self.is_label and not self.values:
            return table.select([]), Matches()
        places = self._places(table)
        is_matched = places >= 0
        cells = []
        for column, values, words in zip(self.columns, self.values, self._words, strict=True):
            found = np.full(len(table), np.nan)
            found[is_matched] = values[places[is_matched]]
            cells.append(column.cells(found, words))
        if len(self.names) > len(self.columns):
            cells.append(number_cells(is_matched.astype(float)))
        kinds = zip(self.names, self.columns, strict=False)
        declared = {name: _DECLARED[column.kind] for name, column in kinds if column.kind in _DECLARED}
        added = Table(names=tuple(self.names), columns=tuple(cells), lines=table.lines, declared=declared)
        return added, Matches(rows=len(table), matched=int(is_matched.sum()))

    def lacking(self, side: Table) -> list[str]:
        needed = [column.source for column in self.columns]
        if self.timing:
            needed.append(self.timing.side.name)
        return [name for name in dict.fromkeys(needed) if not side.lookup(name)]

    def updated(self, side: Table, keys: Sequence[str], *, must_be_fresh: bool = False) -> Self:
        pairs = [pair.with_side(side, key) for pair, key in zip(self.pairs, keys, strict=True)]
        timing = self.timing.with_side(side) if self.timing else None
        hashes = key_hashes(pairs, side, of_side=True)
        times: Ints = np.zeros(len(side), np.int64)
        if timing:
            stamps = timing.side.read(side)
            # A row without a stamp has never been changed.
            times = timing.clock.times(np.where(np.isnan(stamps), timing.clock.start, stamps))
        read = [column.read(side) for column in self.columns]

        frame = pd.DataFrame({"key": hashes, "time": times} | {i: own for i, (own, _) in enumerate(read)})
        frame = frame[(hashes != NO_KEY) & (times != NO_TIME)].drop_duplicates()
        groups = frame.groupby(["key", "time"])
        if len(frame) - groups.ngroups > max(1, MOST_REPEATS * len(frame)):
            raise InputError(
                f"{side.name} has several different rows for one key, where {self.name} is looked up as "
                "having one; keep one row for each key."
            )
        # Where rows of one key disagree, none is more right than another, and their order must not matter.
        least = groups.min()
        agreed = least.where(least == groups.max())
        return replace(
            self,
            pairs=pairs,
            timing=timing,
            keys=agreed.index.get_level_values("key").to_numpy(),
            times=agreed.index.get_level_values("time").to_numpy(),
            values=[agreed[i].to_numpy() for i in range(len(read))],
            words=[words for _, words in read],
        )

    def trained(self, table: Table, matches: Matches, used: Collection[str]) -> Self:
        if self.is_label:
            return replace(
                self, training=matches, keys=self.keys[:0], times=self.times[:0], values=[], words=[]
            )
        places = self._places(table)
        kept = [i for i, name in enumerate(self.names[: len(self.columns)]) if name in used]
        return replace(
            self,
            training=matches,
            is_shared=2 * len(np.unique(places[places >= 0])) <= matches.matched,
            names=[name for name in self.names if name in used],
            columns=[self.columns[i] for i in kept],
            values=[self.values[i] for i in kept],
            words=[self.words[i] for i in kept],
        )

    def _places(self, table: Table) -> Ints:
        """Each row's place among the `keys`, or -1."""
        times: Ints = np.zeros(len(table), np.int64)
        if self.timing:
            times = self.timing.clock.times(self.timing.main.read(table))
        if not len(table):
            return times
        past = Lookback([self._ledger], key_hashes(self.pairs, table, of_side=False), times + 1)
        latest = past.latest(1, np.full(len(table), NO_TIME))
        return past.sums(latest, 1)[0, :, 0] - 1

    @cached_property
    def _ledger(self) -> Ledger | None:
        """Each entry's amount is its place from 1, so the sum over the latest one finds its row."""
        return Ledger.of(self.keys, self.times, np.arange(1, len(self.keys) + 1)[:, None])

    @cached_property
    def _words(self) -> list[pa.Array]:
        return [pa.array(words, pa.string()) for words in self.words]
