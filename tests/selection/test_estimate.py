"""The estimate against tables whose truth is known."""

import numpy as np
import pytest
from scipy.special import expit, ndtr
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.tree import DecisionTreeClassifier

import autoimb
from autoimb.folds.validation import Validation
from autoimb.scoring.decision import Decision, Objective, pooled
from autoimb.scoring.goal import Metric
from autoimb.search.draws import draws
from autoimb.search.policy import SelectionPolicy
from autoimb.selection.estimate import Outlook
from autoimb.selection.evidence import Evidence, StoredRecipe, Votes

pytestmark = pytest.mark.slow

WIDE = {
    "methods": ("none", "smote", "random_under", "bmrm"),
    "classifiers": ("logistic", "tree"),
    "trials": 20,
}


def g_mean(model, X, y):
    said = model.predict(X)
    return np.prod([np.mean(said[y == c] == c) for c in np.unique(y)]) ** (1 / len(np.unique(y)))


def test_on_noise_the_estimate_is_chance_though_the_winner_looks_better(blobs, search):
    results = [search(*blobs(shift=0, seed=seed), seed=seed, **WIDE).result for seed in range(10)]
    estimates = [result["estimate"]["g_mean"] for result in results]
    mean = np.mean([estimate["value"] for estimate in estimates])
    assert mean <= 0.55
    assert np.mean([result["leaderboard"][0]["metrics"]["g_mean"] for result in results]) > mean + 0.04
    assert min(result["leaderboard"][0]["metrics"]["g_mean"] for result in results) > 0.4
    assert sum(estimate["low"] <= 0.5 <= estimate["high"] for estimate in estimates) >= 9
    assert sum(result["resampling_gain"]["low"] > 0 for result in results) == 0


def test_eight_positives_of_noise_give_an_interval_that_covers_chance(blobs, search):
    result = search(*blobs((292, 8), shift=0), **WIDE).result
    assert result["estimate"]["g_mean"]["low"] <= 0.5 <= result["estimate"]["g_mean"]["high"]
    assert result["beats_chance"] is False


def test_a_blend_and_many_classes_gain_nothing_from_noise(blobs, search):
    runs = [
        search(*blobs((200, 40, 30), 0, seed=seed), **WIDE | {"trials": 8}, blend=True) for seed in range(3)
    ]
    assert np.mean([run.result["estimate"]["g_mean"]["value"] for run in runs]) < 1 / 3 + 0.05


def test_five_positives_that_are_all_found_still_give_a_wide_interval(blobs, search):
    result = search(*blobs((100, 5), shift=12)).result
    assert result["estimate"]["g_mean"]["value"] > 0.95
    assert result["estimate"]["g_mean"]["low"] < 0.85
    assert any("only 5 rows" in note for note in result["notes"])


@pytest.mark.parametrize("blend", [False, True])
def test_the_estimate_holds_on_new_rows(blobs, search, blend):
    run = search(*blobs((1800, 200)), methods=(), classifiers=(), trials=8, blend=blend)
    estimate = run.result["estimate"]["g_mean"]
    assert estimate["low"] < g_mean(run.model, *blobs((9000, 3000), seed=1)) < estimate["high"]
    assert estimate["value"] == pytest.approx(ndtr(1), abs=0.03)
    assert (len(run.model.folds[0]) > 1) == blend


def test_copied_positives_do_not_inflate_the_estimate(blobs, search):
    X, y = blobs(shift=0)
    rows = np.r_[np.arange(len(y)), np.repeat(np.flatnonzero(y), 4)]
    result = search(X.iloc[rows], y[rows], methods=("none",), classifiers=("knn",)).result
    assert result["estimate"]["g_mean"]["value"] < 0.62


def test_picking_columns_of_a_wide_table_does_not_inflate_the_estimate(blobs, search):
    result = search(*blobs((70, 30), shift=0, columns=2000), trials=1).result
    assert result["estimate"]["roc_auc"]["value"] < 0.65
    assert any("Wide table" in note for note in result["notes"])


