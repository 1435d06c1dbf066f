"""What a model remembers of its training table's columns, so that new rows are read the same way."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Self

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
from autoimb.schema.added import with_own_names
from autoimb.schema.dates import read_dates
from autoimb.schema.gaps import blank_calendar_ends, blank_nines, blanked, date_limits, number_limits
from autoimb.schema.rows import UNSEEN, UNSEEN_GAP, Names, Rows

_CELLS_AT_ONCE = 20_000
_YES_WORDS = ["yes", "true"]
_NO_WORDS = ["no", "false"]
_YES = ["yes", "y", "t", "1"]
_NO = ["no", "n", "f", "0"]
"""As `label_key` spells them, which makes 1 of true and 0 of false."""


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
    gap_limits: Floats | None = None
    """Per number and date, a low and a high. From there on, a well-known stand-in such as -999 is a missing
    cell, though training had none. A model of an older format reads it as a value."""
    flags: list[str] = field(default_factory=list)
    """The numeric columns of zeros and ones, in which yes and no are those."""

    @cached_property
    def names(self) -> Names:
        """Of the columns that the model reads."""
        return Names(numbers=self.numeric, dates=self.dates, categories=self.categorical, texts=self.texts)

    @property
    def described(self) -> list[str]:
        """The names of `Rows.columns`."""
        return self.numeric + self.dates + self.categorical

    def for_new_rows(self, rows: Rows, as_told: Collection[str]) -> Self:
        """With what the training `rows` say of cells that they lack. Columns `as_told` keep every value."""
        limits = [*map(number_limits, rows.numbers.T), *map(date_limits, rows.dates.T)]
        for i, name in enumerate(self.numeric + self.dates):
            if name in as_told:
                limits[i] = (-np.inf, np.inf)
        binary = np.all((rows.numbers == 0) | (rows.numbers == 1) | np.isnan(rows.numbers), axis=0)
        flags = [self.numeric[i] for i in np.flatnonzero(binary)]
        return replace(self, gap_limits=np.reshape(limits, (-1, 2)), flags=flags)

    def table(self, data: Any) -> Table:
        """New rows as a table that knows what stood for an empty cell in training."""
        table = with_own_names(table_from(data, self.expected()), self.columns)
        return replace(table, missing=tuple(dict.fromkeys([*self.missing, *table.missing])))

    def rows(self, table: Table) -> Rows:
        """A row is read the same way whatever stands beside it, or else the table is refused."""
        place = self._places(table := self.table(table))

        def columns(names: list[str]) -> Table:
            return blanked(table.select([place[name] for name in names]))

        def stacked(columns: list[Any], kind: type) -> Any:
            return np.array(columns, kind).reshape(len(columns), len(table)).T

        read = columns([*self.numeric, self.amount] if self.amount else self.numeric)
        read = replace(read, decimal=table.decimal if table.decimal_named else self._mark(read))
        flags = set(self.flags)
        numbers = _all_numbers(read.select(range(len(self.numeric))), [n in flags for n in self.numeric])
        amount = checked_sizes(read.select([-1]), "amount") if self.amount else None
        days = [checked_days(columns([n]), o) for n, o in zip(self.dates, self.date_orders, strict=True)]
        codes = [_codes(n, columns([n]), c) for n, c in zip(self.categorical, self.categories, strict=True)]
        texts = [(as_words if POOLED.fullmatch(n) else as_text)(columns([n]).text(0)) for n in self.texts]
        dates = stacked(days, float)
        self._blank_sentinels(numbers, dates)
        return Rows(
            names=self.names,
            numbers=numbers,
            dates=dates,
            categories=stacked(codes, np.int32),
            texts=stacked([text.to_numpy() for text in texts], object),
            weight=np.ones(len(table)),
            amount=amount,
        )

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
        gap = hashed(self.categorical[column], [""])[0, 1]
        return np.append(np.flatnonzero(self.categories[column][:, 1] == gap), UNSEEN_GAP)

    def cells(self, table: Table) -> dict[str, Table]:
        """The columns that the model needs, each as a table of its own."""
        return {name: table.select([place]) for name, place in self._places(table).items()}

    def expected(self) -> Expected:
        return Expected(tuple(self.columns), self.named, self.decimal, self.target, self.encoding)

    def _blank_sentinels(self, numbers: Floats, dates: Floats) -> None:
        if self.sentinels:
            quantities = dict(zip(self.numeric + self.dates, [*numbers.T, *dates.T], strict=True))
            for name, value in self.sentinels:
                quantities[name][quantities[name] == value] = np.nan
        if self.gap_limits is not None:
            blank_nines(numbers, self.gap_limits[: len(self.numeric)])
            blank_calendar_ends(dates, self.gap_limits[len(self.numeric) :])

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


def _checked_flags(column: Table) -> Floats:
    texts, rows = distinct(column.columns[0])
    digits = dict.fromkeys(_YES, "1") | dict.fromkeys(_NO, "0")
    spelt = pa.array([digits.get(label_key(text), text) for text in texts.to_pylist()], pa.string())
    return checked_numbers(replace(column, columns=(pa.chunked_array([spelt.take(rows)]),)))


def _all_numbers(table: Table, is_flag: list[bool]) -> Floats:
    """Rows by columns. Short columns of one type are read many at a time."""
    numbers, by_type = np.empty((len(table), len(table.columns))), defaultdict(list)
    for i, cells in enumerate(table.columns):
        by_type[cells.type].append(i)
    step = 1 + _CELLS_AT_ONCE // max(1, len(table))

    def read_alone(i: int) -> Floats:
        column = table.select([i])
        if is_flag[i] and read_numbers(column.columns[0], column.decimal)[1].any():
            return _checked_flags(column)
        return checked_numbers(column)

    for kind, same in by_type.items():
        for some in (same[start : start + step] for start in range(0, len(same), step)):
            cells = pa.chunked_array([chunk for i in some for chunk in table.columns[i].chunks], kind)
            values = plain_numbers(
                cells if step == 1 else pa.chunked_array([cells.combine_chunks()]), table.decimal
            )
            if values is None:
                values = np.array([read_alone(i) for i in some])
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
    if (others := codes == UNSEEN).any():
        codes[others] = _truth_codes(name, texts.filter(others).to_pylist(), categories)
    return codes[rows]


def _truth_codes(name: str, texts: list[str], categories: Ints) -> list[int]:
    """Per unseen text, the code of the training column's yes or no if it is another spelling of that."""
    exact, loose = categories.T
    yes, no, gap = (np.flatnonzero(np.isin(loose, _hashes(name, keys))) for keys in (_YES, _NO, [""]))
    if len(yes) + len(no) + len(gap) == len(categories):
        key, yes_keys, no_keys = label_key, _YES, _NO
        # In a tick box, no is an empty cell.
        no = no if len(no) else gap
    else:
        # Beside other categories, a letter or a digit may mean anything.
        key, yes_keys, no_keys = category_key, _YES_WORDS, _NO_WORDS
        yes, no = (np.flatnonzero(np.isin(exact, _hashes(name, keys))) for keys in (yes_keys, no_keys))
    if not (len(yes) and len(no)):
        return [UNSEEN] * len(texts)
    meanings = dict.fromkeys(yes_keys, int(yes[0])) | dict.fromkeys(no_keys, int(no[0]))
    return [meanings.get(key(text), UNSEEN) for text in texts]


def _loose(text: str) -> str:
    """pandas and spreadsheets turn 01 into 1 and None into a gap."""
    key = label_key(text)
    return "" if key in UNKNOWN or key == "none" else key
