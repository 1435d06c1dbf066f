import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from autoimb.methods import gradient
from autoimb.methods.classifiers import autoimb_methods
from autoimb.methods.trees import boosted, join_trees
from autoimb.plugin.calls import fit_classifier, score
from autoimb.plugin.space import defaults

CLASSIFIERS = {classifier.name: classifier for classifier in autoimb_methods()}


def ring(seed, rows=1500):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, (np.hypot(X[:, 0], X[:, 1]) + rng.normal(0, 0.3, rows) > 2.1).astype(int)


def fitted(name, X, y, weight=None, **params):
    classifier = CLASSIFIERS[name]
    return fit_classifier(
        classifier, X, y, np.random.default_rng(0), defaults(classifier.space) | params, weight
    )


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("svm", SVC()),
        ("kernel_ridge", SVC()),
        ("random_forest", RandomForestClassifier(50, min_samples_leaf=3, random_state=0)),
        ("extra_trees", ExtraTreesClassifier(50, min_samples_leaf=3, random_state=0)),
        ("gradient_boosting", HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=8)),
    ],
)
def test_ranks_new_rows_as_well_as_scikit_learns_own(name, reference):
    X, y = ring(0)
    new, truth = ring(1)
    ours, theirs = (roc_auc_score(truth, score(m, new)) for m in (fitted(name, X, y), reference.fit(X, y)))
    assert ours > theirs - 0.015


@pytest.mark.parametrize("name", [name for name, c in CLASSIFIERS.items() if c.weighted])
def test_weighting_the_minority_flags_more_rows(name):
    X, y = ring(0, 500)
    new, _ = ring(1)
    if CLASSIFIERS[name].matrix == "raw":
        X = pd.DataFrame(X)
        new = pd.DataFrame(new)
    plain, weighted = (np.sum(score(fitted(name, X, y, w), new) > 0) for w in (None, np.where(y, 5, 0.5)))
    assert weighted > plain


@pytest.mark.parametrize(
    ("pooling", "reference"), [(0, QuadraticDiscriminantAnalysis), (1, LinearDiscriminantAnalysis)]
)
def test_the_discriminant_lies_between_qda_and_lda(pooling, reference):
    X, y = ring(0)
    rows = np.r_[np.flatnonzero(y), np.flatnonzero(1 - y)[: y.sum()]]
    X = X[rows] + y[rows, None]
    y = y[rows]
    params = {"pooling": pooling, "shrinkage": 0}
    ours = fit_classifier(CLASSIFIERS["discriminant"], X, y, np.random.default_rng(0), params)
    np.testing.assert_allclose(
        np.sinh(score(ours, X)), reference().fit(X, y).decision_function(X), rtol=0.02, atol=0.02
    )


def test_the_discriminant_copes_with_more_columns_than_rows():
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(0.3 * y[:, None], size=(400, 600))
    assert roc_auc_score(y[100:], score(fitted("discriminant", X[:100], y[:100]), X[100:])) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_the_stored_arrays_score_as_scikit_learns_objects_do(seed):
    X, y = ring(seed, 400)
    new, _ = ring(9, 3000)
    boosting = HistGradientBoostingClassifier(max_iter=20).fit(X, y)
    ours = boosted([tree.nodes for (tree,) in boosting._predictors], boosting._baseline_prediction)
    np.testing.assert_allclose(score(ours, new), score(boosting, new), atol=1e-9)
    forest = RandomForestClassifier(9, random_state=seed).fit(X, y)
    trees = [each.tree_ for each in forest.estimators_]
    ours = join_trees(
        [(t.feature, t.threshold, t.children_left, t.children_right, t.value[:, 0, 1]) for t in trees]
    )
    np.testing.assert_allclose(score(ours, new), score(forest, new), atol=1e-9)
    for name, reference in {
        "svm": SVC(tol=0.01),
        "knn": KNeighborsClassifier(15, weights="distance"),
    }.items():
        np.testing.assert_allclose(score(fitted(name, X, y), new), score(reference.fit(X, y), new), atol=1e-6)


def test_all_equal_rows_vote_in_knn_whatever_their_order():
    X = np.repeat([[0.0], [1.0]], 100, axis=0)
    y = np.r_[np.arange(100) < 30, np.arange(100) >= 90].astype(int)
    assert fitted("knn", X, y).predict_proba(X[[0, -1]])[:, 1] == pytest.approx([0.3, 0.1], abs=0.005)


