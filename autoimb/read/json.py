"""JSON and JSON Lines."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from autoimb.arrays import Ints
from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.casting import gaps
from autoimb.read.layout import Dialect, Expected
from autoimb.read.source import Source
from autoimb.read.spelling import listed, shown
from autoimb.read.spool import Spool
from autoimb.read.table import Cells, Table, column_names
from autoimb.read.typed import cells_of_objects, typed_table

PART_LENGTH = 2**20
"""Characters read at a time."""
_START = re.compile(r'[\s\[]*\{\s*["}]|\s*\[\s*(\[|\]\s*$)')
_BETWEEN_ROWS = b" \t\r\n,[]"

Columns = dict[str, Cells]


def is_json(start: bytes) -> bool:
    return bool(_START.match(start.decode(json.detect_encoding(start), errors="ignore")))


def read_json(source: Source, dialect: Dialect, expected: Expected, *, whole: bool) -> Iterator[Table]:
    """A key may first appear in the last row, so all rows are parsed before the first part is given."""
    rows = count_rows(source, dialect) if whole and source.measure()[1] > 2 * limits.MAX_ROWS else 0
    limits.check_size(source.name, rows)
    if not whole:
        source.check_unpacked_size()
    is_filled: dict[str, bool] = {}

    def noted() -> Iterator[tuple[int, Columns]]:
        for records in _records(source, dialect, expected):
            columns = _columns(records, source.name)
            for name, cells in columns.items():
                is_filled[name] = is_filled.get(name, False) or cells.null_count < len(cells)
            limits.check_size(source.name, rows, len(is_filled))
            yield len(records), columns

    batches = list(noted()) if whole else Spool(noted())
    # A null where other rows have an object is a gap in that object's columns, and no column of its own.
    objects = {name[: dot.start()] for name in is_filled for dot in re.finditer(r"\.", name)}
    kept = [name for name in is_filled if is_filled[name] or name not in objects]
    if not kept:
        raise InputError(f"{source.name} is empty; give a table with one row per case.")

    named = kept != [str(position) for position in range(len(kept))]
    names = column_names(name if named else "" for name in kept)
    rows_read = 0
    for count, columns in batches:
        filled_up = [columns[name] if name in columns else gaps(count, pa.string()) for name in kept]
        yield replace(typed_table(source.name, "JSON", names, filled_up, rows_read), named=named)
        rows_read += count


def count_rows(source: Source, dialect: Dialect) -> int:
    """Without parsing them."""
    return sum(len(ends) for _, ends in _pieces(source, dialect))


def _records(source: Source, dialect: Dialect, expected: Expected) -> Iterator[Sequence[Mapping[str, Any]]]:
    pieces = _pieces(source, dialect)
    first, first_ends = next(pieces)
    following = next(pieces, None)
    is_one_object = len(first_ends) == 1 and first.lstrip().startswith(b"{")
    if following is None and (is_one_object or not len(first_ends)):
        yield _rows_of_document(_parsed(first, source.name, None), source.name, expected)
        return

    rows_read = 0
    for data, ends in chain([(first, first_ends)], [following] if following else [], pieces):
        records = _parsed_objects(data, ends, source.name, rows_read)
        rows_read += len(records)
        yield records
    if first.lstrip().startswith(b"[") and not data.rstrip().endswith(b"]"):
        raise InputError(f"{source.name} is cut short, since its list is never closed; export it again.")


def _parsed_objects(data: bytes, ends: Ints, name: str, rows_before: int) -> list[dict[str, Any]]:
    limits.check_line(name, int(np.diff(ends, prepend=0).max(initial=0)))
    spans = pairwise([0, *ends.tolist(), len(data)])
    texts = [data[start:end].lstrip(_BETWEEN_ROWS) for start, end in spans]
    if not texts[-1]:
        texts.pop()
    with suppress(ValueError):
        records = from_json(b"[" + b",".join(texts) + b"]")
        if _all_are(dict, records):
            return records
    # One at a time, to find the row that is at fault.
    for row, text in enumerate(texts, rows_before + 1):
        if not isinstance(_parsed(text, name, row), dict):
            raise InputError(f"Row {row} of {name} is no JSON object, unlike the others; remove it.")
    return [from_json(text) for text in texts]


def _pieces(source: Source, dialect: Dialect) -> Iterator[tuple[bytes, Ints]]:
    """The file as UTF-8, cut behind outermost objects, and where each of those ends in its piece."""
    encoding = dialect.encoding or json.detect_encoding(source.start(4))
    stream = io.TextIOWrapper(source.file, encoding, newline="")
    try:
        data = stream.read(PART_LENGTH).removeprefix("\ufeff").encode()
        while True:
            limits.check_json_value(source.name, len(data))
            ends = _object_ends(data)
            # While an object is long, doubling keeps the same bytes from being searched many times.
            length = PART_LENGTH if len(ends) > 1 else min(len(data), limits.MAX_JSON_BYTES - len(data) + 1)
            more = stream.read(length).encode()
            if not more:
                yield data, ends
                break
            # The last object waits, so that no piece is only the white space behind it.
            if len(ends) > 1:
                yield data[: ends[-2]], ends[:-1]
                data = data[ends[-2] :]
            data += more
    except UnicodeError:
        raise InputError(
            f"{source.name} is not {encoding} text; name its encoding with --encoding."
        ) from None
    finally:
        if not stream.closed:
            stream.detach().seek(0)


def _object_ends(data: bytes) -> Ints:
    """The positions behind the outermost objects. No JSON library gives the rows of a list in parts."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    braces = np.flatnonzero((codes == ord("{")) | (codes == ord("}")))
    braces = braces[quotes.searchsorted(braces) % 2 == 0]
    depths = np.cumsum(np.where(codes[braces] == ord("{"), 1, -1))
    return braces[depths <= 0] + 1