def test_groups_stop_a_leak_and_widen_the_interval(blobs, search):
    X, y = blobs((80, 20), shift=0)
    entity = np.repeat(np.arange(len(y)), 8)
    X = X.iloc[entity] + np.random.default_rng(0).normal(0, 0.01, (len(entity), 4))
    X = X.assign(who=entity)
    runs = (
        search(X, y[entity], methods=("none",), classifiers=("knn",), **roles)
        for roles in ({"numeric": ["who"]}, {"group": "who"})
    )
    leaky, grouped = (run.result["estimate"]["g_mean"] for run in runs)
    assert leaky["value"] > 0.9 > 0.65 > grouped["value"]
    assert grouped["high"] - grouped["low"] > 0.25


def test_resampling_is_credited_when_it_really_helps(blobs, search):
    result = search(*blobs((950, 50), shift=1.2), fixed_threshold=True).result
    assert result["best"]["method"] == "smote"
    assert result["resampling_gain"]["low"] > 0.1


def test_a_sampler_that_changes_nothing_is_recorded_and_not_credited(blobs, search):
    run = search(*blobs(shift=30), methods=("none", "borderline_smote1"), trials=2)
    assert {(trial.unchanged, trial.resamples) for trial in run.trials} == {(True, False)}
    assert run.result["resampling_gain"] is None


def test_threshold_and_estimate_follow_the_metric(blobs, search):
    X, y = blobs((2850, 150))
    new, truth = blobs((28_500, 1500), seed=1)
    metrics = ["cost:200", "g-mean", "cost:5", "recall-at-precision:0.7"]
    runs = [search(X, y, metric=metric, trials=2) for metric in metrics]
    said = [run.model.predict(new) for run in runs]
    assert np.all(np.diff([flags.mean() for flags in said]) < 0)
    assert truth[said[3] == 1].mean() == pytest.approx(0.7, abs=0.1)
    cost = np.mean(5 * (truth > said[2]) + (truth < said[2]))
    assert runs[2].result["estimate"]["cost"]["low"] < cost < runs[2].result["estimate"]["cost"]["high"]


@pytest.mark.parametrize("metric", ["f-value", "balanced-accuracy", "mcc", "pr-auc", "roc-auc"])
@pytest.mark.parametrize("counts", [(540, 60), (400, 120, 80)])
def test_the_search_score_is_the_chosen_metric(blobs, search, metric, counts):
    best = search(*blobs(counts, shift=2.5), metric=metric, trials=1).result["leaderboard"][0]
    assert best["score"] == pytest.approx(best["metrics"][metric.replace("-", "_")], abs=0.09)


def test_many_classes_are_resampled_one_against_the_rest(blobs, search):
    seen = []
    spy = autoimb.Sampler("spy", lambda X, y, rng: seen.append(tuple(np.bincount(y))) or (X, y))
    run = search(*blobs((400, 50, 25), shift=3), plugins=[spy], methods=("spy",), trials=1)
    assert set(seen) == {(320, 60), (340, 40), (360, 20)}
    new, truth = blobs((1000, 1000, 1000), shift=3, seed=1)
    assert g_mean(run.model, new, truth) > 0.85
    np.testing.assert_allclose(run.model.predict_proba(new).sum(axis=1), 1)
    assert list(run.result["recalls"]) == ["0", "1", "2"]


@pytest.mark.parametrize("classifier", ["logistic", "tree", "random_forest"])
def test_probabilities_are_not_inflated_by_oversampling(blobs, search, classifier):
    model = search(*blobs((1900, 100)), methods=("smote",), classifiers=(classifier,), trials=1).model
    assert model.predict_proba(blobs((9500, 500), seed=1)[0])[:, 1].mean() == pytest.approx(0.05, rel=0.2)


