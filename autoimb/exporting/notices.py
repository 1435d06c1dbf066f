"""What the user of an export must know: which cells it cannot take as they are, and what it gives away."""

import pyarrow as pa

from autoimb.blocks.codes import Codes
from autoimb.exporting.engine import ISO_DATE
from autoimb.exporting.source import Source
from autoimb.features.entities import id_columns
from autoimb.model.privacy import fitted_parts_hold_rows
from autoimb.read.numbers import is_missing, is_numeric, matches, plain_numbers
from autoimb.read.spelling import listed, shown
from autoimb.read.table import Table, distinct
from autoimb.schema.gaps import blanked


def conversions(source: Source, *, reads_yes_and_no: bool) -> list[str]:
    """Names the columns that are not the bare numbers and ISO dates on which an export is checked."""
    schema = source.model.schema
    numbers = []
    dates = []
    for name in source.columns:
        column = blanked(source.written[name])
        if name in schema.dates:
            if name in dict(schema.typos) or not _has_iso_dates(column):
                dates.append(shown(name))
        elif name in schema.categorical or (name in schema.flags and reads_yes_and_no):
            continue
        elif name in dict(schema.units) or not _has_bare_numbers(column):
            unit = source.unit(name)
            numbers.append(f"{shown(name)} ({unit})" if unit else shown(name))
    notices = []
    if numbers:
        notices.append(
            "The export reads only bare numbers such as -1234.5, "
            f"so convert {listed(numbers, len(numbers))} first."
        )
    if dates:
        notices.append(
            "The export reads only dates such as 2024-01-31 or 2024-01-31 13:45:00, "
            f"so convert {listed(dates, len(dates))} first, and empty any cell that is no date."
        )
    return notices


def _has_iso_dates(column: Table) -> bool:
    if pa.types.is_temporal(column.columns[0].type):
        return True
    texts, _ = distinct(column.columns[0])
    return bool((matches(texts, f"^{ISO_DATE}$") | is_missing(texts)).all())


def _has_bare_numbers(column: Table) -> bool:
    cells = column.columns[0]
    # Beside a decimal comma, 1.234 looks bare but is over a thousand.
    marks = {".", column.decimal or "."}
    return is_numeric(cells) or all(plain_numbers(cells, mark) is not None for mark in marks)


def disclosures(source: Source) -> list[str]:
    model = source.model
    entities = {part.column for part in model.cautious}
    private = _spelt_out(source) & (id_columns(model.schema, []) | entities)
    notices = []
    if names := [shown(name) for name in source.columns if name in private]:
        notices.append(
            f"The file holds the values of {listed(names)} in the clear, with the risk of each. "
            "Guard it like the table, or tune with --drop."
        )
    if fitted_parts_hold_rows(model):
        notices.append(
            "The file holds training rows, as knn, svm and kernel_ridge need. "
            "Guard it like the table, or tune with other --classifiers."
        )
    return notices


def _spelt_out(source: Source) -> set[str | None]:
    """The columns whose values stand in the file."""
    model = source.model
    if source.card:
        return {column for column, _, _ in model.card_values}
    codes = [code for block in model.blocks if isinstance(block, Codes) for code in block.codes]
    entities = [part.column for part in model.cautious]
    return {*model.schema.categorical, *entities, *(name for code in codes for name in code.columns)}
