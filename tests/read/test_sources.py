"""Folders, pipes, JSON, statistics packages and SQLite files, against the rows that were saved."""

import datetime
import gzip
import io
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

from autoimb import InputError, read_frame
from autoimb.read import inputs, json as json_reader, limits, statistical, typed
from autoimb.read.casting import stacked
from autoimb.read.inputs import Input
from autoimb.read.layout import Expected
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "amount": np.where(rng.random(240) < 0.1, np.nan, rng.gamma(2, 50, 240).round(3)),
        "age": rng.integers(18, 80, 240),
        "plan": rng.choice(["basic", "plüs", 'p{r}"o\\'], 240),
        "born": pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 20_000, 240), "D"),
        "fraud": (rng.random(240) < 0.2).astype(int),
    }
)
AS_TEXT = ROWS.assign(born=ROWS.born.dt.strftime("%Y-%m-%d"))


def sqlite(name, **tables):
    with closing(sqlite3.connect(name)) as connection:
        for table, frame in tables.items():
            frame.to_sql(table, connection, index=False)


def mixed_folder(name):
    Path(name).mkdir()
    AS_TEXT[:80].to_csv(f"{name}/part-1.csv", index=False)
    ROWS[80:160].iloc[:, ::-1].to_parquet(f"{name}/part-2.parquet")
    AS_TEXT[160:].rename(columns=str.upper).to_json(f"{name}/part-10.json.gz", orient="records")
    for aside in ("_SUCCESS", ".part-1.csv.crc", "part-1.csv.md5", "README.md", "notes.txt"):
        Path(name, aside).write_text("Exported on Monday.\nAsk the data team, or see the wiki.\n")


def packed(save):
    def write(name):
        save("plain")
        Path(name).write_bytes(gzip.compress(Path("plain").read_bytes()))

    return write


def as_json(**options):
    return lambda name: AS_TEXT.to_json(name, **options)


WRITERS = {
    "folder": mixed_folder,
    "json lines": as_json(orient="records", lines=True),
    "packed json lines": packed(as_json(orient="records", lines=True)),
    "indented json": as_json(orient="records", indent=2),
    **{orient: as_json(orient=orient) for orient in ("records", "columns", "index", "split")},
    "table": as_json(orient="table", index=False),
    "utf-16 json": lambda name: Path(name).write_text(AS_TEXT.to_json(orient="records"), "utf-16"),
    "stata": lambda name: ROWS.to_stata(name, write_index=False, convert_dates={"born": "td"}),
    "packed stata": packed(lambda name: ROWS.to_stata(name, write_index=False, version=118)),
    "spss": lambda name: pyreadstat.write_sav(ROWS, name, row_compress=True),
    "packed spss": lambda name: pyreadstat.write_sav(ROWS, name, compress=True),
    "sas": lambda name: pyreadstat.write_xport(ROWS, name),
    "sqlite": lambda name: sqlite(name, rows=ROWS),
    "sqlite of text": lambda name: sqlite(name, rows=AS_TEXT.astype(str).fillna("")),
}


def digest(table):
    return make_dataset(table).digest


@pytest.fixture(scope="module")
def of_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("sources") / "t.csv"
    AS_TEXT.to_csv(path, index=False)
    return digest(Input.of(path).table())


@pytest.mark.parametrize("kind", WRITERS)
def test_the_same_rows_give_the_same_dataset_whole_in_parts_and_as_a_frame(kind, of_csv, monkeypatch):
    WRITERS[kind]("t")
    assert digest(Input.of("t").table()) == of_csv
    assert digest(table_from(read_frame("t"))) == of_csv

    monkeypatch.setattr(json_reader, "PART_LENGTH", 3000)
    monkeypatch.setattr(statistical, "PART_CELLS", 400)
    monkeypatch.setattr(typed, "_BATCH_CELLS", 1)
    parts = list(Input.of("t").parts(Expected()))
    assert digest(stacked(parts)) == of_csv
    assert len(parts) > 1 or kind in ("columns", "index", "split", "table")


@pytest.mark.parametrize("kind", ["json lines", "packed stata", "sqlite", "csv", "parquet"])
def test_standard_input_can_be_read_twice(kind, of_csv, monkeypatch):
    (WRITERS | {"csv": lambda name: AS_TEXT.to_csv(name, index=False), "parquet": ROWS.to_parquet})[kind]("t")
    stream = io.BytesIO(Path("t").read_bytes())
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=stream, isatty=lambda: False))
    source = Input.of("-")
    assert [digest(source.table()), digest(source.table())] == [of_csv, of_csv]