def _parsed(text: bytes, name: str, row: int | None) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        what = name if row is None else f"Row {row} of {name}"
        raise InputError(f"{what} is not valid JSON ({error}); mend it, or export it again.") from None


def _rows_of_document(document: Any, name: str, expected: Expected) -> Sequence[Mapping[str, Any]]:
    """Of a file that is one object, or a list of lists, in any of the forms that pandas writes."""
    if isinstance(document, list):
        return _rows_of_lists(document, None, name)
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _rows_of_lists(document["data"], document["columns"], name)

    members = list(document.values())
    if _all_are(dict, members):
        return members if _is_keyed_by_row(document, expected) else _transposed(document)
    tables = [key for key, member in document.items() if isinstance(member, list) and _all_are(dict, member)]
    if _all_are(list, members) and not tables:
        if len(set(map(len, members))) > 1:
            raise InputError(f"The lists in {name} differ in length, so they are no columns of one table.")
        return _transposed({key: dict(enumerate(values)) for key, values in document.items()})
    if not tables or len(document.keys() & expected.names) > 1:
        return [document]
    if len(tables) > 1:
        raise InputError(f"{name} holds the tables {listed(map(shown, tables))}; save the one that you mean.")
    return document[tables[0]]


def _all_are(kind: type, values: Sequence[Any]) -> bool:
    return set(map(type, values)) == {kind}


def _is_keyed_by_row(document: Mapping[str, Mapping[str, Any]], expected: Expected) -> bool:
    """Whether its members are rows rather than columns."""
    inner = next(iter(document.values()))
    if document.keys() & expected.names or all(map(str.isdigit, inner)):
        return False
    return (
        bool(inner.keys() & expected.names) or all(map(str.isdigit, document)) or len(document) > len(inner)
    )


def _transposed(columns: Mapping[str, Mapping[Any, Any]]) -> list[dict[str, Any]]:
    rows: dict[Any, dict[str, Any]] = {}
    for name, values in columns.items():
        for row, value in values.items():
            rows.setdefault(row, {})[name] = value
    return list(rows.values())


def _rows_of_lists(lists: list[Any], header: list[Any] | None, name: str) -> list[dict[str, Any]]:
    if not lists:
        return []
    if _all_are(list, lists):
        names = list(map(str, header or range(len(lists[0]))))
        if set(map(len, lists)) == {len(names)}:
            keys = column_names(names)
            return [dict(zip(keys, values, strict=True)) for values in lists]
    raise InputError(f"The rows of {name} are not lists of one length; save them as objects, or as CSV.")


def _columns(records: Sequence[Mapping[str, Any]], name: str, prefix: str = "") -> Columns:
    """The member `city` of an object `address` becomes the column `address.city`."""
    keys = dict.fromkeys(chain.from_iterable(records))
    limits.check_size(name, len(records), len(keys))
    are_complete = set(map(len, records)) == {len(keys)}
    columns: Columns = {}
    for key in keys:
        values = list(map(itemgetter(key), records)) if are_complete else [row.get(key) for row in records]
        types = set(map(type, values))
        nested: Columns = {}
        if dict in types:
            objects = [value if type(value) is dict else {} for value in values]
            nested = _columns(objects, name, f"{prefix}{key}.")
            values = [None if type(value) is dict else value for value in values]
            types.remove(dict)
        found = {prefix + key: cells_of_objects(values, types)} | nested
        if twice := found.keys() & columns.keys():
            raise InputError(
                f"{name} has {shown(min(twice))} both as a key and inside an object; rename one."
            )
        columns |= found
    return columns
