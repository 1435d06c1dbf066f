"""Python takes the rows in whatever holds them."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import roc_auc_score

import autoimb
from autoimb.errors import InputError

pytestmark = pytest.mark.slow

QUICK = {"n_trials": 2, "n_jobs": 0, "folds": 2, "methods": ["none"], "classifiers": ["logistic"]}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    y = (np.arange(200) % 5 == 0) * 1
    columns = {
        "age": rng.integers(20, 60, 200) + 10 * y,
        "income": np.where(rng.random(200) < 0.1, np.nan, rng.normal(y).round(2)),
        "grade": pd.Categorical(rng.choice(["1", "2", "7"], 200)),
        "city": rng.choice(["Oslo", "Rome", None], 200),
        "member": rng.random(200) < 0.5,
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**5, size=200), "min"),
    }
    return pd.DataFrame(columns), y


HOLDERS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow in pandas": lambda X: pa.Table.from_pandas(X).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_frame_gives_the_same_model(rows, holder):
    X, y = rows
    usual, other = (autoimb.AutoImbClassifier(**QUICK).fit(each, y) for each in (X, HOLDERS[holder](X)))
    assert other.result_["data"]["categorical"] == ["grade", "city"]
    assert other.result_["data"]["digest"] == usual.result_["data"]["digest"]
    assert usual.predict_proba(HOLDERS[holder](X.iloc[:, ::-1])).tolist() == usual.predict_proba(X).tolist()


def test_dicts_are_predicted_as_their_frame_is(rows):
    X, y = rows
    fitted = autoimb.AutoImbClassifier(**QUICK).fit(X, y)
    expected = fitted.predict_proba(X)
    records = X.to_dict("records")
    for model in (fitted, fitted.model_):
        for given in (records, tuple(records), X.to_dict("list")):
            np.testing.assert_allclose(model.predict_proba(given), expected)
        np.testing.assert_allclose([model.predict_proba(row)[0] for row in records[:30]], expected[:30])
    for given, message in [({"age": 3}, "needs the columns"), ({"a": [1], "b": [1, 2]}, "one table")]:
        with pytest.raises(InputError, match=message):
            fitted.predict(given)
    with pytest.raises(InputError, match="collect"):
        fitted.predict(pl.from_pandas(X).lazy())


def test_digits_that_a_frame_holds_as_text_are_categories(rows):
    X, y = rows
    fitted = autoimb.StrategyClassifier().fit(X.astype({"grade": str}), y)
    assert fitted.model_.schema.categorical == ["grade", "city"]
    # Where all is text, nothing was declared.
    assert (
        autoimb.StrategyClassifier().fit(X[["age", "grade"]].astype(str), y).model_.schema.categorical == []
    )


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.dok_matrix])
def test_a_sparse_matrix_is_its_dense_twin(blobs, kind):
    X, y = blobs()
    X = X.to_numpy().clip(0)
    usual, other = (autoimb.AutoImbClassifier(**QUICK).fit(each, y) for each in (X, kind(X)))
    assert other.predict_proba(kind(X)).tolist() == usual.predict_proba(X).tolist()
    more, labels = autoimb.Resampler("smote").fit_resample(kind(X), y)
    assert type(more) is kind
    assert labels.mean() == 0.5
    np.testing.assert_allclose(more.toarray(), autoimb.Resampler("smote").fit_resample(X, y)[0])


def test_a_wide_sparse_matrix_is_learnt_from_without_becoming_dense(cli):
    rng = np.random.default_rng(0)
    rows = 8000
    width = 200_000
    y = (rng.random(rows) < 0.2) * 1
    # The signal is in the sign of 100 thin columns, and the first column is filled noise.
    columns = np.column_stack(
        [np.zeros(rows, int), rng.integers(1, 101, rows) * 1999, rng.integers(width, size=(rows, 9))]
    )
    values = np.column_stack([rng.normal(size=rows), 1.0 - 2 * y, np.ones((rows, 9))])
    X = sparse.csr_array((values.ravel(), (np.repeat(np.arange(rows), 11), columns.ravel())), (rows, width))
    tracemalloc.start()
    fitted = autoimb.AutoImbClassifier(**QUICK, out="run").fit(X[:7000], y[:7000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    found = fitted.predict_proba(X[7000:])[:, 1]
    assert roc_auc_score(y[7000:], found) > 0.98
    assert peak < 2**28
    np.testing.assert_allclose(fitted.predict_proba(X[7000:7003].toarray())[:, 1], found[:3])
    new = sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)[7000:]
    dump_svmlight_file(new, y[7000:], "new.txt", zero_based=False)
    cli("predict", "run", "new.txt", "-o", "said.csv")
    np.testing.assert_allclose(pd.read_csv("said.csv").probability, found)
    with pytest.raises(InputError, match="expects 200,000 columns"):
        fitted.model_.predict(X[:, :-1])


@pytest.mark.parametrize("method", ["random_under", "random_over", "enn", "smote", "bmrm"])
def test_a_resampler_does_to_a_frame_what_resample_does_to_its_file(rows, cli, method):
    X, y = rows
    X = X.set_axis(np.arange(200) * 2).assign(name=[f"n{i}" for i in range(200)])
    more, labels = autoimb.Resampler(method).fit_resample(X, pd.Series(y, X.index))
    assert more.dtypes.tolist() == X.dtypes.tolist()
    assert more.index.tolist() == labels.index.tolist()
    X.assign(label=y).to_parquet("t.parquet", index=False)
    cli("resample", "t.parquet", "--method", method, "-o", "more.csv")
    written = pd.read_csv("more.csv", parse_dates=["seen"], dtype={"grade": str})
    assert labels.tolist() == written.label.tolist() != y.tolist()
    # In a frame, a copy of a row keeps its ID.
    compared = X.columns.drop("name") if method == "random_over" else X.columns
    for name in compared:
        assert more[name].astype(object).where(more[name].notna(), "").tolist() == (
            written[name].astype(object).where(written[name].notna(), "").tolist()
        )
    assert autoimb.Resampler(method).fit_resample(pl.from_pandas(X), y)[0].shape == more.shape


def test_a_resampler_takes_an_array_with_gaps(blobs):
    X, y = blobs()
    X = X.mask(X > 2.5).to_numpy()
    more, labels = autoimb.Resampler("smote").fit_resample(X, y)
    np.testing.assert_array_equal(more[:300], X)
    assert more.shape == (540, 4)
    assert labels.sum() == 270
