"""The keys of two tables as hashes, which are equal where the tables mean the same."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, hash_pair
from autoimb.errors import InputError
from autoimb.history.events import NO_KEY
from autoimb.history.reading import id_text
from autoimb.joining.timing import TimeColumn, column_of, holds_dates
from autoimb.read.casting import EXACT_INTEGERS
from autoimb.read.numbers import OTHER_MARK, is_missing, matches
from autoimb.read.spelling import UNKNOWN, shown, tidy
from autoimb.read.table import Table, distinct

_ZERO_FRACTION = re.compile(r"(?<=\d)[.,]0+$")


@dataclass(frozen=True, kw_only=True, eq=False)
class KeyPair:
    """A column of the main table, and the one of the side table that names the same things."""

    main: str
    side: str
    main_dates: TimeColumn | None
    side_dates: TimeColumn | None
    """Both are None unless the key is a date."""
    told_apart: Ints
    """The hashes of the keys that the side table has in several spellings, as 7 and 007. It means several."""

    @classmethod
    def of(cls, table: Table, main: str, side_table: Table, side: str) -> Self:
        is_dated = holds_dates(table, main) or holds_dates(side_table, side)
        pair = cls(
            main=main,
            side=side,
            main_dates=TimeColumn.dated(table, main) if is_dated else None,
            side_dates=TimeColumn.dated(side_table, side) if is_dated else None,
            told_apart=np.empty(0, np.int64),
        )
        return pair.with_side(side_table, side)

    def with_side(self, side_table: Table, side: str) -> Self:
        if self.side_dates:
            return replace(self, side=side, side_dates=self.side_dates.as_in(side_table, side))
        texts, _ = _texts(side_table, side)
        hashes, counts = np.unique(_hashes(map(id_text, set(map(_spelling, texts)))), return_counts=True)
        several = hashes[(counts > 1) & (hashes != NO_KEY)]
        return replace(self, side=side, told_apart=np.union1d(self.told_apart, several))

    def hashes(self, table: Table, *, of_side: bool) -> Ints:
        if dates := self.side_dates if of_side else self.main_dates:
            days = dates.read(table) + 0.0
            return np.where(np.isnan(days), NO_KEY, _combined(np.ones(len(days), np.int64), days))
        texts, rows = _texts(table, self.side if of_side else self.main)
        hashes = _hashes(map(id_text, texts))
        exact = np.flatnonzero(np.isin(hashes, self.told_apart))
        hashes[exact] = _hashes(_spelling(texts[place]) for place in exact)
        return hashes[rows]


def key_hashes(pairs: Sequence[KeyPair], table: Table, *, of_side: bool) -> Ints:
    """NO_KEY for a row with an empty cell in any of the columns. Without columns, all rows share one key."""
    keys = np.ones(len(table), np.int64)
    for pair in pairs:
        own = pair.hashes(table, of_side=of_side)
        keys = np.where((keys == NO_KEY) | (own == NO_KEY), NO_KEY, _combined(keys, own))
    return keys


def _combined(first: Ints, second: Ints | Floats) -> Ints:
    return hash_pair(first.view(np.uint64), second.view(np.uint64)).view(np.int64)


def _texts(table: Table, name: str) -> tuple[list[str], Ints]:
    """The different ones, and each row's place among them."""
    cells = column_of(table, name).columns[0]
    if pa.types.is_floating(cells.type) and (pc.max(pc.abs(cells)).as_py() or 0) >= EXACT_INTEGERS:
        raise InputError(
            f"The key {shown(name)} of {table.name} holds long numbers as floats, which have lost their last "
            "digits; store it as text or as integers."
        )
    texts, rows = distinct(cells)
    return _without_thousands_marks(texts, table.decimal).to_pylist(), rows


def _without_thousands_marks(texts: pa.Array, decimal: str | None) -> pa.Array:
    """A spreadsheet may have formatted the keys as numbers. Among other codes, 12 345 stays as it is."""
    mark = decimal or "."
    gap = f"[{OTHER_MARK[mark]} '\u00a0\u202f]"
    fraction = f"([{mark}]0+)?"
    is_grouped = matches(texts, rf"^[1-9]\d{{0,2}}({gap}\d{{3}})+{fraction}$")
    if not is_grouped.any() or not np.all(
        is_grouped | is_missing(texts) | matches(texts, rf"^\d+{fraction}$")
    ):
        return texts
    return pc.if_else(is_grouped, pc.replace_substring_regex(texts, f"{gap}|[{mark}]0+$", ""), texts)


def _spelling(text: str) -> str:
    """No file means anything by padding, or by 7.0 in place of 7."""
    return _ZERO_FRACTION.sub("", tidy(text))


def _hashes(keys: Iterable[str]) -> Ints:
    def digest(key: str) -> bytes:
        if key in UNKNOWN:
            return NO_KEY.to_bytes(8)
        return blake2b(key.encode(errors="replace"), digest_size=8).digest()

    return np.frombuffer(b"".join(map(digest, keys)), "<i8").copy()
