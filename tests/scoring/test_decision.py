import numpy as np
import pytest
from scipy.special import expit, ndtri
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix

from autoimb.scoring.calibration import platt
from autoimb.scoring.decision import Objective
from autoimb.scoring.goal import Metric
from autoimb.scoring.metrics import confusion
from autoimb.scoring.threshold import best_threshold, confusions


def gaussians(negatives, positives, seed=0):
    """Scores around 0 and 2, so that the log-likelihood ratio is 2 * score - 2."""
    y = np.repeat([0, 1], [negatives, positives])
    return np.random.default_rng(seed).normal(2 * y), y, np.ones(len(y))


def test_platt_matches_logistic_regression():
    score, y, weight = gaussians(5000, 1000)
    weight[y == 0] = 7
    reference = LogisticRegression(C=1e9).fit(score[:, None], y, weight)
    assert platt(score, y, weight) == pytest.approx(
        (reference.coef_[0, 0], reference.intercept_[0]), rel=0.02
    )


@pytest.mark.parametrize("change", [lambda s, y: -s, lambda s, y: 0 * s, lambda s, y: 1e6 * y + s])
def test_platt_rises_and_keeps_the_share_of_positives_on_odd_scores(change):
    score, y, weight = gaussians(300, 30)
    score = change(score, y)
    slope, intercept = platt(score, y, weight)
    assert slope > 0
    assert expit(slope * score + intercept).mean() == pytest.approx(y.mean(), rel=0.02)


def test_confusions_match_scikit_learn_for_stacked_weights():
    score, y, _ = gaussians(80, 20)
    score = score.round()
    thresholds = np.array([-9, 0, 1, 1.5, 9])
    weights = np.random.default_rng(0).poisson(1, (3, 100)).astype(float)
    expected = [[confusion_matrix(y, score >= t, sample_weight=w) for t in thresholds] for w in weights]
    np.testing.assert_allclose(confusions(score, y, weights, thresholds), expected)


@pytest.mark.parametrize(
    ("metric", "optimum"),
    [
        ("g-mean", 1),
        ("balanced-accuracy", 1),
        ("cost:2", 1 + np.log(10 / 2) / 2),
        ("cost:50", 1 + np.log(10 / 50) / 2),
    ],
)
def test_the_threshold_nears_the_known_optimum(metric, optimum):
    _, threshold = best_threshold(*gaussians(50_000, 5000), Metric.parse(metric))
    assert threshold == pytest.approx(optimum, abs=0.1)


def test_the_threshold_keeps_the_least_precision_and_little_more():
    score, y, weight = gaussians(20_000, 1000)
    _, threshold = best_threshold(score, y, weight, Metric.parse("recall-at-precision:0.7"))
    assert 0.7 <= y[score >= threshold].mean() < 0.77


def test_smoothing_finds_a_better_threshold_than_the_highest_step():
    smoothed = []
    raw = []
    for seed in range(60):
        score, y, weight = gaussians(500, 15, seed)
        smoothed.append(best_threshold(score, y, weight, Metric())[1])
        steps = np.sort(score)
        raw.append(steps[Metric().of(confusions(score, y, weight, steps)).argmax()])
    assert np.mean((np.array(smoothed) - 1) ** 2) < 0.7 * np.mean((np.array(raw) - 1) ** 2)


def test_one_wild_score_does_not_spoil_a_strategy():
    score, y, weight = gaussians(500, 50)
    calm, _ = best_threshold(score, y, weight, Metric())
    score[-1] = 1e4
    assert best_threshold(score, y, weight, Metric())[0] == pytest.approx(calm, abs=0.02)


def test_between_separated_classes_the_threshold_lies_well_inside_the_gap():
    y = np.repeat([0, 1], [200, 20])
    score = 20 * y + ndtri(np.random.default_rng(0).uniform(0.2, 0.8, 220))
    assert 5 < best_threshold(score, y, np.ones(220), Metric())[1] < 15


def test_a_fixed_threshold_is_the_classifiers_own():
    score, y, weight = gaussians(300, 30)
    decision = Objective(Metric(), fixed_threshold=True).decide([score[:, None]], y, weight)
    np.testing.assert_array_equal(decision.classes(decision.probabilities([score[:, None]])), score >= 0)


def test_with_many_classes_the_tuned_rule_finds_the_rare_ones():
    y = np.repeat([0, 1, 2], [3000, 300, 60])
    scores = np.random.default_rng(0).normal(1.5 * np.eye(3)[y])
    objective = Objective(Metric())
    weight = np.ones(len(y))
    decision = objective.decide([scores], y, weight)
    _, found = objective.judge(decision, decision.probabilities([scores]), y, weight)
    likeliest = confusion_matrix(y, decision.probabilities([scores]).argmax(axis=1)).astype(float)
    assert found["g_mean"] > 0.7 > 0.5 > Metric().of(likeliest)


@pytest.mark.parametrize("metric", ["g-mean", "f-value", "mcc"])
def test_with_many_classes_the_rule_comes_near_a_brute_force_search(metric):
    y = np.repeat([0, 1, 2], [9000, 900, 300])
    metric = Metric.parse(metric)
    scores = np.random.default_rng(0).normal(np.diag([1, 1.5, 2.5])[y])
    weight = np.ones(len(y))
    decision = Objective(metric).decide([scores], y, weight)
    probabilities = decision.probabilities([scores])
    grid = np.geomspace(0.01, 2, 25)
    best = max(
        metric.of(confusion(y, (probabilities / [1, a, b]).argmax(axis=1), 3)) for a in grid for b in grid
    )
    assert metric.of(confusion(y, decision.classes(probabilities), 3)) > best - 0.012
