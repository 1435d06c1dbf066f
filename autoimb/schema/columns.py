"""What each training column holds: numbers, dates, categories, text, or nothing that a model can use."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Mask
from autoimb.errors import InputError
from autoimb.read.numbers import (
    BOUND,
    decimal_mark,
    first_ambiguous,
    formatted_numbers,
    is_missing,
    matches,
    plain_numbers,
    read_numbers,
)
from autoimb.read.quoting import Quoting
from autoimb.read.sparse import POOLED
from autoimb.read.spelling import category_key, listed, option, shown
from autoimb.read.table import FEW, Cells, Table, distinct, holding
from autoimb.schema.dates import ParsedDates, looks_like_dates, read_dates, read_dates_in_own_order
from autoimb.schema.gaps import date_sentinels, number_sentinels
from autoimb.schema.identifiers import is_identifier, is_row_number, is_serial_number
from autoimb.schema.naming import (
    name_words,
    names_a_date,
    names_a_duration,
    names_a_postcode,
    names_a_serial_number,
    names_an_entity,
)
from autoimb.schema.ranges import day, number
from autoimb.schema.typos import typo_hashes
from autoimb.schema.units import (
    NO_UNIT,
    Quantities,
    are_times_of_day,
    common_unit,
    is_clock,
    may_have_units,
    quantities,
    without_unit,
)

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
"""A letter of a script that puts no spaces between words."""
_OVERRULE = "--numeric reads it as numbers"
_NUMBERS_AS_DATES = "the numbers are read as the dates that they stand for; --numeric keeps them as numbers."
_CLOCK_READING = "the durations are read as numbers, so that 1:30 is 90 and 1:00:00 is 3,600."

_MIN_ID_VALUES = 5
"""Fewer values than this never make a column an ID."""
_MIN_UNIQUE_VALUES = 8
"""Likewise for a column of words that is not named like an ID."""
_MAX_TYPOS = 2
_MAX_TYPO_SHARE = 0.01
"""Odd cells among numbers are meant if there are more of them than both this share and `_MAX_TYPOS`."""
_MAX_UNITS = 6
_PHRASE_WORDS = 3
_SENTENCE_WORDS = 5
_MAX_STOCK_SENTENCES = 100
"""So many different sentences may still be the fixed answers of a form."""


@dataclass(frozen=True)
class Column:
    kind: Literal["numeric", "date", "categorical", "text", "dropped"]
    remark: str = ""
    """Why it is dropped, or a note for the user."""
    _: KW_ONLY
    date_order: str = ""
    categories: tuple[str, ...] = ()
    sentinels: tuple[float, ...] = ()
    """Numbers or days that stand for a missing cell."""
    reading: str = ""
    """How its cells were read. One note names all columns with the same reading, and ends with this."""
    unit: str = ""
    typos: tuple[int, ...] = ()
    """The hashes of the cells that are no date, and are read as missing."""


def classify(table: Table, index: int, told: str | None, find_ids: bool) -> Column:
    """`told` is `numeric`, `categorical` or `text` if the user said so."""
    column = table.select([index])
    name = table.names[index]
    declared = table.declared.get(name)
    if not told and _is_stray(column):
        return Column("dropped", "a stray note")
    if told == "categorical":
        return _categories(column)
    if told == "text" or POOLED.fullmatch(name):
        return Column("text")
    if not told and declared == "categorical":
        found = _text_or_categories(column)
        return found if found.kind == "dropped" else _categories(column)
    guess = not told and declared != "number"
    if guess and names_a_postcode(name):
        return _categories(column)
    return _classify_cells(table, index, told=bool(told), guess=guess, find_ids=find_ids)


def _classify_cells(table: Table, index: int, *, told: bool, guess: bool, find_ids: bool) -> Column:
    """`told` if the user said that they are numbers, and `guess` if neither the user nor the source did."""
    column = table.select([index])
    name = table.names[index]
    cells = table.columns[index]
    values = plain_numbers(cells, column.decimal)
    is_plain = values is not None
    if values is None:
        values, bad = formatted_numbers(cells, column.decimal)
    else:
        bad = np.zeros(len(values), bool)

    # Units come first, since 10:29 may be a duration.
    if bad.any() and (found := _with_unit(table, index, told=told, guess=guess, find_ids=find_ids)):
        return found
    if bad.any() and looks_like_dates(cells, name):
        return _dates(column, told=told)
    if guess and names_a_date(name) and looks_like_dates(cells, name):
        dates = _dates(column, told=told)
        if dates.kind == "date":
            return _with_reading(dates, _NUMBERS_AS_DATES)
    if guess and (reading := _why_codes(table, index, values)):
        found = _text_or_categories(column)
        # The reading offers --numeric, which would fail on a cell that is no number.
        return found if bad.any() else replace(found, reading=reading)

    bounds = np.zeros(len(values), bool) if is_plain else _bounds(cells, bad)
    if not bad.any() and not (guess and _is_scale(values, bounds)):
        numbers = _numbers(column, values, bounds, told=told, guess=guess, find_ids=find_ids)
        return numbers if is_plain else _with_sign(column, numbers)
    if guess and (meant := _words_among_numbers(column, np.where(bounds, np.nan, values), bad | bounds)):
        return meant
    raise _not_a_number(table, index, bad)


def _with_unit(table: Table, index: int, *, told: bool, guess: bool, find_ids: bool) -> Column | None:
    """What becomes of a column of numbers with units, or of durations. None for any other."""
    column = table.select([index])
    name = table.names[index]
    if not may_have_units(column) or (guess and names_an_entity(name)):
        return None
    found = quantities(column)
    if are_times_of_day(found) and not (find_ids and names_a_duration(name)):
        return None
    counts = found.counts()
    unit = common_unit(found)
    # 2024 March is no number of marches, and a scale may end in 3 or more.
    is_date = not is_clock(unit or "") and looks_like_dates(column.columns[0])
    if is_date or counts[NO_UNIT] >= counts.total() / 2:
        return None
    if unit is None:
        return _mixed_units(column, found, must_be_numbers=not guess)

    bare = without_unit(column, unit)
    _refuse_unsettled_mark(column, bare)
    values, bad = read_numbers(bare.columns[0], bare.decimal)
    bounds = _bounds(column.columns[0], bad)
    if guess and (bad.any() or _is_scale(values, bounds)):
        words = _text_or_categories(column)
        if words.kind != "dropped":
            return words
    if bad.any():
        raise _not_a_number(table, index, bad)
    numbers = _numbers(column, values, bounds, told=told, guess=guess, find_ids=find_ids)
    if numbers.kind == "categorical":
        return numbers
    reading = _CLOCK_READING if is_clock(unit) else f"the numbers are read in their unit, {shown(unit)}."
    return _with_reading(replace(numbers, unit=unit), reading)


def _with_sign(column: Table, numbers: Column) -> Column:
    """A column of numbers such as $12 or 12% remembers its sign, so that another one is refused."""
    if numbers.kind != "numeric":
        return numbers
    signs = [unit for unit, _ in quantities(column).counts().most_common() if unit != NO_UNIT]
    if len(signs) > 1:
        return _with_reading(numbers, f"{_mixture(signs)}, and each number is read without its own.")
    return replace(numbers, unit="".join(signs))


def _mixture(units: Iterable[str]) -> str:
    return f"the units {listed(map(shown, units))} are mixed"


def _mixed_units(column: Table, found: Quantities, *, must_be_numbers: bool) -> Column | None:
    """None if the words after the numbers are too many for units, as those of streets or of levels are."""
    units = [unit for unit, _ in found.counts().most_common()]
    if len(units) > min(_MAX_UNITS, len(found.texts) / 2):
        return None
    cure = "write all in one unit to have them read as numbers"
    if must_be_numbers:
        raise InputError(f"In column {shown(column.names[0])}, {_mixture(units)}; {cure}.")
    words = _text_or_categories(column)
    if words.kind == "categorical":
        return replace(words, reading=f"{_mixture(units)}, so the cells are categories; {cure}.")
    return Column("dropped", f"{_mixture(units)}; {cure}")


def _refuse_unsettled_mark(column: Table, bare: Table) -> None:
    """A file's decimal mark is taken from its bare numbers, so 1,234 kg may be left without one."""
    if column.decimal or column.sep == ",":
        return
    mark = decimal_mark(bare.text(0))
    is_in_doubt = mark == "," or (mark is None and column.sep)
    row = first_ambiguous(bare.text(0), ".," if column.sep == ";" or mark else ",")
    if is_in_doubt and row is not None:
        raise InputError(
            f"{column.cite(0, row)}, which may hold a decimal mark or a thousands separator; "
            "name the decimal mark with --decimal . or --decimal ,"
        )


