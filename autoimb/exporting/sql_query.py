"""The engine that writes SQL. A gap is NULL."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from autoimb.arrays import Floats
from autoimb.exporting import sql_text
from autoimb.exporting.engine import Curve, DateFields, Engine, Matrix
from autoimb.exporting.scorers import SCORERS
from autoimb.exporting.sql_steps import Expression, slot
from autoimb.exporting.sql_text import double, number, text, texts
from autoimb.schema.categories import NO_KEYS, YES_KEYS

_OPERATORS = {
    "Add": "({0} + {1})",
    "Sub": "({0} - {1})",
    "Mul": "({0} * {1})",
    "Div": "({0} / {1})",
    "Neg": "(- {0})",
    "Abs": "ABS({0})",
    "Exp": "EXP({0})",
    "Log": "LN({0})",
    "Floor": "FLOOR({0})",
    # The sum has no bits left for a fraction. SQLite's ROUND would not take a half to the even side.
    "Round": "({0} + 6755399441055744.0 - 6755399441055744.0)",
    "Less": "({0} < {1})",
    "Greater": "({0} > {1})",
    "GreaterOrEqual": "({0} >= {1})",
    "Or": "({0} OR {1})",
    "IsNaN": "({0} IS NULL)",
    "Where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "Clip": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
}
_TINY = 1e-290
"""A smaller number is read as 0, since a product that underflows is an error in PostgreSQL."""
_X = slot(0)


class Query(Engine):
    """A column of a `Matrix` is an `Expression`. Equal ones are made only once."""

    scorers = SCORERS
    advice = (
        "for SQL, tune with --classifiers scorecard, or --classifiers logistic --methods none; or use .onnx"
    )

    def __init__(self, flags: Collection[str], gaps: Sequence[str]):
        self._flags = flags
        self._gaps = gaps
        self._made: dict[Any, Expression] = {}
        self._faults: list[Expression] = []

    def expression(self, template: str, *parts: Expression, depth: int = 1) -> Expression:
        return self._made.setdefault((template, parts), Expression(template, parts, depth))

    def is_refused(self) -> Expression:
        faults = list(dict.fromkeys(self._faults))
        terms = [f"CASE WHEN {slot(place)} THEN 1 ELSE 0 END" for place in range(len(faults))]
        return self.expression(f"({sql_text.total(terms)} > 0)", *faults, depth=3)

    def guarded(self, value: Expression) -> Expression:
        """NULL in a row that is refused."""
        return self.expression(f"CASE WHEN NOT {_X} THEN {slot(1)} END", self.is_refused(), value)

    def respelt(self, name: str, spellings: Mapping[str, str]) -> Expression:
        """An input column as text, in which each of the `spellings` has become its value."""
        by_value = defaultdict(list)
        for spelling, value in spellings.items():
            if spelling != value:
                by_value[value].append(spelling)
        if not by_value:
            return self._text(name)
        cases = [f"WHEN {_X} IN ({texts(own)}) THEN {text(value)}" for value, own in by_value.items()]
        return self.expression("\n      ".join(["CASE", *cases, f"ELSE {_X} END"]), self._text(name))

    def numbers(self, names: Sequence[str]) -> Matrix:
        numbers = []
        faults = []
        for name in names:
            word = f"LOWER(TRIM(CAST({cell(name)} AS TEXT)))"
            is_gap = f"{word} IN ({texts(self._gaps)})"
            # SQLite would read any other text as 0, and an accountant's 12- as 12.
            is_numeral = f"(LTRIM({word}, '0123456789.+-e') = '' AND RTRIM({word}, '-') = {word})"
            if name in self._flags:
                # PostgreSQL has no cast from a truth value to a double.
                is_yes = f"{word} IN ({texts([*YES_KEYS, 'true'])})"
                is_no = f"{word} IN ({texts([*NO_KEYS, 'false'])})"
                read = f"WHEN {is_yes} THEN 1.0 WHEN {is_no} THEN 0.0 WHEN {is_numeral} THEN {double(word)}"
                is_read = f"{is_numeral} OR {is_yes} OR {is_no} OR {is_gap}"
            else:
                read = f"WHEN {is_numeral} THEN {double(cell(name))}"
                is_read = f"{is_numeral} OR {is_gap}"
            value = self.expression(f"CASE WHEN {is_gap} THEN NULL {read} END")
            numbers.append(self.expression(f"CASE WHEN ABS({_X}) < {_TINY} THEN 0.0 ELSE {_X} END", value))
            faults.append(f"CASE WHEN NOT ({is_read}) THEN 1 ELSE 0 END")
        self._faults.append(self.expression(f"({sql_text.total(faults)} > 0)"))
        return Matrix(self, tuple(numbers))

    def category(self, name: str, places: Mapping[str, int], otherwise: int) -> Matrix:
        template = sql_text.by_text(_X, places, otherwise)
        return Matrix(self, (self.expression(template, self._text(name), depth=5),))

    def dates(self, names: Sequence[str]) -> DateFields:
        fields = zip(*map(self._date_fields, names), strict=True)
        year, month, day, seconds = (Matrix(self, tuple(own)) for own in fields)
        return DateFields(year=year, month=month, day=day, seconds=seconds)

    def apply(self, operator: str, *arguments: Any) -> Matrix:
        each = [own.columns if isinstance(own, Matrix) else np.ravel(own).tolist() for own in arguments]
        columns = []
        for place in range(max(map(len, each))):
            parts: list[Expression] = []
            spelt = []
            for own in each:
                argument = own[place if len(own) > 1 else 0]
                if isinstance(argument, Expression):
                    spelt.append(slot(len(parts)))
                    parts.append(argument)
                else:
                    spelt.append(number(argument))
            columns.append(self.expression(_OPERATORS[operator].format(*spelt), *parts))
        return Matrix(self, tuple(columns))

    def product(self, x: Matrix, weights: Floats) -> Matrix:
        columns = []
        for own in weights.T:
            used = np.flatnonzero(own)
            factors = ["" if weight == 1 else f" * {number(weight)}" for weight in own[used]]
            terms = [slot(place) + factor for place, factor in enumerate(factors)]
            # PostgreSQL would keep a sum of constants in decimal arithmetic, which is slow.
            columns.append(self.expression(double(sql_text.total(terms)), *x.take(used).columns, depth=3))
        return Matrix(self, tuple(columns))

    def is_among(self, x: Matrix, values: Sequence[Floats]) -> Matrix:
        lists = [", ".join(map(number, np.unique(own))) or "NULL" for own in values]
        return self._each(x, [f"({_X} IN ({listed}))" for listed in lists])

    def find(self, column: Matrix, keys: Floats) -> Matrix:
        cases = [(key, place) for place, key in enumerate(keys.tolist(), 1)]
        return self._each(column, [sql_text.by_number(_X, cases, 0)], depth=4)

    def look_up(self, places: Matrix, tables: Sequence[Floats]) -> Matrix:
        templates = []
        for table in tables:
            values, counts = np.unique(table, return_counts=True)
            usual = values[counts.argmax()]
            cases = [(place, value) for place, value in enumerate(table.tolist()) if value != usual]
            templates.append(sql_text.by_number(_X, cases, usual))
        return self._each(places, templates, depth=4)

    def curves(self, x: Matrix, curves: Sequence[Curve]) -> Matrix:
        return self._each(x, list(map(_curve, curves)), depth=2)

    def refuse(self, wrong: Matrix, reason: str) -> None:
        self._faults += wrong.columns

    def _text(self, name: str) -> Expression:
        return self.expression(f"COALESCE(CAST({cell(name)} AS TEXT), '')")

    def _each(self, x: Matrix, templates: Sequence[str], depth: int = 1) -> Matrix:
        pairs = zip(templates, x.columns, strict=True)
        return Matrix(self, tuple(self.expression(template, own, depth=depth) for template, own in pairs))

    def _date_fields(self, name: str) -> tuple[Expression, ...]:
        """The two databases share no function of dates, but both give a date as ISO 8601 text."""
        spelt = f"TRIM(CAST({cell(name)} AS TEXT))"
        written = self.expression(f"CASE WHEN LOWER({spelt}) NOT IN ({texts(self._gaps)}) THEN {spelt} END")
        zeroed = _X
        for digit in "123456789":
            zeroed = f"REPLACE({zeroed}, '{digit}', '0')"
        shape = self.expression(zeroed, written, depth=9)
        is_date = self.expression(_is_iso_date(_X, slot(1)), written, shape, depth=3)
        self._faults.append(self.expression(f"(NOT {_X})", is_date))

        date = self.expression(f"CASE WHEN {_X} THEN {slot(1)} END", is_date, written)
        zone = self.expression(_zone(_X), date, depth=2)
        before_zone = f"SUBSTR({_X}, 1, LENGTH({_X}) - LENGTH({slot(1)}))"
        second = double(f"'0' || SUBSTR({before_zone}, 18)")
        offset = f"{_digits(slot(1), 2, 2)} * 3600 + {_digits(slot(1), 5, 2)} * 60"
        sign = f"CASE SUBSTR({slot(1)}, 1, 1) WHEN '-' THEN -1 ELSE 1 END"
        seconds = (
            f"({_digits(_X, 12, 2)} * 3600 + {_digits(_X, 15, 2)} * 60 + {second} - {sign} * ({offset}))"
        )
        return (
            self.expression(_digits(_X, 1, 4), date, depth=2),
            self.expression(_digits(_X, 6, 2), date, depth=2),
            self.expression(_digits(_X, 9, 2), date, depth=2),
            self.expression(seconds, date, zone, depth=5),
        )


def cell(name: str) -> str:
    """With the table's name, since SQLite would take a column that is not there for a text."""
    return f"t.{sql_text.identifier(name)}"


