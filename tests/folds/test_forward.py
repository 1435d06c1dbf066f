"""In time order, every split looks forward."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import autoimb
from autoimb.blocks.target_encoding import target_encodings
from autoimb.fitting.evaluator import Task
from autoimb.folds.forward import recent_ordinary
from autoimb.folds.inner import inner_folds
from autoimb.folds.making import make_folds
from autoimb.folds.policy import ForwardPolicy
from autoimb.folds.relation import Relation
from autoimb.plugin.blocks import Training
from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles
from autoimb.search.draws import draws
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings


def log(seed, rows=2000):
    rng = np.random.default_rng(seed)
    shop = rng.integers(40, size=rows)
    y = (rng.random(rows) < np.where(shop < 8, 0.4, 0.05)).astype(int)
    words = [" ".join(line) for line in rng.choice([f"w{n}x" for n in range(99)], (rows, 7))]
    X = pd.DataFrame({"x": rng.normal(y), "shop": [f"S{n}" for n in shop], "remark": words})
    return X, y, rng.integers(200, size=rows)


def folds_of(X, y, n_folds=5, **roles):
    return make_folds(make_dataset(table_from(X), Roles(y, **roles)), n_folds, 0)


@pytest.mark.parametrize("n_folds", [2, 5, 9])
@pytest.mark.parametrize("delay", [0, 14])
def test_the_later_half_is_validated_once_each_after_the_delay(n_folds, delay):
    X, y, day = log(n_folds)
    folds = folds_of(X, y, n_folds, order_by=day, label_delay=delay)
    splits = [folds.splits[fold] for fold in folds.scored]
    assert len(splits) == n_folds
    assert all(day[split.train].max() + delay < day[split.valid].min() for split in splits)
    first = day[folds.validation.rows].min()
    assert sorted(folds.validation.rows) == list(np.flatnonzero(day >= first))
    assert 90 < first < 110
    assert len(folds.splits[folds.saved[0]].train) == len(y)


def test_every_fold_looks_a_quarter_of_the_table_ahead():
    X, y, day = log(0)
    rows = folds_of(X, y, order_by=day).validation
    assert pd.Series(rows.age).groupby(rows.fold).max().between(35, 65).all()


def test_groups_that_last_leave_enough_to_train_on():
    X, y, day = log(0)
    card = np.random.default_rng(1).integers(100, size=len(y))
    folds = folds_of(X, y, order_by=day, group=card)
    for split in (folds.splits[fold] for fold in folds.scored):
        assert len(split.train) > 0.4 * len(y)
        assert not set(card[split.train]) & set(card[split.valid])
        assert day[split.train].max() < day[split.valid].min()


@pytest.mark.parametrize("grouped", [False, True])
def test_a_training_rows_rate_comes_from_labels_that_were_known_before_it(grouped):
    X, y, day = log(0)
    shop = pd.factorize(X["shop"])[0]
    units = np.arange(len(y)) % 50 if grouped else np.arange(len(y))
    relation = Relation(units, grouped=grouped, time=day * 1.0, delay=10)
    inner = inner_folds(y, relation, seed=0, periods=16)
    training = Training(y=y, weight=np.ones(len(y)), seed=0, relation=relation)
    _, cross_fitted = target_encodings(shop, training, inner, prior_rows=20)
    ages = []
    for row in range(0, len(y), 10):
        seen = inner.sees[inner.view[row]][inner.block]
        assert (day[seen] < day[row] - 10).all()
        assert units[row] not in units[seen]
        usual = (y[seen].sum() + 0.5) / (seen.sum() + 1)
        alike = y[seen & (shop == shop[row])]
        rate = (alike.sum() + 20 * usual) / (len(alike) + 20)
        assert cross_fitted[row, 0] == pytest.approx(logit(rate) - logit(usual), abs=1e-8)
        if seen.any():
            ages.append(day[row] - 10 - day[seen].max())
    # New rows come up to a third of the 200 days later.
    assert np.mean(ages) == pytest.approx(33, abs=10)


def test_no_label_after_a_folds_origin_can_change_its_scores():
    X, y, day = log(0)
    data = make_dataset(table_from(X), Roles(y, order_by=day, label_delay=10))
    plan = make_plan(data, Settings(), load_registry())
    unknown = day > day[plan.folds.splits[1].valid].min() - 11
    other = replace(plan, folds=replace(plan.folds, y=np.where(unknown, 1 - y, y)))
    for classifier in ("gradient_boosting", "additive"):
        task = Task(0, 1, plan.space.strategy("smote", {}, classifier, {}, "standard"))
        ours, theirs = (each.evaluator().run(task).scores for each in (plan, other))
        assert ours.std() > 0
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("method", ["none", "random_under", "smote", "balanced_bagging"])
@pytest.mark.parametrize("relation", ["order_by", "group"])
def test_a_classifier_stops_on_later_rows_or_on_other_groups(search, method, relation):
    seen = []

    class Stopping(LogisticRegression):
        def fit(self, X, y, sample_weight=None, stopping=None):
            seen.append([X[rows & (y == 0), 0] for rows in stopping])
            return LogisticRegression().fit(X, y, sample_weight)

    rng = np.random.default_rng(0)
    y = (rng.random(1500) < 0.15).astype(int)
    key = rng.integers(150, size=1500)
    # A noisy copy of the key shows which rows the classifier was given.
    X = pd.DataFrame({"copy": key + 1000.0 * (key % 2), "x": rng.normal(y)})
    classifier = autoimb.Classifier("stopping", lambda X, y, rng: Stopping(), stops_early=True)
    options = {"methods": (method,), "classifiers": ("stopping",), "trials": 1, "numeric": ["copy"]}
    search(X, y, plugins=[classifier], **options, **{relation: key})
    assert seen
    for train, held in seen:
        assert len(train) > len(held) > 0
        assert not set(train) & set(held)


@pytest.mark.parametrize("classifier", ["knn", "extra_trees"])
def test_the_threshold_suits_a_saved_model_that_knows_its_rows_by_heart(search, measured, blobs, classifier):
    X, y = blobs((3600, 400), shift=1.5)
    run = search(X, y, order_by=np.arange(len(y)), methods=("none",), classifiers=(classifier,), trials=1)
    found = measured(run.model, *blobs((18_000, 2000), shift=1.5, seed=1))["specificity"]
    assert found == pytest.approx(run.result["estimate"]["specificity"]["value"], abs=0.04)


def test_the_bootstrap_draws_whole_periods():
    X, y, day = log(0)
    rows = folds_of(X, y, order_by=day).validation
    counts = pd.DataFrame(draws(rows, np.random.default_rng(0)).T)
    assert counts.groupby(day[rows.rows]).nunique().max().max() == 1
    assert 8 <= len(counts.drop_duplicates()) <= 12


def test_with_known_labels_the_anchoring_rows_thin_out_with_their_age():
    time = np.random.default_rng(0).permutation(50_000) / 50_000
    y = (np.arange(50_000) % 20 == 0).astype(int)
    withheld = recent_ordinary(time, y, ForwardPolicy().for_known_labels())
    by_fifth, _ = np.histogram(time[withheld], 5, (0, 1))
    assert not y[withheld].any()
    np.testing.assert_allclose(by_fifth[1:] / by_fifth[:-1], np.e, rtol=0.1)
