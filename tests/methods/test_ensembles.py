import numpy as np
import pytest
import skops.io
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression

from autoimb.methods import boosting
from autoimb.methods.stumps import adaboost
from autoimb.plugin.calls import score
from autoimb.plugin.kinds import ALWAYS_TRUSTED


def logistic(X, y):
    return LogisticRegression().fit(X, y)


@pytest.fixture
def build(run, methods):
    return lambda name, X, y: run(name, X, y, **({"fit": logistic} if methods[name].wraps else {}))


@pytest.fixture
def boosted(monkeypatch):
    """The subsets and the result of each call of AdaBoost."""
    calls = []

    def spy(X, y, subsets, n_rounds, directions):
        calls.append((subsets, adaboost(X, y, subsets, n_rounds, directions)))
        return calls[-1][1]

    monkeypatch.setattr(boosting, "adaboost", spy)
    return calls


def reference_votes(X, y, new, n_rounds):
    model = AdaBoostClassifier(n_estimators=n_rounds, random_state=0).fit(X, y)
    stumps = zip(model.estimators_, model.estimator_weights_, strict=True)
    return sum(weight / 2 * (2 * stump.predict(new) - 1) for stump, weight in stumps)


@pytest.mark.parametrize("decimals", [1, 4])
@pytest.mark.parametrize("columns", [1, 6, 120])
def test_stumps_vote_as_scikit_learns_adaboost(blobs, decimals, columns):
    X, y = blobs(300, 200, gap=0.4, columns=columns)
    X = X.round(decimals).astype(np.float32).astype(float)
    subsets = np.array([np.random.default_rng(seed).permutation(500)[:250] for seed in range(3)])
    new = np.random.default_rng(9).normal(size=(100, columns))
    expected = sum(reference_votes(X[rows], y[rows], new, 12) for rows in subsets)
    np.testing.assert_allclose(adaboost(X, y, subsets, 12).decision_function(new), expected, atol=1e-9)


def test_a_stump_separates_adjacent_floats():
    low = np.nextafter(1.0, 2)
    X = np.array([[low], [np.nextafter(low, 2)]])
    y = np.array([0, 1])
    assert np.sign(adaboost(X, y, np.array([[0, 1]]), 3).decision_function(X)).tolist() == [-1, 1]


def test_easy_ensemble_boosts_the_minority_with_different_majority_rows(run, blobs, boosted):
    X, y = blobs()
    run("easy_ensemble", X, y, n_subsets=6)
    [(subsets, _)] = boosted
    assert len({frozenset(rows) for rows in subsets}) == 6
    assert all(np.bincount(y[np.unique(rows)]).tolist() == [40, 40] for rows in subsets)


def test_the_cascade_keeps_the_hardest_share_of_its_pool(run, blobs, boosted):
    X, y = blobs(320, 40)
    model = run("balance_cascade", X, y, n_stages=4)
    assert len(boosted) == 4
    scores = np.array([stage.decision_function(X) for _, stage in boosted])
    first = np.median(scores[0, y == 0])
    for (subset,), _ in boosted[1:]:
        assert scores[0, subset[40:]].min() >= first
    assert np.ptp(scores.sum(axis=0) - model.decision_function(X)) < 1e-9
    assert np.mean(scores[0, boosted[-1][0][0, 40:]]) > np.mean(scores[0, y == 0])


def test_each_cascade_threshold_passes_its_share(run, blobs, boosted):
    X, y = blobs(320, 40, columns=10, gap=0.3)
    model = run("balance_cascade", X, y, n_stages=2, n_rounds=60)
    (_, first), ((last_subset,), second) = boosted
    one = first.decision_function(X)
    two = second.decision_function(X)
    pool = last_subset[40:]
    np.testing.assert_array_equal(np.sort(one[pool]), np.sort(one[y == 0])[-40:])
    thresholds = np.sort(one[y == 0])[-41:-39].mean() + np.sort(two[pool])[-6:-4].mean()
    np.testing.assert_allclose(model.decision_function(X), one + two - thresholds, atol=1e-9)


def test_rusboost_on_a_balanced_table_is_adaboost(run, blobs):
    X, y = blobs(100, 100)
    model = run("rusboost", X, y, n_rounds=10, learning_rate=1)
    np.testing.assert_allclose(model.decision_function(X), reference_votes(X, y, X, 10), atol=1e-9)


def test_balanced_bagging_averages_members_fitted_at_the_ratio(run, blobs):
    X, y = blobs()
    counts = []

    def fit(X, y):
        counts.append(np.bincount(y).tolist())
        return logistic(X, y)

    model = run("balanced_bagging", X, y, fit=fit, n_members=3, ratio=0.5)
    assert counts == [[80, 40]] * 3
    np.testing.assert_allclose(score(model, X), sum(m.decision_function(X) for m in model.members) / 3)


def test_self_paced_moves_toward_the_hard_rows(run, blobs):
    X, y = blobs(3000, 150, gap=2, columns=1)
    drawn = []

    def fit(X, y):
        assert np.bincount(y).tolist() == [150, 150]
        drawn.append(X[y == 0].mean())
        return logistic(X, y)

    run("self_paced", X, y, fit=fit, n_members=10)
    assert drawn[0] + 0.2 < np.mean(drawn[1:3]) < np.mean(drawn[-2:]) - 0.2


@pytest.mark.parametrize("ratio", [0.5, 1])
def test_each_tree_of_the_forest_starts_at_the_ratio(run, blobs, ratio):
    forest = run("balanced_forest", *blobs(), ratio=ratio, trees=60)
    assert forest.values[forest.roots] == pytest.approx([ratio / (1 + ratio)] * 60)


def test_both_classes_are_found_at_the_own_threshold(build, blobs, ensemble):
    model = build(ensemble, *blobs(1000, 50, gap=1.3))
    X, y = blobs(500, 500, gap=1.3, seed=1)
    flagged = score(model, X) > 0
    assert flagged[y == 1].mean() > 0.65
    assert flagged[y == 0].mean() < 0.35


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("counts", "gap", "scale"), [((30, 2), 1, 1), ((5, 30), 1, 1), ((30, 5), 50, 1), ((30, 5), 1, 0)]
)
def test_awkward_tables_give_finite_scores(build, blobs, ensemble, counts, gap, scale):
    X, y = blobs(*counts, gap=gap)
    scores = score(build(ensemble, X * scale, y), X * scale)
    assert np.isfinite(scores).all()
    assert scores[y == 1].mean() >= scores[y == 0].mean() - 1e-9


def test_a_model_survives_storage(build, blobs, methods, ensemble):
    X, y = blobs()
    model = build(ensemble, X, y)
    trusted = list(ALWAYS_TRUSTED)
    loaded = skops.io.loads(skops.io.dumps(model), trusted=[*trusted, "sklearn.tree._tree.Tree"])
    np.testing.assert_array_equal(score(loaded, X), score(model, X))
