"""What a model remembers of its training table's columns, so that new rows are read the same way."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.read.layout import Expected
from autoimb.read.numbers import (
    OTHER_MARK,
    decimal_mark,
    first_ambiguous,
    is_numeric,
    plain_numbers,
    read_numbers,
    telling,
)
from autoimb.read.sparse import POOLED, as_words
from autoimb.read.spelling import UNKNOWN, category_key, folded, label_key, listed, shown
from autoimb.read.table import Table, as_text, distinct, end_to_end, holding
from autoimb.read.typed import table_from
from autoimb.schema.dates import read_dates
from autoimb.schema.gaps import blanked
from autoimb.schema.rows import UNSEEN, UNSEEN_GAP, Rows

_CELLS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Schema:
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
    sep: str | None
    decimal: str | None
    amount: str | None = None
    """The column of `--miss-cost`."""
    encoding: str | None = None
    missing: list[str] = field(default_factory=list)
    """The values of `--missing`."""
    sentinels: list[tuple[str, float]] = field(default_factory=list)
    """Pairs of a column and a number or day that stands for a missing cell in it."""

    @property
    def described(self) -> list[str]:
        """The names of `Rows.columns`."""
        return self.numeric + self.dates + self.categorical

    def table(self, data: Any) -> Table:
        """New rows as a table that knows what stood for an empty cell in training."""
        table = table_from(data, self.expected())
        return replace(table, missing=tuple(dict.fromkeys([*self.missing, *table.missing])))

    def rows(self, table: Table) -> Rows:
        """A row is read the same way whatever stands beside it, or else the table is refused."""
        place = self._places(table := self.table(table))

        def columns(names: list[str]) -> Table:
            return blanked(table.select([place[name] for name in names]))

        def stacked(columns: list[Any], kind: type) -> Any:
            return np.array(columns, kind).reshape(len(columns), len(table)).T

        read = columns(self.numeric + [self.amount] * bool(self.amount))  # type: ignore[list-item]
        read = replace(read, decimal=table.decimal if table.decimal_named else self._mark(read))
        numbers = _all_numbers(read.select(range(len(self.numeric))))
        amount = checked_sizes(read.select([-1]), "amount") if self.amount else None
        days = [checked_days(columns([n]), o) for n, o in zip(self.dates, self.date_orders, strict=True)]
        codes = [_codes(n, columns([n]), c) for n, c in zip(self.categorical, self.categories, strict=True)]
        texts = [(as_words if POOLED.fullmatch(n) else as_text)(columns([n]).text(0)) for n in self.texts]
        dates = stacked(days, float)
        quantities = (
            dict(zip(self.numeric + self.dates, [*numbers.T, *dates.T], strict=True))
            if self.sentinels
            else {}
        )
        for name, value in self.sentinels:
            quantities[name][quantities[name] == value] = np.nan
        kinds = stacked(codes, np.int32), stacked([text.to_numpy() for text in texts], object)
        return Rows(numbers, dates, *kinds, np.ones(len(table)), amount=amount)

    def blank(self, count: int) -> Rows:
        """Rows of zeros and empty texts."""
        kinds = (self.numeric, float), (self.dates, float), (self.categorical, np.int32)
        texts = np.full((count, len(self.texts)), "", object)
        numbers, dates, codes = (np.zeros((count, len(names)), kind) for names, kind in kinds)
        return Rows(numbers, dates, codes, texts, np.ones(count))

    def gaps(self, column: int) -> Ints:
        """The codes of a categorical column that stand for an empty cell."""
        gap = hashed(self.categorical[column], [""])[0, 1]
        return np.append(np.flatnonzero(self.categories[column][:, 1] == gap), UNSEEN_GAP)

    def cells(self, table: Table) -> dict[str, Table]:
        """The columns that the model needs, each as a table of its own."""
        return {name: table.select([place]) for name, place in self._places(table).items()}

    def expected(self) -> Expected:
        return Expected(tuple(self.columns), self.named, self.decimal, self.target, self.encoding)

    def _places(self, table: Table) -> dict[str, int]:
        """Where each needed column is: by name if both tables have names, else by position."""
        needed, names = self.described + self.texts, table.names
        needed += [self.amount] if self.amount and self.amount not in needed else []
        if not self.named and set(names) == set(map(str, range(len(names)))) and table.typed:
            # A frame's own numbering of its columns, in another order.
            names = tuple(f"column_{int(name) + 1}" for name in names)
        exact = {name: i for i, name in enumerate(names)} if table.named else {}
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
        for order in (self.columns, unlabelled, [name for name in self.columns if name in found]):
            if len(order) == len(names):
                return {name: i for i, name in enumerate(order)}
        raise InputError(
            f"Columns without names are matched by position, but {table.name} has {len(names)} and the "
            f"model expects {len(unlabelled)}; give these, in order: {listed(map(shown, unlabelled))}."
        )

    def _mark(self, table: Table) -> str:
        """The decimal mark to read with. Only a cell such as 1,234 depends on it.

        Such a cell has the training table's mark, or the one that goes with another separator than the
        training table's. The other cells can contradict that reading, but never change it.
        """
        usual = self.decimal or "."
        decimals = usual + {",": ".", ";": ","}.get(str(table.sep), "") * (table.sep != self.sep)
        columns = [i for i, cells in enumerate(table.columns) if not is_numeric(cells)]
        every = end_to_end(map(table.text, columns))
        if usual == "." and not holding(every, ",").any():
            return usual

        def cite(cell: int) -> str:
            return table.cite(columns[cell // len(table)], cell % len(table))

        ambiguous = {mark: cell for mark in ".," if (cell := first_ambiguous(every, mark)) is not None}
        needs = {mark if mark in decimals else OTHER_MARK[mark]: cell for mark, cell in ambiguous.items()}
        if not needs:
            return usual
        mark, cell = needs.popitem()
        if needs or decimal_mark(every) == OTHER_MARK[mark]:
            rival = needs.popitem()[1] if needs else int(telling(every, OTHER_MARK[mark])[0].argmax())
            raise InputError(
                f"{cite(rival)}, but this model reads {mark!r} as the decimal mark. {cite(cell)}, which "
                "depends on that; write all numbers one way, or name the mark with --decimal."
            )
        return mark


def hashed(column: str, texts: list[str]) -> Ints:
    """Per text, a hash of its spelling and one of what pandas or a spreadsheet would make of it.

    A model compares these, so that it holds no name or ID in the clear.
    """
    return np.column_stack([_hashes(column, map(key, texts)) for key in (category_key, _loose)])


def _hashes(column: str, keys: Iterable[str]) -> Ints:
    digests = (blake2b(f"{column}\0{key}".encode(errors="replace"), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<i8")


def checked_numbers(column: Table) -> Floats:
    values, bad = read_numbers(column.columns[0], column.decimal)
    if bad.any():
        raise InputError(f"{column.cite(0, int(bad.argmax()))}, which is not a number; correct or empty it.")
    return values


def _all_numbers(table: Table) -> Floats:
    """Rows by columns. Short columns of one type are read many at a time."""
    numbers, by_type = np.empty((len(table), len(table.columns))), defaultdict(list)
    for i, cells in enumerate(table.columns):
        by_type[cells.type].append(i)
    step = 1 + _CELLS_AT_ONCE // max(1, len(table))
    for kind, same in by_type.items():
        for some in (same[start : start + step] for start in range(0, len(same), step)):
            cells = pa.chunked_array([chunk for i in some for chunk in table.columns[i].chunks], kind)
            values = plain_numbers(
                cells if step == 1 else pa.chunked_array([cells.combine_chunks()]), table.decimal
            )
            if values is None:
                values = np.array([checked_numbers(table.select([i])) for i in some])
            numbers[:, some] = values.reshape(len(some), len(table)).T
    return numbers


def checked_sizes(column: Table, what: str) -> Floats:
    """Weights or amounts, which every row needs."""
    values = checked_numbers(column)
    if (wrong := ~(values >= 0)).any():
        raise InputError(f"{column.cite(0, int(wrong.argmax()))}, but every row's {what} must be 0 or more.")
    return values


def checked_days(column: Table, order: str) -> Floats:
    dates = read_dates(column.columns[0], order)
    wrong = f"is not a {order} date like those in training" if order else "is not a date"
    for rows, fault in ((dates.bad, wrong), (dates.unclear, "may have the day or the month first")):
        if rows.any():
            cell = column.cite(0, int(rows.argmax()))
            raise InputError(f"{cell}, which {fault}; write dates as 2024-01-31.")
    return dates.days


def _codes(name: str, column: Table, categories: Ints) -> Ints:
    texts, rows = distinct(column.columns[0])
    exact = _hashes(name, map(category_key, texts.to_pylist()))
    codes = np.array(pc.index_in(exact, value_set=pa.array(categories[:, 0])).fill_null(UNSEEN))
    if (others := codes == UNSEEN).any():
        loose = _hashes(name, map(_loose, texts.filter(others).to_pylist()))
        unseen = np.where(loose == _hashes(name, [""])[0], UNSEEN_GAP, UNSEEN).astype(np.int32)
        codes[others] = pc.coalesce(pc.index_in(loose, value_set=pa.array(categories[:, 1])), unseen)
    return codes[rows]


def _loose(text: str) -> str:
    """pandas and spreadsheets turn 01 into 1 and None into a gap."""
    key = label_key(text)
    return "" if key in UNKNOWN or key == "none" else key