@pytest.mark.parametrize("kind", ["folder", "json lines", "records", "stata", "spss", "sas", "sqlite"])
def test_the_row_limit_holds_for_whole_tables_only(kind, monkeypatch):
    WRITERS[kind]("t")
    monkeypatch.setattr(limits, "MAX_ROWS", 200)
    monkeypatch.setattr(json_reader, "PART_LENGTH", 3000)
    monkeypatch.setattr(inputs, "_UNCOUNTED_ROWS", 10)
    with pytest.raises(InputError, match="limit of 200 rows"):
        Input.of("t").table()
    assert sum(map(len, Input.of("t").parts(Expected()))) == 240


@pytest.mark.parametrize("kind", ["parquet", "json", "stata", "sqlite"])
def test_a_cell_may_be_as_long_as_the_limit_and_no_longer(kind):
    def read(length):
        frame = pd.DataFrame({"x": [1, 2], "note": ["a", "é" * length]})
        save = {
            "parquet": frame.to_parquet,
            "json": lambda name: frame.to_json(name, orient="records"),
            "stata": lambda name: frame.to_stata(name, version=118),
            "sqlite": lambda name: sqlite(name, rows=frame),
        }
        save[kind](str(length))
        return Input.of(str(length)).table()

    assert len(read(100_000)) == 2
    with pytest.raises(InputError, match=r"'note' on row 2 .* 100,000 characters"):
        read(100_001)


def test_the_keys_of_partitions_become_columns():
    frame = pd.DataFrame({"year": [2023, 2024, 2024], "shop": ["a/b c", "007", None], "x": [1.5, 2.5, 3.5]})
    frame.to_parquet("t", partition_cols=["year", "shop"])
    for source in ("t", sorted(Path("t").glob("*/*/*"))):
        pd.testing.assert_frame_equal(read_frame(source), frame)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("x,z,label\n1,2,a\n", "Unlike a.csv, b.csv lacks 'y' and has 'z'"),
        ("x;y;label\n1,5;2;a\n", "decimal mark"),
        ("label,y,x\na,2,1\nb,2,oops\n", "'oops' on line 3 of b.csv"),
    ],
)
def test_errors_name_the_file(second, message):
    Path("a.csv").write_text("x,y,label\n" + "".join(f"{i}.5,{i % 3},{'ab'[i % 2]}\n" for i in range(40)))
    Path("b.csv").write_text(second)
    with pytest.raises(InputError, match=message):
        make_dataset(Input.of("a.csv", "b.csv").table())


def test_a_file_that_is_named_twice_counts_once():
    mixed_folder("t")
    assert len(Input.of("t", "t/part-1.csv").table()) == 240


def test_a_delta_table_is_refused():
    mixed_folder("t")
    Path("t/_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted rows"):
        Input.of("t")


def test_a_zip_names_its_two_tables_and_passes_over_notes():
    def zipped(**members):
        with ZipFile("t.zip", "w") as archive:
            for name, text in members.items():
                archive.writestr(name.replace("_", "."), text)
        return Input.of("t.zip").table()

    rows = AS_TEXT.to_csv(index=False, sep="\t")
    assert len(zipped(data_csv=rows, notes_txt="Made on Monday.\nAsk us, if in doubt.\n", a_json="{}")) == 240
    with pytest.raises(InputError, match=r"'data\.txt', 'codebook\.csv'"):
        zipped(data_txt=rows, codebook_csv="name,meaning\nage,years\n")


def test_json_keeps_long_ids_and_spreads_objects(monkeypatch):
    monkeypatch.setattr(json_reader, "PART_LENGTH", 50)
    rows = [
        {"id": 2**62 + 1, "card": 10**25 + 1, "user": None, "x": 1},
        {"id": None, "card": 7, "user": {"age": 3, "home": {"city": "Köln"}}, "x": 1.5},
        {"id": 2**62 + 3, "tags": ["a", 1]},
    ]
    Path("t").write_text("\n".join(map(json.dumps, rows)))
    table = Input.of("t").table()
    assert {name: table.text(i).to_pylist() for i, name in enumerate(table.names)} == {
        "id": [str(2**62 + 1), "", str(2**62 + 3)],
        "card": [str(10**25 + 1), "7", ""],
        "x": ["1", "1.5", ""],
        "user.age": ["", "3", ""],
        "user.home.city": ["", "Köln", ""],
        "tags": ["", "", '["a", 1]'],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": oops}\n{"a": 3}', "Row 2 of t is not valid JSON"),
        ('{"a": 1}\n{"a": 2}\n{"a": ', "Row 3 of t"),
        ('[{"a": 1}, {"a": 2},', "cut short"),
        ("[]", "is empty"),
        ('{"a": [{"x": 1}], "b": [{"x": 2}]}', "the tables 'a', 'b'"),
        ('{"a": [1, 2], "b": [1]}', "differ in length"),
    ],
)
def test_bad_json_is_refused(text, message):
    Path("t").write_text(text)
    with pytest.raises(InputError, match=message):
        Input.of("t").table()