def _with_reading(column: Column, reading: str) -> Column:
    return replace(column, reading=" Also, ".join(filter(None, [reading, column.reading])))


def _is_stray(column: Table) -> bool:
    """Whether it is a note or two in the margin of the table."""
    return len(column) > FEW and column.is_margin(0) and pc.any(pc.not_equal(column.text(0), "")).as_py()


def _why_codes(table: Table, index: int, values: Floats) -> str:
    """Why cells that would pass for numbers are codes. Empty if they are numbers."""
    cells = table.columns[index]
    present = values[~np.isnan(values)]
    if cells.type != pa.string() or not len(present):
        return ""
    if _are_whole(present) and matches(pc.unique(cells).drop_null(), r"^\s*0\d+\s*$").any():
        return f"values begin with a zero, so they are codes; {_OVERRULE}."
    # Numbers that mostly differ would teach nothing as categories.
    if _is_meant_as_text(table, index) and len(np.unique(present)) <= max(FEW, len(present) / 2):
        return f"the values are stored as text, so they are categories; {_OVERRULE}."
    return ""


def _is_meant_as_text(table: Table, index: int) -> bool:
    if table.declared.get(table.names[index]) == "string":
        return True
    if not table.typed or all(cells.type == pa.string() for cells in table.columns):
        return False
    # Whatever typed the other columns would have made numbers of these, had they not been meant as text.
    return bool(matches(pc.unique(table.columns[index]).drop_null(), r"^-?[\d.]+$").all())