def test_a_large_table_is_sampled_weighted_back_and_its_leader_moves_up(blobs, search):
    run = search(*blobs((149_000, 1000), shift=3), methods=("class_weight",), trials=8)
    assert [trial.stage for trial in run.trials[:7]] == [0] * 6 + [2]
    assert [trial.before for trial in run.trials[5:7]] == [
        pytest.approx([0.8 * n, 800], rel=0.02) for n in (12e3, 149e3)
    ]
    new, truth = blobs((149_000, 1000), shift=3, seed=1)
    found = run.model.predict_frame(new)
    assert found["probability"].mean() == pytest.approx(1 / 150, rel=0.1)
    precision = truth[found["prediction"] == 1].mean()
    assert run.result["estimate"]["precision"]["value"] == pytest.approx(precision, rel=0.15)


def test_many_classes_of_three_rows_each_still_get_an_estimate(blobs, search, monkeypatch):
    few = SelectionPolicy(min_draws=10, max_draws=10)
    monkeypatch.setattr("autoimb.selection.bootstrap.draws", lambda rows, rng, _: draws(rows, rng, few))
    run = search(*blobs((3,) * 45, shift=9, columns=44), trials=1)
    assert run.result["estimate"]["sensitivity"]["value"] > 0.5


def test_noise_with_every_row_twice_is_estimated_at_chance(blobs, search):
    values = []
    for seed in range(3):
        X, y = blobs((240, 60), shift=0, seed=seed)
        twice = np.tile(np.arange(len(y)), 2)
        run = search(X.iloc[twice], y[twice], methods=("none",), classifiers=("knn", "extra_trees"))
        values.append(run.result["estimate"]["roc_auc"]["value"])
    assert np.mean(values) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("classifier", ["knn", "tree", "random_forest"])
def test_on_few_distinct_rows_the_estimate_describes_the_saved_model(search, measured, classifier):
    def flags(rows, seed):
        rng = np.random.default_rng(seed)
        X = rng.integers(2, size=(rows, 4))
        return X, (rng.random(rows) < expit(X @ [1.2, 0.8, 0.5, 0] - 3.2)).astype(int)

    new = flags(20_000, 99)
    errors = []
    for seed in range(6):
        run = search(*flags(1000, seed), methods=("none",), classifiers=(classifier,), trials=1)
        claimed = run.result["estimate"]["specificity"]
        truth = measured(run.model, *new)["specificity"]
        assert claimed["low"] <= truth <= claimed["high"]
        errors.append(claimed["value"] - truth)
    assert np.abs(errors).mean() < 0.03


def test_a_vote_of_trees_that_learn_an_undersample_by_heart_is_not_taken_to_flag_fewer_rows(blobs):
    X, y = blobs((1800, 200), shift=0, columns=10)
    new, _ = blobs((4500, 500), shift=0, columns=10, seed=1)
    fold = np.arange(len(y)) % 5
    rng = np.random.default_rng(0)
    forests = []
    for left_out in range(5):
        kept = (fold != left_out) & ((y == 1) | (rng.random(len(y)) < 0.4))
        forests.append(ExtraTreesClassifier(60, random_state=left_out).fit(X[kept], y[kept]))

    def said(rows):
        return np.array([forest.predict_proba(rows)[:, 1] for forest in forests]).clip(0.01, 0.99)

    threshold = 0.21
    on_new = said(new)
    truth = np.mean(pooled(on_new) >= threshold) - np.mean(on_new >= threshold)
    even = np.full(len(y), 1 / len(y))
    votes = Votes(probabilities=said(X), shares=even, fold=fold, amount=None, repeats=1)
    decision = Decision(np.array([[[1.0, 0.0]]]), np.array([threshold]), np.ones(1))
    assert votes.more_flagged(decision) == pytest.approx(truth, abs=0.05)


def test_a_sampler_that_drops_one_row_gains_nothing_by_moving_up_to_more_rows(search):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(80_000, 2))
    y = ((np.sin(40 * X).prod(axis=1) > 0.3) & (rng.random(len(X)) < 0.9)).astype(int)

    def deep(X, y, rng):
        return DecisionTreeClassifier(min_samples_leaf=30, random_state=0)

    # It is a little ahead on the first level, whichever row it drops, so that it is the one that moves up.
    for row in range(2):
        drop = autoimb.Sampler("drop", lambda X, y, rng, row=row: (np.delete(X, row, 0), np.delete(y, row)))
        plugins = [drop, autoimb.Classifier("deep", deep, scaled=False)]
        run = search(
            X, y, plugins=plugins, methods=("none", "drop"), classifiers=("deep",), trials=8, folds=2
        )
        assert (
            max(trial.score for trial in run.trials) > max(t.score for t in run.trials if not t.stage) + 0.01
        )
        assert run.result["resampling_gain"]["value"] == pytest.approx(0, abs=0.003)


