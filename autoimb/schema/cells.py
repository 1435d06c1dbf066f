"""Cells that must be numbers or dates. The first one that is not is named in an error."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from autoimb.arrays import Floats, Mask
from autoimb.errors import InputError
from autoimb.read.numbers import (
    OTHER_MARK,
    decimal_mark,
    first_ambiguous,
    is_numeric,
    needing_mark,
    plain_numbers,
    read_numbers,
)
from autoimb.read.spelling import label_key
from autoimb.read.table import Table, distinct, end_to_end, holding
from autoimb.schema.categories import NO_KEYS, YES_KEYS
from autoimb.schema.dates import read_dates

_CELLS_AT_ONCE = 20_000
_MARK_WITH_SEPARATOR = {",": ".", ";": ","}
"""The decimal mark that a file with each separator usually has."""


def checked_numbers(column: Table) -> Floats:
    values, bad = read_numbers(column.columns[0], column.decimal)
    _refuse(column, bad, "which is not a number; correct or empty it.")
    return values


def checked_sizes(column: Table, what: str) -> Floats:
    """Weights or amounts, which every row needs."""
    values = checked_numbers(column)
    _refuse(column, np.isnan(values) | (values < 0), f"but every row's {what} must be 0 or more.")
    return values


def checked_days(column: Table, order: str) -> Floats:
    dates = read_dates(column.columns[0], order)
    expected = f"a {order} date like those in training" if order else "a date"
    advice = "write dates as 2024-01-31."
    _refuse(column, dates.bad, f"which is not {expected}; {advice}")
    _refuse(column, dates.unclear, f"which may have the day or the month first; {advice}")
    return dates.days


def _refuse(column: Table, wrong: Mask, complaint: str) -> None:
    if wrong.any():
        raise InputError(f"{column.cite(0, int(wrong.argmax()))}, {complaint}")


def checked_matrix(table: Table, is_flag: Sequence[bool]) -> Floats:
    """The numbers of all columns, as rows by columns. In a flag, yes and no are 1 and 0."""
    numbers = np.empty((len(table), len(table.columns)))
    batch_size = 1 + _CELLS_AT_ONCE // max(1, len(table))
    for batch in _batches(table, batch_size):
        chunks = [chunk for i in batch for chunk in table.columns[i].chunks]
        cells = pa.chunked_array(chunks, table.columns[batch[0]].type)
        if batch_size > 1:
            cells = pa.chunked_array([cells.combine_chunks()])
        values = plain_numbers(cells, table.decimal)
        if values is None:
            values = np.array([_checked_column(table.select([i]), is_flag[i]) for i in batch])
        numbers[:, batch] = values.reshape(len(batch), len(table)).T
    return numbers


def _batches(table: Table, size: int) -> list[list[int]]:
    """Columns of one type that are read together, since each call has a cost however short they are."""
    by_type = defaultdict(list)
    for i, cells in enumerate(table.columns):
        by_type[cells.type].append(i)
    batches = []
    for alike in by_type.values():
        for start in range(0, len(alike), size):
            batches.append(alike[start : start + size])
    return batches


def _checked_column(column: Table, is_flag: bool) -> Floats:
    if not is_flag:
        return checked_numbers(column)
    values, bad = read_numbers(column.columns[0], column.decimal)
    return checked_numbers(_yes_and_no_as_digits(column)) if bad.any() else values


def _yes_and_no_as_digits(column: Table) -> Table:
    texts, rows = distinct(column.columns[0])
    digits = dict.fromkeys(YES_KEYS, "1") | dict.fromkeys(NO_KEYS, "0")
    respelt = pa.array([digits.get(label_key(text), text) for text in texts.to_pylist()], pa.string())
    return replace(column, columns=(pa.chunked_array([respelt.take(rows)]),))


def checked_decimal_mark(table: Table, *, training_mark: str, training_sep: str | None) -> str:
    """The decimal mark to read new numbers with. Only a cell such as 1,234 depends on it.

    In such a cell, the training table's mark is a decimal mark. So is the one that goes with the new table's
    separator, if that is not the training table's. The other cells can contradict this reading, which is an
    error, but they never change it.
    """
    columns = [i for i, cells in enumerate(table.columns) if not is_numeric(cells)]
    texts = end_to_end(map(table.text, columns))
    if training_mark == "." and not holding(texts, ",").any():
        return training_mark

    accepted = {training_mark}
    if table.sep != training_sep and table.sep in _MARK_WITH_SEPARATOR:
        accepted.add(_MARK_WITH_SEPARATOR[table.sep])
    cell_that_needs: dict[str, int] = {}
    for written in ".,":
        cell = first_ambiguous(texts, written)
        if cell is not None:
            needed = written if written in accepted else OTHER_MARK[written]
            cell_that_needs[needed] = cell
    if not cell_that_needs:
        return training_mark

    mark, dependent = cell_that_needs.popitem()
    other = OTHER_MARK[mark]
    if other in cell_that_needs:
        contrary = cell_that_needs[other]
    elif decimal_mark(texts) == other:
        contrary = int(needing_mark(texts, other)[0].argmax())
    else:
        return mark

    def cite(cell: int) -> str:
        column, row = divmod(cell, len(table))
        return table.cite(columns[column], row)

    raise InputError(
        f"{cite(contrary)}, but this model reads {mark!r} as the decimal mark. {cite(dependent)}, which "
        "depends on that; write all numbers one way, or name the mark with --decimal."
    )