LABELS = {"sex": {1: "male", 2: "female"}, "age": {90: "90 or more", 99: "Refused"}}


def test_spss_labels_and_missing_codes():
    frame = pd.DataFrame({"sex": [1, 2, 3, 9], "age": [40, 90, 99, -1]}, dtype=float)
    pyreadstat.write_sav(frame, "t", variable_value_labels=LABELS, missing_ranges={"sex": [9], "age": [-1]})
    assert [cells.to_pylist() for cells in Input.of("t").table().columns] == [
        ["male", "female", "3", None],
        [40, 90, None, None],
    ]


def test_a_portable_spss_file(monkeypatch):
    rows = ROWS.assign(plan=np.resize(["basic", "pro"], len(ROWS))).rename(columns=str.upper)
    pyreadstat.write_por(rows, "t")
    pd.testing.assert_frame_equal(read_frame("t"), rows, check_dtype=False)
    monkeypatch.setattr(statistical, "PART_CELLS", 400)
    assert digest(stacked(list(Input.of("t").parts(Expected())))) == digest(Input.of("t").table())


@pytest.mark.parametrize("form", ["DATE9", "MONNAME3", "YEAR4"])
def test_a_sas_date_is_one_whichever_part_of_it_is_shown(form):
    pyreadstat.write_xport(pd.DataFrame({"day": [12054.0]}), "t", variable_format={"day": form})
    assert read_frame("t").day[0] == pd.Timestamp("1993-01-01")


def test_an_xpt_file_keeps_its_zeros_and_its_last_rows():
    """pandas' quicker reader loses both."""
    rows = pd.DataFrame({"a": [0.0, 1, 2, 3], "s": ["x" * 16, "", "", ""]})
    pyreadstat.write_xport(rows, "t", file_format_version=5)
    assert list(read_frame("t").a) == [0, 1, 2, 3]


def test_stata_labels_and_missing_codes():
    frame = pd.DataFrame({"sex": [1, 2, 3, "a"], "age": [40, 90, 99, "b"]})
    pyreadstat.write_dta(
        frame, "t", variable_value_labels=LABELS, missing_user_values={"sex": ["a"], "age": ["b"]}
    )
    assert [cells.to_pylist() for cells in Input.of("t").table().columns] == [
        ["male", "female", "3", None],
        [40, 90, None, None],
    ]


def test_stata_dates_are_those_of_pandas():
    units = ["tc", "td", "tw", "tm", "tq", "th"]
    days = pd.to_datetime(["1955-08-20", "2024-11-30", None])
    pd.DataFrame(dict.fromkeys(units, days)).to_stata(
        "t", write_index=False, convert_dates={unit: unit for unit in units}
    )
    pd.testing.assert_frame_equal(read_frame("t"), pd.read_stata("t").astype("M8[us]"))


def test_sparks_last_day_is_missing():
    days = [datetime.datetime(9999, 12, 31), *ROWS.born[1:].dt.to_pydatetime()]
    table = pa.table({"born": pa.array(days, pa.timestamp("us")), "fraud": ROWS.fraud})
    pa.parquet.write_table(table, "t", use_deprecated_int96_timestamps=True, store_schema=False)
    assert np.isnan(make_dataset(Input.of("t").table()).rows.dates[:, 0]).tolist() == [True] + [False] * 239


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    "odd",
    [
        pl.Series([2**100] * 240, dtype=pl.Int128),
        pl.Series([["a", "b"]] * 240),
        pl.Series([["a"]] * 240, dtype=pl.List(pl.Categorical)),
        pl.Series([[1.5, 2]] * 240, dtype=pl.Array(pl.Float64, 2), strict=False),
        pl.Series([{"a": ["x"]}] * 240),
    ],
    ids=lambda series: str(series.dtype),
)
def test_an_odd_polars_column_does_no_harm(odd, saved, of_csv):
    frame = pl.from_pandas(ROWS).insert_column(0, odd.alias("odd"))
    frame.write_parquet("t")
    assert digest(Input.of("t").table() if saved else table_from(frame)) == of_csv


def test_a_frame_of_a_text_file_loses_nothing():
    Path("t").write_text("zip;id;x;big;ok\n007;123456789012345678;1,5;1.234;true\n12;;2;5;false\n")
    frame = read_frame("t")
    assert frame.iloc[0].tolist() == ["007", 123456789012345678, 1.5, 1234, True]
