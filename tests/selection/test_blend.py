import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import autoimb
from autoimb.scoring.blending import Blending, BlendPolicy
from autoimb.scoring.calibration import platt


def views(noises, rows=8000):
    """Scores that each see the label through noise of their own."""
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.2).astype(int)
    return [(y + rng.normal(0, noise, rows))[:, None] for noise in noises], y


def weights(scores, y, microseconds=0.0, favourites=0):
    places = np.arange(len(scores))
    costs = np.broadcast_to(microseconds, len(scores))
    chosen, shares = Blending.of(scores, y, np.ones(len(y))).weights(costs, places < favourites)
    return np.bincount(chosen, shares, len(scores))


def test_the_weights_are_those_of_a_logistic_regression_on_the_calibrated_scores():
    (a, b, c), y = views([1.5, 1.5, 2])
    scores = [a, 30 * (a + b), c + 0.5 * b]
    odds = np.column_stack([s[:, 0] * platt(s[:, 0], y, np.ones(len(y)))[0] for s in scores])
    expected = LogisticRegression(C=1e6).fit(odds, y).coef_[0]
    assert weights(scores, y) == pytest.approx(expected / expected.sum(), abs=0.06)


def test_a_member_that_is_wrong_or_only_adds_noise_gets_no_weight():
    (a, b), y = views([1, 1])
    blurred = a + np.random.default_rng(1).normal(0, 1, a.shape)
    assert weights([a, b, blurred], y) == pytest.approx([0.5, 0.5, 0], abs=0.05)


def test_a_blend_stays_small():
    assert np.count_nonzero(weights(*views([3] * 12))) == BlendPolicy.max_members


def test_a_slow_member_stays_only_if_it_gains_enough():
    (a, b, weak), y = views([1, 1, 3])
    assert weights([a, b, weak], y).all()
    assert weights([a, b, weak], y, [1, 100, 100]).astype(bool).tolist() == [True, True, False]
    twin = b + np.random.default_rng(1).normal(0, 0.1, b.shape)
    assert weights([a, b, twin], y, [1, 100, 1]).astype(bool).tolist() == [True, False, True]


def test_with_few_positives_luck_seldom_displaces_the_favourites_but_merit_does():
    def joined(seed, gain):
        rng = np.random.default_rng(seed)
        y = (np.arange(2000) < 20).astype(int)
        favourites = y + rng.normal(0, 1.5, (3, 2000))
        rivals = gain * y + rng.normal(0, 1.5, (15, 2000))
        scores = list(np.vstack([favourites, rivals])[..., None])
        return [weights(scores, y, favourites=count)[3:].any() for count in (3, 0)]

    by_luck = np.mean([joined(seed, 0) for seed in range(20)], axis=0)
    assert by_luck[0] <= 0.1 < 0.5 <= by_luck[1]
    assert all(joined(seed, 3)[0] for seed in range(5))


@pytest.mark.slow
def test_a_quick_strategy_is_saved_in_place_of_a_slow_best_that_is_hardly_better(cli, blobs):
    X, y = blobs((3600, 1200), shift=1.0, columns=40)
    X.assign(label=y).to_csv("t.csv", index=False)
    Path("slow.py").write_text(SLOW_TWIN)
    how = ["--plugins", "slow.py", "--methods", "none", "--classifiers", "logistic,twin", "--trials", 2]
    done = cli("tune", "t.csv", *how, "--jobs", 0, "--no-tracking", "--out", "run")
    assert done.exit_code == 0, done.stderr
    summary = done.stdout
    assert summary.splitlines()[0].endswith("none + twin")
    assert "Saved the strategy none + logistic, which is about as good and predicts faster" in summary
    assert [type(member.classifiers[0]).__name__ for member in autoimb.load("run").folds[0]] == ["Linear"]
    assert (
        cli("refit", "run", "t.csv", "--plugins", "slow.py", "--no-tracking", "--out", "next").exit_code == 0
    )
    assert len(autoimb.load("next").folds[0]) == 1


SLOW_TWIN = """
from types import SimpleNamespace
import numpy as np
import autoimb
from autoimb.scorers.fitted import Committee, Linear

def twin(X, y, rng):
    line = Linear(np.eye(X.shape[1])[0], 0.0)
    return SimpleNamespace(fit=lambda X, y: Committee([line] * 20_000))

@autoimb.hookimpl
def autoimb_methods():
    return [autoimb.Classifier("twin", twin)]
"""


def one_column(index):
    class Reader:
        def fit(self, X, y):
            return self

        def decision_function(self, X):
            return X[:, index]

    return autoimb.Classifier(f"column{index}", lambda X, y, rng: Reader())


@pytest.mark.parametrize("blend", [True, False])
def test_a_blend_is_saved_where_it_is_better_and_the_estimate_is_its_own(search, blend):
    scores, y = views([1, 1], 12_000)
    X = np.hstack(scores)
    names = ("column0", "column1")
    run = search(
        X[:3000],
        y[:3000],
        plugins=[*map(one_column, range(2))],
        classifiers=names,
        methods=("none",),
        trials=2,
        blend=blend,
    )
    area = roc_auc_score(y[3000:], run.model.predict_proba(X[3000:])[:, 1])
    assert (area > 0.81, run.result["blend"] is not None) == (blend, blend)
    assert run.result["estimate"]["roc_auc"]["value"] == pytest.approx(area, abs=0.025)


def test_one_strategy_is_saved_where_the_others_add_nothing(search):
    (a,), y = views([1], 3000)
    X = np.hstack([a, a + np.random.default_rng(1).normal(0, 2, a.shape)])
    run = search(
        X,
        y,
        plugins=[*map(one_column, range(2))],
        classifiers=("column0", "column1"),
        methods=("none",),
        trials=2,
    )
    assert (run.result["blend"], run.result["best"]["classifier"]) == (None, "column0")


@pytest.mark.slow
def test_the_summary_leads_with_the_best_strategy_and_single_is_kept_for_a_repeat(cli, examples):
    quick = ["tune", examples / "vehicle.csv", "--trials", 6, "--jobs", 0, "--no-tracking"]
    summary = cli(*quick, "--out", "blend").stdout
    assert summary.startswith("Best of 6 trials")
    blend = json.loads(Path("blend/result.json").read_text())["blend"]
    for member, weight in zip(blend["members"], blend["weights"], strict=True):
        assert f"{weight:.0%} {member['method']}" in summary
    assert "blend of" not in cli(*quick, "--single", "--out", "single").stdout
    assert "--single" in json.loads(Path("single/result.json").read_text())["command"]
    assert len(autoimb.load("single").folds[0]) == 1
