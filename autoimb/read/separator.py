"""The character between the cells of a text file."""

import re
from collections.abc import Sequence

from autoimb.errors import InputError
from autoimb.read.csv import ONE_COLUMN, Row, rows_of
from autoimb.read.layout import Expected, usual_width
from autoimb.read.spelling import shown

_BY_NAME = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_OTHER_NAMES = {"\\t": "\t", "spaces": " "}
_CANDIDATES = "\t;|,"
"""In order of preference. A comma also occurs inside numbers and text, and a space does so even more."""
_MIN_SPACE_REGULARITY = 0.5
_MIN_RIVAL_REGULARITY = 0.3
"""Above this, another separator wins over spaces, however regular they are."""
_NUMBER_WITH_COMMA = re.compile(r"[-+]?[\d.]+,[\d.]+")


def given_separator(sep: str | None) -> str | None:
    """The character that a value of --sep stands for."""
    if sep is None:
        return None
    character = (_BY_NAME | _OTHER_NAMES).get(sep.lower(), sep)
    if len(character) != 1 or character in '"\r\n':
        raise InputError(f"--sep takes one character, 'tab' or 'space', not {shown(sep)}.")
    return character


def describe_separator(sep: str) -> str:
    if sep == ONE_COLUMN:
        return "one column"
    names = {character: name for name, character in _BY_NAME.items()}
    return f"{names.get(sep, repr(sep))}-separated"


def find_separator(lines: Sequence[str], expected: Expected) -> str:
    """The one that reveals most of a model's names, or else cuts the most lines into equally many cells."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    if sep := _between_known_names(lines[0], expected):
        return sep
    text = "".join(lines)
    # Those that do not occur all give the same rows.
    absent = [sep for sep in _CANDIDATES if sep not in text]
    rows: dict[str, list[Row]] = {}
    regularity = {}
    known_names = {}
    for sep in _CANDIDATES + " ":
        rows[sep] = rows[absent[0]] if sep in absent[1:] else [row for _, row in rows_of(text, sep)]
        regularity[sep] = _regularity(rows[sep])
        known_names[sep] = max(expected.known_names(rows[sep]), default=0)

    uncut_first_row = [lines[0]]
    if max(known_names.values()) < 2 and any(expected.known_names([uncut_first_row])):
        return ONE_COLUMN

    best = max(_CANDIDATES, key=lambda sep: (known_names[sep], regularity[sep]))
    spaces_fit = regularity[" "] >= max(regularity[best], _MIN_SPACE_REGULARITY)
    if spaces_fit and known_names[" "] >= known_names[best]:
        if regularity[best] <= _MIN_RIVAL_REGULARITY:
            return " "
        if best == "," and _commas_only_in_numbers(rows[" "]):
            return " "
    return best if regularity[best] else ","


def _between_known_names(line: str, expected: Expected) -> str | None:
    """The usual case of new rows and of a folder's later files, which needs no parsing."""
    for sep in _CANDIDATES:
        cells = set(line.rstrip("\n").split(sep))
        if len(cells) > 1 and cells == set(expected.names):
            return sep
    return None


def _regularity(rows: Sequence[Row]) -> float:
    """The share of the rows that have the usual width, or 0 if that is a single cell."""
    width = usual_width(rows)
    if width <= 1:
        return 0.0
    return sum(len(row) == width for row in rows) / len(rows)


def _commas_only_in_numbers(rows: Sequence[Row]) -> bool:
    return all(_NUMBER_WITH_COMMA.fullmatch(cell) for row in rows for cell in row if "," in cell)
