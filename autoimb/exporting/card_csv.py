"""A scorecard as a table to score with by hand, tried by adding up the points that its lines give."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, fields, replace
from itertools import groupby

import numpy as np
import pyarrow as pa

from autoimb.arrays import Floats, Ints, sigmoid
from autoimb.blocks.dates import date_parts
from autoimb.errors import InputError
from autoimb.exporting.card import listed_spellings
from autoimb.exporting.source import Source, Tried, iso_dates
from autoimb.model.card import Card, Characteristic
from autoimb.output.csv import write_parts
from autoimb.read.spelling import category_key, shown
from autoimb.read.table import distinct
from autoimb.schema.dates import MICROSECONDS_PER_DAY
from autoimb.schema.ranges import EMPTY

_UNITS_OF_PARTS = {"month": "January is 1", "weekday": "Monday is 0", "time of day": "hours, in UTC"}


@dataclass(frozen=True, kw_only=True)
class _Line:
    """The fields are the file's columns."""

    column: str = ""
    part: str = ""
    unit: str = ""
    kind: str = ""
    bin: str = ""
    above: str = ""
    up_to: str = ""
    value: str = ""
    points: str = ""


def as_csv(source: Source) -> Tried:
    card = source.card
    if card is None:
        raise InputError(
            "A .csv file holds a scorecard, and this model is not one card; "
            "tune two classes with --classifiers scorecard, or export to .onnx or .sql."
        )
    bins = [line for each in card.characteristics for line in _bins(source, each)]
    rules = _rules(source, card)

    total = np.zeros(len(source.table), int)
    for _, own in groupby(bins, lambda line: (line.column, line.part)):
        total += _points(source, list(own))
    constants = {line.kind: _number(line.value) for line in rules}
    p = sigmoid(constants["intercept"] + constants["slope"] * total)
    if "cutoff" in constants:
        is_flagged = total >= constants["cutoff"]
    else:
        is_flagged = p * np.asarray(source.with_sentinels.amount) > constants["alarm_cost"]
    return Tried(
        content=_written(source, bins + rules),
        check="by adding up the card's points",
        probabilities=p[:, None],
        predictions=[source.classes[flagged] for flagged in is_flagged.tolist()],
        inputs=source.columns,
    )


def _bins(source: Source, characteristic: Characteristic) -> Iterator[_Line]:
    lines = _values if characteristic.kind == "category" else _ranges
    for line in lines(source, characteristic):
        yield replace(line, column=characteristic.column, part=characteristic.part or "")


def _values(source: Source, characteristic: Characteristic) -> Iterator[_Line]:
    """A line for each value, and for each cell that counts as one but differs in more than its case."""
    *bins, other = characteristic.bins
    name = characteristic.column
    listed = listed_spellings(source.model, source.table, name)
    cells = [*distinct(source.written[name].columns[0])[0].to_pylist(), *source.table.missing, ""]
    spelt = [cell.replace("\0", "") for cell in cells]
    for own in bins:
        spellings: dict[str, str] = {}
        for cell in [*own.values, *(cell for cell in spelt if listed.get(cell) in own.values)]:
            spellings.setdefault(category_key(cell), cell)
        for cell in spellings.values():
            yield _Line(kind="value", bin=cell or EMPTY, value=cell, points=str(own.points))
    yield _Line(kind="other", bin=other.label, points=str(other.points))


def _ranges(source: Source, characteristic: Characteristic) -> Iterator[_Line]:
    *bins, missing = characteristic.bins
    name = characteristic.column
    schema = source.model.schema
    unit = _UNITS_OF_PARTS.get(characteristic.part or "") or source.unit(name)
    for own in bins:
        above, up_to = (
            "" if end is None else _spelt(source, end, is_date=characteristic.kind == "date")
            for end in (own.above, own.up_to)
        )
        yield _Line(unit=unit, kind="range", bin=own.label, above=above, up_to=up_to, points=str(own.points))

    gap = _Line(kind="missing", bin="counts as empty", points=str(missing.points))
    yield replace(gap, bin=EMPTY)
    for word in source.table.missing:
        yield replace(gap, value=word)
    for value in missing.sentinels:
        yield replace(gap, kind="sentinel", value=_spelt(source, value, is_date=name in schema.dates))


def _rules(source: Source, card: Card) -> list[_Line]:
    usual, rare = map(shown, source.model.labels)
    formula = f"The probability of {rare} is 1 / (1 + exp(-(intercept + slope * total)))."
    adding = "The total is the sum of the points, of one line for each column and part."
    lines = [
        _Line(kind="intercept", bin=formula, value=_spelt(source, card.intercept)),
        _Line(kind="slope", bin=adding, value=_spelt(source, card.slope)),
    ]
    if cost := source.model.decision.alarm_cost:
        amount = shown(source.model.schema.amount)
        rule = f"Predict {rare} if the probability times {amount} is over this, and else {usual}."
        return [*lines, _Line(kind="alarm_cost", bin=rule, value=_spelt(source, cost))]
    rule = f"Predict {rare} if the total is at least this, and else {usual}."
    return [*lines, _Line(kind="cutoff", bin=rule, value=str(card.cutoff))]


def _spelt(source: Source, value: float, *, is_date: bool = False) -> str:
    """A date has its time even at midnight, lest a range seem to take the rest of that day."""
    if is_date:
        return str(iso_dates(np.array([value]))[0]).replace("T", " ").removesuffix(".000000")
    return repr(float(value)).removesuffix(".0").replace(".", source.table.decimal or ".")


def _number(text: str, *, is_date: bool = False) -> float:
    if is_date:
        return int(np.datetime64(text, "us").astype(np.int64)) / MICROSECONDS_PER_DAY
    return float(text.replace(",", "."))


def _points(source: Source, lines: Sequence[_Line]) -> Ints:
    """Of each row of the table, from the lines of one column or part as a reader would take them."""
    name = lines[0].column
    part = lines[0].part
    if lines[-1].kind == "other":
        by_key = {category_key(line.value): int(line.points) for line in lines[:-1]}
        cells, rows = distinct(source.written[name].columns[0])
        points = [by_key.get(category_key(cell), int(lines[-1].points)) for cell in cells.to_pylist()]
        return np.array(points)[rows]

    is_date = name in source.model.schema.dates
    sentinels = [_number(line.value, is_date=is_date) for line in lines if line.kind == "sentinel"]
    values: Floats = source.with_sentinels.column(name)
    values = np.where(np.isin(values, sentinels), np.nan, values)
    if part:
        values = date_parts(values)[part]
    found = np.full(len(values), int(lines[-1].points))
    for line in lines:
        if line.kind == "range":
            above = _number(line.above, is_date=is_date and not part) if line.above else -np.inf
            up_to = _number(line.up_to, is_date=is_date and not part) if line.up_to else np.inf
            found[(values > above) & (values <= up_to)] = int(line.points)
    return found


def _written(source: Source, lines: Sequence[_Line]) -> bytes:
    """With the separator and the decimal mark of the table, as all our CSV files are."""
    columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*map(astuple, lines), strict=True)]
    names = tuple(field.name for field in fields(_Line))
    file = io.BytesIO()
    write_parts(
        file, [replace(source.table, names=names, columns=tuple(columns), lines=np.arange(len(lines)))]
    )
    return file.getvalue()
