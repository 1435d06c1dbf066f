import datetime
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from autoimb import load
from autoimb.cli import main
from autoimb.read import delimited


@pytest.fixture(scope="module")
def frame(blobs):
    X, y = blobs(columns=2)
    return X.assign(age=np.arange(300) * 7 % 50, plan=["a", "b", "c"] * 100, label=y)


@pytest.fixture(scope="module")
def run(frame, one_trial, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    frame[:100].to_csv(folder / "a.csv", index=False)
    frame[100:].to_csv(folder / "b.csv", index=False)
    done = one_trial(folder / "a.csv", folder / "b.csv", "--out", folder / "run")
    assert "a.csv and 1 more: 300 rows" in done.stderr
    return folder / "run"


def piped(data, *args):
    done = CliRunner().invoke(main, list(map(str, args)), input=data, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def test_standard_input_predicts_and_rebuilds(run, frame, cli):
    frame.to_csv("t.csv", index=False)
    lines = frame.to_json(orient="records", lines=True)
    assert piped(lines, "predict", run, "-").stdout == cli("predict", run, "t.csv").stdout
    piped(lines, "rebuild", run, "-", "--jobs", 0)


def test_a_run_of_a_query_is_rebuilt_from_its_database_or_an_export(frame, one_trial, cli):
    with closing(sqlite3.connect("t.db")) as connection:
        frame.to_sql("cases", connection, index=False)
    one_trial("t.db", "--query", "SELECT * FROM cases LIMIT 250", "--out", "own")
    frame[:250].to_csv("t.csv", index=False)
    assert [cli("rebuild", "own", name, "--jobs", 0).exit_code for name in ("t.db", "t.csv")] == [0, 0]


def test_predictions_in_parquet_have_one_type_for_all_parts(run, frame, cli, monkeypatch):
    monkeypatch.setattr(delimited, "PART_LENGTH", 2000)
    late = np.arange(300) == 299
    frame.assign(
        code=np.where(late, "007", "7"),
        share=np.where(late, "0.5", "1"),
        id=np.where(late, "123456789012345678", ""),
        day="2024-01-31",
    ).to_csv("t.csv", index=False)
    assert cli("predict", run, "t.csv", "-o", "out.parquet").exit_code == 0
    out = pq.read_table("out.parquet")
    kinds = "double double int64 string int64 string double int64 date32[day] int64 double"
    assert list(map(str, out.schema.types)) == kinds.split()
    last = out.select(["code", "share", "id", "day"]).to_pylist()[-1]
    assert list(last.values()) == ["007", 0.5, 123456789012345678, datetime.date(2024, 1, 31)]
    assert out["probability"].to_numpy() == pytest.approx(load(run).predict_proba(frame)[:, 1])


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_resample_writes_the_same_rows_as_parquet(frame, cli, name):
    frame = frame.assign(ok=frame.age > 20, day=pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.age, "h"))
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    for out in ("out.csv", "out.parquet"):
        assert cli("resample", name, "--method", "smote", "-o", out).exit_code == 0
    expected = pd.read_csv("out.csv", parse_dates=["day"], date_format="ISO8601")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)


@pytest.mark.parametrize("out", ["t/a.parquet", "t/new.csv", "link.parquet", "elsewhere.csv"])
def test_no_output_lands_in_an_input_folder(run, frame, cli, out):
    Path("t").mkdir()
    frame.to_parquet("t/a.parquet")
    frame.to_csv("elsewhere.csv", index=False)
    Path("t/b.csv").symlink_to("../elsewhere.csv")
    Path("link.parquet").symlink_to("t/a.parquet")
    for call in (
        ("predict", run, "t", "-o", out),
        ("predict", run, "t/b.csv", "--history", "t", "-o", out),
        ("evaluate", run, "t", "--report", out),
        ("resample", "t", "--method", "smote", "-o", out),
    ):
        done = cli(*call)
        assert (done.exit_code, "input" in done.stderr) == (2, True)
