"""The command, and all that it refuses."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import autoimb
from autoimb.blocks.plain import Numbers
from autoimb.errors import InputError, RunError
from autoimb.exporting import export
from autoimb.scorers.fitted import Committee, Linear

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The file holds", "ignore:The export reads"),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory, one_trial, loans):
    """Its table is saved as a spreadsheet would, with semicolons, decimal commas and the day first."""
    folder = tmp_path_factory.mktemp("export")
    X = loans.X.rename(columns={"shop": "customer_id"})
    X = X.assign(born=pd.to_datetime(X.born).dt.strftime("%d/%m/%Y"), visits=X.visits.fillna(-1))
    X.assign(label=np.where(loans.y, "bad", "good")).to_csv(
        folder / "loans.csv", sep=";", decimal=",", index=False
    )
    options = "--no-order", "--missing", "-1", "--missing", "100%", "--out", folder / "run"
    done = one_trial(folder / "loans.csv", *options)
    assert done.exit_code == 0, done.stderr
    return folder / "run", folder / "loans.csv"


def with_members(model, change):
    return replace(model, folds=[[change(member) for member in fold] for fold in model.folds])


def test_both_formats_predict_new_rows(cli, run, loans, in_onnx, in_sqlite, assert_agrees):
    new = loans.new.rename(columns={"shop": "customer_id"}).fillna({"visits": -1})
    model = autoimb.load(run[0])
    done = cli("export", *run, "-o", "model.onnx")
    assert "Checked on 1,200 rows in ONNX Runtime: the same predictions" in done.stdout
    assert "values of 'customer_id' in the clear" in done.stderr
    assert_agrees(model, new, *in_onnx("model.onnx", new))

    assert cli("export", *run, "-o", "model.SQL", "--table", "loans").exit_code == 0
    found = in_sqlite(Path("model.SQL"), new, table="loans")
    assert_agrees(model, new, found.probability, found.prediction)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "card.csv"], "--classifiers scorecard"),
        (["-o", "model.pkl"], ".onnx, .sql or .csv"),
        (["-o", "no/model.sql"], "no folder"),
        (["-o", "model.onnx", "--table", "loans"], "leave them out"),
        (["-o", "model.sql", "--table", "loans."], "no name of a table"),
        (["-o", "model.sql", "--keep", "prediction"], "cannot keep"),
    ],
)
def test_a_wrong_call_writes_nothing(cli, run, options, message):
    done = cli("export", *run, *options)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert not list(Path().iterdir())


def test_neither_the_input_nor_the_run_is_overwritten(cli, run):
    assert "is an input file" in cli("export", *run, "-o", run[1]).stderr
    Path("link.onnx").symlink_to(run[0] / "model.skops")
    assert "part of the run" in cli("export", *run, "-o", "link.onnx").stderr
    with pytest.raises(InputError, match="part of the run"):
        autoimb.load(run[0]).export(pd.DataFrame(), "link.onnx")


@pytest.mark.parametrize(("command", "link"), [("predict", "out.csv"), ("export", "out.sql")])
@pytest.mark.parametrize("name", ["model.skops", "report.html"])
def test_a_link_does_not_lead_into_the_run(cli, run, command, link, name):
    Path(link).symlink_to(run[0] / name)
    assert "part of the run" in cli(command, *run, "-o", link).stderr


def test_several_files_and_a_query_give_the_same_export(cli, run):
    cli("export", *run, "-o", "whole.sql")
    rows = pd.read_csv(run[1], sep=";", dtype=str, keep_default_na=False)
    rows[:700].to_csv("a.csv", sep=";", index=False)
    rows[700:].to_csv("b.csv", sep=";", index=False)
    with closing(sqlite3.connect("loans.db")) as database:
        rows.to_sql("loans", database, index=False)
    cli("export", run[0], "a.csv", "b.csv", "-o", "files.sql")
    cli("export", run[0], "sqlite:///loans.db", "--query", "SELECT * FROM loans", "-o", "query.sql")
    assert Path("files.sql").read_bytes() == Path("whole.sql").read_bytes()
    assert Path("query.sql").read_bytes() == Path("whole.sql").read_bytes()


def test_an_earlier_export_in_the_runs_folder_is_replaced(cli, run):
    out = run[0] / "model.sql"
    out.write_text("old")
    assert cli("export", *run, "-o", out).exit_code == 0
    assert out.read_text(encoding="utf-8").startswith("SELECT")


def test_the_extra_is_named(logistic, loans, monkeypatch):
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"autoimb\[onnx\]"):
        logistic.export(loans.X, "model.onnx")


@pytest.mark.parametrize(("column", "value"), [("shop", "S7"), ("article", 0)])
def test_a_table_that_lacks_a_value_of_the_model(logistic, loans, column, value):
    with pytest.raises(InputError, match=f"values of '{column}' that are not in"):
        logistic.export(loans.X[loans.X[column] != value], "model.sql")


@pytest.mark.parametrize("name", ["model.onnx", "model.sql"])
def test_an_export_that_differs_is_not_written(logistic, loans, monkeypatch, name):
    Path(name).write_text("the last export")
    monkeypatch.setattr(Linear, "decision_function", lambda self, X: X @ self.coefficients + self.bias + 0.01)
    with pytest.raises(RunError, match="differs from predict"):
        logistic.export(loans.X, name)
    assert Path(name).read_text() == "the last export"


def test_words_are_named(fit, loans):
    rng = np.random.default_rng(0)
    X = loans.X[["income"]].assign(
        remark=[" ".join(own) for own in rng.choice(["late", "paid", "due"], (1200, 8))]
    )
    with pytest.raises(InputError, match=r"words of 'remark' .*--no-features words"):
        fit(X, loans.y, text=["remark"]).export(X, "model.onnx")
    assert fit(X, loans.y, text=["remark"], no_features=("words",)).export(X, "model.onnx").inputs == [
        "income"
    ]


def test_history_is_named(fit, loans):
    model = fit(loans.X, loans.y, order_by="opened", entity=["shop"], label_delay="1d")
    with pytest.raises(InputError, match="--no-history"):
        model.export(loans.X, "model.onnx")


def test_a_plugins_parts_are_named_together(logistic, loans):
    @dataclass(frozen=True)
    class Doubled(Numbers):
        name = "doubled"

    def with_plugins(member):
        features = replace(member.features, blocks=[Doubled(["income"])])
        return replace(member, features=features, classifiers=[Committee([GaussianNB()])])

    with pytest.raises(InputError, match=r"--no-features doubled.*GaussianNB, a classifier of a plugin"):
        with_members(logistic, with_plugins).export(loans.X, "model.onnx")


def test_a_table_without_rows(logistic, loans):
    with pytest.raises(InputError, match="no rows"):
        logistic.export(loans.X[:0], "model.sql")


def test_trees_are_no_sql(fit, blobs):
    X, y = blobs()
    with pytest.raises(InputError, match=r"Trees .*--classifiers logistic"):
        fit(X, y, classifiers=("tree",)).export(X, "model.sql")


def test_training_rows_in_the_file_are_named(fit, blobs):
    X, y = blobs()
    with pytest.warns(UserWarning, match="holds training rows"):
        fit(X, y, classifiers=("knn",)).export(X, "model.onnx")
