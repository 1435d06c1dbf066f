import numpy as np
import pytest
from scipy.spatial.distance import cdist

from autoimb import neighbors
from autoimb.methods.bmrm import automatic_sigma, boundary, boundary_factor


def kept(X, rows):
    return (X[:, None] == rows).all(axis=2).any(axis=1)


def test_the_worked_example():
    X = np.array([0, 1, 3, 7, 15, 16.5])[:, None]
    assert neighbors(X, 2)[0][:, -1].tolist() == [3, 2, 3, 6, 8, 9.5]
    assert boundary_factor(*neighbors(X, 2)) == pytest.approx(
        [0.125, 0.25, 0.125, 0.63636, 0.02128, 0.21277], abs=1e-5
    )
    assert automatic_sigma(neighbors(X, 2)[0]) == pytest.approx(0.55263, abs=1e-5)
    assert np.flatnonzero(boundary(X, 2, "auto")).tolist() == [3]
    assert np.flatnonzero(boundary(X, 2, 0.125)).tolist() == [1, 3, 5]


@pytest.mark.filterwarnings("error")
def test_identical_rows_are_not_on_the_boundary():
    assert not boundary_factor(*neighbors(np.ones((9, 2)), 3)).any()
    assert not boundary(np.ones((9, 2)), 3, "auto").any()


@pytest.mark.parametrize("name", ["bmrm", "ru_smote"])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_each_part_closes_its_share_of_the_gap(run, blobs, name, share):
    X, y = blobs()
    edge = boundary(X, 5, 0.1)
    rows, _ = run(name, X, y, sigma=0.1, over=share, under=share)
    stays = kept(X, rows)
    assert stays[edge | (y == 1)].all()
    assert len(rows) - stays.sum() == round(share * -np.diff(np.bincount(y[edge]))[0])
    assert np.sum(~stays) == round(share * -np.diff(np.bincount(y[~edge]))[0])


@pytest.mark.parametrize("name", ["bmrm", "ru_smote"])
def test_the_cut_leaves_as_many_majority_rows_as_the_minority_had(run, blobs, name):
    X, y = blobs()
    y = (boundary(X, 5, 0.25) | (np.arange(len(y)) < 10)).astype(int)
    assert np.bincount(run(name, X, y, sigma=0.25)[1]).tolist() == [y.sum(), y.sum()]


def test_bmrm_adds_nothing_without_a_boundary_minority(run, blobs):
    X, y = blobs()
    y[boundary(X, 5, 0.2)] = 0
    assert run("bmrm", X, y, sigma=0.2)[1].sum() == y.sum()


@pytest.mark.parametrize(("name", "params"), [("distance_under", {}), ("bmrm", {"sigma": 0.1})])
def test_the_rows_farthest_from_the_minority_go(run, blobs, name, params):
    X, y = blobs()
    stays = kept(X, run(name, X, y, **params)[0])
    exposed = (y == 0) & ~boundary(X, 5, params.get("sigma", np.inf))
    distance = np.linalg.norm(X - X[y == 1].mean(axis=0), axis=1)
    assert distance[exposed & stays].max() < distance[~stays].min()


@pytest.mark.parametrize("decimals", [0, 12])
def test_osed_follows_its_description(run, blobs, decimals):
    X, y = blobs(120, 15)
    X = X.round(decimals)
    left = set(np.flatnonzero(y == 0))
    distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    while len(left) > 15:
        pairs = [(p, min(left, key=lambda q: (distances[p, q], q))) for p in left]
        for p, q in sorted(pairs, key=lambda pair: (distances[pair], -pair[0])):
            if q in left and len(left) > 15:
                left.remove(p)
    np.testing.assert_array_equal(run("osed", X, y)[0], X[sorted(left | set(np.flatnonzero(y)))])
