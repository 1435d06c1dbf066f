import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, matthews_corrcoef, recall_score
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from autoimb import Float, InputError, RunError, Sampler
from autoimb.comparing import statistics
from autoimb.comparing.comparison import MEASURES, Contest
from autoimb.comparing.design import Design, parse_settings
from autoimb.comparing.journal import JOURNAL, Journal
from autoimb.comparing.running import compare
from autoimb.folds.making import make_folds
from autoimb.folds.split import inner_splits
from autoimb.output.comparisons import alike
from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles

REGISTRY = load_registry()
LOGISTIC = REGISTRY.classifier("logistic")
NONE = REGISTRY.method("none")
y = np.repeat([0, 1], [160, 40])
X = np.random.default_rng(0).normal(size=(200, 3)) * [1, 5, 0.1] + y[:, None] * [1, 3, 0.1]
DATASET = make_dataset(table_from(X), Roles(y))


def test_agrees_with_scikit_learn_on_the_same_folds():
    design = Design([NONE], [LOGISTIC], {"logistic": {"C": 0.1}}, repeats=4)
    comparison = compare({"t": DATASET}, design)
    [row] = comparison.scores.to_dict("records")
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, tol=1e-8))
    scores = []
    for seed in np.random.SeedSequence(0).generate_state(4):
        splits = [(split.train, split.valid) for split in make_folds(DATASET, 5, int(seed)).splits]
        said = cross_val_predict(pipeline, X, y, cv=splits)
        sensitivity = recall_score(y, said)
        specificity = recall_score(y, said, pos_label=0)
        g_mean = (sensitivity * specificity) ** 0.5
        by_fold = cross_validate(pipeline, X, y, cv=splits, scoring=["roc_auc", "average_precision"])
        areas = [by_fold["test_roc_auc"].mean(), by_fold["test_average_precision"].mean()]
        scores.append(
            [sensitivity, specificity, g_mean, f1_score(y, said), matthews_corrcoef(y, said), *areas]
        )
    assert comparison.folds.roc_auc[-5:].tolist() == pytest.approx(by_fold["test_roc_auc"])
    assert comparison.folds.true_positives[-5:].tolist() == [(said & y)[valid].sum() for _, valid in splits]
    assert [row[name] for name in MEASURES] == pytest.approx(np.mean(scores, axis=0))
    assert [row[f"{name}_sd"] for name in MEASURES] == pytest.approx(np.std(scores, axis=0, ddof=1))
    assert row["g_mean_sd"] > 0


def test_methods_see_the_same_training_rows_scaled_without_the_others():
    seen = {"a": [], "b": []}
    spies = [Sampler(n, lambda X, y, rng, n=n: (seen[n].append(X.copy()) or X, y)) for n in seen]
    compare({"t": DATASET}, Design(spies, [LOGISTIC], repeats=2))
    assert np.array_equal(seen["a"], seen["b"])
    assert np.shape(seen["a"]) == (10, 160, 3)
    assert np.allclose(np.mean(seen["a"], axis=1), 0)
    assert len({rows.tobytes() for rows in seen["a"]}) == 10


def test_a_methods_result_does_not_depend_on_its_company():
    smote = REGISTRY.method("smote")
    under = REGISTRY.method("random_under")
    alone, together = (
        compare({"t": DATASET}, Design(m, [LOGISTIC], repeats=1)) for m in ([smote], [under, smote])
    )
    assert alone.scores.iloc[0].equals(together.scores.iloc[1])


def test_a_failing_method_is_recorded_and_the_others_go_on():
    broken = Sampler("broken", lambda X, y, rng: (X[:, :1], y))
    comparison = compare({"t": DATASET}, Design([broken, NONE], [LOGISTIC], repeats=1))
    failed, scored = comparison.scores.to_dict("records")
    assert pd.isna(failed["g_mean"])
    assert pd.isna(scored["problem"])
    assert "broken returned X of shape" in failed["problem"]
    with pytest.raises(RunError, match="knn does not take"):
        compare({"t": DATASET}, Design([REGISTRY.method("class_weight")], [REGISTRY.classifier("knn")]))


def test_ties_share_a_rank_and_a_failure_is_last():
    scores = {"t": {"a": 0.0, "b": None, "c": 0.9}, "u": {"a": 0.7, "b": 0.1, "c": 0.7}}
    rows = [
        {"table": t, "method": m} | dict.fromkeys(MEASURES, s) for t in scores for m, s in scores[t].items()
    ]
    expected = pd.Series({"c": 1.25, "a": 1.75, "b": 3.0})
    pd.testing.assert_series_equal(
        Contest("svm", pd.DataFrame(rows)).ranks().g_mean, expected, check_names=False
    )


def test_a_setting_for_one_method_beats_a_general_one():
    used = [*map(REGISTRY.method, ["smote", "random_under", "tomek"]), LOGISTIC]
    assert parse_settings(["smote.ratio=0.8", "ratio=0.5", "C=2"], used) == {
        "smote": {"ratio": 0.8},
        "random_under": {"ratio": 0.5},
        "logistic": {"C": 2.0},
    }


@pytest.mark.parametrize("classifier", ["logistic", "tree"])
def test_naming_the_larger_class_gives_the_same_fits_with_the_measures_swapped(classifier):
    methods = [*map(REGISTRY.method, ["none", "smote", "random_under", "class_weight", "easy_ensemble"])]
    design = Design(methods, [REGISTRY.classifier(classifier)], repeats=2)
    usual, swapped = (
        compare({"t": make_dataset(table_from(X), Roles(y, positive=[label]))}, design).scores
        for label in (1, 0)
    )
    np.testing.assert_allclose(swapped[["specificity", "sensitivity"]], usual[["sensitivity", "specificity"]])
    assert usual.sensitivity[1] > usual.sensitivity[0] + 0.05


