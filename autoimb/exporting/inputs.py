"""The export's side of `Schema.rows`: from input columns to numbers, days and known values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from autoimb.arrays import Floats, Ints
from autoimb.blocks.target_encoding import Variable, values_of
from autoimb.errors import InputError
from autoimb.exporting.calendar import date_parts, days_since_1970
from autoimb.exporting.engine import Engine, Matrix
from autoimb.exporting.spellings import category_spellings
from autoimb.features.keys import keys_of
from autoimb.read.numbers import read_numbers
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.schema.gaps import CALENDAR_ENDS, SORTED_NINES, blank_calendar_ends, blank_nines
from autoimb.schema.rows import UNSEEN, UNSEEN_GAP, Rows
from autoimb.schema.schema import Schema

_NO_KEY = np.array([2**63], np.uint64)
"""Above every hash."""
_SPLITTER = 2.0**29 + 1
"""With it, Veltkamp's splitting leaves the 24 bits of single precision, which SQLite lacks."""


@dataclass(frozen=True, kw_only=True)
class Values:
    """The different values of a variable, or of a pair. Each has a place, and so have all unknown ones."""

    place: Matrix
    keys: Ints
    """Per place, the hash by which the model knows the value."""
    of_rows: Ints
    """The place of each row of the table."""


class Inputs:
    def __init__(self, engine: Engine, schema: Schema, table: Table, rows: Rows, used: Collection[str]):
        self.engine = engine
        self._schema = schema
        self._table = table
        self._rows = rows
        self._used = [name for name in schema.described if name in used]
        self._numeric = [name for name in schema.numeric if name in used]
        self._dates = [name for name in schema.dates if name in used]
        self._values: dict[tuple[tuple[str, ...], ...], Values] = {}

    def quantities(self, names: Sequence[str]) -> Matrix:
        """Numbers, and dates in days."""
        return self.engine.stack(self._quantities[name] for name in names)

    def date_part(self, name: str, part: str) -> Matrix:
        return self._date_parts[part].take([self._dates.index(name)])

    def zeros(self) -> Matrix:
        """A column of them. It takes its length from any input."""
        name = self._used[0]
        column = self.values([[name]]).place if name in self._schema.categorical else self.quantities([name])
        return (column > 0).choose(0, 0)

    def amount(self) -> Matrix:
        """It has no sentinels, even where its column is a feature too."""
        amount = self.engine.numbers([str(self._schema.amount)])
        is_gap = amount.apply("IsNaN") | self.engine.is_among(amount, [self._missing_numbers])
        self.engine.refuse(is_gap | (amount < 0), "an amount is missing or negative")
        return amount

    def values(self, variables: Sequence[Variable]) -> Values:
        key = tuple(map(tuple, variables))
        if key not in self._values:
            if len(variables) > 1:
                self._values[key] = self._pair(variables)
            elif variables[0][0] in self._schema.categorical:
                self._values[key] = self._category(variables[0][0])
            else:
                self._values[key] = self._coded_number(variables[0])
        return self._values[key]

    def require_known(self, values: Values, keys: Ints, name: str) -> None:
        """`keys` are all that the model knows."""
        self._refuse_lacking(int(np.isin(keys, values.keys, invert=True).sum()), name)

    def _refuse_lacking(self, count: int, name: str) -> None:
        if count:
            raise InputError(
                f"The model knows values of {shown(name)} that are not in {self._table.name} ({count:,} or "
                "more). It keeps only their hashes, so export it with the whole table that it was trained on."
            )

    @cached_property
    def _quantities(self) -> dict[str, Matrix]:
        numbers = self._blanked_numbers().split() if self._numeric else []
        days = self._blanked_days().split() if self._dates else []
        return dict(zip(self._numeric + self._dates, numbers + days, strict=True))

    @cached_property
    def _date_parts(self) -> dict[str, Matrix]:
        return date_parts(self.quantities(self._dates))

    @cached_property
    def _missing_numbers(self) -> Floats:
        numbers, _ = read_numbers(pa.chunked_array([list(self._table.missing)], pa.string()), ".")
        return numbers[~np.isnan(numbers)]

    def _blanked_numbers(self) -> Matrix:
        numbers = self.engine.numbers(self._numeric)
        nines = np.r_[-SORTED_NINES, SORTED_NINES]
        tried = np.tile(nines[:, None], len(self._numeric))
        blank_nines(tried, self._gap_limits(self._numeric))
        gaps = [
            np.r_[self._sentinels(name), self._missing_numbers, nines[np.isnan(left)]]
            for name, left in zip(self._numeric, tried.T, strict=True)
        ]
        return self.engine.is_among(numbers, gaps).choose(np.nan, numbers)

    def _blanked_days(self) -> Matrix:
        days = days_since_1970(self.engine.dates(self._dates))
        tried = np.tile(CALENDAR_ENDS[:, None], len(self._dates))
        blank_calendar_ends(tried, self._gap_limits(self._dates))
        ends = [CALENDAR_ENDS[np.isnan(left)] for left in tried.T]
        is_end = self.engine.is_among(days.apply("Floor"), ends)
        is_sentinel = self.engine.is_among(days, [self._sentinels(name) for name in self._dates])
        return (is_end | is_sentinel).choose(np.nan, days)

    def _sentinels(self, name: str) -> Floats:
        return np.array([value for column, value in self._schema.sentinels if column == name], float)

    def _gap_limits(self, names: list[str]) -> Floats:
        if self._schema.gap_limits is None:
            return np.tile([-np.inf, np.inf], (len(names), 1))
        limits = dict(zip(self._schema.numeric + self._schema.dates, self._schema.gap_limits, strict=True))
        return np.array([limits[name] for name in names])

    def _category(self, name: str) -> Values:
        """The places are the codes, counted from the lowest."""
        categories = self._schema.categories[self._schema.categorical.index(name)]
        codes = category_spellings(name, self._schema.cells(self._table)[name], categories)
        self._refuse_lacking(len(set(range(len(categories))) - set(codes.values())), name)
        places = {text: code - UNSEEN_GAP for text, code in codes.items()}
        return Values(
            place=self.engine.category(name, places, UNSEEN - UNSEEN_GAP),
            keys=keys_of([np.arange(UNSEEN_GAP, len(categories))]),
            of_rows=self._rows.column(name) - UNSEEN_GAP,
        )

    def _coded_number(self, variable: Variable) -> Values:
        """The first place is for unknown numbers, and the last for a gap."""
        if len(variable) > 1:
            x = self.date_part(*variable).apply("Floor")
        else:
            x = _fractions_rounded(self.quantities(variable))
        cells = np.array(values_of(variable, self._rows), float)
        is_fraction = cells != np.floor(cells)
        cells[is_fraction] = cells[is_fraction].astype(np.float32)
        known = np.unique(cells[~np.isnan(cells)])
        return Values(
            place=x.apply("IsNaN").choose(len(known) + 1, self.engine.find(x, known)),
            keys=np.r_[_NO_KEY, keys_of([np.r_[known, np.nan]])],
            of_rows=known.searchsorted(cells) + 1,
        )

    def _pair(self, variables: Sequence[Variable]) -> Values:
        first, second = (self.values([variable]) for variable in variables)
        size = len(second.keys)
        joint = first.of_rows.astype(np.int64) * size + second.of_rows
        known, examples, of_rows = np.unique(joint, return_index=True, return_inverse=True)
        keys = keys_of([values_of(variable, self._rows)[examples] for variable in variables])
        return Values(
            place=self.engine.find(first.place * size + second.place, known.astype(float)),
            keys=np.r_[_NO_KEY, keys],
            of_rows=of_rows + 1,
        )


def _fractions_rounded(x: Matrix) -> Matrix:
    """To single precision, as `keys_of` has them."""
    is_fraction = x > x.apply("Floor")
    fraction = is_fraction.choose(x, 0)
    split = fraction * _SPLITTER
    return is_fraction.choose(split - (split - fraction), x)
