"""The mechanisms behind the speed figures. The times themselves are in benchmarks/speed.py."""

import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeRegressor

import autoimb
from autoimb import threads
from autoimb.cli import progress
from autoimb.folds.sizes import SizePolicy
from autoimb.methods import cleaning
from autoimb.methods.trees import join_trees
from autoimb.nearest import exact
from autoimb.output import csv
from autoimb.read import delimited
from autoimb.scorers.sieve import Sieve
from autoimb.search.policy import Policy


@pytest.mark.slow
def test_predict_loads_no_library_for_fitting(blobs, search):
    X, y = blobs()
    X["remark"] = [f"order {i} was {'late' if bad else 'fine'} on the whole" for i, bad in enumerate(y)]
    search(X, y, out="run", classifiers=("additive", "gradient_boosting", "extra_trees"))
    X.to_csv("new.csv", index=False)
    call = [sys.executable, "-X", "importtime", "-m", "autoimb", "predict", "run", "new.csv"]
    done = subprocess.run(call, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"pandas", "sklearn", "skops", "lightgbm", "optuna", "mlflow", "matplotlib"} == {"pandas"}


def test_threads_work_at_once_in_order_and_read_little_ahead(two_cores):
    both = threading.Barrier(2, timeout=60)
    taken = []

    def items():
        for item in range(20):
            taken.append(item)
            yield item

    def meet(item):
        both.wait()
        return item

    found = threads.mapped(meet, items())
    assert next(found) == 0
    assert len(taken) == 3
    assert list(found) == list(range(1, 20))


@pytest.mark.slow
def test_a_file_in_many_parts_gives_the_answers_of_its_rows(blobs, search, cli, two_cores, monkeypatch):
    X, y = blobs()
    model = search(X, y, out="run", classifiers=("knn", "additive", "gradient_boosting"), trials=6).model
    X.to_csv("new.csv", index=False)
    monkeypatch.setattr(delimited, "PART_LENGTH", 500)
    cli("predict", "run", "new.csv", "-o", "said.csv")
    said = pd.read_csv("said.csv")
    pd.testing.assert_frame_equal(said[X.columns], X)
    np.testing.assert_allclose(
        said.probability[:40], [model.predict_proba(X[i : i + 1])[0, 1] for i in range(40)]
    )


@pytest.mark.parametrize("sep", ",;")
def test_the_cells_that_skip_the_guard_never_needed_it(sep):
    rng = np.random.default_rng(0)
    for rare in (0.001, 0.1):
        shares = np.r_[[1] * 3, [rare] * 9]
        cells = [
            "".join(rng.choice(list('17.-,;+=@"/e'), n, p=shares / shares.sum()))
            for n in rng.integers(6, size=9000)
        ]
        text = pa.chunked_array([["-" * (i % 2) + cell for i, cell in enumerate(cells)]])
        assert csv._field(text, sep).to_pylist() == csv._guarded(text, sep).to_pylist()


@pytest.mark.parametrize("asked", [3, 1200])
def test_neighbours_in_a_large_pool_are_scikit_learns(two_cores, asked):
    X = np.random.default_rng(0).normal(size=(12_000, 12))
    expected = NearestNeighbors().fit(X).kneighbors(X[:asked], 6)
    distances, found = autoimb.neighbors(X, 5, of=np.arange(asked))
    assert found.tolist() == expected[1][:, 1:].tolist()
    np.testing.assert_allclose(distances, expected[0][:, 1:])


@pytest.mark.parametrize("rule", ["most", "any"])
def test_enn_removes_the_same_rows_after_screening_them(blobs, monkeypatch, rule):
    X, y = blobs((5000, 150), shift=1.5)
    X = X.to_numpy().round(1)
    searched = []
    expected = cleaning.enn(X, y, None, k=3, rule=rule)[0]
    monkeypatch.setattr(cleaning, "CACHED_ROWS", 1000)
    token = exact.ON_PROGRESS.set(lambda done, total: searched.append(total))
    found = cleaning.enn(X, y, None, k=3, rule=rule)[0]
    exact.ON_PROGRESS.reset(token)
    np.testing.assert_array_equal(found, expected)
    assert len(found) < len(X)
    assert searched[-1] < 1500


