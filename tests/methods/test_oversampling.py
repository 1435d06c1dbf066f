import numpy as np
import pytest
from scipy.spatial.distance import cdist


def nearest(X, row, k, among=None):
    return [i for i in cdist(X[[row]], X)[0].argsort() if i != row and (among is None or among[i])][:k]


def on_segments(new, X, pairs, reach=1.0):
    """new row × pair (p, q): whether the row is p + u·(q − p) with 0 ≤ u < reach."""
    p, q = X[np.array(pairs).T]
    u = np.einsum("npd,pd->np", new[:, None] - p, q - p) / np.sum((q - p) ** 2, axis=1)
    return (np.abs(p + u[..., None] * (q - p) - new[:, None]).max(axis=2) < 1e-9) & (u >= 0) & (u < reach)


def in_triangle(new, X, p, a, b):
    sides = np.array([X[a] - X[p], X[b] - X[p]])
    shares = (new - X[p]) @ np.linalg.pinv(sides)
    in_plane = np.abs(shares @ sides + X[p] - new).max(axis=1) < 1e-9
    return in_plane & (shares > 1e-9).all(axis=1) & (shares.sum(axis=1) < 1)


def in_triangles(new, X, y, seeds, k):
    near = {p: nearest(X, p, k, y == 1) for p in seeds}
    return np.any(
        [in_triangle(new, X, p, a, b) for p in seeds for a in near[p] for b in near[p] if a < b], axis=0
    )


def danger(X, y, m):
    return [p for p in np.flatnonzero(y) if m / 2 <= np.sum(y[nearest(X, p, m)] == 0) < m]


def pairs_from(X, seeds, k, among):
    return [(p, q) for p in seeds for q in nearest(X, p, k, among)]


def toward_majority(X, y, seeds, k):
    return [(p, q) for p, q in pairs_from(X, seeds, k, None) if y[q] == 0]


def boundary_rows(X, k, sigma):
    near = [nearest(X, row, k) for row in range(len(X))]
    k_dist = np.linalg.norm(X - X[[rows[-1] for rows in near]], axis=1)
    return np.array([abs(k_dist[s] / k_dist[[s, *rows]].mean() - 1) > sigma for s, rows in enumerate(near)])


def test_smote_rows_lie_between_minority_neighbours(run, blobs):
    X, y = blobs()
    new = run("smote", X, y, k=3)[0][len(X) :]
    assert on_segments(new, X, pairs_from(X, np.flatnonzero(y), 3, y == 1)).any(axis=1).all()
    assert not on_segments(new, X, pairs_from(X, np.flatnonzero(y), 2, y == 1)).any(axis=1).all()


def test_smote_spreads_its_rows_evenly(run):
    # Each minority row's nearest is the one before it, so each seed after the second has its own segment.
    X = np.r_[2.0 ** np.arange(10), -np.arange(1.0, 46)][:, None]
    y = np.repeat([1, 0], [10, 45])
    new = run("smote", X, y, k=1)[0][len(X) :]
    assert set(np.histogram(new, X[1:10, 0])[0]) == {3, 4}


def test_borderline_smote1_seeds_only_from_danger(run, blobs):
    X, y = blobs()
    seeds = danger(X, y, 10)
    assert 0 < len(seeds) < y.sum()
    new = run("borderline_smote1", X, y)[0][len(X) :]
    assert on_segments(new, X, pairs_from(X, seeds, 5, y == 1)).any(axis=1).all()


def test_borderline_smote2_sends_the_rest_halfway_to_the_majority(run, blobs):
    X, y = blobs()
    new = run("borderline_smote2", X, y, alpha=0.25)[0][len(X) :]
    inward = on_segments(new, X, pairs_from(X, danger(X, y, 10), 5, y == 1)).any(axis=1)
    outward = on_segments(new, X, pairs_from(X, danger(X, y, 10), 5, y == 0), reach=0.5).any(axis=1)
    assert (inward.sum(), outward.sum()) == (40, 120)


def test_adasyn_seeds_in_proportion_to_majority_neighbours(run):
    # Three groups of minority rows: clear of the majority, touching it, and inside it.
    minority = [0, 1, 2, 3, 100, 101, 102, 200, 210, 220, 230]
    majority = [104, *np.arange(199.5, 232), *range(900, 942)]
    X = np.r_[minority, majority][:, None]
    y = np.repeat([1, 0], [11, len(majority)])
    new = run("adasyn", X, y, k=2)[0][len(X) :, 0]
    hardness = np.array([np.sum(y[nearest(X, p, 2)] == 0) for p in range(11)])
    groups = np.add.reduceat(hardness, [0, 4, 7]) / hardness.sum() * len(new)
    np.testing.assert_allclose(np.histogram(new, [0, 50, 150, 250])[0], groups, atol=1)


def test_random_smote_rows_lie_inside_triangles(run, blobs):
    X, y = blobs()
    assert in_triangles(run("random_smote", X, y, k=3)[0][len(X) :], X, y, np.flatnonzero(y), 3).all()


def test_np_smote_goes_toward_majority_neighbours(run, blobs):
    X, y = blobs()
    new = run("np_smote", X, y, reach=0.3)[0][len(X) :]
    assert on_segments(new, X, toward_majority(X, y, np.flatnonzero(y), 5), reach=0.3).any(axis=1).all()


@pytest.mark.parametrize("np_share", [0, 0.5, 1])
def test_bmrm_grows_the_boundary_minority_both_ways(run, blobs, np_share):
    X, y = blobs(gap=1.5)
    edge = boundary_rows(X, 5, 0.05)
    seeds = np.flatnonzero(edge & (y == 1))
    new = run("bmrm", X, y, sigma=0.05, under=0, np_share=np_share)[0][len(X) :]
    assert len(new) == np.sum(edge & (y == 0)) - len(seeds)
    pairs = toward_majority(X, y, seeds, 5)
    outward = on_segments(new, X, pairs, reach=0.5).any(axis=1)
    assert (outward ^ in_triangles(new, X, y, seeds, 5)).all()
    unsafe = len({p for p, _ in pairs}) / len(seeds)
    assert outward.mean() == pytest.approx(np_share * unsafe, rel=0.3)


def test_ru_smote_runs_smote_from_the_boundary_minority(run, blobs):
    X, y = blobs()
    seeds = np.flatnonzero(boundary_rows(X, 5, 0.1) & (y == 1))
    new = run("ru_smote", X, y, sigma=0.1, under=0)[0][len(X) :]
    assert len(new) > 0
    assert on_segments(new, X, pairs_from(X, seeds, 5, y == 1)).any(axis=1).all()
