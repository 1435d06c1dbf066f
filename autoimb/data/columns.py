"""What each training column holds: numbers, dates, categories, or nothing that a model can use."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.data.dates import looks_like_dates, read_dates
from autoimb.data.numbers import is_missing, matches, read_numbers
from autoimb.data.spelling import category_key, shown, tidy
from autoimb.data.table import Table, distinct
from autoimb.errors import InputError

_FEW = 20
"""Up to this many different values may be the levels of a scale."""
_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid", "userid", "编号", "序号"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "index", "key", "code", "serial", "row", "phone"}


@dataclass(frozen=True)
class Numbers:
    date_order: str | None = None
    """None unless the numbers are dates."""


@dataclass(frozen=True)
class Categories:
    values: list[str]
    note: str = ""


@dataclass(frozen=True)
class Dropped:
    reason: str


def classify(column: Table, drop_option: str, find_ids: bool) -> Numbers | Categories | Dropped:
    """`column` is a table of one column, and `drop_option` what a user types to leave it out."""
    cells = column.columns[0]
    values, bad = read_numbers(cells, column.decimal)
    if not bad.any():
        reason = _unvarying(values) or (find_ids and _numbering(column.names[0], values))
        return Dropped(reason) if reason else Numbers()
    if looks_like_dates(cells):
        return _dates(column)
    if np.sum(~np.isnan(values)) <= bad.sum():
        return _text(column)
    if _id_name(column.names[0]) and isinstance(kind := _text(column), Dropped):
        return kind
    fault = f"{column.cite(0, int(bad.argmax()))}, which is not a number"
    if _are_codes(column, values, bad):
        return _text(column, f"{fault}, so the whole column is read as categories.")
    others = f" (nor are {bad.sum() - 1:,} more of its cells)" if bad.sum() > 1 else ""
    raise InputError(f"{fault}{others}; correct or empty it, or leave the column out with {drop_option}.")


def _unvarying(values: Floats) -> str | None:
    missing = np.isnan(values)
    if missing.all():
        return "empty"
    # One value and gaps is a tick box.
    return "constant" if not missing.any() and values.min() == values.max() else None


def _name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _id_name(name: str) -> bool:
    words = _name_words(name)
    return words[0] in _ID_WORDS or words[-1] in _ID_WORDS


def _named_id(name: str, different: int, rows: int) -> str | None:
    if not _id_name(name):
        return None
    if different > max(0.8 * rows, 4):
        return "an ID"
    if different > max(0.05 * rows, _FEW):
        return "an ID that repeats (--group keeps its rows in one fold)"
    return None


def _numbering(name: str, values: Floats) -> str | None:
    """Why whole numbers only count or name the rows. Being all different is no reason: incomes are too."""
    values = values[~np.isnan(values)]
    if len(values) < 5 or np.any(values != np.round(values)):
        return None
    ordered = np.unique(values)
    if reason := _named_id(name, len(ordered), len(values)):
        return reason
    steps = np.diff(values)
    if steps[0] != 0 and np.all(steps == steps[0]):
        return "a row number"
    if len(ordered) < max(30, 0.5 * len(values)):
        return None
    # Measurements that crowd a range collide, and thin out towards its ends. Copied rows repeat a number.
    span = ordered[-1] - ordered[0] + 1
    all_different = len(ordered) >= 0.98 * len(values)
    if (span == len(ordered) and span >= 100) or (all_different and span <= 2 * len(ordered)):
        return "a row number"
    same_length = ordered[0] > 0 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}") > 4
    serial = _name_words(name)[-1] in _SERIAL_WORDS and (same_length or np.mean(steps > 0) > 0.95)
    return "an ID" if all_different and serial else None


def _dates(column: Table) -> Numbers | Dropped:
    dates = read_dates(column.columns[0])
    for rows, fault in ((dates.bad, "is not a readable date"), (dates.unclear, "may be day or month first")):
        if rows.any():
            row = int(rows.argmax())
            cell = shown(column.text(0)[row].as_py())
            return Dropped(f"dates or times, but {cell} on {column.place(row)} {fault} (write 2024-01-31)")
    reason = _unvarying(dates.days)
    return Dropped(reason) if reason else Numbers(dates.order)


def _are_codes(column: Table, values: Floats, bad: Mask) -> bool:
    """Whether the words among the numbers are meant: a scale such as 1, 2, 3+, or codes such as 250, V45."""
    if len(np.unique(values[~np.isnan(values)])) <= _FEW:
        return bool(bad.sum() > max(2, 0.01 * len(bad)))
    words = pc.unique(column.text(0).filter(bad))
    return bool(matches(words, r"\pL.*\d|^\s*\d+\pL\s*$").sum() > max(10, len(words) / 2))


def _text(column: Table, note: str = "") -> Categories | Dropped:
    texts, rows = distinct(column.columns[0])
    present = ~is_missing(texts)
    different, filled = int(present.sum()), int(present[rows].sum())
    wordy = matches(texts, r"(\S+\s+){4}\S").mean() > 0.5
    if reason := _named_id(column.names[0], different, filled):
        return Dropped(reason)
    alone = np.sum(np.bincount(rows)[present] == 1)
    if different > max(0.8 * filled, 7) or alone > max((0.2 if wordy else 0.5) * filled, 50):
        return Dropped("free text" if wordy else "an ID or a name: most rows have a value of their own")
    spellings: dict[str, str] = {}
    for text in texts.to_pylist():
        spellings.setdefault(category_key(text), tidy(text))
    return Categories(list(spellings.values()), note) if len(spellings) > 1 else Dropped("constant")
