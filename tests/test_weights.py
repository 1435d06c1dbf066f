import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import autoimb
from autoimb.plugin.registry import load_registry
from autoimb.scoring.blending import Blending

METHODS = load_registry().methods


def population(rows, seed, base=-4.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)).round(4), columns=list("abc"))
    p = expit(base + 1.5 * X.a - X.b).to_numpy()
    return X, (rng.random(rows) < p) * 1, p


def stratified_subsample(X, y):
    kept = (y == 1) | (np.arange(len(y)) % 10 == 0)
    return X[kept], y[kept], np.where(y[kept], 1.0, 10.0)


@pytest.mark.parametrize(
    ("method", "classifier"),
    [
        ("none", "logistic"),
        ("smote", "logistic"),
        ("random_under", "additive"),
        ("class_weight", "logistic"),
        ("none", "knn"),
        ("easy_ensemble", None),
    ],
)
def test_a_thinned_majority_with_its_weights_gives_the_whole_tables_probabilities(
    search, measured, method, classifier
):
    X, y, weight = stratified_subsample(*population(20_000, 0)[:2])
    classifiers = (classifier,) if classifier else ()
    run = search(X, y, weight=weight, methods=(method,), classifiers=classifiers, trials=1)
    X, y, truth = population(60_000, 1)
    p = run.model.predict_proba(X)[:, 1]
    assert p.mean() == pytest.approx(truth.mean(), rel=0.12)
    assert np.abs(p - truth).mean() < (0.006 if classifier == "logistic" else 0.026)
    for name, value in measured(run.model, X, y).items():
        assert run.result["estimate"][name]["value"] == pytest.approx(value, abs=0.03)


@pytest.mark.slow
def test_the_rare_class_is_the_one_with_less_weight_and_a_large_table_is_sampled_with_its_weights(search):
    X, y, weight = stratified_subsample(*population(450_000, 0, base=-2.8)[:2])
    run = search(X, y, weight=weight, trials=1, methods=("none",))
    assert y.mean() > 0.5
    assert run.result["sampled"]
    assert run.result["data"]["positive"] == 1
    X, _, truth = population(5000, 1, base=-2.8)
    assert np.abs(run.model.predict_proba(X)[:, 1] - truth).mean() < 0.004


