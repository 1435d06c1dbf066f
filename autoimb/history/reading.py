"""From a table's rows to events. A saved model's history depends on every hash here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from autoimb.arrays import Ints, hash_pair
from autoimb.errors import InputError
from autoimb.history.clock import Clock
from autoimb.history.events import NO_KEY, NO_LABEL, NO_TIME, Events
from autoimb.read.spelling import UNKNOWN, label_key
from autoimb.read.table import Table, distinct
from autoimb.schema.gaps import blanked
from autoimb.schema.labels import match_labels
from autoimb.schema.matching import match_columns
from autoimb.schema.row_hashes import row_hashes
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema

_LARGEST_NUMBER = 1e38
"""Events hold their numbers in single precision."""
_LONG_NUMBER = re.compile(r"\s*0*([1-9][0-9]{28,})\s*")
"""`label_key` would round it, and so make one entity of several."""


@dataclass(frozen=True, kw_only=True)
class EventReader:
    clock: Clock
    key_columns: Sequence[str]
    """The entities and categories, in the order of `Events.keys`."""
    key_kinds: Sequence[str]
    """Per key column, the first one that names the same things. An ID has one key in all of a kind."""
    number_columns: Sequence[str]
    target: str | None
    classes: Sequence[Sequence[str]] | None
    """The spellings of each class. None if labels are no history."""
    ordinary_class: int
    salt: str
    """It goes into every key, so that a store's keys cannot be tried out without the model."""

    @property
    def columns(self) -> list[str]:
        """Those that a table needs beyond the model's own."""
        return [self.clock.column, *self.key_columns]

    def events(self, table: Table, rows: Rows, schema: Schema, labels: Table | None = None) -> Events:
        """One for each of the table's `rows`. A table that lacks one of the `columns` gives no times.

        The `labels` are by default the table's own, if it has that column.
        """
        if places := self.places(table, schema):
            times = self.clock.read(schema.bare(self.clock.column, table.select([places[self.clock.column]])))
            kinds = zip(self.key_columns, self.key_kinds, strict=True)
            keys = [self._keys(kind, table.select([places[name]])) for name, kind in kinds]
        else:
            times = np.full(len(table), NO_TIME)
            keys = [np.full(len(table), NO_KEY) for _ in self.key_columns]
        # A row stays the same event when a side table has changed.
        ids = row_hashes(rows.without(schema.joined))
        for values in [times, *keys]:
            ids = hash_pair(ids, values.view(np.uint64))
        numbers = rows.take(list(self.number_columns)).clip(-_LARGEST_NUMBER, _LARGEST_NUMBER)
        return Events(
            ids=ids.view(np.int64),
            times=times,
            keys=np.column_stack(keys),
            numbers=numbers.astype(np.float32),
            labels=self._labels(self._label_column(table, schema) if labels is None else labels, len(table)),
        )

    def places(self, table: Table, schema: Schema) -> dict[str, int] | None:
        """Where the `columns` are. None if one is missing."""
        try:
            places = match_columns(table, self.columns, schema.expected())
        except InputError:
            return None
        return places if all(name in places for name in self.columns) else None

    def _label_column(self, table: Table, schema: Schema) -> Table | None:
        name = schema.label_column(table, self.target)
        return table.only(name) if name else None

    def _keys(self, kind: str, column: Table) -> Ints:
        """A hash of each cell that is the same for 7, 7.0 and 007, as a file, a frame or a request has it."""
        texts, rows = distinct(blanked(column).columns[0])

        def digest(text: str) -> bytes:
            key = id_text(text)
            if key in UNKNOWN:
                return NO_KEY.to_bytes(8)
            return blake2b(f"{self.salt}\0{kind}\0{key}".encode(errors="replace"), digest_size=8).digest()

        return np.frombuffer(b"".join(map(digest, texts.to_pylist())), "<i8")[rows]

    def _labels(self, column: Table | None, count: int) -> Ints:
        labels = np.full(count, NO_LABEL, np.int8)
        if self.classes is not None and column is not None and count:
            y = match_labels(column, self.classes)
            labels[y >= 0] = y[y >= 0] != self.ordinary_class
        return labels


def id_text(text: str) -> str:
    """The same for all spellings of one ID."""
    digits = _LONG_NUMBER.fullmatch(text)
    return digits[1] if digits else label_key(text)
