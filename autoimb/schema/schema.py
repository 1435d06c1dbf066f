"""What a model remembers of its training table's columns, so that new rows are read the same way."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.read.layout import Expected
from autoimb.read.sparse import POOLED, as_words
from autoimb.read.table import Table
from autoimb.read.typed import table_from
from autoimb.schema.added import with_own_names
from autoimb.schema.categories import category_codes, hashed
from autoimb.schema.cells import checked_days, checked_decimal_mark, checked_matrix, checked_sizes
from autoimb.schema.gaps import blank_calendar_ends, blank_nines, blanked, date_limits, number_limits
from autoimb.schema.joins import Join, JoinedTable
from autoimb.schema.matching import match_columns
from autoimb.schema.naming import names_an_entity
from autoimb.schema.rows import UNSEEN_GAP, Names, Rows
from autoimb.schema.typos import without_typos
from autoimb.schema.units import without_unit


@dataclass(frozen=True, kw_only=True)
class Schema:
    """Model files store the fields by name, so none may be renamed."""

    numeric: list[str]
    dates: list[str]
    categorical: list[str]
    texts: list[str]
    date_orders: list[str]
    """Per date column: `day-first`, `month-first`, or empty if the training table did not tell."""
    categories: list[Ints]
    """Per categorical column, the `hashed` categories in order of first appearance."""
    columns: list[str]
    """All of the training table's columns, used or not."""
    target: str | None
    """None if the labels came apart from the table."""
    named: bool
    """Whether the training table had names for its columns."""
    sep: str | None
    decimal: str | None
    amount: str | None = None
    """The column of `--miss-cost`."""
    encoding: str | None = None
    missing: list[str] = field(default_factory=list)
    """The values of `--missing`."""
    sentinels: list[tuple[str, float]] = field(default_factory=list)
    """Pairs of a column and a number or day that stands for a missing cell in it."""
    gap_limits: Floats | None = None
    """Per number and date, a low and a high limit. At or beyond them, a well-known sentinel such as -999 is a
    missing cell, though training had none. None in a model of an older format, which reads it as a value."""
    flags: list[str] = field(default_factory=list)
    """The numeric columns of zeros and ones, in which yes is read as 1 and no as 0."""
    units: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a column and the unit that its numbers were written with."""
    typos: list[tuple[str, int]] = field(default_factory=list)
    """Pairs of a column of dates and the hash of a cell in it that was no date, and is read as missing."""
    time_orders: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a column that may be the time of the rows without being a feature, and its order of dates."""
    joins: Sequence[Join] = ()
    """The side tables, whose columns are among those above."""

    @cached_property
    def joined(self) -> set[str]:
        """The columns that come from side tables."""
        return {name for join in self.joins for name in join.record.columns}

    @property
    def borrowed(self) -> set[str]:
        """The joined columns that only restate a key or a past, to which history can add nothing."""
        names = [name for join in self.joins if not join.describes_row for name in join.record.columns]
        return {name for name in names if not names_an_entity(name)}

    @cached_property
    def names(self) -> Names:
        """Of the columns that the model reads."""
        return Names(numbers=self.numeric, dates=self.dates, categories=self.categorical, texts=self.texts)

    @property
    def orders(self) -> dict[str, str]:
        """By column, whether the day or the month comes first."""
        return dict(self.time_orders) | dict(zip(self.dates, self.date_orders, strict=True))

    @property
    def described(self) -> list[str]:
        """The names of `Rows.columns`."""
        return self.numeric + self.dates + self.categorical

    def for_new_rows(self, rows: Rows, as_told: Collection[str]) -> Self:
        """With the `gap_limits` and `flags` of the training `rows`. Columns `as_told` keep every value."""
        limits = [*map(number_limits, rows.numbers.T), *map(date_limits, rows.dates.T)]
        for i, name in enumerate(self.numeric + self.dates):
            if name in as_told:
                limits[i] = (-np.inf, np.inf)
        binary = np.all((rows.numbers == 0) | (rows.numbers == 1) | np.isnan(rows.numbers), axis=0)
        flags = [self.numeric[i] for i in np.flatnonzero(binary)]
        return replace(self, gap_limits=np.reshape(limits, (-1, 2)), flags=flags)

    def table(self, data: Any) -> Table:
        """New rows as a table that knows what stood for an empty cell in training, with its joins."""
        if isinstance(data, JoinedTable):
            return data
        table = with_own_names(table_from(data, self.expected()), self.columns)
        table = replace(table, missing=tuple(dict.fromkeys([*self.missing, *table.missing])))
        return self._with_joins(table) if self.joins else table

    def _with_joins(self, table: Table) -> JoinedTable:
        needed = [*self._needed, *(name for join in self.joins for name in join.inputs)]
        own = [name for name in dict.fromkeys(needed) if name not in self.joined]
        wide = JoinedTable.of(table, match_columns(table, own, self.expected()))
        for join in self.joins:
            wide = wide.with_join(join)
        return wide

    def rows(self, table: Table) -> Rows:
        """A row is read the same way whatever stands beside it, or else the table is refused."""
        table = self.table(table)
        places = self._places(table)

        def column(name: str) -> Table:
            return self.bare(name, table.select([places[name]]))

        numbers, amount = self._numbers_and_amount(table, places)
        days = []
        for name, order in zip(self.dates, self.date_orders, strict=True):
            days.append(checked_days(column(name), order))
        codes = []
        for name, categories in zip(self.categorical, self.categories, strict=True):
            codes.append(category_codes(name, column(name).columns[0], categories))
        texts = []
        for name in self.texts:
            cells = column(name).text(0)
            if POOLED.fullmatch(name):
                cells = as_words(cells)
            texts.append(cells.to_numpy())

        dates = _stacked(days, len(table), float)
        self._blank_sentinels(numbers, dates)
        return Rows(
            names=self.names,
            numbers=numbers,
            dates=dates,
            categories=_stacked(codes, len(table), np.int32),
            texts=_stacked(texts, len(table), object),
            weight=np.ones(len(table)),
            amount=amount,
        )

    def bare(self, name: str, column: Table) -> Table:
        """New cells of a training column, without its unit, its typos and the values of `--missing`."""
        column = blanked(column)
        if unit := self._unit_by_name.get(name):
            # Converted times need the decimal mark before the other cells have been checked against it.
            decimal = column.decimal if column.decimal_named else self.decimal
            return replace(without_unit(replace(column, decimal=decimal), unit), decimal=column.decimal)
        hashes = [typo for own, typo in self.typos if own == name]
        return without_typos(column, hashes) if hashes else column

    @cached_property
    def _unit_by_name(self) -> dict[str, str]:
        return dict(self.units)

    def blank(self, count: int) -> Rows:
        """Rows of zeros and empty texts."""
        return Rows(
            names=self.names,
            numbers=np.zeros((count, len(self.numeric))),
            dates=np.zeros((count, len(self.dates))),
            categories=np.zeros((count, len(self.categorical)), np.int32),
            texts=np.full((count, len(self.texts)), "", object),
            weight=np.ones(count),
        )

    def gaps(self, column: int) -> Ints:
        """The codes of a categorical column that stand for an empty cell."""
        _, loose_gap = hashed(self.categorical[column], [""])[0]
        _, loose = self.categories[column].T
        return np.append(np.flatnonzero(loose == loose_gap), UNSEEN_GAP)

    def cells(self, table: Table) -> dict[str, Table]:
        """The columns that the model needs, each as a table of its own."""
        return {name: table.select([place]) for name, place in self._places(table).items()}

    def label_column(self, table: Table, target: str | None) -> str | None:
        """The table's name for it. Without a header, it is the one at the place that it had in training."""
        if table.named:
            return table.lookup(target)
        if target in self.columns and len(table.names) == len(self.columns):
            return table.names[self.columns.index(target)]
        return None

    def expected(self) -> Expected:
        return Expected(
            names=tuple(name for name in self.columns if name not in self.joined),
            named=self.named,
            decimal=self.decimal,
            target=self.target,
            encoding=self.encoding,
        )

    @property
    def _needed(self) -> list[str]:
        features = self.names.all
        return [*features, self.amount] if self.amount and self.amount not in features else features

    def _places(self, table: Table) -> dict[str, int]:
        return match_columns(table, self._needed, self.expected())

    def _numbers_and_amount(self, table: Table, places: dict[str, int]) -> tuple[Floats, Floats | None]:
        """They are read together, since they share a decimal mark."""
        names = [*self.numeric, self.amount] if self.amount else self.numeric
        columns = blanked(table.select([places[name] for name in names]))
        if self.units:
            bare = [self.bare(name, columns.select([i])).columns[0] for i, name in enumerate(names)]
            columns = replace(columns, columns=tuple(bare))
        if not table.decimal_named:
            mark = checked_decimal_mark(columns, training_mark=self.decimal or ".", training_sep=self.sep)
            columns = replace(columns, decimal=mark)
        flags = set(self.flags)
        is_flag = [name in flags for name in self.numeric]
        numbers = checked_matrix(columns.select(range(len(self.numeric))), is_flag)
        amount = checked_sizes(columns.select([-1]), "amount") if self.amount else None
        return numbers, amount

    def _blank_sentinels(self, numbers: Floats, dates: Floats) -> None:
        """In place."""
        if self.sentinels:
            quantities = dict(zip(self.numeric + self.dates, [*numbers.T, *dates.T], strict=True))
            for name, sentinel in self.sentinels:
                values = quantities[name]
                values[values == sentinel] = np.nan
        if self.gap_limits is not None:
            blank_nines(numbers, self.gap_limits[: len(self.numeric)])
            blank_calendar_ends(dates, self.gap_limits[len(self.numeric) :])


def _stacked(columns: list[Any], length: int, dtype: type) -> Any:
    """Rows by columns, even if there are no columns."""
    return np.array(columns, dtype).reshape(len(columns), length).T
