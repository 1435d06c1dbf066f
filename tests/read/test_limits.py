"""Files that are far larger than they look, in a process that has little memory and processor time."""

import gzip
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from autoimb.errors import InputError
from autoimb.read.files import read_table

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")]
# The caps only tell a refusal from a hang: reading any of these files whole would pass them many times over.
CAPPED = """
import resource, sys
import psutil
from autoimb.cli import main, tables
cap = psutil.Process().memory_info().data + int(sys.argv[1]) * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (25, 25))
main(sys.argv[2:])
"""
RESAMPLE = ("resample", "--method", "random_under", "-o", "out.csv")


def capped(*args, mebibytes=1500):
    call = [sys.executable, "-c", CAPPED, str(mebibytes), *map(str, args)]
    return subprocess.run(call, capture_output=True, text=True, timeout=200)


def gzipped(piece, times):
    Path("t").write_bytes(gzip.compress(b"x,note,label\n1,a,0\n") + gzip.compress(piece) * times)


def long_cells():
    gzipped((b"1," + b"a" * 90_000 + b",0\n") * 100, 700)


def blank_lines():
    gzipped(b"\n" * 10**7, 90)


def padded_blank_lines():
    gzipped(b" \n" * 10**6, 15)


def many_rows():
    gzipped(b"1,a,0\n" * 10**6, 21)


def many_cells():
    Path("t").write_bytes(gzip.compress((b"1," * 999 + b"1\n") * 1000) * 510)


def zipped():
    with ZipFile("t", "w", ZIP_DEFLATED, compresslevel=1) as archive, archive.open("t.csv", "w") as file:
        for _ in range(130):
            file.write((b"1," + b"a" * 90_000 + b",0\n") * 100)


def one_long_row():
    openpyxl.Workbook().save("empty.xlsx")
    with ZipFile("empty.xlsx") as old, ZipFile("t", "w", ZIP_DEFLATED, compresslevel=1) as new:
        for name in set(old.namelist()) - {"xl/worksheets/sheet1.xml"}:
            new.writestr(name, old.read(name))
        with new.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(b"<worksheet><sheetData><row>")
            for _ in range(50):
                sheet.write(b"<c/>" * 10**6)
            sheet.write(b"</row></sheetData></worksheet>")


def one_long_value_repeated():
    cells = pa.DictionaryArray.from_arrays(np.zeros(10**6, np.int8), ["a" * 10_000])
    pa.parquet.write_table(pa.table({"note": cells, "label": np.arange(10**6) % 2}), "t")


def many_json_rows():
    Path("t").write_bytes(gzip.compress(b'{"x":1}\n' * 10**6) * 21)


def many_files():
    Path("t").mkdir()
    pa.parquet.write_table(pa.table({f"x{i}": np.zeros(10**5) for i in range(100)}), "one")
    for i in range(51):
        Path(f"t/{i}.parquet").write_bytes(Path("one").read_bytes())


def huge_database_cells():
    with closing(sqlite3.connect("t")) as connection:
        connection.executescript("CREATE TABLE t (x); INSERT INTO t VALUES (1);")
        connection.executescript("INSERT INTO t SELECT x FROM t;" * 14)
        connection.execute("ALTER TABLE t ADD note AS (hex(zeroblob(500000)))")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (many_json_rows, "20,000,000 rows"),
        (many_files, "500,000,000 cells"),
        (huge_database_cells, "100,000 characters"),
        (long_cells, "1 GiB unpacked"),
        (zipped, "1 GiB unpacked"),
        (one_long_value_repeated, "1 GiB unpacked"),
        (blank_lines, "20,000,000 rows"),
        (padded_blank_lines, "2,000,000 blank lines"),
        (many_rows, "20,000,000 rows"),
        (many_cells, "500,000,000 cells"),
        (one_long_row, "10,000,000 characters"),
    ],
)
def test_it_is_refused_plainly(make, message):
    make()
    done = capped(*RESAMPLE, "t", mebibytes=3000 if make is one_long_value_repeated else 1500)
    assert done.returncode == 2, done.stderr
    assert message in done.stderr
    assert done.stderr.count("\n") == 1


def test_an_endless_query_is_refused():
    Path("t").touch()
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i, i, i FROM n"
    done = capped(*RESAMPLE, "sqlite:///t", "--query", endless)
    assert (done.returncode, "20,000,000 rows" in done.stderr) == (2, True), done.stderr


def test_predict_refuses_them_too(blobs, search):
    X, y = blobs(columns=1)
    search(X.set_axis(["x"], axis=1), y, out="run")
    for make, message in ((long_cells, "1 GiB unpacked"), (blank_lines, "blank lines")):
        make()
        done = capped("predict", "run", "t", "-o", "out.csv")
        assert done.returncode == 2, done.stderr
        assert message in done.stderr
        assert not Path("out.csv").exists()


@pytest.mark.parametrize("below", ["", "3,b\n"])
def test_blank_lines_are_counted_exactly(below):
    def read(count):
        Path("t").write_text("x,label\n1,a\n2,b\n" + "\n" * count + below)
        return read_table("t")

    assert len(read(2_000_000)) == 2 + bool(below)
    with pytest.raises(InputError, match="2,000,000 blank lines"):
        read(2_000_001)


def far_cell():
    book = openpyxl.Workbook()
    book.active.append(["x", "label"])
    for i in range(5000):
        book.active.append([i * 7 % 13, int(i % 10 == 0)])
    book.active["XFD2"] = "check this"
    book.save("t")


def far_indices():
    rng = np.random.default_rng(0)
    rows = (f"{int(i % 10 == 0)} 1:{i % 7 + 1} {rng.integers(2, 2**30)}:1\n" for i in range(5000))
    Path("t").write_text("".join(rows))


@pytest.mark.parametrize("make", [far_cell, far_indices])
def test_below_the_limits_empty_cells_cost_nothing(make):
    make()
    done = capped(*RESAMPLE, "t")
    assert done.returncode == 0, done.stderr
    assert "5,000 rows" in done.stderr
