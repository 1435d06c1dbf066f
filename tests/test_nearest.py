import numpy as np
import pytest
from scipy.spatial.distance import cdist

from autoimb.nearest import NeighborCache, cache, neighbors

TABLES = {
    "smooth": lambda rng, n: rng.normal(size=(n, 12)),
    "line": lambda rng, n: rng.normal(size=(n, 1)),
    "grid": lambda rng, n: rng.integers(12, size=(n, 3)).astype(float),
    "copies": lambda rng, n: rng.normal(size=(n, 5)) * (rng.random((n, 1)) < 0.4),
    "few_kinds": lambda rng, n: rng.normal(size=(7, 9))[rng.integers(7, size=n)],
    "one_hot": lambda rng, n: np.eye(40)[rng.integers(40, size=n)],
    "constant": lambda rng, n: np.ones((n, 2)),
    "far_clusters": lambda rng, n: rng.normal(size=(n, 9)) + 1e4 * rng.integers(3, size=(n, 1)),
    "wild_units": lambda rng, n: rng.standard_cauchy((n, 8)) * 10.0 ** np.arange(-20, 36, 7),
}


def brute_force(X, k, of, among):
    distances = cdist(X[of], X[among])
    distances[of[:, None] == among] = np.inf
    best = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, best, axis=1), among[best]


def assert_same(first, second):
    np.testing.assert_array_equal(first[0], second[0])
    np.testing.assert_array_equal(first[1], second[1])


@pytest.fixture
def searched(monkeypatch):
    """The number of queries and the size of the pool, for each real search."""
    calls = []
    search = cache.search

    def spy(X, k, of, among):
        calls.append((len(of), len(among)))
        return search(X, k, of, among)

    monkeypatch.setattr(cache, "search", spy)
    return calls


@pytest.mark.parametrize("n", [40, 400, 9000])
@pytest.mark.parametrize("table", TABLES)
def test_agrees_with_brute_force(table, n):
    rng = np.random.default_rng(0)
    X = TABLES[table](rng, n)
    of = rng.integers(n, size=60)
    for among in np.arange(n), np.flatnonzero(rng.random(n) < 0.7):
        distances, found = brute_force(X, 12, of, among)
        for k in 1, 5, 12:
            result = neighbors(X, k, of=of, among=among)
            np.testing.assert_allclose(result[0], distances[:, :k], rtol=1e-12)
            # In these units the two formulas round near-ties differently.
            if table != "wild_units":
                np.testing.assert_array_equal(result[1], found[:, :k])


@pytest.mark.parametrize("max_bytes", [0, 70_000, 2**25])
@pytest.mark.parametrize("table", TABLES)
def test_the_cache_never_changes_an_answer(table, max_bytes):
    rng = np.random.default_rng(1)
    X = TABLES[table](rng, 200)
    grown = np.vstack([X, X[:20], (X[:20] + X[20:40]) / 2])
    pools = [None, None, rng.random(200) < 0.9, rng.random(200) < 0.2, [3, 4, 5]]
    held = NeighborCache(X, max_bytes)
    for _ in range(30):
        asked = [X, X, X, grown, X[::-1]][rng.integers(5)]
        k = int(rng.integers(1, 26))
        of = rng.random(len(asked)) < rng.choice([0.02, 0.5, 1])
        among = pools[rng.integers(5)] if len(asked) == 200 else None
        with held.active():
            cached = neighbors(asked, k, of=of, among=among)
        assert_same(cached, neighbors(asked, k, of=of, among=among))
        assert held.nbytes <= max_bytes


def test_many_queries_give_what_few_do():
    for columns in 3, 10:
        X = np.random.default_rng(2).normal(size=(4000, columns)).round(1)
        distances, found = neighbors(X, 4)
        assert_same((distances[::97], found[::97]), neighbors(X, 4, of=np.arange(0, 4000, 97)))


def test_the_cache_saves_searches_while_it_is_active(searched):
    X = np.random.default_rng(3).normal(size=(100, 4))
    view = X.view()
    view.flags.writeable = False
    with NeighborCache(X).active():
        neighbors(X, 3)
        neighbors(view, 15, of=[1, 2])
        neighbors(view, 3, among=np.arange(5, 100))
        assert searched == [(100, 100)]
        neighbors(np.vstack([X, X[:7] + 1]), 3, of=np.arange(100))
    neighbors(X, 3)
    assert searched == [(100, 100), (100, 7), (100, 100)]


def test_changing_an_answer_leaves_the_cache_intact():
    X = np.random.default_rng(4).normal(size=(30, 2))
    with NeighborCache(X).active():
        for part in neighbors(X, 20):
            part[:] = 0
        again = neighbors(X, 20)
    assert_same(again, neighbors(X, 20))


def test_k_shrinks_to_the_rows_that_exist():
    X = np.array([[0], [1], [3]], dtype=np.uint8)
    assert neighbors(X, 9)[1].tolist() == [[1, 2], [0, 2], [1, 0]]
    assert neighbors(X, 9, of=[0], among=[2, 1])[0].tolist() == [[1, 3]]
    assert neighbors(X, 9, of=[0], among=[0])[1].shape == (1, 0)
    assert neighbors(X, 2, of=[])[1].shape == (0, 2)


@pytest.mark.parametrize(
    ("X", "k", "message"),
    [([[0], [np.nan]], 1, "finite"), ([0, 1], 1, "table"), ([[0], [1]], 0, "at least 1")],
)
def test_bad_input_is_refused(X, k, message):
    with pytest.raises(ValueError, match=message):
        neighbors(X, k)
