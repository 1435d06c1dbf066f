"""What each training column holds: numbers, dates, categories, text, or nothing that a model can use."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.errors import InputError
from autoimb.read.numbers import is_missing, matches, read_numbers
from autoimb.read.spelling import category_key, option, shown
from autoimb.read.table import Cells, Table, distinct
from autoimb.schema.dates import looks_like_dates, read_dates

FEW = 20
"""Up to this many different values may be the levels of a scale."""
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
"""A letter of a script that puts no spaces between words."""
_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid", "userid", "编号", "序号"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "index", "key", "code", "serial", "row", "phone"}
_ENTITY = re.compile(
    "(patient|subject|participant|person|member|customer|client|user|account|household|employee|driver"
    "|machine|device|shop|store|merchant) ?(id|no|nr|nbr|num|number|key|code|name|ref)?"
)


@dataclass(frozen=True)
class Column:
    kind: Literal["numeric", "date", "categorical", "text", "dropped"]
    remark: str = ""
    """Why it is dropped, or a note for the user."""
    date_order: str = ""
    categories: tuple[str, ...] = ()


def classify(table: Table, index: int, told: str | None, find_ids: bool) -> Column:
    """`told` is `numeric`, `categorical` or `text` if the user said so."""
    column, name, cells = table.select([index]), table.names[index], table.columns[index]
    if told == "categorical":
        return _categories(column)
    if told == "text":
        return Column("text")
    values, bad = read_numbers(cells, column.decimal)
    if not bad.any():
        if reason := _unvarying(values):
            return Column("dropped", reason)
        return Column("numeric") if told or not find_ids else _numbers(column, values)
    if looks_like_dates(cells):
        return _dates(column)
    fault = f"{column.cite(0, int(bad.argmax()))}, which is not a number"
    if not told and (np.sum(~np.isnan(values)) <= bad.sum() or names_an_entity(name)):
        return _text(column)
    if not told and _are_codes(column, values, bad):
        return _text(column, f"{fault}, so the whole column is read as categories.")
    others = f" (nor are {bad.sum() - 1:,} more of its cells)" if bad.sum() > 1 else ""
    drop = option("--drop", name, index)
    raise InputError(f"{fault}{others}; correct or empty it, or leave the column out with {drop}.")


def names_an_entity(name: str) -> bool:
    words = _name_words(name)
    named = words[-1] in _ID_WORDS or (words[0] in _ID_WORDS and not words[-1].isdigit())
    return named or bool(_ENTITY.fullmatch(" ".join(words)))


def _unvarying(values: Floats) -> str | None:
    missing = np.isnan(values)
    if missing.all():
        return "empty"
    # One value and gaps is a tick box.
    return "constant" if not missing.any() and values.min() == values.max() else None


def _name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _numbers(column: Table, values: Floats) -> Column:
    """Whole numbers may only count or name the rows."""
    name, values = column.names[0], values[~np.isnan(values)]
    if len(values) < 5 or np.any(values != np.round(values)):
        return Column("numeric")
    if names_an_entity(name) and len(np.unique(values)) > min(FEW / 2, max(0.8 * len(values), 4)):
        return _text(column)
    reason = _numbering(name, values)
    return Column("dropped", reason) if reason else Column("numeric")


def _numbering(name: str, values: Floats) -> str | None:
    """Being all different is no reason to drop numbers: incomes are too."""
    ordered = np.unique(values)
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


def _dates(column: Table) -> Column:
    dates = read_dates(column.columns[0])
    order = dates.order
    dates = read_dates(column.columns[0], order) if order else dates
    for rows, fault in ((dates.bad, "is not a readable date"), (dates.unclear, "may be day or month first")):
        if rows.any():
            row = int(rows.argmax())
            cell = f"{shown(column.text(0)[row].as_py())} on {column.place(row)}"
            return Column("dropped", f"dates or times, but {cell} {fault} (write 2024-01-31)")
    reason = _unvarying(dates.days)
    return Column("dropped", reason) if reason else Column("date", date_order=order)


def _are_codes(column: Table, values: Floats, bad: Mask) -> bool:
    """Whether the words among the numbers are meant: a scale such as 1, 2, 3+, or codes such as 250, V45."""
    if len(np.unique(values[~np.isnan(values)])) <= FEW:
        return bool(bad.sum() > max(2, 0.01 * len(bad)))
    words = pc.unique(column.text(0).filter(bad))
    return bool(matches(words, r"\pL.*\d|^\s*\d+\pL\s*$").sum() > max(10, len(words) / 2))


def _text(column: Table, note: str = "") -> Column:
    texts, rows = distinct(column.columns[0])
    present = ~is_missing(texts)
    different, filled = int(present.sum()), int(present[rows].sum())
    # Values that come back can be learnt from, even if most do not.
    unique = filled - different < max(0.1 * filled, min(0.2 * filled, 100))
    if names_an_entity(column.names[0]):
        return Column("dropped", "an ID") if unique and different > 4 else _categories(column, note)
    alone = np.sum(np.bincount(rows)[present] == 1)
    # Sentences are text once they are varied, and short phrases once many are new.
    phrases, sentences = (_wordy(texts, n)[present].sum() / max(1, different) for n in (3, 5))
    if sentences > 0.5 and (different > 100 or (unique and different > 7)):
        return Column("text")
    if phrases > 0.4 and alone > max(0.2 * filled, FEW):
        return Column("text")
    if unique and different > 7:
        return Column("dropped", "an ID or a name: most rows have a value of their own")
    return _categories(column, note)


def _wordy(texts: Cells, words: int) -> Mask:
    """At least so many words, or in a script without spaces about as many letters as those would have."""
    spaced = matches(texts, rf"(\S+\s+){{{words - 1}}}\S") & matches(texts, r"\pL[\pL\pM]")
    return spaced | matches(texts, rf"({UNSPACED}.*){{{2 * words - 1}}}")


def _categories(column: Table, note: str = "") -> Column:
    spellings: dict[str, str] = {}
    for text in pc.unique(column.text(0)).to_pylist():
        spellings.setdefault(category_key(text), text)
    if len(spellings) < 2:
        return Column("dropped", "constant")
    return Column("categorical", note, categories=tuple(spellings.values()))