@pytest.fixture(params=["LightGBM", "scikit-learn"])
def _either_booster(request, monkeypatch):
    if request.param == "scikit-learn":
        monkeypatch.setattr(gradient, "has_lightgbm", lambda: False)
    elif not gradient.has_lightgbm():
        pytest.skip("the system's OpenMP library is absent")
    # As in a worker. Threads that wait for a busy core make scikit-learn's booster crawl.
    with threadpool_limits(1):
        yield


@pytest.mark.usefixtures("_either_booster")
@pytest.mark.parametrize("copies", [1, 4])
def test_boosting_stops_soon_on_noise_and_goes_on_while_it_learns(copies):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    labels = rng.random(1500) < 0.3, np.sin(3 * X[:, 0]) + np.sin(3 * X[:, 1]) + X[:, 2] * X[:, 3] > 0.5
    X = np.tile(X, (copies, 1))
    labels = np.tile(labels, copies).astype(int)
    on_noise, on_signal = (len(fitted("gradient_boosting", X, y).roots) for y in labels)
    assert on_noise < 60 < 200 < on_signal
    assert len(fitted("gradient_boosting", X, labels[1], rounds=40).roots) == 40


@pytest.mark.parametrize("leaves", [2, 8, 9, 33, 64])
def test_stored_boosting_scores_as_lightgbm_does_for_few_rows_and_for_many(leaves, monkeypatch):
    if not gradient.has_lightgbm():
        pytest.skip("the system's OpenMP library is absent")
    import lightgbm

    trained = []
    train = lightgbm.train

    def spy(*args, **kwargs):
        trained.append(train(*args, **kwargs))
        return trained[-1]

    monkeypatch.setattr(lightgbm, "train", spy)
    X, y = ring(0)
    new, _ = ring(1)
    ours = fitted("gradient_boosting", X.round(1), y, leaves=leaves, min_leaf=3)
    for rows in (new, new[:50], new.round(1)):
        np.testing.assert_allclose(score(ours, rows), trained[-1].predict(rows, raw_score=True), atol=1e-9)


@pytest.mark.slow
def test_a_machine_without_openmp_still_boosts(examples):
    Path("lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    options = "--classifiers gradient_boosting --trials 1 --jobs 0 --no-tracking --json"
    command = [sys.executable, "-m", "autoimb", "tune", examples / "thyroid.csv", *options.split()]
    assert '"beats_chance": true' in subprocess.check_output(command, text=True)


def test_the_additive_model_finds_a_bend_that_a_line_cannot():
    X, y = ring(0)
    new, truth = ring(1)
    additive, linear = (roc_auc_score(truth, score(fitted(n, X, y), new)) for n in ("additive", "logistic"))
    assert linear < 0.6 < 0.93 < additive


@pytest.mark.parametrize(
    ("name", "constant"),
    [
        ("additive", {"slope": 0.5}),
        ("additive", {"tail": 0.0}),
        ("discriminant", {"max_full_columns": 2}),
        ("gradient_boosting", {"stretch": 3.0}),
        ("gradient_boosting", {"bins": 15}),
        ("kernel_ridge", {"landmarks_per_class": 16}),
        ("svm", {"tol": 0.5}),
    ],
)
def test_a_constant_outside_the_space_can_be_varied_with_partial(name, constant):
    X, y = ring(0, 500)
    usual = CLASSIFIERS[name]
    varied = replace(usual, function=partial(usual.function, **constant))
    model = fit_classifier(varied, X, y, np.random.default_rng(0), defaults(usual.space))
    assert not np.allclose(score(model, X), score(fitted(name, X, y), X))


@pytest.mark.usefixtures("_either_booster")
def test_boosting_splits_off_a_tail_that_is_thinner_than_a_bin():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 3))
    y = (X[:, 0] > np.quantile(X[:, 0], 0.998)).astype(int)
    model = fitted("gradient_boosting", X[::2], y[::2], rounds=50)
    # One bin of 63 by all rows would hold eight times as many rows as the tail does.
    assert average_precision_score(y[1::2], model.decision_function(X[1::2])) > 0.8
