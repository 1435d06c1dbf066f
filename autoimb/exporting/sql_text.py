"""Names, constants and long expressions, spelt so that both SQLite and PostgreSQL read them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

_BRANCHES = 32
"""A longer CASE or sum is nested, since a CASE is tried from the top and SQLite bounds a sum's depth."""
_MOST_NESTED = 4


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def text(value: str) -> str:
    quoted = "'" + value.replace("'", "''").replace("\\", "\\\\") + "'"
    if "\\" not in value:
        return quoted
    # This gives single backslashes whether or not the server takes them for escapes.
    return rf"REPLACE({quoted}, '\\', SUBSTR('\\', 1, 1))"


def texts(values: Sequence[str]) -> str:
    return ", ".join(map(text, values))


def double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def number(value: float) -> str:
    """Never a whole number, with which a division would be rounded."""
    if math.isnan(value):
        return "NULL"
    # SQLite's parser may miss by one bit, unless a long number has all 17 digits.
    spelt = repr(float(value)) if float(f"{value:.12g}") == value else f"{value:#.17g}"
    return f"({spelt})" if spelt.startswith("-") else spelt


def label(value: Any) -> str:
    if isinstance(value, bool | int | float):
        return str(value).upper()
    return text(str(value))


def total(terms: Sequence[str]) -> str:
    if len(terms) > _BRANCHES:
        return total([f"({total(terms[at : at + _BRANCHES])})" for at in range(0, len(terms), _BRANCHES)])
    return "\n      + ".join(terms) or "0.0"


def by_number(x: str, cases: Sequence[tuple[float, float]], otherwise: float) -> str:
    """`cases` has rising keys, each with its result."""
    if len(cases) <= _BRANCHES:
        return _case(x, {number(key): number(result) for key, result in cases}, number(otherwise))
    size = max(_BRANCHES, math.ceil(len(cases) / _BRANCHES))
    groups = [cases[start : start + size] for start in range(0, len(cases), size)]
    branches = {f"{x} <= {number(group[-1][0])}": by_number(x, group, otherwise) for group in groups}
    return _case("", branches, number(otherwise))


def by_text(x: str, cases: Mapping[str, int], otherwise: int, depth: int = 0) -> str:
    """Many texts are told apart by single characters, since their order depends on the database's locale."""
    if len(cases) <= _BRANCHES or depth == _MOST_NESTED:
        return _case(x, {text(key): number(result) for key, result in cases.items()}, number(otherwise))

    def groups_at(position: int) -> dict[str, dict[str, int]]:
        groups: dict[str, dict[str, int]] = defaultdict(dict)
        for key, result in cases.items():
            groups[key[position : position + 1]][key] = result
        return groups

    positions = range(min(max(map(len, cases)), 2 * _BRANCHES))
    best = min(positions, key=lambda position: max(map(len, groups_at(position).values())))
    branches = {text(key): by_text(x, own, otherwise, depth + 1) for key, own in groups_at(best).items()}
    return _case(f"SUBSTR({x}, {best + 1}, 1)", branches, number(otherwise))


def _case(subject: str, branches: Mapping[str, str], otherwise: str) -> str:
    if not branches:
        return otherwise
    tried = " ".join(f"WHEN {test} THEN {result}" for test, result in branches.items())
    return " ".join(filter(None, ["CASE", subject, tried, "ELSE", otherwise, "END"]))
