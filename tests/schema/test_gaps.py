"""Cells that look like measurements and are not."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.read.files import read_table
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.dates import read_dates
from autoimb.schema.roles import Roles

USUAL = np.random.default_rng(0).uniform(1, 90, 60).round(1).tolist()


def dataset(cells, name="x", **roles):
    label = np.arange(len(cells)) % 3 == 0
    frame = pd.DataFrame({name: cells, "z": np.sin(np.arange(len(cells))), "label": label})
    frame.to_csv("t.csv", index=False)
    return make_dataset(read_table("t.csv"), Roles(**roles))


@pytest.mark.parametrize(
    ("more", "gaps"),
    [
        ([-999], 1),
        ([-999, -9999, -9999], 3),
        ([-99.9, -99.9], 2),
        ([9999] * 3, 3),
        ([999], 0),
        ([999, 999, 999, 499], 0),
        ([-999, -750], 0),
        ([-99, -3], 0),
        ([-1000] * 5, 0),
    ],
)
def test_nines_are_missing_only_far_from_the_other_values(more, gaps):
    data = dataset(USUAL + more)
    assert np.isnan(data.rows.numbers[:, 0]).sum() == gaps
    assert len(data.notes) == (1 if gaps else 0)
    assert not np.isnan(dataset(USUAL + more, numeric=["x"]).rows.numbers).any()


@pytest.mark.parametrize(
    ("cell", "year", "missing"),
    [
        ("31/12/9999", 2020, True),
        ("01/01/1900", 2020, True),
        ("01/01/1970", 1975, False),
        ("31/12/2050", 2020, False),
    ],
)
def test_the_ends_of_calendars_are_missing(cell, year, missing):
    data = dataset([f"{day}/03/{year}" for day in range(1, 30)] + [cell])
    assert np.isnan(data.rows.dates[:, 0]).tolist() == [False] * 29 + [missing]


@pytest.mark.slow
def test_a_model_remembers_what_stood_for_a_gap(cli, one_trial):
    x = np.array(USUAL * 2, object)
    y = np.where(np.arange(120) % 4, "no", "yes").astype(object)
    clean = pd.DataFrame({"x": x, "w": x[::-1], "city": ["Oslo", "Rome", "Lima"] * 40, "label": y})
    clean = clean.astype(object)
    marked = clean.copy()
    for column, rows, mark in [
        (0, [0, 4], "Refused"),
        (0, [8], "-1.0"),
        (1, [5], -999),
        (2, [7], -1),
        (3, [9], "refused"),
    ]:
        clean.iloc[rows, column] = ""
        marked.iloc[rows, column] = mark
    clean.to_csv("clean.csv", index=False)
    marked.to_csv("marked.csv", index=False)
    assert one_trial("marked.csv", "--out", "run").exit_code == 2
    assert one_trial("marked.csv", "--out", "run", "--missing", "refused", "--missing", -1).exit_code == 0
    model = autoimb.load("run")
    assert model.result.data.digest == make_dataset(read_table("clean.csv")).digest
    said = [pd.read_csv(io.StringIO(cli("predict", "run", f"{n}.csv").stdout)) for n in ("clean", "marked")]
    assert said[0].probability.tolist() == said[1].probability.tolist()
    assert said[1].x[0] == "Refused"
    assert model.evaluate(marked)["left_out"] == {"no label": 1}
    assert cli("refit", "run", "marked.csv", "--jobs", 0, "--no-tracking", "--out", "next").exit_code == 0
    assert cli("rebuild", "next", "marked.csv", "--jobs", 0).exit_code == 0
    fitted = autoimb.StrategyClassifier(missing=["refused", -1]).fit(marked.iloc[:, :3], marked.label)
    assert fitted.predict_proba(marked).tolist() == fitted.predict_proba(clean).tolist()


def test_a_label_is_not_missing_if_one_class_would_be_left(one_trial):
    Path("t.csv").write_text(
        "x,label\n" + "".join(f"{x},{-1 if i % 4 else 1}\n" for i, x in enumerate(USUAL))
    )
    assert "45 rows of '-1'" in one_trial("t.csv", "--out", "run", "--missing", -1).stderr


@pytest.mark.parametrize(
    ("cells", "name", "kind"),
    [
        (["007", "120", "450"] * 20, "branch", "categorical"),
        (["02134-1234", "10001", "94110"] * 20, "x", "categorical"),
        (list(range(10_000, 40_000, 500)), "BillingZipCode", "categorical"),
        (["0", "10", "25"] * 20, "x", "numeric"),
        (["00.5", "01", "12.5"] * 20, "x", "numeric"),
        (["<1", "1", "2", ">2"] * 15, "x", "categorical"),
        (["< 0,5"] * 70 + [str(x).replace(".", ",") for x in USUAL], "x", "numeric"),
        ([*USUAL, "≥100", ">=100"], "x", "numeric"),
    ],
)
def test_codes_and_bounds(cells, name, kind):
    assert name in getattr(dataset(cells, name).schema, kind)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("Aug-2003", "2003-08-01"),
        ("Aug-03", "2003-08-01"),
        ("2003-Aug", "2003-08-01"),
        ("September/2003", "2003-09-01"),
        ("Aug-15-2003", "2003-08-15"),
        ("Tue, 3rd March 2020", "2020-03-03"),
        ("10/Oct/2000:13:55:36 -0700", "2000-10-10 20:55:36"),
        ("2020-09-01-10.00.07.25", "2020-09-01 10:00:07.25"),
        ("2020-09-01_10:00", "2020-09-01 10:00"),
        ("12:30 AM", "1970-01-01 00:30"),
    ],
)
def test_more_spellings_of_dates(cell, moment):
    expected = (pd.Timestamp(moment) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    assert dataset([cell, ""] * 10).rows.dates[0, 0] == pytest.approx(expected, abs=1e-9, rel=0)


def test_a_day_that_does_not_exist_is_no_date():
    cells = table_from([["29 Feb 2023"], ["29 Feb 2024"], ["1 Jan 2024 25:00"], ["2024/13/01"]]).columns[0]
    assert read_dates(cells).bad.tolist() == [True, False, True, True]


def read_later(schema, cell):
    return schema.rows(table_from(pd.DataFrame({"x": [cell], "z": 0.0}))).quantities[0]


DATES = [f"2020-03-{day:02}" for day in range(1, 30)]


@pytest.mark.parametrize(
    ("training", "cell", "missing"),
    [
        (USUAL, -999, True),
        (USUAL, -99.9, True),
        (USUAL, 999, True),
        (USUAL, 99, False),
        (USUAL, -1000, False),
        ([*USUAL, -750], -999, False),
        ([*USUAL, -750], -9999, True),
        ([*USUAL, -3], -99, False),
        ([*USUAL, 190], 999, False),
        ([*USUAL, 999], 999, False),
        (DATES, "9999-12-31", True),
        (DATES, "1900-01-01 08:00", True),
        (DATES, "2050-12-31", False),
        ([*DATES, "1975-06-01"], "1970-01-01", False),
    ],
)
def test_a_stand_in_that_training_lacked_is_missing_far_from_its_values(training, cell, missing):
    schema = dataset(training).schema
    assert np.isnan(read_later(schema, cell)).any() == missing
    assert not np.isnan(read_later(dataset(training, numeric=["x"]).schema, cell)).any()
    assert not np.isnan(read_later(replace(schema, gap_limits=None), cell)).any()