def _curve(curve: Curve) -> str:
    pieces = [
        f"({_X} - {number(anchor)}) * {number(slope)} + {number(height)}" if slope else number(height)
        for anchor, slope, height in zip(curve.anchors, curve.slopes, curve.heights, strict=True)
    ]
    below = [f"WHEN {_X} < {number(knot)} THEN {own}" for knot, own in zip(curve.knots, pieces, strict=False)]
    return f"CASE WHEN {_X} IS NULL THEN {number(curve.gap)} {' '.join(below)} ELSE {pieces[-1]} END"


def _is_iso_date(date: str, shape: str) -> str:
    """`shape` is the date with a 0 for each digit."""
    seconds = f"SUBSTR(SUBSTR({shape}, 1, LENGTH({shape}) - LENGTH({_zone(shape)})), 17)"
    tests = [
        f"SUBSTR({shape}, 1, 16) IN ('0000-00-00', '0000-00-00 00:00', '0000-00-00T00:00')",
        f"({seconds} IN ('', ':00') OR RTRIM({seconds}, '0') = ':00.')",
        f"{_zone(shape)} IN ('', 'Z', '+00', '-00', '+00:00', '-00:00')",
        f"SUBSTR({date}, 6, 2) BETWEEN '01' AND '12'",
        f"SUBSTR({date}, 9, 2) > '00'",
        f"SUBSTR({date}, 12, 2) < '24'",
        f"SUBSTR({date}, 15, 2) < '60'",
    ]
    return f"({' AND '.join(tests)})"


def _zone(date: str) -> str:
    return f"LTRIM(SUBSTR({date}, 17), ':.0123456789')"


def _digits(date: str, start: int, length: int) -> str:
    """0 where the text ends before them."""
    return double(f"'0' || SUBSTR({date}, {start}, {length})")
