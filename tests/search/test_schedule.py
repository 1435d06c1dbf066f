"""How a search spends its time, by the size of the table."""

import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import autoimb
from autoimb.folds.sizes import SizePolicy
from autoimb.plugin.registry import load_registry
from autoimb.search.policy import Policy
from autoimb.search.space import PORTFOLIO

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("size", "counts"), [("small", (270, 30)), ("large", (4000, 200)), ("rare", (4000, 16))]
)
def test_the_portfolio_for_the_tables_size_follows_the_baseline(blobs, search, size, counts):
    run = search(*blobs(counts), methods=(), classifiers=(), trials=4)
    entries = json.loads(PORTFOLIO.read_text())[size]
    expected = [(method, classifier) for method, _, classifier, _, _ in entries[:3]]
    assert [(t.strategy.method, t.strategy.classifier) for t in run.trials[1:]] == expected


def test_every_entry_of_the_portfolio_lies_in_its_spaces():
    known = load_registry().everything()
    for entries in json.loads(PORTFOLIO.read_text()).values():
        for method, params, classifier, own, _ in entries:
            assert all(value in known[method].space[name] for name, value in params.items())
            assert all(value in known[classifier].space[name] for name, value in own.items())


def test_a_small_table_spends_extra_time_on_repeated_folds_and_then_ends(blobs, search):
    X, y = blobs((180, 20), shift=1.5)
    settings = {"methods": ("none", "random_under"), "classifiers": ("logistic", "tree")}
    run = search(X, y, **settings, trials=None, time=3600)
    candidates = run.trials[:90]
    again = run.trials[90:]
    assert {t.stage for t in candidates} == {0}
    assert {t.stage for t in again} == {1}
    assert {t.strategy.key for t in again} <= {t.strategy.key for t in candidates}
    members = run.result["blend"]["members"] if run.result["blend"] else [run.result["best"]]
    assert max(member["trial"] for member in members) >= 90
    # The count of trials gives the same run again.
    counted = search(X, y, **settings, trials=len(run.trials))
    np.testing.assert_array_equal(counted.model.predict_proba(X), run.model.predict_proba(X))


def test_repeats_average_out_the_luck_of_the_folds(blobs, search):
    class Lucky:
        def __init__(self, rng):
            self.rng = rng

        def fit(self, X, y):
            return self

        def decision_function(self, X):
            return X[:, 0] + self.rng.normal(size=len(X))

    lucky = autoimb.Classifier("lucky", lambda X, y, rng: Lucky(rng))
    run = search(
        *blobs((900, 100)), plugins=[lucky], methods=("none",), classifiers=("lucky",), trials=None, time=3600
    )
    once = next(t.scores for t in run.trials if t.stage == 0)
    repeated = next(t.scores for t in run.trials if t.stage == 1)
    assert once.var() == pytest.approx(2, abs=0.3)
    assert repeated.var() == pytest.approx(1.2, abs=0.15)


def test_a_large_table_ends_on_all_its_rows_and_saves_one_more_fit(blobs, search):
    sizes = []

    def counting(X, y, rng, *, C):
        sizes.append(len(y))
        return LogisticRegression(C=C)

    plugin = autoimb.Classifier("counting", counting, {"C": autoimb.Float(0.1, 1, default=1)})
    run = search(
        *blobs((99_000, 1000)),
        plugins=[plugin],
        methods=("none",),
        classifiers=("counting",),
        trials=3,
        blend=False,
    )
    assert sizes == pytest.approx([10_400] * 10 + [80_000] * 5 + [100_000], rel=0.02)
    assert run.result["best"]["trial"] == 2
    assert "The saved model learnt from all 100,000 rows." in run.result["notes"]


def test_a_very_large_table_scores_one_fold_and_saves_it_with_all_its_rows(blobs, search):
    X, y = blobs((45_000, 5000))
    policy = Policy(sizes=SizePolicy(very_large_rows=50_000))
    run = search(X, y, methods=("none",), trials=None, policy=policy)
    assert (run.result["settled"], run.result["folds"], len(run.model.folds)) == (True, 1, 1)
    assert "The saved model learnt from all 40,000 rows of its fold." in run.result["notes"]
    X_new, y_new = blobs((45_000, 5000), seed=1)
    flagged = run.model.predict(X_new) == 1
    assert run.result["estimate"]["precision"]["value"] == pytest.approx(y_new[flagged].mean(), abs=0.03)
    assert run.model.predict_proba(X_new)[:, 1].mean() == pytest.approx(0.1, abs=0.005)
