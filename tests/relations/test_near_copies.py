import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from autoimb.read.files import read_table
from autoimb.read.typed import table_from
from autoimb.relations.copies.near_copies import NearCopyPolicy, near_copies
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles


def clusters_of(X, y, **roles):
    dataset = make_dataset(table_from(pd.DataFrame(X)), Roles(y, scored=False, **roles))
    return near_copies(dataset.rows, dataset.y, NearCopyPolicy())


def customers(count=400, rows=8, columns=10, noise=0.1):
    """A risky customer's rows are positive with probability 0.65. No column says who is risky."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(count), rows))
    X = rng.normal(size=(count, columns))[who] + rng.normal(0, noise, (len(who), columns))
    y = (rng.random(count) < 0.15)[who] & (rng.random(len(who)) < 0.65)
    return X, y.astype(int), who


def together(clusters, who, y):
    """The mean share of a positive row's siblings that are in its cluster."""
    frame = pd.DataFrame({"who": who, "cluster": clusters})
    inside = frame.groupby(["who", "cluster"]).who.transform("size") - 1
    siblings = frame.groupby("who").who.transform("size") - 1
    return (inside / siblings)[y == 1].mean()


@pytest.mark.parametrize(
    "shape",
    [
        {"columns": 4, "noise": 0.02},
        {"noise": 0.1},
        {"noise": 0.3},
        {"count": 1500, "rows": 2},
        {"count": 1200},
    ],
    ids=str,
)
def test_a_customers_similar_rows_are_one_cluster(shape):
    X, y, who = customers(**shape)
    clusters = clusters_of(X, y)
    assert together(clusters, who, y) > 0.9
    assert np.bincount(clusters).max() <= 0.05 * len(y)
    assert np.bincount(clusters).min() > 0


def test_folds_by_cluster_do_not_reward_recognising_the_customer():
    X, y, _ = customers(noise=0.2)

    def score(groups):
        forest = ExtraTreesClassifier(20, random_state=0)
        p = cross_val_predict(forest, X, y, groups=groups, cv=GroupKFold(3), method="predict_proba")
        return roc_auc_score(y, p[:, 1])

    assert score(np.arange(len(y))) > 0.85
    assert score(clusters_of(X, y)) < 0.6


@pytest.mark.parametrize("whole", [False, True])
def test_a_customer_is_known_by_constant_columns_while_others_vary(whole):
    X, y, who = customers(noise=0)
    X[:, 4:] = np.random.default_rng(1).normal(size=(len(y), 6))
    if whole:
        X[:, :4] = np.round(4 * X[:, :4])
    assert together(clusters_of(X, y), who, y) == 1


def test_it_is_enough_that_the_rare_class_has_near_copies():
    X, y, who = customers()
    X[y == 0] = np.random.default_rng(1).normal(size=X[y == 0].shape)
    who = np.where(y == 1, who, -1 - np.arange(len(y)))
    assert together(clusters_of(X, y), who, y) > 0.95


def test_texts_from_one_template_are_one_cluster():
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghij"), (2000, 6))]
    who = np.r_[np.repeat(np.arange(20), 10), 20 + np.arange(1500)]
    texts = rng.choice(words, (who.max() + 1, 14))[who]
    texts[:, 2] = rng.choice(words, len(who))
    texts[:, 9] = rng.integers(10**5, size=len(who))
    y = (who < 20).astype(int)
    clusters = clusters_of({"message": [" ".join(text) for text in texts]}, y)
    assert together(clusters, who, y) > 0.95
    assert len(set(clusters[y == 1])) >= 18


def test_near_copies_whose_labels_are_independent_flatter_nothing():
    X, y, _ = customers()
    assert clusters_of(X, np.random.default_rng(1).permutation(y)) is None


def test_near_copies_whose_place_explains_their_label_flatter_nothing():
    X, _, _ = customers(columns=3, noise=0.02)
    assert clusters_of(X, (X[:, 0] > 1).astype(int)) is None


def test_a_rare_class_of_a_few_kinds_is_not_held_out_by_kind():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 6))
    X[:150] = rng.normal(size=(3, 6)).repeat(50, axis=0) + rng.normal(0, 0.05, (150, 6))
    assert clusters_of(X, (np.arange(2000) < 150).astype(int)) is None


@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_a_code_that_decides_the_label_makes_no_near_copies(kind):
    rng = np.random.default_rng(0)
    code = rng.integers(80, size=3000)
    y = (rng.random(80) < 0.15)[code].astype(int)
    assert clusters_of({"code": code, "x": rng.normal(size=3000)}, y, **{kind: ["code"]}) is None


@pytest.mark.parametrize("name", ["abalone", "ecoli", "haberman", "hypothyroid", "ionosphere", "vehicle"])
def test_ordinary_tables_have_none(examples, name):
    dataset = make_dataset(read_table(examples / f"{name}.csv"))
    assert near_copies(dataset.rows, dataset.y, NearCopyPolicy()) is None
