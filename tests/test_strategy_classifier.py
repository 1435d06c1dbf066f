import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import autoimb
from autoimb import StrategyClassifier


@parametrize_with_checks([StrategyClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [StrategyClassifier("smote", "logistic")],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "It draws rows at random."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks_with_a_sampler(estimator, check):
    check(estimator)


def test_it_is_the_pipeline_that_one_would_write(blobs):
    X, y = blobs()
    ours = StrategyClassifier("class_weight", "logistic", classifier_params={"C": 0.1}).fit(X, y)
    theirs = make_pipeline(
        StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced", tol=1e-9)
    ).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)


@pytest.mark.slow
def test_it_takes_a_searchs_winner_and_works_in_scikit_learns_own_searches(examples):
    X = pd.read_csv(examples / "hypothyroid.csv")
    y = X.pop("class")
    best = autoimb.AutoImbClassifier(n_trials=2, n_jobs=0, folds=2).fit(X, y).best_strategy_
    model = StrategyClassifier(**vars(best))
    assert model.fit(X, y).strategy_.name == best.name
    grid = GridSearchCV(StrategyClassifier(), {"method": ["none", "smote"]}, scoring="recall_macro", cv=2)
    assert grid.fit(X, y).best_params_ == {"method": "smote"}
    tuned = TunedThresholdClassifierCV(StrategyClassifier(), cv=2).fit(X, y)
    assert tuned.best_threshold_ < 0.3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "smot"}, "did you mean smote"),
        ({"method": "smote", "params": {"k": 0}}, "1 to 15"),
        ({"params": {"k": 3}}, "no parameter 'k'"),
        ({"method": "class_weight", "classifier": "knn"}, "does not take"),
        ({"classifier": LogisticRegression()}, "take names"),
        ({"params": 3}, "dicts"),
        ({"scaling": "none"}, "standard or quantile"),
    ],
)
def test_a_wrong_parameter_is_a_plain_error(blobs, given, message):
    with pytest.raises(autoimb.InputError, match=message):
        StrategyClassifier(**given).fit(*blobs())
