import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import TomekLinks
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from autoimb import InputError, Resampler, Sampler
from autoimb.resampling.rows import resample_rows


def table(*counts, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    return rng.normal(size=(len(y), 3)) + y[:, None], y


def test_keeps_the_rows_that_imbalanced_learn_keeps():
    X, y = table(200, 40)
    oracle = TomekLinks()
    oracle.fit_resample(X, y)
    rows, labels = Resampler("tomek").fit_resample(X, y)
    assert len(rows) < len(X)
    assert np.array_equal(rows, X[oracle.sample_indices_])
    assert np.array_equal(labels, y[oracle.sample_indices_])


def test_is_tuned_inside_a_pipeline():
    X, y = table(200, 20)
    steps = [("scale", StandardScaler()), ("sample", Resampler("smote")), ("fit", LogisticRegression())]
    grid = {"sample__name": ["smote", "random_under"], "sample__ratio": [0.05, 1.0]}
    search = GridSearchCV(Pipeline(steps), grid, scoring="recall", cv=3, error_score="raise").fit(X, y)
    assert search.best_params_["sample__ratio"] == 1.0
    assert len(search.predict(X)) == len(X)


def test_clones_with_its_parameters():
    original = Resampler("bmrm", sigma=0.1, random_state=3)
    copy = clone(original).set_params(k=3)
    assert copy.get_params() == {**original.get_params(), "k": 3}
    assert "k" not in original.get_params()
    assert "sigma=0.1" in repr(copy)


def test_the_seed_decides_the_rows():
    X, y = table(60, 12)
    first, again, other = (Resampler(random_state=seed).fit_resample(X, y)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("common", "rare"), [(1, 0), (2, 1), (1, -1), (True, False), ("是", "否")])
def test_the_rarer_label_grows_whatever_it_is(common, rare):
    X, y = table(60, 12)
    labels = np.where(y == 1, rare, common)
    _, after = Resampler("smote").fit_resample(X, labels)
    assert after.dtype == labels.dtype
    assert list(after) == [*labels, *[rare] * 48]


@pytest.mark.parametrize(("ratio", "minority"), [(0.29, 29), (0.1, 28), (0.28, 28)])
def test_ratio_is_rounded_and_one_that_is_met_changes_nothing(ratio, minority):
    _, after = Resampler("smote", ratio=ratio).fit_resample(*table(100, 28))
    assert list(np.bincount(after)) == [100, minority]


def test_small_integers_do_not_wrap_or_truncate():
    X = np.array([[0], [1], [2], [3], [4], [5], [250], [100]], dtype=np.uint8)
    rows, _ = Resampler("smote").fit_resample(X, [0] * 6 + [1] * 2)
    assert np.array_equal(rows[:8], X)
    assert ((rows[8:] >= 100) & (rows[8:] <= 250) & (rows[8:] % 1 > 0)).all()


def test_frames_come_back_as_frames():
    X, y = table(60, 12)
    frame = pd.DataFrame(
        {"a": X[:, 0], "n": pd.array((X[:, 1] * 9).astype(int), "Int64"), "flag": X[:, 2] > 0},
        index=np.arange(72) + 100,
    )
    labels = pd.Series(np.where(y, "ill", "well"), index=frame.index, name="state", dtype="category")

    fewer, fewer_labels = Resampler("random_under").fit_resample(frame, labels)
    assert len(fewer) == 24
    pd.testing.assert_frame_equal(fewer, frame.loc[fewer.index])
    pd.testing.assert_series_equal(fewer_labels, labels.loc[fewer.index])

    assert Resampler("random_over").fit_resample(frame, labels)[0].dtypes.equals(frame.dtypes)
    more, more_labels = Resampler("smote").fit_resample(frame, labels)
    assert list(more.columns) == ["a", "n", "flag"]
    assert more.index.equals(more_labels.index)
    assert more_labels.value_counts().to_dict() == {"ill": 60, "well": 60}


@pytest.mark.parametrize(
    ("name", "params", "after"),
    [
        ("smote", {}, [100, 100, 100]),
        ("smote", {"ratio": 0.3}, [30, 100, 40]),
        ("random_over", {"ratio": 0.5}, [50, 100, 50]),
        ("random_under", {}, [10, 10, 10]),
        ("random_under", {"ratio": 0.2}, [10, 50, 40]),
    ],
)
def test_many_classes_move_toward_the_largest_or_the_smallest(name, params, after):
    X, y = table(10, 100, 40)
    rows, labels = Resampler(name, **params).fit_resample(X, y)
    assert list(np.bincount(labels)) == after
    for c in range(3):
        assert (rows[labels == c] >= X[y == c].min(axis=0)).all()
        assert (rows[labels == c] <= X[y == c].max(axis=0)).all()


def test_no_class_outgrows_the_largest_when_the_method_has_no_ratio():
    _, labels = Resampler("bmrm", sigma=0.01, under=0).fit_resample(*table(10, 100, 40))
    assert 10 < np.sum(labels == 0) <= 100
    assert 40 < np.sum(labels == 2) <= 100


@pytest.mark.parametrize("seed", range(10))
def test_kept_and_new_rows_add_up_to_what_the_sampler_returned(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(40, 2)).astype(float)
    y = np.arange(40) % 2
    drawn = np.r_[0, 1, rng.integers(40, size=50)]
    returned = np.column_stack([np.vstack([X[drawn], [[0.5, 0.5]]]), np.r_[y[drawn], 1]])
    method = Sampler("draw", lambda X, y, rng: (returned[:, :2], returned[:, 2]))

    done = resample_rows(method, X, y, rng, {})
    new = done.new
    given = np.column_stack([X, y]).tolist()
    kept = np.column_stack([X, y])[done.kept].tolist()
    assert sorted(kept + np.column_stack([new.X, new.y]).tolist()) == sorted(returned.tolist())
    for row in given:
        assert kept.count(row) == min(given.count(row), returned.tolist().count(row))
    assert np.array_equal(X[new.copied[new.copied >= 0]], new.X[new.copied >= 0])
    assert new.X[new.copied < 0].tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (Resampler("smot"), "did you mean smote"),
        (Resampler("class_weight"), "no sampler"),
        (Resampler("smote", sigma=1), "no parameter 'sigma'; it has k, ratio"),
        (Resampler("smote", ratio=2), "give 0 to 1"),
        (Resampler("smote", k=2.5), "whole number"),
        (Resampler("smote", k=5), "give at most 3"),
    ],
)
def test_a_wrong_call_says_what_to_change(sampler, message):
    with pytest.raises(InputError, match=message):
        sampler.fit_resample(*table(30, 4))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([["a"], ["b"], ["c"]], [0, 1], "3 rows and y has 2"),
        ([[1], [2], [3]], [0, 0, 0], "one class"),
        ([[1], [2], [3]], ["a", None, "b"], "missing labels"),
        ([[1], [2], [3]], [0, 0, 1], "does not suit this table"),
    ],
)
def test_bad_data_is_refused(X, y, message):
    with pytest.raises(InputError, match=message):
        Resampler("smote").fit_resample(X, y)
