"""What a model remembers of its training table's columns, so that new rows are read the same way."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.data.dates import read_dates
from autoimb.data.features import Features
from autoimb.data.layout import Expected
from autoimb.data.numbers import read_numbers
from autoimb.data.spelling import UNKNOWN, category_key, folded, label_key, listed, shown
from autoimb.data.table import Cells, Table, distinct
from autoimb.errors import InputError


@dataclass(frozen=True)
class Schema:
    numeric: list[str]
    categorical: list[str]
    categories: list[list[str]]
    """Per categorical column, in order of first appearance. A missing cell is the category ''."""
    dates: dict[str, str]
    """The numeric columns that hold dates, as days since 1970, each with its order of day and month."""
    columns: list[str]
    """All of the training table's columns, used or not."""
    target: str | None
    """None if the labels came apart from the table."""
    named: bool
    decimal: str | None

    def features(self, table: Table, rows: Ints | None = None) -> Features:
        """Of the given rows, or of all."""
        where = self.locate(table)
        size = len(table if rows is None else rows)
        numbers = np.empty((size, len(self.numeric)))
        codes = np.empty((size, len(self.categorical)), np.int32)

        def column(name: str) -> Table:
            one = table.select([where[name]])
            return one if rows is None else one.take(rows)

        for i, name in enumerate(self.numeric):
            one = column(name)
            numbers[:, i] = (
                checked_days(one, self.dates[name]) if name in self.dates else checked_numbers(one)
            )
        for i, name in enumerate(self.categorical):
            codes[:, i] = _codes(column(name).columns[0], self.categories[i])
        return Features(numbers, codes)

    def locate(self, table: Table) -> dict[str, int]:
        """Where each needed column is: by name if both tables have names, else by position."""
        needed = self.numeric + self.categorical
        exact = {name: i for i, name in enumerate(table.names)} if table.named else {}
        own = set(self.columns)
        loose = {folded(name): i for name, i in exact.items() if name not in own}
        found = {name: exact.get(name, loose.get(folded(name), -1)) for name in needed}
        missing = [name for name in needed if found[name] < 0]
        if not missing:
            return found
        if table.named and (self.named or len(missing) < len(needed)):
            raise InputError(
                f"The model needs the column{'s' * (len(missing) > 1)} {listed(map(shown, missing))}, "
                f"which {table.name} lacks; add or rename {'them' if len(missing) > 1 else 'it'}."
            )
        unlabelled = [name for name in self.columns if name != self.target]
        for names in (self.columns, unlabelled, [name for name in self.columns if name in found]):
            if len(names) == len(table.names):
                return {name: i for i, name in enumerate(names)}
        raise InputError(
            f"Columns without names are matched by position, but {table.name} has {len(table.names)} and the "
            f"model expects {len(unlabelled)}; give these, in order: {listed(map(shown, unlabelled))}."
        )

    def expected(self) -> Expected:
        return Expected(tuple(self.columns), self.named, self.decimal)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return cls(**values)


def checked_numbers(column: Table) -> Floats:
    values, bad = read_numbers(column.columns[0], column.decimal)
    if bad.any():
        raise InputError(f"{column.cite(0, int(bad.argmax()))}, which is not a number; correct or empty it.")
    return values


def checked_days(column: Table, order: str = "") -> Floats:
    dates = read_dates(column.columns[0], order)
    for rows, fault in ((dates.bad, "is not a date"), (dates.unclear, "may have the day or the month first")):
        if rows.any():
            raise InputError(
                f"{column.cite(0, int(rows.argmax()))}, which {fault}; write dates as 2024-01-31."
            )
    return dates.days


def _codes(cells: Cells, categories: list[str]) -> Ints:
    texts, rows = distinct(cells)
    exact = {category_key(category): code for code, category in enumerate(categories)}
    keys = [category_key(text) for text in texts.to_pylist()]
    codes = [exact.get(key, -1) for key in keys]
    if -1 in codes:
        # pandas and spreadsheets turn 01 into 1 and None into a gap.
        loose = {_loose(category): code for code, category in reversed(list(enumerate(categories)))}
        codes = [
            loose.get(_loose(key), -1) if code < 0 else code for key, code in zip(keys, codes, strict=True)
        ]
    return np.array(codes, np.int32)[rows]


def _loose(text: str) -> str:
    key = label_key(text)
    return "" if key in UNKNOWN or key == "none" else key