def _are_whole(values: Floats) -> bool:
    return bool(np.all(values == np.round(values)))


def _are_too_many_for_typos(odd: Mask) -> bool:
    return bool(odd.sum() > max(_MAX_TYPOS, _MAX_TYPO_SHARE * len(odd)))


def _bounds(cells: Cells, bad: Mask) -> Mask:
    """The numbers that are written as <0.5 or ≥100."""
    if cells.type != pa.string() or not holding(cells, "<>≤≥").any():
        return np.zeros(len(bad), bool)
    texts = cells.fill_null("")
    return matches(texts, BOUND) & ~bad & ~is_missing(texts)


def _is_scale(values: Floats, bounds: Mask) -> bool:
    """Such as <1, 1, 2, >2. Read as numbers, its ends would fall on the levels beside them."""
    if not _are_too_many_for_typos(bounds):
        return False
    levels = np.unique(values[~bounds & ~np.isnan(values)])
    return len(levels) <= FEW and _are_whole(levels)


def _numbers(
    column: Table, values: Floats, bounds: Mask, *, told: bool, guess: bool, find_ids: bool
) -> Column:
    """A column in which every cell is a number or missing."""
    if reason := _why_unvarying(values):
        return Column("dropped", reason)
    if told:
        return _measurement(bounds, sentinels=())
    if find_ids and (numbering := _numbering(column, values)):
        return numbering
    # A column that must keep its kind, as in a refit, has neither `guess` nor `find_ids`.
    if (guess or find_ids) and is_identifier(name_words(column.names[0]), values):
        return _long_identifier(column)
    return _measurement(bounds, sentinels=tuple(number_sentinels(values)))