def test_a_sampler_is_not_credited_with_its_classifiers_tuning(blobs, search):
    class Sharp:
        def __init__(self, a):
            self.a = a

        def fit(self, X, y):
            return self

        def decision_function(self, X):
            return X[:, 0] + 30 * abs(self.a - 0.7) * X[:, 1]

    plugins = [
        autoimb.Sampler("drop", lambda X, y, rng: (X[1:], y[1:])),
        autoimb.Classifier("sharp", lambda X, y, rng, a: Sharp(a), {"a": autoimb.Float(0, 1, default=0)}),
    ]
    for seed in range(4):
        names = {"methods": ("none", "drop"), "classifiers": ("sharp",)}
        run = search(*blobs((2400, 600)), plugins=plugins, **names, trials=14, seed=seed, batch=2)
        assert run.result["resampling_gain"]["value"] < 0.005


def test_precision_is_covered_with_20_positives_in_200_000_rows(blobs, search):
    new = blobs((400_000, 4000), shift=4, seed=99)
    for seed in range(6):
        run = search(*blobs((199_980, 20), shift=4, seed=seed), methods=("class_weight",), trials=2)
        said = run.model.predict(new[0])
        found = 20 * said[new[1] == 1].mean()
        mistaken = 199_980 * said[new[1] == 0].mean()
        claimed = run.result["estimate"]["precision"]
        assert claimed["low"] <= found / (found + mistaken) <= claimed["high"]


def evidence_of_a_fixed_rule(y, score, rng):
    """The rule flags the scores above 0, on every draw."""
    n_rows = len(y)
    rows = Validation(
        rows=np.arange(n_rows),
        y=y,
        weight=np.ones(n_rows),
        units=np.arange(n_rows),
        fold=np.zeros(n_rows, int),
        amount=None,
    )
    counts = draws(rows, rng, SelectionPolicy(min_draws=10, max_draws=10))
    rule = Decision(calibration=np.array([[[1.0, 0.0]]]), thresholds=np.array([0.5]), weights=np.ones(1))
    choices = [StoredRecipe([0], rule)] * (1 + len(counts))
    return Evidence(rows=rows, scores=[score[:, None]], counts=counts, saved=choices, single=[], seed=0)


def test_with_recall_near_1_the_intervals_allow_for_the_luck_in_the_share_of_positives():
    share = 0.04
    false_alarm_rate = 0.2
    flagged = share + (1 - share) * false_alarm_rate
    precision = share / flagged
    truth = {"precision": precision, "f_value": 2 * precision / (1 + precision), "flagged": flagged}
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(150):
        y = (rng.random(2000) < share).astype(int)
        score = np.where((y == 1) | (rng.random(len(y)) < false_alarm_rate), 5.0, -5.0)
        found = Outlook(evidence_of_a_fixed_rule(y, score, rng), Objective(Metric())).saved.measures
        covered.append([found[name].low <= value <= found[name].high for name, value in truth.items()])
    assert np.mean(covered, axis=0).min() >= 0.92


def test_the_curves_of_noise_do_not_flatter_the_winner(blobs, search):
    def area(curves):
        return np.trapezoid([1, *curves["sensitivity"], 0], [0, *curves["specificity"], 1])

    results = [search(*blobs(shift=0, seed=seed), seed=seed, **WIDE).result for seed in range(6)]
    drawn = np.mean([area(result["diagnostics"]["curves"][0]) for result in results])
    assert drawn == pytest.approx(np.mean([r["estimate"]["roc_auc"]["value"] for r in results]), abs=0.02)
    assert drawn < np.mean([result["leaderboard"][0]["metrics"]["roc_auc"] for result in results]) - 0.03
