"""The files of tests/fixtures/awkward, through every command that takes a table."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.read.files import read_table
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles

FOLDER = Path(__file__).parent.parent / "fixtures" / "awkward"
PLAIN = ["age", "score"]
READINGS = {
    "shift-jis.csv": (PLAIN, {"地域": {"東京", "大阪", "札幌"}}),
    "korean.csv": (PLAIN, {"지역": {"서울", "대구", "부산"}}),
    "polish.csv": (PLAIN, {"miejscowość": {"Łódź", "Gdańsk", "Poznań"}}),
    "zip-codes.csv": (PLAIN, {"zip": {"10001", "00501", "94110", "02134"}}),
    "dates.csv": ([*PLAIN, "issued", "born", "logged", "clock"], {}),
    "sentinels.csv": ([*PLAIN, "depth", "ends"], {}),
    "censored.csv": ([*PLAIN, "lead"], {}),
    "typed.parquet": (PLAIN, {"grade": {"10", "20", "35"}, "band": {"0,5", "1,5"}}),
    "declared.arff": (PLAIN, {"plan": {"1", "2", "7"}, "city": {"New York", "San Jose", "Reno"}}),
    "libsvm.txt": (["column_1", "column_2", "column_3"], {}),
    "notes-first.xlsx": (PLAIN, {}),
    "merged.xlsx": (PLAIN, {"ward": {"A", "B", "C"}}),
    "stray-cell.xlsx": (PLAIN, {}),
    "table.zip": (PLAIN, {}),
    "old.xls": (PLAIN, {}),
}


def read(name):
    return make_dataset(read_table(FOLDER / name))


@pytest.mark.parametrize("name", READINGS)
def test_its_columns_and_values(name):
    numeric, categories = READINGS[name]
    truth = pd.read_csv(FOLDER / "censored.csv")
    data = read(name)
    assert data.numeric == numeric
    assert data.dropped == {}
    assert dict(zip(data.schema.categorical, map(set, data.categories), strict=True)) == categories
    age_and_score = [0, 2] if name == "libsvm.txt" else [0, 1]
    assert data.rows.numbers[:, age_and_score].tolist() == truth[PLAIN].values.tolist()
    assert data.y.tolist() == truth.outcome.eq("yes").tolist()


@pytest.mark.slow
@pytest.mark.parametrize("name", READINGS)
def test_every_command_reads_it_right(name, cli, one_trial):
    file = FOLDER / name
    _, categories = READINGS[name]
    data = read(name)

    tuned = json.loads(one_trial(file, "--out", "run", "--json").stdout)
    assert tuned["data"]["digest"] == data.digest
    assert tuned["data"]["categorical"] == list(categories)

    assert cli("rebuild", "run", file, "--jobs", 0).exit_code == 0

    refitted = json.loads(cli("refit", "run", file, "--jobs", 0, "--no-tracking", "--json").stdout)
    assert refitted["data"]["digest"] == data.digest

    measured = json.loads(cli("evaluate", "run", file, "--json", "--no-tracking").stdout)
    assert list(measured["class_counts"].values()) == [100, 20]
    assert measured["drift"] == []

    compared = cli("compare", file, "--methods", "none,smote", "--repeats", 1, "--folds", 2, "--no-tracking")
    assert compared.exit_code == 0
    assert "120 rows" in compared.stderr

    assert cli("predict", "run", file, "-o", "said.csv").exit_code == 0
    said = read_table("said.csv")
    assert said.names == (*data.schema.columns, "prediction", "probability")
    again = autoimb.load("run").predict_frame(said).probability
    assert [float(p.replace(",", ".")) for p in said.columns[-1].to_pylist()] == again.tolist()

    assert cli("resample", file, "--method", "smote", "-o", "more.csv").exit_code == 0
    more = read_table("more.csv")
    assert len(more) == 200
    assert {column: set(more.text(more.find(column)).to_pylist()) for column in categories} == categories


@pytest.mark.parametrize(
    "command", ["tune --no-tracking", "compare --no-tracking", "resample --method smote -o out.csv"]
)
def test_a_label_that_is_not_last_is_asked_for(command, cli):
    done = cli(*command.split(), FOLDER / "label-not-last.csv")
    assert done.exit_code == 2
    assert "'churned' (2 values), 'city' (3 values)" in done.stderr
    assert not list(Path().iterdir())


def test_dates_are_those_that_pandas_reads_when_told_their_formats():
    frame = pd.read_csv(FOLDER / "dates.csv")
    texts = [frame.issued, frame.born, frame.logged, "1970 " + frame.clock]
    formats = ["%b-%Y", "%d-%b-%y", "%Y-%m-%d-%H:%M:%S", "%Y %H:%M"]
    for days, text, spelling in zip(read("dates.csv").rows.dates.T, texts, formats, strict=True):
        expected = (pd.to_datetime(text, format=spelling) - pd.Timestamp(0)) / pd.Timedelta(days=1)
        np.testing.assert_allclose(days, expected, rtol=0, atol=1e-9)


def test_sentinels_are_missing_and_no_new_row_leans_toward_them(cli):
    frame = pd.read_csv(FOLDER / "sentinels.csv")
    data = read("sentinels.csv")
    assert np.isnan(data.rows.numbers[:, 2]).tolist() == frame.depth.eq(-999).tolist()
    assert np.isnan(data.rows.dates[:, 0]).tolist() == frame.ends.eq("9999-12-31").tolist()
    done = cli("resample", FOLDER / "sentinels.csv", "--method", "smote", "-o", "more.csv")
    assert "-999 is read as missing" in done.stderr
    more = pd.read_csv("more.csv")
    pd.testing.assert_frame_equal(more.iloc[:120, :-1], frame)
    assert more.depth[120:].dropna().between(0, 9).all()


def test_a_censored_value_is_its_bound():
    bounds = pd.read_csv(FOLDER / "censored.csv").lead.str.lstrip("<").astype(float)
    data = read("censored.csv")
    assert data.rows.numbers[:, 2].tolist() == bounds.tolist()
    assert "behind <" in data.notes[0]


def test_each_merged_row_has_its_ward():
    wards = pd.read_excel(FOLDER / "merged.xlsx").ward.ffill()
    assert read_table(FOLDER / "merged.xlsx").text(2).to_pylist() == wards.tolist()


@pytest.mark.slow
def test_the_summary_names_the_sheet_and_a_run_remembers_the_one_asked_for(cli, one_trial):
    assert "sheet 'Data'" in one_trial(FOLDER / "notes-first.xlsx").stdout
    frame = pd.read_csv(FOLDER / "censored.csv")
    with pd.ExcelWriter("t.xlsx") as book:
        frame.to_excel(book, sheet_name="May", index=False)
        frame[:90].to_excel(book, sheet_name="June", index=False)
    assert "120 rows" in one_trial("t.xlsx").stderr
    assert "90 rows" in one_trial("t.xlsx", "--sheet", "june", "--out", "run").stderr
    assert "90 rows" in cli("rebuild", "run", "t.xlsx", "--jobs", 0).stderr
    assert len(pd.read_csv(io.StringIO(cli("predict", "run", "t.xlsx", "--sheet", 2).stdout))) == 90
    assert "give --sheet one of 'May', 'June'" in cli("predict", "run", "t.xlsx", "--sheet", "July").stderr


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("dates.csv", pd.read_csv),
        ("sentinels.csv", pd.read_csv),
        ("censored.csv", pd.read_csv),
        ("zip-codes.csv", pd.read_csv),
        ("table.zip", pd.read_csv),
        ("polish.csv", lambda file: pd.read_csv(file, sep=";", encoding="cp1250")),
        ("typed.parquet", pd.read_parquet),
        ("old.xls", lambda file: pd.read_excel(file, engine="calamine")),
    ],
)
def test_a_frame_gives_the_features_of_its_file(name, load):
    frame = load(FOLDER / name)
    of_file = read(name)
    if name == "typed.parquet":
        # In a frame, text such as 1,5 may be a number that pandas did not recognise.
        frame = frame.astype({"band": "category"})
    of_frame = make_dataset(table_from(frame), Roles("outcome"))
    assert of_frame.digest == of_file.digest
    assert of_frame.schema.sentinels == of_file.schema.sentinels


@pytest.mark.parametrize(
    "name", [*(name for name in READINGS if name.endswith(".csv")), "label-not-last.csv"]
)
def test_a_frame_of_unchanged_cells_gives_them_too(name):
    table = read_table(FOLDER / name)
    frame = pd.read_csv(
        FOLDER / name, sep=table.sep, encoding=table.encoding, dtype=str, keep_default_na=False
    )
    roles = Roles("churned" if "churned" in frame else "outcome")
    assert make_dataset(table_from(frame), roles).digest == make_dataset(table, roles).digest


def test_new_rows_have_the_code_page_of_the_training_table(cli, one_trial):
    one_trial(FOLDER / "polish.csv", "--out", "run")
    Path("new.csv").write_bytes("age;score;miejscowość\n40;5,1;Poznań\n".encode("cp1250"))
    assert "40;5,1;Poznań;" in cli("predict", "run", "new.csv").stdout
