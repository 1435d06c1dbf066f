import pandas as pd
import pytest

from autoimb.errors import InputError
from autoimb.read.files import read_table
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles


@pytest.mark.parametrize(
    ("name", "options", "rows", "positive", "count", "dropped", "leaks"),
    [
        ("bank-additional.csv", {}, 4119, "yes", 451, [], []),
        ("Telco-Customer-Churn.csv", {}, 7043, "Yes", 1869, ["customerID"], []),
        (
            "emp_attrition.csv",
            {"target": "Attrition"},
            1470,
            "Yes",
            237,
            ["EmployeeCount", "EmployeeNumber", "Over18", "StandardHours"],
            [],
        ),
        (
            "ai4i2020.csv",
            {"target": "Machine_failure"},
            10_000,
            "1",
            339,
            ["UDI", "Product ID"],
            ["TWF", "HDF", "PWF", "OSF"],
        ),
        ("mammography.csv", {}, 11_183, "'1'", 260, [], []),
        ("biodeg.csv", {}, 1055, "RB", 356, [], []),
        ("ecoli.data", {"positive": ["pp", "om"]}, 336, "pp or om", 72, ["column_1"], []),
    ],
)
def test_files_as_their_users_hold_them(shared_data, name, options, rows, positive, count, dropped, leaks):
    data = make_dataset(read_table(shared_data / "raw" / name), Roles(**options))
    assert len(data.y) == rows
    assert data.labels.texts[1] == positive
    assert data.y.sum() == count
    assert list(data.dropped) == dropped
    assert [note.split("--drop ")[1] for note in data.notes if "'pdays'" not in note] == leaks


def test_blanks_do_not_make_a_number_column_text(shared_data):
    data = make_dataset(read_table(shared_data / "raw" / "Telco-Customer-Churn.csv"))
    assert pd.isna(data.rows.numbers[:, data.schema.numeric.index("TotalCharges")]).sum() == 11


def test_classes_of_two_rows_are_named(shared_data):
    with pytest.raises(InputError, match=r"'imL' \(2 rows\), 'imS' \(2 rows\).*--positive"):
        make_dataset(read_table(shared_data / "raw" / "ecoli.data"))


def assert_read_as_pandas_does(paths):
    assert paths
    for path in paths:
        data = make_dataset(read_table(path))
        frame = pd.read_csv(path)
        assert list(data.dropped) == [name for name in frame if frame[name].nunique() == 1], path
        assert not data.notes, path
        numbers = pd.DataFrame(data.rows.numbers, columns=data.schema.numeric)
        assert frame[data.schema.numeric].astype(float).equals(numbers)
        from_frame = make_dataset(table_from(frame.drop(columns="class")), Roles(frame["class"]))
        assert from_frame.digest == data.digest


def test_the_examples_lose_no_measurement(examples):
    assert_read_as_pandas_does(
        [examples / f"{name}.csv" for name in ("hypothyroid", "ionosphere", "thyroid")]
    )


@pytest.mark.slow
def test_the_suite_loses_no_measurement(shared_data):
    assert_read_as_pandas_does(sorted((shared_data / "suite").glob("*.csv")))
