"""Calibration and net benefit, against scikit-learn and their textbook formulas."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

from autoimb.evaluating.measuring import Answers, measure_reliability
from autoimb.scoring.calibration import platt
from autoimb.scoring.reliability import calibration_slope, figures
from autoimb.scoring.tally import Levels, Tally
from autoimb.selection.evidence import Votes


def rows(n, seed=0, slope=1.0, shift=0.0):
    """The true log-odds are `slope` times those of the probabilities, plus `shift`."""
    rng = np.random.default_rng(seed)
    z = rng.normal(-3, 1.5, n)
    return expit(z), rng.binomial(1, expit(slope * z + shift)), rng.uniform(0.2, 3, n)


def measured(p, y, weight=None, units=None):
    answers = Answers(
        y=y,
        predicted=y,
        probabilities=p.reshape(len(y), -1),
        weight=np.ones(len(y)) if weight is None else weight,
        units=np.arange(len(y)) if units is None else units,
        amount=np.zeros(len(y)),
    )
    return measure_reliability(answers)


def slope_by_scikit_learn(p, y, weight):
    line = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12)
    return line.fit(logit(p)[:, None], y, weight).coef_[0, 0]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("slope", [-0.5, 0.6, 1.8])
def test_the_measures_are_scikit_learns_at_any_scale_of_the_weights(slope, scale):
    p, y, weight = rows(3000, slope=slope)
    found = {name: each.value for name, each in measured(p, y, scale * weight).measures.items()}
    assert found == pytest.approx(
        {
            "brier": brier_score_loss(y, p, sample_weight=weight),
            "observed_to_expected": weight @ y / (weight @ p),
            "calibration_slope": slope_by_scikit_learn(p, y, weight),
        }
    )


@pytest.mark.parametrize("slope", [0.4, 1, 2])
def test_the_slope_of_a_tally_is_near_that_of_its_rows(slope):
    p, y, weight = rows(5000, slope=slope)
    levels = Levels.of(p, y, weight)
    tallied = figures(Tally.of(p, y, weight, levels), levels)["calibration_slope"]
    assert tallied == pytest.approx(slope_by_scikit_learn(p, y, weight), rel=0.02)


def test_the_decision_curve_follows_vickers_formula_also_for_rows_at_a_threshold():
    p, y, weight = rows(2000)
    p = p.round(2).clip(0.01)
    curve = measured(p, y, weight).decision_curve
    assert len(curve) > 10
    for point in curve:
        gain = np.where(y == 1, 1, -point.threshold / (1 - point.threshold))
        assert point.net_benefit == pytest.approx(np.average(gain * (p >= point.threshold), weights=weight))
        assert point.treat_all == pytest.approx(np.average(gain, weights=weight))


def test_the_calibration_curve_has_the_means_of_consecutive_rows():
    p, y, weight = rows(2000)
    curve = measured(p, y, weight).calibration_curve
    order = np.argsort(p)
    ends = np.cumsum([point.share for point in curve])[:-1] * weight.sum()
    bins = np.split(order, np.cumsum(weight[order]).searchsorted(ends + 1e-6))
    for point, own in zip(curve, bins, strict=True):
        assert point.predicted == pytest.approx(np.average(p[own], weights=weight[own]))
        assert point.observed == pytest.approx(np.average(y[own], weights=weight[own]))
        assert weight[own] @ p[own] == pytest.approx(weight @ p / 8, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 5])
def test_the_intervals_cover_the_truth_also_where_units_repeat(copies):
    p, y, _ = rows(200_000, seed=1000, slope=0.7, shift=-0.5)
    whole = measured(p, y)
    truth = {name: each.value for name, each in whole.measures.items()}
    (benefit,) = (point.net_benefit for point in whole.decision_curve if point.threshold == 0.1)
    covered = []
    for seed in range(100):
        p, y, _ = rows(600, seed, slope=0.7, shift=-0.5)
        units = np.arange(600).repeat(copies)
        found = measured(p[units], y[units], units=units)
        (point,) = (point for point in found.decision_curve if point.threshold == 0.1)
        inside = [each.low <= truth[name] <= each.high for name, each in found.measures.items()]
        covered.append([*inside, point.low <= benefit <= point.high])
    assert np.mean(covered, axis=0).min() >= 0.88
    assert np.mean(covered) < 1


def test_a_bin_without_positives_still_has_an_interval():
    p = np.repeat([0.01, 0.5], 100)
    y = np.r_[np.zeros(100, int), np.arange(100) % 2]
    lowest = measured(p, y).calibration_curve[0]
    # Jeffreys' upper end for none of 100.
    assert (lowest.observed, lowest.high) == (0, pytest.approx(0.025, abs=0.005))


@pytest.mark.parametrize(
    ("p", "y"),
    [([0.2] * 4, [0, 0, 1, 1]), ([0.1, 0.2, 0.3, 1], [0, 0, 1, 1]), ([0, 0.2], [0, 0]), ([0.3], [1])],
    ids=["constant", "separated", "no positive", "one row"],
)
def test_a_slope_that_the_rows_leave_undefined_is_left_out(p, y):
    found = measured(np.array(p), np.array(y))
    assert list(found.measures) == ["brier", "observed_to_expected"]
    assert np.isfinite(list(found.measures.values())).all()


def test_a_run_whose_classes_do_not_overlap_claims_no_slope(blobs, search):
    estimate = search(*blobs(shift=30), trials=1, out="run").result["estimate"]
    assert "calibration_slope" not in estimate
    assert estimate["brier"]["high"] > estimate["brier"]["value"]


def test_many_classes_are_judged_by_the_probability_of_not_being_the_first():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.01, 0.9, (500, 3))
    y = rng.integers(3, size=500)
    expected = brier_score_loss(y > 0, 1 - p[:, 0] / p.sum(axis=1))
    assert measured(p, y).measures["brier"].value == pytest.approx(expected)


def test_a_tally_with_labels_shuffled_is_that_of_rows_whose_labels_were():
    p, y, _ = rows(200_000)
    weight = np.ones(len(y))
    levels = Levels.of(p, y, weight)
    found = figures(Tally.of(p, y, weight, levels).with_labels_shuffled(0.4), levels)
    mixed = np.r_[np.random.default_rng(1).permutation(y[:80_000]), y[80_000:]]
    assert roc_auc_score(mixed, p) - 0.5 == pytest.approx(0.6 * (roc_auc_score(y, p) - 0.5), abs=0.01)
    assert found["brier"] == pytest.approx(brier_score_loss(mixed, p), rel=0.01)
    assert found["calibration_slope"] == pytest.approx(calibration_slope(p, mixed, weight), rel=0.04)


def test_the_votes_show_without_labels_how_much_steadier_they_are_than_one_fold():
    p, y, _ = rows(20_000)
    noise = np.random.default_rng(1).normal(0, 0.8, (5, len(y)))
    folds = expit(0.8 * (logit(p) + noise) - 0.45)
    vote = expit(logit(folds[1:]).mean(axis=0))
    even = np.full(len(y), 1 / len(y))
    found = Votes(probabilities=folds, shares=even, fold=np.zeros_like(y), amount=None, repeats=1).steadying()
    slope_ratio = slope_by_scikit_learn(vote, y, None) / np.mean(
        [slope_by_scikit_learn(f, y, None) for f in folds]
    )
    brier_gain = np.mean([brier_score_loss(y, fold) for fold in folds]) - brier_score_loss(y, vote)
    assert found.variance_ratio == pytest.approx(slope_ratio, abs=0.05)
    assert found.squared_gap == pytest.approx(brier_gain, rel=0.25)
    assert found.mean_ratio == pytest.approx(folds.mean() / vote.mean(), abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_a_fitted_calibration_never_falls(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([4, 50, 3000])
    y = np.r_[0, 1, rng.binomial(1, rng.uniform(0.01, 0.9), n)]
    leans = np.array([-1e6, -3, -0.01, 0, 0.01, 3])[:, None]
    scores = (leans * y + rng.standard_cauchy((6, len(y)))) * 10.0 ** rng.integers(-9, 9)
    assert (platt(scores, y, rng.lognormal(0, 2, len(y)))[:, 0] > 0).all()