def two_minds(rows=1200):
    """The heavy rows follow column a. Twice as many light ones follow its opposite."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 2)).round(4), columns=["a", "b"])
    heavy = np.arange(rows) % 3 == 0
    y = (np.where(heavy, X.a, -X.a) + rng.normal(0, 0.3, rows) > 1).astype(int)
    return X, y, np.where(heavy, 100.0, 1.0), heavy


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.provider == "autoimb"])
def test_weights_count_through_every_method(method):
    X, y, weight, heavy = two_minds()
    model = autoimb.StrategyClassifier(method, "logistic")
    rises = [
        np.diff(model.fit(X, y, w).predict_proba(pd.DataFrame({"a": [-2, 2], "b": 0}))[:, 1])
        for w in (None, weight)
    ]
    assert rises[0] < rises[1] > 0.3
    assert roc_auc_score(y[heavy], model.predict_proba(X[heavy])[:, 1]) > 0.85


def test_a_kept_row_keeps_its_weight_and_a_made_up_one_gets_its_nearest_rows():
    seen = {}

    class Spy(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            seen.update(X=X, y=y, weight=sample_weight)
            return super().fit(X, y)

    X, y, _, _ = two_minds(300)
    weight = 1.0 + np.arange(300)
    spy = autoimb.Classifier("spy", lambda X, y, rng: Spy())
    autoimb.StrategyClassifier("smote", "spy", plugins=[spy]).fit(X, y, weight)
    rows = seen["X"]
    np.testing.assert_array_equal(seen["weight"][:300], weight)
    nearest = np.linalg.norm(rows[300:, None] - rows[:300][y == 1], axis=2).argmin(axis=1)
    np.testing.assert_array_equal(seen["weight"][300:], weight[y == 1][nearest])


@pytest.mark.parametrize("kind", ["code", "words"])
def test_weights_count_in_the_rates_of_codes_and_in_words(search, kind):
    X, y, weight, heavy = two_minds(6000)
    level = np.digitize(X.a, np.linspace(-2, 2, 50)) * 17 % 53
    names = [f"{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in level]
    X = pd.DataFrame({"b": X.b, "c": names})
    run = search(X, y, weight=weight, trials=1, text=["c"] if kind == "words" else [])
    assert (run.model.predict(X[heavy]) == y[heavy]).mean() > 0.8
    assert run.result["estimate"]["roc_auc"]["value"] > 0.9


@pytest.mark.slow
def test_their_unit_does_not_matter_and_a_row_without_weight_is_left_out(cli):
    X, y, weight, _ = two_minds(300)
    X.assign(label=y, w=weight).to_csv("a.csv", index=False)
    idle = X[:40].assign(label=1, w=0)
    pd.concat([X.assign(label=y, w=weight / 1024), idle]).to_csv("b.csv", index=False)
    quick = ["--weight", "w", "--trials", 2, "--jobs", 0, "--no-tracking", "--json"]
    a, b = (json.loads(cli("tune", f"{name}.csv", *quick, "--out", name).stdout) for name in "ab")
    assert a["estimate"] == b["estimate"]
    assert b["data"]["left_out"] == {"a weight of 0": 40}
    assert a["data"]["dropped"] == {"w": "the --weight column"}
    np.testing.assert_array_equal(autoimb.load("a").predict_proba(X), autoimb.load("b").predict_proba(X))
    X.assign(label=y, w=weight[::-1]).to_csv("a.csv", index=False)
    assert "has changed" in cli("rebuild", "a", "a.csv").stderr


@pytest.mark.parametrize(
    ("cell", "message"), [("-1", "0 or more"), ("", "0 or more"), ("heavy", "not a number")]
)
def test_a_bad_weight_is_named_with_its_line(cli, cell, message):
    X, y, _, _ = two_minds(100)
    X.assign(w=np.where(X.index == 5, cell, "1"), label=y).to_csv("t.csv", index=False)
    done = cli("tune", "t.csv", "--weight", "w", "--no-tracking")
    assert done.exit_code == 2
    assert message in done.stderr
    assert "line 7" in done.stderr


@pytest.mark.parametrize("classifier", ["logistic", "gradient_boosting"])
def test_a_majority_that_is_a_billion_times_as_heavy_only_lowers_the_odds(search, classifier):
    X, y, _ = population(1500, 0, base=-3.0)
    run = search(X, y, weight=np.where(y, 1, 1e9), methods=("none",), classifiers=(classifier,), trials=1)
    X, y, truth = population(5000, 1, base=-3.0)
    p = run.model.predict_proba(X)[:, 1]
    assert roc_auc_score(y, p) > roc_auc_score(y, truth) - 0.03
    assert np.median(p * 1e9 / (truth / (1 - truth))) == pytest.approx(1, abs=0.4)


def test_a_blend_still_prefers_the_better_member_if_the_class_has_next_to_no_weight():
    X, y, truth = population(3000, 0, base=-3.0)
    members = [X[["a"]].to_numpy(), np.log(truth / (1 - truth))[:, None], X[["c"]].to_numpy()]
    chosen, shares = Blending.of(members, y, np.where(y, 1, 1e9)).weights(np.zeros(3), np.zeros(3, bool))
    assert chosen[0] == 1
    assert shares[0] > 0.6


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("heavy", [1e9, 1e300])
def test_a_weight_that_drowns_all_others_is_refused_with_its_row(search, label, heavy):
    X, y, _ = population(400, 0, base=-2.0)
    row = np.flatnonzero(y == label)[3]
    with pytest.raises(autoimb.InputError, match=rf"[Rr]ow {row + 1}\b"):
        search(X, y, weight=np.where(X.index == row, heavy, 1.0), trials=1)


@pytest.mark.parametrize("unit", [1e-300, 1e305])
def test_weights_at_the_ends_of_the_floats_count_by_their_proportions(search, unit):
    X, y, weight, _ = two_minds(300)
    usual, extreme = (search(X, y, weight=weight * each, trials=1).model for each in (1, unit))
    np.testing.assert_allclose(extreme.predict_proba(X), usual.predict_proba(X), atol=1e-4)
