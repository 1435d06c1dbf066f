"""A classifier gets the matrix that it declares, whatever the method before it."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import autoimb

SPARSE = autoimb.Classifier("words", lambda X, y, rng: LogisticRegression(C=10), matrix="sparse")
METHODS = ["none", "class_weight", "smote", "random_under"]


def reviews(seed, rows=600):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.2).astype(int)
    text = [f"order {rng.integers(10**6)} was {'awful' if bad else 'fine'} on the whole" for bad in y]
    return pd.DataFrame({"x": rng.normal(size=rows), "review": text}), y


@pytest.mark.parametrize("method", METHODS)
def test_a_sparse_classifier_reads_the_words(search, measured, method):
    run = search(
        *reviews(0), plugins=[SPARSE], methods=(method,), classifiers=("words",), trials=1, out="run"
    )
    assert (run.result["data"]["text"], run.result["data"]["dropped"]) == (["review"], {})
    assert measured(autoimb.load("run"), *reviews(1))["g_mean"] > 0.95


@pytest.mark.parametrize("method", METHODS)
def test_a_frame_has_the_tables_units_its_gaps_and_all_its_categories(search, method):
    rng = np.random.default_rng(0)
    seen = []
    X = pd.DataFrame({"pay": rng.normal(5000, 9, 900), "town": [f"t{n}" for n in rng.integers(50, size=900)]})
    X.loc[::9, "pay"] = np.nan

    def spy(X, y, rng):
        seen.append(X)
        return HistGradientBoostingClassifier(max_iter=2, categorical_features=None)

    plugins = [autoimb.Classifier("spy", spy, matrix="frame")]
    y = rng.random(900) < 0.3
    search(X, y, plugins=plugins, methods=(method,), classifiers=("spy",), trials=1, out="run")
    pay, *_, town = (column for _, column in seen[0].items())
    assert (pay.mean(), pay.isna().mean()) == (pytest.approx(5000, abs=3), pytest.approx(1 / 9, abs=0.05))
    assert town.cat.codes.nunique() > 45
    assert len(autoimb.load("run").predict(X.assign(town="new"))) == 900


def test_a_sampler_still_gets_a_dense_matrix_and_an_ensemble_no_other_classifier(search):
    seen = []
    plugins = [SPARSE, autoimb.Sampler("spy", lambda X, y, rng: seen.append(X) or (X, y))]
    run = search(
        *reviews(0), plugins=plugins, methods=("spy", "balanced_bagging"), classifiers=("words",), trials=1
    )
    assert not any(map(issparse, seen))
    assert "dense matrix" in run.result["skipped"]["balanced_bagging"]


def test_the_check_uses_the_declared_matrix():
    autoimb.check_method(SPARSE)
    with pytest.raises(autoimb.InputError, match="dense, sparse, frame"):
        autoimb.Classifier("odd", SPARSE.function, matrix="tensor")