def _measurement(bounds: Mask, sentinels: tuple[float, ...]) -> Column:
    readings = []
    if bounds.any():
        readings.append("a value behind < or > is read as that number.")
    if sentinels:
        readings.append(_read_as_missing(map(number, sentinels)))
    return Column("numeric", sentinels=sentinels, reading=" Also, ".join(readings))


def _numbering(column: Table, values: Floats) -> Column | None:
    """What becomes of whole numbers that only count or name the rows. None for other numbers."""
    name = column.names[0]
    values = values[~np.isnan(values)]
    if len(values) < _MIN_ID_VALUES or not _are_whole(values):
        return None
    # In a very short table, it is enough that most values differ.
    if names_an_entity(name) and len(np.unique(values)) > min(FEW / 2, 0.8 * len(values)):
        return _text_or_categories(column)
    if is_row_number(values):
        return Column("dropped", "a row number")
    if names_a_serial_number(name) and is_serial_number(values):
        return Column("dropped", "an ID")
    return None


def _long_identifier(column: Table) -> Column:
    found = _text_or_categories(column)
    if found.kind == "dropped":
        return Column("dropped", f"an ID, by its long numbers; {_OVERRULE}")
    return replace(found, reading=f"the long numbers look like IDs, so they are categories; {_OVERRULE}.")


def _read_as_missing(sentinels: Iterable[str]) -> str:
    spellings = " or ".join(dict.fromkeys(sentinels))
    return f"a cell of {spellings} is read as missing; --numeric keeps it as a value."


def _why_unvarying(values: Floats) -> str:
    """Empty if the values vary."""
    missing = np.isnan(values)
    if missing.all():
        return "empty"
    # A single value among gaps is a tick box, which does vary.
    if not missing.any() and values.min() == values.max():
        return "constant"
    return ""


def _dates(column: Table, *, told: bool) -> Column:
    dates = read_dates_in_own_order(column.columns[0])
    if dates.bad.any() and not are_typos(column, dates):
        return _unreadable_dates(column, dates.bad, "is not a readable date")
    if dates.unclear.any():
        return _unreadable_dates(column, dates.unclear, "may be day or month first")
    if reason := _why_unvarying(dates.days):
        return Column("dropped", reason)
    sentinels = () if told else tuple(date_sentinels(dates.days))
    reading = _read_as_missing(map(day, sentinels)) if sentinels else ""
    found = Column("date", date_order=dates.order, sentinels=sentinels, reading=reading)
    if not dates.bad.any():
        return found
    return replace(
        found, remark=typo_note(column, dates.bad, "is read as missing"), typos=typo_hashes(column, dates.bad)
    )


def are_typos(column: Table, dates: ParsedDates) -> bool:
    """A cell with day and month the other way round is none, since it puts the column's order in doubt."""
    if _are_too_many_for_typos(dates.bad) or dates.bad.sum() >= np.sum(~np.isnan(dates.days)):
        return False
    return bool(read_dates(column.columns[0].filter(dates.bad)).bad.all())


def typo_note(column: Table, typos: Mask, consequence: str) -> str:
    row = int(typos.argmax())
    outcome = f"is no date and {consequence}"
    if typos.sum() > 1:
        outcome += f", like {typos.sum() - 1:,} more of its cells"
    return Quoting.of(
        stored=f"Column {shown(column.names[0])} has a cell on {column.place(row)} that {outcome}.",
        quoted=f"{column.cite(0, row)}, which {outcome}.",
    )


