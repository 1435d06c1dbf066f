"""A row is read the same way, whatever is missing in the rows beside it."""

import io

import polars as pl
import pyarrow as pa
import pytest

from autoimb.read.files import read_parts
from autoimb.read.layout import Dialect, Expected
from autoimb.read.table import joined
from autoimb.read.typed import table_from

IDS = [123456789012345678, None, 123456789012345679]
X = [0.5, 1.5, 2.5]
HOLDERS = {
    "polars": pl.DataFrame({"id": IDS, "x": X}),
    "arrow": pa.table({"id": IDS, "x": X}),
    "unsigned": pa.table({"id": pa.array(IDS, pa.uint64()), "x": X}),
    "dictionary": pa.table({"id": pa.array(IDS).dictionary_encode(), "x": X}),
    "columns": {"id": IDS, "x": X},
    "columns with nan": {"id": [IDS[0], float("nan"), IDS[2]], "x": X},
    "polars columns": {"id": pl.Series(IDS), "x": X},
    "arrow columns": {"id": pa.array(IDS), "x": X},
    "records": [{"id": each, "x": x} for each, x in zip(IDS, X, strict=True)],
    "records without the key": [{"id": IDS[0], "x": 0.5}, {"x": 1.5}, {"id": IDS[2], "x": 2.5}],
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_null_costs_long_integers_no_digit(holder):
    table = table_from(HOLDERS[holder])
    assert [column.to_pylist() for column in table.columns] == [IDS, X]


@pytest.mark.parametrize(
    ("text", "names", "named", "first"),
    [
        ("a,b\n1,2\n,\n3,4\n", "ab", True, ["1", "", "3"]),
        ("a,b\n,\n1,2\n\n,", "ab", True, ["", "1", ""]),
        ("a;b\n;\n", "ab", True, [""]),
        (",\n1,2\n3,4\n", "ab", False, ["", "1", "3"]),
        ('a\n1\n""\n3\n', "a", True, ["1", "", "3"]),
        ("a\n1\n\n3\n\n", "a", True, ["1", "", "3", ""]),
        ('a\n"two\n\nlines"\n\n', "a", True, ["two\n\nlines", ""]),
    ],
)
def test_a_request_keeps_its_empty_rows(text, names, named, first):
    parts = read_parts(io.StringIO(text), Dialect(keep_empty_rows=True), Expected(tuple(names), named))
    assert joined(list(parts)).text(0).to_pylist() == first