def test_a_long_resampling_tells_the_time_left(blobs, cli, monkeypatch):
    X, y = blobs((4000, 400), columns=10)
    X.assign(label=y).to_csv("t.csv", index=False)
    assert "left" not in cli("resample", "t.csv", "--method", "smote", "-o", "out.csv").stderr
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    assert "of 4,400 rows, 0:00:" in cli("resample", "t.csv", "--method", "bmrm", "-o", "out.csv").stderr


@pytest.mark.slow
def test_a_very_large_table_saves_one_fold_and_the_estimate_describes_it(blobs, search, measured):
    policy = Policy(sizes=SizePolicy(very_large_rows=30_000))
    run = search(*blobs((30_000, 3_000)), trials=2, policy=policy)
    found = measured(run.model, *blobs((30_000, 30_000), seed=1))
    assert len(run.model.folds) == 1
    for name in ("sensitivity", "specificity"):
        estimate = run.result["estimate"][name]
        assert estimate["high"] - 0.1 < estimate["low"] < found[name] < estimate["high"]
    assert run.result["folds"] == 2
    assert search(*blobs((32_000, 1_000)), trials=2, policy=policy).result["folds"] == 5


@pytest.mark.parametrize(("counts", "fits"), [((2800, 200), 1), ((2700, 200), 5), ((4000, 199), 5)])
def test_a_table_with_enough_rows_saves_one_fit_to_all_of_them(blobs, search, counts, fits):
    model = search(*blobs(counts), methods=("none",), classifiers=("knn",), trials=1).model
    rows = [member.classifiers[0].counts.sum() for (member,) in model.folds]
    assert rows == pytest.approx([sum(counts) * (1 if fits == 1 else 0.8)] * fits, abs=2)


def awkward_rows(kind):
    rng = np.random.default_rng(0)
    if kind == "heavy tails":
        return rng.standard_cauchy((2500, 12))
    X = rng.normal(size=(2500, 12))
    if kind == "copies":
        X[::5] = X[rng.integers(2500, size=500)]
    elif kind == "ties":
        X = X.round()
    elif kind == "far apart":
        # Single precision cannot tell the rows of the far cluster apart.
        X[X[:, 0] > 0] += 1e5
    return X


@pytest.mark.parametrize("k", [4, 70], ids=["few groups", "many groups"])
@pytest.mark.parametrize("kind", ["bell", "heavy tails", "copies", "ties", "far apart"])
def test_a_pool_searched_by_tiles_has_the_neighbours_of_brute_force(two_cores, monkeypatch, kind, k):
    monkeypatch.setattr(exact, "_LARGE_POOL", 1000)
    X = awkward_rows(kind)
    distances = cdist(X, X)
    np.fill_diagonal(distances, np.inf)
    _, found = autoimb.neighbors(X, k, of=np.arange(100, 2500))
    np.testing.assert_array_equal(found, distances.argsort(kind="stable")[100:, :k])


@pytest.mark.parametrize("leaves", [2, 3, 8, 13, 32, 256, 257])
def test_trees_sifted_by_bits_give_scikit_learns_sums(leaves):
    rng = np.random.default_rng(leaves)
    X, new = (rng.normal(size=(rows, 9)).round(1).astype(np.float32) for rows in (1500, 9001))
    grown = [
        DecisionTreeRegressor(max_leaf_nodes=size).fit(X, rng.normal(size=len(X)))
        for size in [leaves, *rng.integers(2, leaves + 1, 9)]
    ]
    grown.append(DecisionTreeRegressor().fit(X, np.ones(len(X))))
    nodes = [
        (t.feature, t.threshold, t.children_left, t.children_right, t.value) for t in (g.tree_ for g in grown)
    ]
    trees = join_trees(nodes, 0.0)
    assert (Sieve.of(trees) is None) == (leaves > 256)
    np.testing.assert_allclose(trees.decision_function(new), sum(g.predict(new) for g in grown), atol=1e-12)
