import json
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from nbclient import NotebookClient
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import autoimb
from autoimb import AutoImbClassifier


def quick(**params):
    space = {"methods": ["none", "smote"], "classifiers": ["logistic"]}
    return AutoImbClassifier(**{"n_trials": 1, "n_jobs": 0, "folds": 2} | space | params)


@pytest.mark.filterwarnings(
    "ignore:Column .* nearly gives the label away", "ignore:This model does no better"
)
@parametrize_with_checks(
    [quick()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "One of its classes has a single row."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_it_gives_the_result_of_the_command_line_and_writes_nothing(cli, examples):
    X = pd.read_csv(examples / "hypothyroid.csv")
    y = X.pop("class")
    model = quick(n_trials=16, random_state=7).fit(X, y)
    assert not list(Path().iterdir())

    options = "--trials 16 --folds 2 --seed 7 --methods none,smote --classifiers logistic --jobs 0 --out run"
    result = json.loads(
        cli("tune", examples / "hypothyroid.csv", *options.split(), "--no-tracking", "--json").stdout
    )
    assert model.result_["best"] == result["best"]
    assert model.estimate_ == result["estimate"]
    np.testing.assert_array_equal(model.predict_proba(X), autoimb.load("run").predict_proba(X))
    assert (
        model.best_strategy_.method == model.leaderboard_["method"][0] == model.study_.best_params["method"]
    )
    assert len(model.study_.trials) == 16
    assert model.study_.best_trial.number == result["best"]["trial"]


def test_probabilities_follow_sorted_classes_when_the_rare_label_sorts_first(blobs):
    X, y = blobs(shift=5)
    model = quick().fit(X, np.where(y, "fraud", "ok"))
    assert model.classes_.tolist() == ["fraud", "ok"]
    assert model.predict_proba(X)[y == 1, 0].mean() > 0.8
    shuffled = X[X.columns[::-1]].assign(extra=1)
    np.testing.assert_array_equal(
        model.predict(shuffled) == "fraud", model.predict_proba(X)[:, 0] >= model.threshold_
    )


@pytest.mark.slow
def test_the_manuals_example_runs(examples, monkeypatch, capsys):
    monkeypatch.chdir(examples.parent)
    exec(Path("docs/python.md").read_text().split("```python\n")[1].split("```")[0], {})
    assert "'value': 0.9" in capsys.readouterr().out


def test_cross_val_score(blobs):
    X, y = blobs(shift=3)
    assert cross_val_score(quick(), X.to_numpy(), y, cv=3, scoring="roc_auc").min() > 0.9


def test_asked_to_it_keeps_a_run_folder(blobs):
    X, y = blobs()
    quick(out="run").fit(X, y == 1)
    model = quick(out="run", resume=True, n_trials=3).fit(X, y == 1)
    assert sum(model.result_["trials"].values()) == 3
    assert autoimb.load("run").predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.slow
def test_in_a_notebook_with_workers_and_a_method_from_a_cell(examples):
    cell = f"""
import autoimb, pandas as pd
X = pd.read_csv({str(examples / "thyroid.csv")!r}); y = X.pop("class")
def twice(X, y, rng):
    return X.repeat(1 + y, axis=0), y.repeat(1 + y)
plugins = [autoimb.Sampler("twice", twice)]
model = autoimb.AutoImbClassifier(n_trials=2, n_jobs=2, plugins=plugins, methods=["twice"])
print(model.fit(X, y).best_strategy_.method, model.score(X, y) > 0.9)
model
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    *printed, shown = NotebookClient(notebook, timeout=200).execute().cells[0].outputs
    assert "".join(output["text"] for output in printed if output["name"] == "stdout") == "twice True\n"
    assert "AutoImbClassifier" in shown["data"]["text/html"]


@pytest.mark.parametrize("library", [pl.from_pandas, pa.Table.from_pandas, lambda X: X.to_dict("list")])
def test_any_frames_columns_are_found_by_name(blobs, library):
    X, y = blobs(shift=3)
    for model in (quick().fit(X, y), quick().fit(library(X), y)):
        expected = model.predict_proba(X)
        np.testing.assert_array_equal(model.predict_proba(library(X[X.columns[::-1]])), expected)
        assert model.feature_names_in_.tolist() == list(X)


def test_numbered_columns_are_found_by_their_numbers(blobs):
    X, y = blobs(shift=3)
    X = pd.DataFrame(X.to_numpy())
    model = quick().fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X[[2, 0, 3, 1]]), model.predict_proba(X))


def test_an_index_that_disagrees_is_refused_and_one_that_was_reset_is_not(blobs):
    X, y = blobs(shift=3)
    y = pd.Series(y)
    kept = X["x1"] > -1
    for rows, labels in [(X.sort_values("x0"), y), (X[kept], y.iloc[-kept.sum() :]), (X, y.sample(frac=1))]:
        for fit in (quick().fit, autoimb.Resampler().fit_resample):
            with pytest.raises(autoimb.InputError, match="index of y does not agree"):
                fit(rows, labels)
    with pytest.raises(autoimb.InputError, match="index of groups"):
        quick().fit(X, y, groups=y[::-1])
    for rows, labels in [
        (X[kept].reset_index(drop=True), y[kept]),
        (X[kept], y[kept].reset_index(drop=True)),
    ]:
        assert quick().fit(rows, labels).estimate_["g_mean"]["value"] > 0.8


def test_a_threshold_that_is_set_applies(blobs):
    X, y = blobs()
    model = quick().fit(X, y)
    before = model.predict(X)
    model.threshold_ = 0.6
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] >= 0.6)
    assert model.predict(X).sum() < before.sum()
    for wrong in (30, "high", None):
        with pytest.raises(autoimb.InputError, match="probability"):
            model.threshold_ = wrong


@pytest.mark.parametrize(
    "params",
    [
        {"metric": make_scorer(f1_score)},
        {"metric": None},
        {"classifiers": [LogisticRegression()]},
        {"methods": autoimb.Resampler()},
        {"blend": "no"},
        {"n_jobs": "all"},
        {"folds": KFold()},
    ],
    ids=str,
)
def test_a_parameter_of_the_wrong_type_is_a_plain_error(blobs, params):
    with pytest.raises(autoimb.InputError, match=next(iter(params)).removeprefix("n_")):
        quick(**params).fit(*blobs())
