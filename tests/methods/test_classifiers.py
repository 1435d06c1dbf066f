import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from autoimb.methods.classifiers import autoimb_methods
from autoimb.methods.trees import boosted, join_trees
from autoimb.plugin.calls import fit_classifier, score
from autoimb.plugin.space import defaults

CLASSIFIERS = {classifier.name: classifier for classifier in autoimb_methods()}


def ring(seed, rows=1500):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, (np.hypot(X[:, 0], X[:, 1]) + rng.normal(0, 0.3, rows) > 2.1).astype(int)


def fitted(name, X, y, weight=None):
    classifier = CLASSIFIERS[name]
    return fit_classifier(classifier, X, y, np.random.default_rng(0), defaults(classifier.space), weight)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("svm", SVC()),
        ("kernel_ridge", SVC()),
        ("random_forest", RandomForestClassifier(50, min_samples_leaf=3, random_state=0)),
        ("extra_trees", ExtraTreesClassifier(50, min_samples_leaf=3, random_state=0)),
        ("gradient_boosting", HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=8)),
    ],
)
def test_ranks_new_rows_as_well_as_scikit_learns_own(name, reference):
    (X, y), (new, truth) = ring(0), ring(1)
    ours, theirs = (roc_auc_score(truth, score(m, new)) for m in (fitted(name, X, y), reference.fit(X, y)))
    assert ours > theirs - 0.015


@pytest.mark.parametrize("name", [name for name, c in CLASSIFIERS.items() if c.weighted])
def test_weighting_the_minority_flags_more_rows(name):
    (X, y), (new, _) = ring(0, 500), ring(1)
    plain, weighted = (np.sum(score(fitted(name, X, y, w), new) > 0) for w in (None, np.where(y, 5, 0.5)))
    assert weighted > plain


@pytest.mark.parametrize(
    ("pooling", "reference"), [(0, QuadraticDiscriminantAnalysis), (1, LinearDiscriminantAnalysis)]
)
def test_the_discriminant_lies_between_qda_and_lda(pooling, reference):
    X, y = ring(0)
    rows = np.r_[np.flatnonzero(y), np.flatnonzero(1 - y)[: y.sum()]]
    X, y = X[rows] + y[rows, None], y[rows]
    params = {"pooling": pooling, "shrinkage": 0}
    ours = fit_classifier(CLASSIFIERS["discriminant"], X, y, np.random.default_rng(0), params)
    np.testing.assert_allclose(
        np.sinh(score(ours, X)), reference().fit(X, y).decision_function(X), rtol=0.02, atol=0.02
    )


def test_the_discriminant_copes_with_more_columns_than_rows():
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(0.3 * y[:, None], size=(400, 600))
    assert roc_auc_score(y[100:], score(fitted("discriminant", X[:100], y[:100]), X[100:])) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_the_stored_arrays_score_as_scikit_learns_objects_do(seed):
    (X, y), (new, _) = ring(seed, 400), ring(9, 3000)
    boosting = HistGradientBoostingClassifier(max_iter=20).fit(X, y)
    ours = boosted([tree.nodes for (tree,) in boosting._predictors], boosting._baseline_prediction)
    np.testing.assert_allclose(score(ours, new), score(boosting, new), atol=1e-9)
    forest = RandomForestClassifier(9, random_state=seed).fit(X, y)
    trees = [each.tree_ for each in forest.estimators_]
    ours = join_trees(
        [(t.feature, t.threshold, t.children_left, t.children_right, t.value[:, 0, 1]) for t in trees]
    )
    np.testing.assert_allclose(score(ours, new), score(forest, new), atol=1e-9)
    for name, reference in {
        "svm": SVC(tol=0.01),
        "knn": KNeighborsClassifier(15, weights="distance"),
    }.items():
        np.testing.assert_allclose(score(fitted(name, X, y), new), score(reference.fit(X, y), new), atol=1e-6)


def test_all_equal_rows_vote_in_knn_whatever_their_order():
    X, y = (
        np.repeat([[0.0], [1.0]], 100, axis=0),
        np.r_[np.arange(100) < 30, np.arange(100) >= 90].astype(int),
    )
    assert fitted("knn", X, y).predict_proba(X[[0, -1]])[:, 1] == pytest.approx([0.3, 0.1], abs=0.005)
