"""Queries on SQLite and PostgreSQL: their rows, what they cannot do, and where the password does not go."""

import sqlite3
import traceback
import zipfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest
import sqlalchemy

from autoimb import InputError, read_frame
from autoimb.read.inputs import Input
from autoimb.read.layout import Expected

PASSWORD = "tr0ub4dor"
CHANGES = [
    "DELETE FROM cases",
    "SELECT 1; COMMIT; DELETE FROM cases; COMMIT",
    "SELECT $$'$$; COMMIT; DELETE FROM cases; COMMIT; SELECT $$'$$",
    "WITH gone AS (DELETE FROM cases RETURNING *) SELECT * FROM gone",
    "WITH one AS (SELECT 1) DELETE FROM cases RETURNING *",
    "SELECT * INTO copied FROM cases",
    "SELECT nextval('counter')",
    "VACUUM INTO 'copy.db'",
]


def fill(url, frame):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    frame.to_sql("cases", engine, index=False)
    return engine


def check_reading(url, frame):
    for query in CHANGES:
        with pytest.raises(InputError):
            read_frame(url, query)
    pd.testing.assert_frame_equal(read_frame(url), frame)
    query = "-- it's all\nSELECT x0, ';:a%' AS odd FROM cases WHERE 'a' LIKE '%a'; -- done"
    assert read_frame(url, query).iloc[0].tolist() == [frame.x0[0], ";:a%"]
    assert read_frame(url, "SELECT x0 FROM cases WHERE 1 = 0").shape == (0, 1)
    # Its first rows come although it has no end.
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    with closing(Input.of(url, query=endless).parts(Expected())) as parts:
        assert next(parts).columns[0][:2].to_pylist() == [1, 2]


@pytest.fixture
def frame(blobs):
    X, y = blobs()
    return X.assign(label=y)


def test_sqlite(frame):
    fill("sqlite:///t.db", frame)
    before = Path("t.db").read_bytes()
    check_reading("sqlite:///t.db", frame)
    check_reading("t.db", frame)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"t.db": before}


def test_a_database_that_is_not_there_is_not_made():
    with pytest.raises(InputError, match="no file"):
        read_frame("sqlite:///absent.db", "SELECT 1")
    assert not Path("absent.db").exists()


def test_of_several_tables_none_is_guessed():
    with closing(sqlite3.connect("t.db")) as connection:
        connection.executescript("CREATE TABLE a (x); CREATE TABLE b (x)")
    with pytest.raises(InputError, match=r"'a', 'b'.*--query"):
        read_frame("t.db")


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://team:a@{PASSWORD}@127.0.0.1/db",
        f"postgresql://127.0.0.1:1/db?password=a@{PASSWORD}",
        f"postgresql://team:{PASSWORD}/db",
        f"jdbc:postgresql://127.0.0.1/db?password={PASSWORD}",
        f"unheard://team:{PASSWORD}@127.0.0.1/db",
        f"postgresql:/team:{PASSWORD}@127.0.0.1/db",
        f"host=127.0.0.1 password={PASSWORD}",
    ],
)
def test_a_mistyped_url_is_not_repeated(url):
    with pytest.raises(InputError) as refusal:
        Input.of(url)
    assert PASSWORD not in "".join(traceback.format_exception(refusal.value))


def everything_written():
    for path in Path().rglob("*"):
        yield str(path).encode()
        if path.is_file():
            yield path.read_bytes()
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    yield from map(archive.read, archive.namelist())


@pytest.mark.slow
def test_postgresql(postgres, frame):
    with fill(postgres, frame).begin() as connection:
        connection.exec_driver_sql("CREATE SEQUENCE counter")
    check_reading(postgres.replace("+psycopg2", ""), frame)
    kinds = """SELECT 1.50::numeric AS a, 12345678901234567890123::numeric AS b, '{"k": 1}'::jsonb AS c,
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS d, '2024-01-31 12:00+02'::timestamptz AS e,
        '90 seconds'::interval AS f, 'NaN'::numeric AS g"""
    table = Input.of(postgres, query=kinds).table()
    assert [table.text(column)[0].as_py() for column in range(7)] == [
        "1.50",
        "12345678901234567890123",
        '{"k": 1}',
        "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "2024-01-31 10:00:00.000000Z",
        "90",
        "",
    ]


@pytest.mark.slow
def test_no_output_holds_the_password(postgres, frame, cli):
    fill(postgres, frame)
    url = postgres.replace("team@", f"team:{PASSWORD}@") + f"?password={quote(PASSWORD + '/')}"
    source = (url, "--query", "SELECT * FROM cases")
    quick = ("--classifiers", "logistic", "--folds", 2, "--jobs", 0)
    done = [cli("tune", *source, *quick, "--trials", 1)]
    (run,) = Path("autoimb-runs").iterdir()
    done += [
        cli("tune", url, "--out", run, "--resume", "--trials", 2, "--jobs", 0, "--no-tracking"),
        cli("rebuild", run, url, "--jobs", 0),
        cli("refit", run, *source, "--jobs", 0, "--no-tracking"),
        cli("predict", run, *source),
        cli("evaluate", run, *source, "--report", "page.html", "--no-tracking"),
        cli("resample", *source, "--method", "smote", "-o", "more.csv"),
        cli("compare", *source, "--methods", "none", "--repeats", 1, "--jobs", 1, "--no-tracking"),
    ]
    assert [each.exit_code for each in done] == [0] * len(done), [each.output for each in done]
    refused = [
        cli("predict", run, url, "--query", "SELECT nothing"),
        cli("predict", run, url.replace("/postgres?", "/absent?")),
        cli("predict", run, url + f"&pwd={PASSWORD}"),
        cli("predict", url, run),
        cli("remember", run, *source),
    ]
    assert [each.exit_code for each in refused] == [2] * len(refused)
    assert Path("mlflow.db").exists()
    assert "team@127.0.0.1" in (run / "run.json").read_text()
    outputs = [each.output.encode() for each in done + refused]
    assert not [text for text in [*outputs, *everything_written()] if PASSWORD.encode() in text]