def test_the_tests_agree_with_counting_all_signs_and_with_holms_steps():
    rng = np.random.default_rng(1)
    names = ["a", "b", "c"]
    scores = pd.DataFrame(rng.normal(size=(9, 4)) + np.array([0, 2, 1, 0]), columns=["base", *names])
    found = statistics.against(scores, "base", names).set_index("method")
    for name in names:
        gains = scores[name] - scores.base
        signs = np.array(list(product([-1, 1], repeat=9)))
        ranks = gains.abs().rank()
        assert found.p[name] == pytest.approx(np.mean(np.abs(signs @ ranks) >= abs(np.sign(gains) @ ranks)))
    assert statistics.holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert found.p_holm.min() == pytest.approx(3 * found.p.min())


def test_the_critical_difference_is_that_of_demsars_example():
    assert statistics.critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)
    assert alike([1.0, 1.5, 2.4, 2.6, 5.0], 1.0) == [(0, 1), (1, 2), (2, 3)]


def test_a_threshold_is_tuned_without_the_rows_that_judge_it():
    seen = []
    spy = Sampler("spy", lambda X, y, rng: (seen.append(len(y)) or X, y))
    compare({"t": DATASET}, Design([spy], [LOGISTIC], repeats=1, tune_threshold=True))
    assert seen == pytest.approx([160, 107, 107, 107] * 5, abs=2)
    folds = make_folds(DATASET, 5, 0)
    for outer in folds.splits:
        for inner in inner_splits(DATASET, folds.relation, outer.train, 0):
            assert sorted([*inner.train, *inner.valid]) == sorted(outer.train)


def test_each_classifier_has_the_figures_that_it_has_alone_and_its_own_ranks():
    methods = [NONE, REGISTRY.method("smote"), REGISTRY.method("rusboost")]
    classifiers = [LOGISTIC, REGISTRY.classifier("tree")]
    design = Design(methods, classifiers, repeats=1, baseline="none")
    together = compare({"t": DATASET}, design)
    assert together.scores.method.tolist().count("rusboost") == 1
    for classifier, contest in zip(classifiers, together.contests, strict=True):
        [alone] = compare({"t": DATASET}, replace(design, classifiers=[classifier])).contests
        assert contest.classifier == classifier.name
        pd.testing.assert_frame_equal(contest.ranks().sort_index(), alone.ranks().sort_index())
        assert sorted(contest.scores.g_mean) == sorted(alone.scores.g_mean)


def repeating(calls):
    """A sampler that adds no rows at its default, and balances the classes at copies=3."""

    def sample(X, y, rng, *, copies, idle):
        calls.append((len(y), copies, idle))
        if copies > 9:
            raise ValueError("too many")
        added = np.resize(np.flatnonzero(y), round(copies * y.sum()))
        return np.vstack([X, X[added]]), np.append(y, y[added])

    return Sampler("repeat", sample, {"copies": Float(0, 10, default=0.0), "idle": Float(0, 1, default=0.5)})


def test_tuning_finds_a_better_value_within_its_budget_and_without_the_judging_rows():
    calls = []
    design = Design([repeating(calls)], [LOGISTIC], {"repeat": {"idle": 0.25}}, repeats=1)
    untuned = compare({"t": DATASET}, design).scores
    calls.clear()
    tuned = compare({"t": DATASET}, replace(design, trials=8))
    assert tuned.scores.g_mean[0] > untuned.g_mean[0] + 0.05
    assert tuned.scores.tuned[0] == "copies"
    assert {idle for _, _, idle in calls} == {0.25}
    # A fold's 160 training rows are fitted once, with the value that won on two thirds of them.
    last_fits = [copies for rows, copies, _ in calls if rows == 160]
    assert last_fits == [json.loads(params)["copies"] for params in tuned.folds.params]
    inner = [copies for rows, copies, _ in calls if rows != 160]
    assert {rows for rows, _, _ in calls} <= {160, 106, 107, 108}
    assert inner.count(0) == 5 * 3
    assert len(set(inner) - {0}) == 5 * 7
    assert max(inner) > 9 > max(last_fits)


def test_a_resumed_comparison_fits_only_what_is_missing_and_gives_the_same(tmp_path):
    calls = []
    design = Design([repeating(calls)], [LOGISTIC], repeats=2)
    whole = compare({"t": DATASET}, design, journal=Journal(lambda: tmp_path))
    file = tmp_path / JOURNAL
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[:7]) + lines[7][:30])

    def fits(design, dataset=DATASET):
        calls.clear()
        comparison = compare({"t": dataset}, design, journal=Journal.resumed(tmp_path))
        return len(calls), comparison

    count, resumed = fits(design)
    assert count == 3
    pd.testing.assert_frame_equal(resumed.scores, whole.scores)
    pd.testing.assert_frame_equal(resumed.folds, whole.folds)
    assert fits(replace(design, methods=[NONE, *design.methods]))[0] == 0
    assert fits(replace(design, repeats=3))[0] == 5
    assert fits(replace(design, params={"logistic": {"C": 3.0}}))[0] == 10
    assert fits(replace(design, code={"repeat": b"edited"}))[0] == 10
    assert fits(replace(design, seed=1))[0] == 10
    assert fits(design, make_dataset(table_from(X + 1), Roles(y)))[0] == 10

    file.write_text("{}\nnonsense\n")
    with pytest.raises(InputError, match="is damaged"):
        Journal.resumed(tmp_path)
