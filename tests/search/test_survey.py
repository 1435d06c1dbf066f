"""That methods are compared fairly, that ranges hold what they should, and that a search ends by itself."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import autoimb
from autoimb.folds.folds import PROBE
from autoimb.folds.sizes import SizePolicy
from autoimb.plugin.registry import load_registry
from autoimb.search.policy import Policy, SearchPolicy, SurveyPolicy

pytestmark = pytest.mark.slow

EVERYTHING = {"methods": (), "classifiers": ()}
NO_BUDGET = {"trials": None}


def ring(rows, seed=0):
    """The rare class lies far from the centre in any direction, so no line can split it off."""
    X = np.random.default_rng(seed).normal(size=(rows, 3))
    return X, (np.square(X[:, :2]).sum(axis=1) + 0.5 * X[:, 2] > 4.5).astype(int)


def test_every_method_has_its_turn_with_the_leading_classifier(search):
    run = search(*ring(500), **EVERYTHING, **NO_BUDGET, folds=2)
    result = run.result
    methods = load_registry().methods
    board = {entry["method"]: entry for entry in result["leaderboard"]}
    assert set(board) == {name for name, method in methods.items() if method.by_default}
    assert (result["settled"], result["findings"]["untried"]) == (True, [])
    leading = result["findings"]["classifier"]
    assert leading != "logistic"
    samplers = [board[name] for name in board if methods[name].kind == "sampler"]
    setups = {
        json.dumps([each["classifier"], each["classifier_params"], each["scaling"]]) for each in samplers
    }
    assert [json.loads(setup)[0] for setup in setups] == [leading]
    assert result["baseline"]["score"] < 0.65 < 0.8 < board["bmrm"]["score"]


def test_slow_classifiers_wait_and_their_draws_never_end_the_search(search):
    # If slow draws were only thrown away, five of them in a row would pass for an exhausted space.
    waiting = SearchPolicy(early_trials=75, max_early_cost=5, max_draws=5)
    policy = Policy(search=waiting, sizes=SizePolicy(repeats=1))
    run = search(*ring(300), **EVERYTHING, trials=95, folds=2, policy=policy)
    assert len(run.trials) == 95
    slow = [trial.number for trial in run.trials if trial.strategy.classifier in ("random_forest", "svm")]
    assert min(slow) >= 75


def test_on_many_rows_the_turns_take_a_sample_and_the_model_does_not(search):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    y = (X[:, 0] + rng.normal(0, 0.3, len(X)) > 1).astype(int)
    rows_seen = []

    def spoil(X, y, rng):
        return X, rng.permutation(y)

    def keep(X, y, rng):
        rows_seen.append(len(y))
        return X, y

    plugins = [autoimb.Sampler("spoil", spoil), autoimb.Sampler("keep", keep)]
    policy = Policy(sizes=SizePolicy(probe_rows=300, probe_class_rows=50))
    run = search(X, y, plugins=plugins, **EVERYTHING, **NO_BUDGET, folds=3, policy=policy)
    probes = [trial for trial in run.trials if trial.stage == PROBE]
    assert {entry["trial"] for entry in run.result["leaderboard"]} <= {trial.number for trial in probes}
    assert {trial.state for trial in probes} == {"pruned"}
    assert rows_seen[0] == pytest.approx(300, abs=25) == run.result["findings"]["train_rows"]
    assert run.result["leaderboard"][-1]["method"] == "spoil"
    assert "spoil" in run.result["findings"]["behind"]
    assert run.trials[run.result["best"]["trial"]].train_rows == 1000


def peaked(optimum):
    """The further k or sigma is from its optimum, the more a column of noise seems to tell."""

    def sample(X, y, rng, *, k, sigma, ratio):
        distance = abs(k - optimum["k"]) / 4 + abs(np.log(sigma / optimum["sigma"]))
        return X + np.outer(y, [0, 1.5 * distance, 0, 0]), y

    space = {
        "k": autoimb.Int(1, 30, default=optimum.get("start", optimum["k"])),
        "sigma": autoimb.Float(0.001, 1, default=optimum["sigma"], log=True),
        "ratio": autoimb.RATIO,
    }
    return autoimb.Sampler("peaked", sample, space)


def ranges(run):
    return {each["parameter"]: each for each in run.result["findings"]["ranges"]}


@pytest.mark.parametrize(
    "optimum", [{"k": 11, "start": 5, "sigma": 0.02}, {"k": 27, "start": 20, "sigma": 0.3}]
)
def test_a_range_holds_a_sharp_optimum_with_every_seed_and_an_idle_parameter_has_none(blobs, search, optimum):
    for seed in range(4):
        table = blobs((1500, 300), seed=seed)
        found = ranges(search(*table, plugins=[peaked(optimum)], methods=("peaked",), **NO_BUDGET, seed=seed))
        k = found["k"]
        assert k["low"] <= optimum["k"] <= k["high"] <= k["low"] + 8
        sigma = found["sigma"]
        assert sigma["low"] <= optimum["sigma"] <= sigma["high"] <= 10 * sigma["low"]
        assert [each["matters"] for each in found.values()] == [True, True, False]


def test_the_ranges_of_smote_overlap_across_seeds(blobs, search):
    table = blobs((900, 100), shift=1.5)
    settings = {"methods": ("smote",), "fixed_threshold": True, **NO_BUDGET}
    found = [ranges(search(*table, **settings, seed=seed)) for seed in range(4)]
    for name in ("k", "ratio"):
        assert max(each[name]["low"] for each in found) <= min(each[name]["high"] for each in found)
    # At the classifier's own threshold, it takes a high ratio to find the rare class.
    assert all(each["ratio"]["matters"] and each["ratio"]["low"] > 0.2 for each in found)


def test_a_search_goes_on_while_the_model_improves_and_its_count_of_trials_repeats_it(blobs, search):
    def spoil(X, y, rng, *, a, b):
        return X + np.outer(y, [0, 12 * np.hypot(a - 0.8, b - 0.6), 0, 0]), y

    def idle(X, y, rng, *, a, b):
        return X, y

    space = {name: autoimb.Float(0, 1, default=0) for name in "ab"}
    table = blobs((900, 300))
    lengths = {}
    for function in (idle, spoil):
        how = {"plugins": [autoimb.Sampler("own", function, space)], "methods": ("own",), "folds": 2}
        run = search(*table, **how, **NO_BUDGET)
        assert run.result["settled"]
        lengths[function] = len(run.trials)
    assert lengths[idle] == 2 + SurveyPolicy.patience < lengths[spoil]

    for other in (search(*table, **how, **NO_BUDGET, jobs=2), search(*table, **how, trials=lengths[spoil])):
        assert [trial.strategy for trial in other.trials] == [trial.strategy for trial in run.trials]
        np.testing.assert_array_equal(other.model.predict_proba(table[0]), run.model.predict_proba(table[0]))
    assert not other.result["settled"]
    search(*table, **how, **NO_BUDGET, out="run")
    assert len(search(*table, **how, **NO_BUDGET, out="run", resume=True).trials) == len(run.trials)


def test_a_resumed_survey_learns_the_same(blobs, search):
    table = blobs((1500, 300))
    how = {"plugins": [peaked({"k": 11, "start": 5, "sigma": 0.02})], "methods": ("none", "peaked", "smote")}
    whole = search(*table, **how, trials=36, out="whole")
    search(*table, **how, trials=9, out="parts")
    resumed = search(*table, **how, trials=36, out="parts", resume=True)
    assert len(whole.result["findings"]["ranges"]) == 5
    assert resumed.result["findings"] == whole.result["findings"]
    assert resumed.result["leaderboard"] == whole.result["leaderboard"]


def test_the_summary_the_report_and_mlflow_give_the_same_ranges(cli, examples):
    how = ["--methods", "none,bmrm", "--classifiers", "logistic", "--fixed-threshold", "--jobs", 0]
    summary = cli("tune", examples / "abalone.csv", *how, "--out", "run").stdout
    with closing(sqlite3.connect("mlflow.db")) as store:
        tags = dict(store.execute("select key, value from tags where key like 'range.%'"))
    assert set(tags) == {"range.bmrm.k", "range.bmrm.sigma"}
    assert f"k {tags['range.bmrm.k']}; sigma {tags['range.bmrm.sigma']}" in summary
    assert "The search ended by itself" in summary
    assert "bmrm is clearly the best" in summary
    assert "\n  none  " in summary
    assert f"<td>sigma</td><td>{tags['range.bmrm.sigma']}</td>" in Path("run/report.html").read_text()
