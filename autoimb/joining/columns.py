"""The columns of a side table, each read by that table's own conventions."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pyarrow as pa

from autoimb.arrays import Floats
from autoimb.errors import InputError
from autoimb.joining.timing import TimeColumn, column_of
from autoimb.read.numbers import read_numbers
from autoimb.read.table import Cells, Table, distinct
from autoimb.schema.cells import checked_matrix
from autoimb.schema.columns import Column
from autoimb.schema.dates import MICROSECONDS_PER_DAY
from autoimb.schema.units import without_unit


@dataclass(frozen=True, kw_only=True)
class SideColumn:
    source: str
    """Its name in the side table."""
    kind: Literal["numeric", "date", "categorical", "text"]
    date_order: str = ""
    unit: str = ""
    sentinels: list[float]
    has_words: bool = False
    """Words stand among its numbers, and are read as missing."""

    @classmethod
    def of(cls, source: str, column: Column) -> Self:
        assert column.kind != "dropped"
        return cls(
            source=source,
            kind=column.kind,
            date_order=column.date_order,
            unit=column.unit,
            sentinels=list(column.sentinels),
        )

    def read(self, side: Table) -> tuple[Floats, list[str]]:
        """Numbers, days, or places among the sorted words that come with them. NaN is an empty cell."""
        if self.kind in ("categorical", "text"):
            texts, rows = distinct(column_of(side, self.source).columns[0])
            words = sorted(filter(None, texts.to_pylist()))
            places = {word: place for place, word in enumerate(words)}
            return np.array([places.get(text, np.nan) for text in texts.to_pylist()], float)[rows], words
        if self.kind == "date":
            dates = TimeColumn(name=self.source, date_order=self.date_order, unit="days")
            values = dates.as_in(side, self.source).read(side)
        else:
            values = self._numbers(side)
        return np.where(np.isin(values, self.sentinels), np.nan, values), []

    def cells(self, values: Floats, words: pa.Array) -> Cells:
        """The reverse of `read`, in types that no decimal mark and no order of dates can misread."""
        is_empty = np.isnan(values)
        if self.kind == "numeric":
            return number_cells(values)
        if self.kind == "date":
            moments = np.rint(np.nan_to_num(values) * MICROSECONDS_PER_DAY / 1000).astype(np.int64)
            return pa.chunked_array([pa.array(moments, pa.timestamp("ms"), mask=is_empty)])
        return pa.chunked_array([words.take(pa.array(np.nan_to_num(values).astype(int), mask=is_empty))])

    def _numbers(self, side: Table) -> Floats:
        column = column_of(side, self.source)
        if self.has_words:
            values, is_word = read_numbers(column.columns[0], column.decimal)
            return np.where(is_word, np.nan, values)
        try:
            return checked_matrix(without_unit(column, self.unit) if self.unit else column, [True])[:, 0]
        except InputError as error:
            raise in_side(side, error) from None


def number_cells(values: Floats) -> Cells:
    return pa.chunked_array([pa.array(values, pa.float64(), from_pandas=True)])


def in_side(side: Table, error: InputError) -> InputError:
    """An error about a cell names its line, which would be looked for in the main table."""
    return InputError(f"In {side.name}: {error}")
