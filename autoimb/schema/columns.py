"""What each training column holds: numbers, dates, categories, text, or nothing that a model can use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.errors import InputError
from autoimb.read.numbers import BOUND, is_missing, matches, plain_numbers, spelt_numbers
from autoimb.read.quoting import Quoting
from autoimb.read.sparse import POOLED
from autoimb.read.spelling import category_key, option, shown
from autoimb.read.table import FEW, Cells, Table, distinct, holding
from autoimb.schema.dates import looks_like_dates, read_dates
from autoimb.schema.gaps import date_sentinels, number_sentinels
from autoimb.schema.identifiers import is_identifier
from autoimb.schema.ranges import day, number

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
"""A letter of a script that puts no spaces between words."""
_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid", "userid", "编号", "序号"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "index", "key", "code", "serial", "row", "phone"}
_POSTCODE = re.compile(r"(^| )((zip|post|postal) ?codes?|zip5?|plz)$")
_OVERRULE = "--numeric reads it as numbers"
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
    sentinels: tuple[float, ...] = ()
    """Numbers or days that stand for a missing cell."""
    reading: str = ""
    """The end of a note that begins with the names of all columns that were read so."""


def classify(table: Table, index: int, told: str | None, find_ids: bool) -> Column:
    """`told` is `numeric`, `categorical` or `text` if the user said so."""
    column, name, cells = table.select([index]), table.names[index], table.columns[index]
    if not told and _is_stray(column):
        return Column("dropped", "a stray note")
    if told == "categorical":
        return _categories(column)
    if told == "text" or POOLED.fullmatch(name):
        return Column("text")
    if not told and table.declared.get(name) == "categorical":
        found = _text(column)
        return found if found.kind == "dropped" else _categories(column)
    guess = not told and table.declared.get(name) != "number"
    if guess and _POSTCODE.search(" ".join(name_words(name))):
        return _categories(column)
    plain = plain_numbers(cells, column.decimal)
    values, bad = (
        spelt_numbers(cells, column.decimal) if plain is None else (plain, np.zeros(len(plain), bool))
    )
    if bad.any() and looks_like_dates(cells):
        return _dates(column, told)
    if guess and (reading := _why_codes(table, index, values)):
        return replace(_text(column), reading=reading * (not bad.any()))
    bounds = _bounds(cells, bad) if plain is None else bad
    if not bad.any() and not (guess and _is_scale(values, bounds)):
        found = _measured(column, values, bounds, told, find_ids)
        # A column that must keep its kind, as in a refit, is declared a number and has no `find_ids`.
        if found.kind == "numeric" and (guess or (find_ids and not told)):
            return _identifier(column) if is_identifier(name_words(name), values) else found
        return found
    values, bad = np.where(bounds, np.nan, values), bad | bounds
    if guess and (np.sum(~np.isnan(values)) <= bad.sum() or names_an_entity(name)):
        return _text(column)
    if guess and _are_codes(column, values, bad):
        row = int(bad.argmax())
        outcome = "is not a number, so the whole column is read as categories."
        note = Quoting.of(
            stored=f"Column {shown(name)} has a cell on {column.place(row)} that {outcome}",
            quoted=f"{column.cite(0, row)}, which {outcome}",
        )
        return _text(column, note)
    bad &= ~bounds
    fault = f"{column.cite(0, int(bad.argmax()))}, which is not a number"
    others = f" (nor are {bad.sum() - 1:,} more of its cells)" if bad.sum() > 1 else ""
    drop = option("--drop", name, index)
    raise InputError(f"{fault}{others}; correct or empty it, or leave the column out with {drop}.")


def names_an_entity(name: str) -> bool:
    words = name_words(name)
    named = words[-1] in _ID_WORDS or (words[0] in _ID_WORDS and not words[-1].isdigit())
    return named or bool(_ENTITY.fullmatch(" ".join(words)))


def _is_stray(column: Table) -> bool:
    return len(column) > FEW and column.is_margin(0) and pc.any(pc.not_equal(column.text(0), "")).as_py()


def _why_codes(table: Table, index: int, values: Floats) -> str:
    """Why cells that would pass for numbers are none. Empty if they are."""
    cells, present = table.columns[index], values[~np.isnan(values)]
    if cells.type != pa.string() or not len(present):
        return ""
    if np.all(present == np.round(present)) and matches(pc.unique(cells).drop_null(), r"^\s*0\d+\s*$").any():
        return f"values begin with a zero, so they are codes; {_OVERRULE}."
    declared = table.declared.get(table.names[index]) == "string"
    if table.typed and not declared and any(other.type != pa.string() for other in table.columns):
        # Whatever typed the other columns would have made numbers of these, had they not been meant as text.
        declared = bool(matches(pc.unique(cells).drop_null(), r"^-?[\d.]+$").all())
    # So many different numbers would teach nothing as categories.
    if declared and len(np.unique(present)) <= max(FEW, len(present) / 2):
        return f"the values are stored as text, so they are categories; {_OVERRULE}."
    return ""


def _bounds(cells: Cells, bad: Mask) -> Mask:
    """The numbers that are written as <0.5 or ≥100."""
    if cells.type != pa.string() or not holding(cells, "<>≤≥").any():
        return np.zeros(len(bad), bool)
    return matches(cells.fill_null(""), BOUND) & ~bad & ~is_missing(cells.fill_null(""))


def _is_scale(values: Floats, bounds: Mask) -> bool:
    """Such as <1, 1, 2, >2, whose ends would fall on the levels beside them."""
    if bounds.sum() <= max(2, 0.01 * len(bounds)):
        return False
    levels = np.unique(values[~bounds & ~np.isnan(values)])
    return len(levels) <= FEW and bool(np.all(levels == np.round(levels)))


def _measured(column: Table, values: Floats, bounds: Mask, told: str | None, find_ids: bool) -> Column:
    if reason := _unvarying(values):
        return Column("dropped", reason)
    found = Column("numeric") if told or not find_ids else _numbers(column, values)
    if found.kind != "numeric":
        return found
    sentinels = () if told else tuple(number_sentinels(values))
    readings = ["a value behind < or > is read as that number."] * bool(bounds.any())
    readings += [_as_missing(map(number, sentinels))] * bool(sentinels)
    return replace(found, sentinels=sentinels, reading=" Also, ".join(readings))


def _identifier(column: Table) -> Column:
    found = _text(column)
    if found.kind == "dropped":
        return Column("dropped", f"an ID, by its long numbers; {_OVERRULE}")
    return replace(found, reading=f"the long numbers look like IDs, so they are categories; {_OVERRULE}.")


def _as_missing(values: Iterable[str]) -> str:
    return (
        f"a cell of {' or '.join(dict.fromkeys(values))} is read as missing; --numeric keeps it as a value."
    )


def _unvarying(values: Floats) -> str | None:
    missing = np.isnan(values)
    if missing.all():
        return "empty"
    # One value and gaps is a tick box.
    return "constant" if not missing.any() and values.min() == values.max() else None


def name_words(name: str) -> list[str]:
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
    serial = name_words(name)[-1] in _SERIAL_WORDS and (same_length or np.mean(steps > 0) > 0.95)
    return "an ID" if all_different and serial else None


def _dates(column: Table, told: str | None) -> Column:
    dates = read_dates(column.columns[0])
    order = dates.order
    dates = read_dates(column.columns[0], order) if order else dates
    for rows, fault in ((dates.bad, "is not a readable date"), (dates.unclear, "may be day or month first")):
        if rows.any():
            row = int(rows.argmax())
            rest = f"on {column.place(row)} {fault} (write 2024-01-31)"
            remark = Quoting.of(
                stored=f"dates or times, but the cell {rest}",
                quoted=f"dates or times, but {shown(column.text(0)[row].as_py())} {rest}",
            )
            return Column("dropped", remark)
    if reason := _unvarying(dates.days):
        return Column("dropped", reason)
    sentinels = () if told else tuple(date_sentinels(dates.days))
    reading = _as_missing(map(day, sentinels)) * bool(sentinels)
    return Column("date", date_order=order, sentinels=sentinels, reading=reading)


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
