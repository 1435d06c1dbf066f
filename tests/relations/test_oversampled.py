import numpy as np
import pandas as pd
import pytest

from autoimb.read.files import read_table
from autoimb.read.typed import table_from
from autoimb.relations.copies.oversampling import OversamplingPolicy, made_up
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles


def found_in(X, y):
    """The rows are shuffled for the search, and the answer is in their own order."""
    order = np.random.default_rng(0).permutation(len(y))
    dataset = make_dataset(table_from(pd.DataFrame(X).iloc[order]), Roles(y[order], scored=False))
    return made_up(dataset.rows, dataset.y, OversamplingPolicy())[np.argsort(order)]


def table(columns=6, rows=1500):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, columns)), (np.arange(rows) < 80).astype(int)


def smote(X, y, count, label=1):
    rng = np.random.default_rng(1)
    own = X[y == label]
    near = np.linalg.norm(own[:, None] - own, axis=2).argsort(axis=1)[:, 1:6]
    first = rng.integers(len(own), size=count)
    second = near[first, rng.integers(5, size=count)]
    new = own[first] + rng.random((count, 1)) * (own[second] - own[first])
    return np.vstack([X, new]), np.r_[y, np.full(count, label)]


@pytest.mark.parametrize("count", [40, 400, 1340])
@pytest.mark.parametrize("columns", [3, 20])
def test_interpolated_rows_are_found_and_real_ones_are_not(columns, count):
    found = found_in(*smote(*table(columns), count))
    assert found[1500:].mean() > 0.97
    assert found[:1500].sum() <= 1


@pytest.mark.parametrize("written", ["rounded", "truncated", "float32", "categories"])
def test_they_are_found_as_other_tools_write_them(written):
    X, y = table(8)
    X[:, :3] = np.round(X[:, :3] * [30, 300, 3000])
    X, y = smote(X, y, 1340)
    if written == "rounded":
        X = X.round(3)
    elif written == "truncated":
        X[:, :3] = np.trunc(X[:, :3])
    elif written == "float32":
        X = X.astype(np.float32)
    else:
        codes = np.random.default_rng(2).integers(4, size=len(y))
        X = pd.DataFrame(X).assign(code=codes, plan=np.array(list("abcd"))[codes[::-1]])
    found = found_in(X, y)
    assert found[1500:].mean() > 0.97
    assert found[:1500].sum() <= 5


def test_each_class_that_was_grown_is_found():
    X, y = table()
    y[80:200] = 2
    found = found_in(*smote(*smote(X, y, 1220), 1180, label=2))
    assert found[1500:].mean() > 0.97
    assert found[:1500].sum() <= 2


@pytest.mark.parametrize("count", [80, 630, 1340])
def test_one_of_each_copied_rare_row_is_kept(count):
    X, y = table()
    source = np.r_[np.arange(1500), np.random.default_rng(1).integers(80, size=count)]
    found = found_in(X[source], y[source])
    assert sorted(source[~found]) == list(range(1500))


def test_copies_in_every_class_are_not_oversampling():
    X, y = table()
    assert not found_in(X.repeat(3, axis=0), y.repeat(3)).any()


def test_one_common_case_of_the_rare_class_is_not_oversampling():
    X, y = table()
    X[:50] = X[0]
    assert not found_in(X, y).any()


@pytest.mark.parametrize("values", [2, 4, 12])
def test_a_table_with_few_possible_rows_is_not_oversampled(values):
    X = np.random.default_rng(0).integers(values, size=(2000, 3))
    assert not found_in(X, (X.sum(axis=1) > 2.2 * (values - 1)).astype(int)).any()


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_rows_of_a_log_that_advance_in_step_are_real(noise):
    X, y = table()
    day = np.tile(np.arange(10), 8)
    X[:80] = X[:8].repeat(10, axis=0) + noise * X[:80]
    X[:80, :2] += day[:, None] * [0.01, 0.02]
    assert not found_in(X.round(2), y).any()


@pytest.mark.parametrize("name", ["abalone", "ecoli", "haberman", "hypothyroid", "ionosphere", "vehicle"])
def test_ordinary_tables_have_none(examples, name):
    dataset = make_dataset(read_table(examples / f"{name}.csv"))
    assert not made_up(dataset.rows, dataset.y, OversamplingPolicy()).any()