def _unreadable_dates(column: Table, rows: Mask, fault: str) -> Column:
    row = int(rows.argmax())
    rest = f"on {column.place(row)} {fault} (write 2024-01-31)"
    remark = Quoting.of(
        stored=f"dates or times, but the cell {rest}",
        quoted=f"dates or times, but {shown(column.text(0)[row].as_py())} {rest}",
    )
    return Column("dropped", remark)


def _words_among_numbers(column: Table, values: Floats, words: Mask) -> Column | None:
    """What becomes of a column in which some cells are no numbers. None if those look like typos."""
    name = column.names[0]
    if np.sum(~np.isnan(values)) <= words.sum() or names_an_entity(name):
        return _text_or_categories(column)
    if not _are_codes(column, values, words):
        return None
    row = int(words.argmax())
    outcome = "is not a number, so the whole column is read as categories."
    note = Quoting.of(
        stored=f"Column {shown(name)} has a cell on {column.place(row)} that {outcome}",
        quoted=f"{column.cite(0, row)}, which {outcome}",
    )
    return _text_or_categories(column, note)


def _are_codes(column: Table, values: Floats, words: Mask) -> bool:
    """Whether the words among the numbers are meant: a scale such as 1, 2, 3+, or codes such as 250, V45."""
    if len(np.unique(values[~np.isnan(values)])) <= FEW:
        return _are_too_many_for_typos(words)
    different = pc.unique(column.text(0).filter(words))
    like_codes = matches(different, r"\pL.*\d|^\s*\d+\pL\s*$")
    return bool(like_codes.sum() > max(10, len(different) / 2))


def _not_a_number(table: Table, index: int, bad: Mask) -> InputError:
    fault = f"{table.cite(index, int(bad.argmax()))}, which is not a number"
    if bad.sum() > 1:
        fault += f" (nor are {bad.sum() - 1:,} more of its cells)"
    drop = option("--drop", table.names[index], index)
    return InputError(f"{fault}; correct or empty it, or leave the column out with {drop}.")


def _text_or_categories(column: Table, note: str = "") -> Column:
    """A column of words is free text, or categories, or an ID that is dropped."""
    texts, rows = distinct(column.columns[0])
    present = ~is_missing(texts)
    different = int(present.sum())
    filled = int(present[rows].sum())
    # Values that come back can be learnt from, even if most do not.
    repeats = filled - different
    hardly_repeats = repeats < max(0.1 * filled, min(0.2 * filled, 100))
    if names_an_entity(column.names[0]):
        if hardly_repeats and different >= _MIN_ID_VALUES:
            return Column("dropped", "an ID")
        return _categories(column, note)

    def share_with(words: int) -> float:
        return float(_has_words(texts, words)[present].sum() / max(1, different))

    # Sentences are text once they are varied, and short phrases once many occur only once.
    is_unique = hardly_repeats and different >= _MIN_UNIQUE_VALUES
    if (different > _MAX_STOCK_SENTENCES or is_unique) and share_with(_SENTENCE_WORDS) > 0.5:
        return Column("text")
    seen_once = np.sum(np.bincount(rows)[present] == 1)
    if seen_once > max(0.2 * filled, FEW) and share_with(_PHRASE_WORDS) > 0.4:
        return Column("text")
    if is_unique:
        return Column("dropped", "an ID or a name: most rows have a value of their own")
    return _categories(column, note)


def _has_words(texts: Cells, words: int) -> Mask:
    """At least so many words, or in a script without spaces about as many letters as those would have."""
    spaced = matches(texts, rf"(\S+\s+){{{words - 1}}}\S") & matches(texts, r"\pL[\pL\pM]")
    unspaced = matches(texts, rf"({UNSPACED}.*){{{2 * words - 1}}}")
    return spaced | unspaced


def _categories(column: Table, note: str = "") -> Column:
    spellings: dict[str, str] = {}
    for text in pc.unique(column.text(0)).to_pylist():
        spellings.setdefault(category_key(text), text)
    if len(spellings) < 2:
        return Column("dropped", "constant")
    return Column("categorical", note, categories=tuple(spellings.values()))
