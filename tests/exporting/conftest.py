import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psycopg2
import pytest
from psycopg2 import extras, sql

from autoimb.saved import SavedModel

ODD_NAME = 'it\'s "50%" {0}\\\n:x'
KINDS = ["O'Hara", 'say "hi"', "100%", "back\\", "two\nlines", "Köln", "a", "A", "'); DROP TABLE data; --"]


def _loans(count, seed, classes=2):
    """Every block has something to find. Dates are ISO text, as an export takes them."""
    rng = np.random.default_rng(seed)
    risks = np.random.default_rng(0).normal(size=(2, 40))
    shop = rng.integers(40, size=count)
    article = rng.integers(20, size=count)
    kind = rng.integers(len(KINDS), size=count)
    income = np.exp(rng.normal(8, 1, count))
    burden = rng.normal(0, 0.15, count)
    opened = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(10**8, size=count), "s")
    is_member = rng.random(count) < 0.4
    score = risks[0, shop] + 2 * risks[1, article] + 10 * burden + 3 * (opened.day_of_week > 4) + (kind < 3)
    score = score + is_member + rng.normal(size=count)
    X = pd.DataFrame(
        {
            "income": income.round(2),
            "debt": (income * np.exp(burden)).round(2),
            "age": np.where(rng.random(count) < 0.1, -999, rng.integers(18, 80, count)),
            "visits": np.where(rng.random(count) < 0.1, np.nan, rng.poisson(2, count)),
            "article": article * 1.1,
            "member": is_member.astype(int),
            "shop": [f"S{n}" for n in shop],
            ODD_NAME: np.array(KINDS, object)[kind],
            "opened": opened.strftime("%Y-%m-%d %H:%M:%S"),
            "born": (opened - pd.to_timedelta(rng.integers(7000, 12000, count), "D")).strftime("%Y-%m-%d"),
        }
    )
    cuts = np.quantile(score, [0.8] if classes == 2 else [0.15, 0.8])
    return X, np.digitize(score, cuts)


def _strange(X):
    """The rows, and after them one for each odd cell."""
    odd = {
        "income": [np.nan, np.inf, -np.inf, 1.7e308, -1e300, 0, 5e-324, -999, 9999999999, 999],
        "debt": [np.nan, 0, -5, 1e200],
        "age": [np.nan, -999, -99, 9999, 1e9],
        "article": [np.nan, 77.7, -0.0, 3.3, 3.30000001, 3.3001, 1e308],
        "member": [np.nan, 2],
        "shop": ["", "NA", "null", "s7", "S777", "x'y"],
        ODD_NAME: ["", "o'hara", "KÖLN", "back", "None"],
        "opened": [
            *["", "NaT", "9999-12-31", "1900-01-01", "0001-01-01", "2024-02-29", "1969-12-31 23:59:59"],
            *["2022-03-05T23:30", "2022-03-06T23:30:00-02:30", "2022-03-05 00:30:00+01", "2100-03-01"],
            *["2022-03-04T23:59:59.75Z", "2022-03-05 10:00:00.5", "2000-02-29"],
        ],
        "born": ["", "1753-01-01", "2999-12-31"],
    }
    rows = X.to_dict("records")
    changed = [rows[i] | {name: value} for name in odd for i, value in enumerate(odd[name])]
    return pd.DataFrame([*rows, *changed, rows[0] | {"income": 0, "debt": 0}])


@pytest.fixture(scope="session")
def loans():
    X, y = _loans(1200, seed=1)
    return SimpleNamespace(X=X, y=y, new=_strange(_loans(150, seed=2)[0]), make=_loans, odd_name=ODD_NAME)


@pytest.fixture(scope="session")
def fit(search):
    """A model from a tiny search, with the methods that follow training."""

    def fitted(X, y, **given):
        quick = {"trials": 1, "folds": 2, "methods": ("none",)}
        order = {} if "order_by" in given else {"no_order": True}
        return SavedModel.of(search(X, y, **quick | order | given).model, None, None)

    return fitted


@pytest.fixture(scope="session")
def logistic(fit, loans):
    return fit(loans.X, loans.y)


@pytest.fixture(scope="session")
def in_onnx():
    """The probabilities and predictions of an ONNX file."""
    import onnxruntime

    def run(path, X):
        session = onnxruntime.InferenceSession(str(path))
        kinds = {"tensor(string)": object, "tensor(double)": float}
        feed = {own.name: X[[own.name]].to_numpy(kinds[own.type]) for own in session.get_inputs()}
        return session.run(["probability", "prediction"], feed)

    return run


@pytest.fixture(scope="session")
def in_sqlite():
    """The result of a query's file, on a table of these rows."""

    def run(path, X, table="data"):
        with closing(sqlite3.connect(":memory:")) as database:
            X.to_sql(table, database, index=False)
            return pd.read_sql(path.read_bytes().decode(), database)

    return run


@pytest.fixture
def in_postgres(postgres):
    def run(path, X, table="data", types=(), before="SELECT 1"):
        kinds = {name: "float8" if X[name].dtype.kind in "if" else "text" for name in X} | dict(types)
        columns = [sql.SQL("{} {}").format(sql.Identifier(name), sql.SQL(kinds[name])) for name in X]
        rows = X.astype(object).where(X.notna(), None).to_numpy().tolist()
        with closing(psycopg2.connect(postgres.replace("+psycopg2", ""))) as database:
            cursor = database.cursor()
            name = sql.Identifier(table)
            cursor.execute(sql.SQL("CREATE TABLE {} ({})").format(name, sql.SQL(", ").join(columns)))
            extras.execute_values(cursor, sql.SQL("INSERT INTO {} VALUES %s").format(name), rows)
            cursor.execute(before)
            cursor.execute(path.read_bytes().decode())
            return pd.DataFrame(cursor.fetchall(), columns=[own.name for own in cursor.description])

    return run


@pytest.fixture(scope="session")
def assert_agrees():
    def check(model, X, probability, prediction, within=1e-6):
        expected = model.predict_proba(X)
        np.testing.assert_allclose(
            probability,
            expected[:, 1:].squeeze(1) if expected.shape[1] == 2 else expected,
            rtol=0,
            atol=within,
        )
        assert list(prediction) == list(model.predict(X))

    return check
