"""Runs that earlier releases stored. tests/fixtures/make_runs.py made them."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.errors import InputError
from autoimb.runs.folder import RunFolder
from autoimb.runs.records import FORMAT

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parent.parent / "fixtures"
with ZipFile(FIXTURES / "format-1-runs.zip") as archive:
    RUNS = [name.removesuffix(".predicted.csv") for name in sorted(archive.namelist()) if "predicted" in name]
HERE = ("--jobs", 0, "--plugins", "bayes.py")


@pytest.fixture(params=[1, 2, 3, 4], ids="format {}".format)
def stored(request, _own_folder):
    shutil.unpack_archive(FIXTURES / f"format-{request.param}-runs.zip")
    return request.param


def table_of(run):
    return "three.csv" if run == "three" else "two.csv"


def predicted(run):
    rows = pd.read_csv(table_of(run), keep_default_na=False).head(60)
    return autoimb.load(run, ["bayes.py"]).predict_frame(rows)


@pytest.mark.parametrize("run", RUNS)
def test_it_predicts_as_it_did(stored, run):
    expected = pd.read_csv(f"{run}.predicted.csv", dtype={"prediction": str})
    found = predicted(run)
    pd.testing.assert_frame_equal(
        found.astype({"prediction": str}), expected, rtol=1e-6, check_column_type=False
    )


@pytest.mark.parametrize("run", [run for run in RUNS if run != "python"])
def test_it_is_rebuilt_and_resumed_with_all_its_trials(stored, cli, run):
    folder = RunFolder(Path(run))
    before = predicted(run)
    trials = [(record.number, record.key) for record in folder.records()]
    Path(run, "model.skops").write_bytes(Path(run, "model.skops").read_bytes()[:2000])
    with pytest.raises(InputError, match=r"damaged.*autoimb rebuild"):
        autoimb.load(run)
    done = cli("rebuild", run, table_of(run), *HERE)
    assert done.exit_code == 0, done.stderr
    assert [(record.number, record.key) for record in folder.records()] == trials
    truth = pd.read_csv(table_of(run)).label.head(60).astype(str)
    was, now = (np.mean(said.prediction.astype(str) == truth) for said in (before, predicted(run)))
    assert now > was - 0.15
    # Naive Bayes counts a category twice once it also has its rates.
    same = before.prediction.astype(str) == predicted(run).prediction.astype(str)
    assert run == "plugin" or same.mean() >= 0.8

    more = ["--methods", "none,smote", "--trials", len(trials) + 2, "--no-tracking"]
    done = cli("tune", table_of(run), "--out", run, "--resume", *more, *HERE)
    assert (done.exit_code, "again" in done.stderr) == (0, False), done.stderr
    assert [(record.number, record.key) for record in folder.records()][:-2] == trials
    assert json.loads(Path(run, "result.json").read_text())["format"] == FORMAT


@pytest.mark.parametrize("stored", [2, 3, 4], indirect=True)
def test_a_model_of_words_predicts_as_it_did_and_is_rebuilt(stored, cli):
    found = autoimb.load("words").predict_frame(pd.read_csv("words.csv").head(60))
    pd.testing.assert_frame_equal(found, pd.read_csv("words.answers.csv"), rtol=1e-6, check_column_type=False)
    assert cli("rebuild", "words", "words.csv", "--jobs", 0, "--plugins", "words.py").exit_code == 0


@pytest.mark.parametrize("run", ["blend", "three", "grouped", "gradient_boosting", "wrapped"])
def test_it_is_evaluated_explained_and_refitted(stored, cli, run):
    model = autoimb.load(run, ["bayes.py"])
    rows = pd.read_csv(table_of(run), keep_default_na=False)
    said = model.predict_frame(rows, reasons=1)
    flagged = said.prediction.astype(str) != "0"
    assert model.evaluate(rows)["measured"]["flagged"]["value"] == pytest.approx(flagged.mean())
    assert said.reason_1[flagged].str.match("amount=|age=|city=").mean() > 0.8
    done = cli("refit", run, table_of(run), "--out", "again", "--no-tracking", *HERE)
    assert autoimb.load("again", ["bayes.py"]).result.best.name == model.result.best.name, done.stderr


def test_its_thresholds_are_listed_and_another_is_saved_once_it_has_its_evidence(stored, cli):
    assert "<- chosen" in cli("threshold", "blend").stdout
    save = ["threshold", "blend", "--metric", "recall-at-flagged:0.1", "--save"]
    if stored < 4:
        assert "autoimb rebuild" in cli(*save).stderr
        cli("rebuild", "blend", "two.csv", *HERE)
    assert cli(*save).exit_code == 0
    assert autoimb.load("blend").estimate["flagged"]["value"] == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("run", ["money", "refitted"])
def test_runs_with_costs_weights_and_a_recipe_predict_as_they_did_and_are_rebuilt(cli, run):
    shutil.unpack_archive(FIXTURES / "format-4-runs.zip")
    found = autoimb.load(run).predict_frame(pd.read_csv("words.csv").head(60), reasons=1)
    expected = pd.read_csv(f"{run}.answers.csv", keep_default_na=False)
    # Reasons are worked out by today's code, and are no part of what was stored.
    assert np.mean(found["reason_1"] == expected.pop("reason_1")) > 0.85
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-6, check_column_type=False)
    assert cli("rebuild", run, "words.csv", "--jobs", 0).exit_code == 0


def test_a_run_from_python_is_resumed(stored):
    X = pd.read_csv("two.csv", keep_default_na=False)
    y = X.pop("label") == 1
    model = autoimb.AutoImbClassifier(
        n_trials=5, n_jobs=0, classifiers=["logistic"], out="python", resume=True
    )
    assert sum(model.fit(X, y).result_["trials"].values()) == len(RunFolder(Path("python")).records()) == 5


def test_a_changed_table_is_still_refused(stored, cli):
    Path("two.csv").write_text(Path("two.csv").read_text().replace("Oslo", "Köln", 1))
    assert "table has changed" in cli("rebuild", "logistic", "two.csv", *HERE).stderr


def test_a_run_whose_columns_were_guessed_otherwise_is_resumed_as_they_are_read_now(cli):
    shutil.unpack_archive(FIXTURES / "format-1-runs.zip")
    assert RunFolder(Path("customers")).result().estimate["g_mean"].value > 0.9
    assert cli("rebuild", "customers", "customers.csv", *HERE).exit_code == 0
    result = RunFolder(Path("customers")).result()
    assert (result.data.group, result.beats_chance) == ("customer_id", False)


@pytest.mark.parametrize("run", ["sentinels", "zip-codes", "label-not-last", "dates", "spanish"])
def test_a_run_whose_file_is_now_read_otherwise_predicts_as_it_did_and_is_rebuilt(cli, run):
    shutil.unpack_archive(FIXTURES / "format-1-misread.zip")
    assert cli("predict", run, f"{run}.csv", "-o", "said.csv").exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv("said.csv"), pd.read_csv(f"{run}.answers.csv"), rtol=1e-6)
    for _ in range(2):
        done = cli("rebuild", run, f"{run}.csv", "--jobs", 0)
        assert done.exit_code == 0, done.stderr


def test_format_1_needs_none_of_scikit_learns_private_classes(monkeypatch):
    shutil.unpack_archive(FIXTURES / "format-1-runs.zip")
    monkeypatch.delattr("sklearn.tree._tree.Tree")
    monkeypatch.delattr("sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor")
    for run in ("tree", "random_forest", "gradient_boosting", "bagged"):
        assert len(predicted(run)) == 60


def test_a_blend_of_format_1_ensembles_predicts_as_it_did(examples):
    expected = pd.read_csv(FIXTURES / "format-1-predictions.csv")
    found = autoimb.load(FIXTURES / "format-1").predict_frame(
        pd.read_csv(examples / "abalone.csv").iloc[::10]
    )
    assert found["prediction"].tolist() == expected["prediction"].tolist()
    np.testing.assert_allclose(found["probability"], expected["probability"], rtol=1e-6)


def test_a_model_that_format_1_logged_to_mlflow_finds_its_loader():
    from autoimb.output.tracking.served import _load_pyfunc

    shutil.unpack_archive(FIXTURES / "format-1-runs.zip")
    rows = pd.read_csv("two.csv", keep_default_na=False).head(60)
    pd.testing.assert_frame_equal(_load_pyfunc("blend/model.skops").predict(rows), predicted("blend"))
