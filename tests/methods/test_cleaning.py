import numpy as np
import pytest
from imblearn.under_sampling import EditedNearestNeighbours, RepeatedEditedNearestNeighbours, TomekLinks

RULES = [("most", "mode"), ("any", "all")]


def rows_of(resampled):
    return sorted(map(tuple, np.column_stack(resampled)))


@pytest.mark.parametrize("k", [1, 3, 4, 7])
@pytest.mark.parametrize(("rule", "kind"), RULES)
@pytest.mark.parametrize(
    ("name", "oracle"), [("enn", EditedNearestNeighbours), ("repeated_enn", RepeatedEditedNearestNeighbours)]
)
def test_editing_keeps_the_rows_that_imbalanced_learn_keeps(run, blobs, name, oracle, rule, kind, k):
    X, y = blobs(600, 100, gap=1)
    ours = run(name, X, y, k=k, rule=rule)
    assert len(ours[1]) < len(y)
    assert rows_of(ours) == rows_of(oracle(n_neighbors=k, kind_sel=kind).fit_resample(X, y))


@pytest.mark.parametrize("seed", range(3))
def test_tomek_keeps_the_rows_that_imbalanced_learn_keeps(run, blobs, seed):
    X, y = blobs(seed=seed)
    ours = run("tomek", X, y)
    assert len(ours[1]) < len(y)
    assert rows_of(ours) == rows_of(TomekLinks().fit_resample(X, y))


@pytest.mark.parametrize(("clean", "classes"), [("majority", [0]), ("both", [0, 1])])
def test_the_combinations_clean_what_smote_returns(run, blobs, clean, classes):
    X, y = blobs(gap=0.3)
    grown = run("smote", X, y, ratio=0.6)
    oracles = {
        "smote_tomek": TomekLinks(sampling_strategy=classes),
        "smote_enn": EditedNearestNeighbours(sampling_strategy=classes, kind_sel="mode"),
    }
    for name, oracle in oracles.items():
        ours = run(name, X, y, ratio=0.6, clean=clean)
        assert len(ours[1]) < len(grown[1])
        assert rows_of(ours) == rows_of(oracle.fit_resample(*grown))


@pytest.mark.parametrize("minority", [30, 90])
def test_repeated_enn_stops_before_the_majority_becomes_the_smaller_class(run, blobs, minority):
    X, y = blobs(200, minority, gap=0)
    X, y = run("repeated_enn", X, y, k=7, rule="any")
    assert np.sum(y == 0) >= minority
    assert np.sum(run("enn", X, y, k=7, rule="any")[1] == 0) < minority
