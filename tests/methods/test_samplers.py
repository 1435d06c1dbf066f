"""What holds for every sampler, and the methods without neighbours."""

import numpy as np
import pytest

from autoimb.nearest import NeighborCache

OVER = [
    "random_over",
    "smote",
    "borderline_smote1",
    "borderline_smote2",
    "adasyn",
    "random_smote",
    "np_smote",
]
UNDER = ["random_under", "distance_under", "osed"]


def test_kept_rows_come_first_unchanged_and_in_order(run, blobs, sampler):
    X, y = blobs()
    rows, labels = run(sampler, X, y)
    position = {row.tobytes(): i for i, row in enumerate(X)}
    origin = np.array(list(dict.fromkeys(position[r.tobytes()] for r in rows if r.tobytes() in position)))
    assert (np.diff(origin) > 0).all()
    np.testing.assert_array_equal(rows[: len(origin)], X[origin])
    np.testing.assert_array_equal(labels[: len(origin)], y[origin])
    assert (labels[len(origin) :] == 1).all()
    assert y[origin].sum() == y.sum()


@pytest.mark.parametrize("decimals", [0, 12])
def test_the_cache_changes_nothing(run, blobs, sampler, decimals):
    X, y = blobs(columns=3)
    X = X.round(decimals)
    expected = run(sampler, X, y)
    with NeighborCache(X).active():
        for name in sampler, "bmrm", "osed", sampler:
            result = run(name, X, y)
    np.testing.assert_array_equal(result[0], expected[0])
    np.testing.assert_array_equal(result[1], expected[1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("counts", [(30, 2), (30, 1), (2, 2), (1, 1), (5, 30), (100, 95)])
@pytest.mark.parametrize("scale", [0, 1], ids=["identical", "distinct"])
def test_awkward_tables_and_a_large_k(run, blobs, methods, sampler, counts, scale):
    X, y = blobs(*counts)
    for params in {}, {name: 50 for name in ("k", "m", "enn_k") if name in methods[sampler].space}:
        rows, labels = run(sampler, X * scale, y, **params)
        assert rows.shape == (len(labels), 4)
        assert np.isfinite(rows).all()
        assert labels.sum() >= y.sum()


@pytest.mark.parametrize("name", OVER + UNDER)
def test_the_ratio_becomes_a_whole_count(run, blobs, name):
    X, y = blobs(100, 28)
    expected = {0.29: [100, 29], 1: [100, 100]} if name in OVER else {0.29: [97, 28], 1: [28, 28]}
    for ratio, counts in expected.items():
        assert np.bincount(run(name, X, y, ratio=ratio)[1]).tolist() == counts


@pytest.mark.parametrize("name", OVER + UNDER)
@pytest.mark.parametrize(("minority", "ratio"), [(28, 0), (28, 0.1), (28, 0.28), (100, 1), (130, 1)])
def test_a_ratio_already_met_changes_nothing(run, blobs, name, minority, ratio):
    X, y = blobs(100, minority)
    np.testing.assert_array_equal(run(name, X, y, ratio=ratio)[0], X)


@pytest.mark.parametrize(
    "name",
    ["none", "enn", "repeated_enn", "tomek", "borderline_smote1", "borderline_smote2", "adasyn", "np_smote"],
)
def test_classes_far_apart_are_left_alone(run, blobs, name):
    X, y = blobs(gap=50)
    np.testing.assert_array_equal(run(name, X, y)[0], X)


@pytest.mark.parametrize(("ratio", "reached"), [(1, 1), (0.5, 0.5), (0.1, 0.2)])
def test_class_weight_reaches_the_ratio(run, blobs, ratio, reached):
    X, y = blobs(200, 40)
    weight = run("class_weight", X, y, ratio=ratio)
    assert weight[y == 1].sum() / weight[y == 0].sum() == pytest.approx(reached)
    assert weight.mean() == pytest.approx(1)


def test_random_over_adds_copies_of_the_minority(run, blobs):
    X, y = blobs()
    assert set(map(tuple, run("random_over", X, y)[0][len(X) :])) <= set(map(tuple, X[y == 1]))


def test_random_under_depends_on_the_seed(run, blobs):
    X, y = blobs()
    assert not np.array_equal(run("random_under", X, y, seed=1)[0], run("random_under", X, y, seed=2)[0])
