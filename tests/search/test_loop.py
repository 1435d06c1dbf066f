import numpy as np
import pytest

import autoimb
from autoimb.errors import InputError, RunError
from autoimb.plugin.registry import load_registry

pytestmark = pytest.mark.slow


def outline(run):
    return [(trial.number, trial.strategy, trial.state, trial.score) for trial in run.trials]


def fail(X, y, rng, **_):
    raise ValueError("no luck")


def test_no_validation_row_reaches_a_sampler_or_the_scaler(blobs, search):
    X, y = blobs()
    X["x3"] = np.random.default_rng(1).permutation(len(y)) + 0.5
    trained = []
    scored = []

    class Spy:
        def fit(self, X, y):
            self.rows = X[:, 3]

        def decision_function(self, X):
            scored.append((self.rows, X[:, 3]))
            return X[:, 0]

    def spy(X, y, rng):
        trained.append(X)
        return X, y

    plugins = [
        autoimb.Sampler("spy", spy),
        autoimb.Classifier("watcher", lambda X, y, rng: Spy()),
    ]
    search(X, y, plugins=plugins, methods=("spy",), classifiers=("watcher",), trials=1)
    assert len(scored) >= len(trained) >= 5
    for sampled, (train, valid) in zip(trained, scored, strict=False):
        np.testing.assert_array_equal(sampled[:, 3], train)
        assert (len(train), len(valid), len({*train, *valid})) == (240, 60, 300)
        np.testing.assert_allclose([sampled.mean(axis=0), sampled.std(axis=0) - 1], 0, atol=1e-9)


def test_in_time_order_the_saved_model_has_seen_every_row(blobs, search):
    X, y = blobs()
    run = search(X, y, order_by=np.arange(len(y)), methods=("none",), classifiers=("knn",), trials=1)
    assert run.trials[0].train_rows < len(y)
    assert [member.classifiers[0].counts.sum() for (member,) in run.model.folds] == [len(y)]


def test_any_number_of_workers_gives_the_same_run(blobs, search):
    X, y = blobs(shift=1.5)
    settings = {
        "methods": ("none", "smote", "bmrm", "easy_ensemble"),
        "classifiers": ("logistic", "tree"),
        "trials": 40,
    }
    first, *others = (search(X, y, jobs=jobs, **settings) for jobs in (0, 1, 3))
    assert {trial.state for trial in first.trials} == {"complete", "pruned"}
    for other in others:
        assert outline(other) == outline(first)
        assert other.result["estimate"] == first.result["estimate"]
        np.testing.assert_array_equal(other.model.predict_proba(X), first.model.predict_proba(X))
    assert outline(search(X, y, seed=1, **settings)) != outline(first)


def test_a_default_search_tries_every_method_and_all_but_the_slowest_classifier(blobs, search):
    run = search(*blobs((100, 20)), methods=(), classifiers=(), trials=None, folds=2)
    tried = {name for trial in run.trials if not trial.error for name in trial.strategy.names}
    by_default = {name for name, method in load_registry().everything().items() if method.by_default}
    assert by_default - tried <= {"random_forest", "svm"}
    assert run.trials[0].strategy.name == "none + logistic"


def test_ranges_follow_the_smallest_fold_and_an_empty_one_is_skipped(blobs, search):
    space = {"k": autoimb.Int(9, 20, default=9, below="n_minority")}
    plugins = [autoimb.Sampler("greedy", fail, space)]
    run = search(*blobs((100, 5)), plugins=plugins, methods=("smote", "greedy"), trials=20)
    assert max(trial.strategy.params["k"] for trial in run.trials) == 3
    assert "below n_minority, which is 4" in run.result["skipped"]["greedy"]


def test_a_failing_method_is_recorded_and_left_alone(blobs, search):
    broken = autoimb.Sampler("broken", fail, {"a": autoimb.Float(0, 1, default=0)})
    run = search(*blobs(), plugins=[broken], methods=("none", "broken"), trials=40, batch=1)
    failed = [trial for trial in run.trials if trial.state == "failed"]
    assert len(run.trials) == 40
    assert 1 <= len(failed) <= 3
    assert "no luck" in failed[0].error
    assert "no luck" in run.result["skipped"]["broken"]


def test_a_failing_classifier_does_not_take_the_methods_with_it(blobs, search):
    broken = autoimb.Classifier("broken", fail, {"a": autoimb.Float(0, 1, default=0)}, cost=0.1)
    run = search(
        *blobs(), plugins=[broken], methods=("smote", "enn"), classifiers=("broken", "logistic"), trials=30
    )
    assert {entry["method"] for entry in run.result["leaderboard"]} == {"smote", "enn"}
    assert list(run.result["skipped"]) == ["broken"]


def test_a_search_in_which_everything_fails_says_why(blobs, search):
    with pytest.raises(RunError, match=r"No trial succeeded.*no luck"):
        search(*blobs(), plugins=[autoimb.Sampler("broken", fail)], methods=("broken",), trials=None)


def test_a_small_space_is_not_searched_twice(blobs, search):
    def plain(X, y, rng):
        return load_registry().classifiers["logistic"].function(X, y, rng, C=1)

    plugins = [autoimb.Classifier("plain", plain)]
    run = search(*blobs(), plugins=plugins, methods=("none",), classifiers=("plain",), trials=50)
    assert [trial.strategy.scaling for trial in run.trials if not trial.stage] == ["standard", "quantile"]


def test_a_weighting_needs_a_classifier_that_takes_weights(blobs, search):
    with pytest.raises(InputError, match=r"class_weight.*row weights"):
        search(*blobs(), methods=("class_weight",), classifiers=("knn",))


@pytest.mark.parametrize("counts", [(100, 3), (100, 95), (50, 50)])
def test_tiny_and_balanced_tables_run_without_a_failure(blobs, search, counts):
    run = search(
        *blobs(counts, shift=3), methods=("smote", "bmrm", "random_under", "class_weight"), trials=16
    )
    assert run.result["trials"]["failed"] == 0
    assert run.result["estimate"]["roc_auc"]["value"] > 0.7


def test_a_time_limit_ends_a_search_but_not_its_first_trial(blobs, search):
    run = search(*blobs(), trials=None, time=1e-6)
    assert run.trials[0].strategy.name == "none + logistic"
    assert len(run.trials) <= 8
