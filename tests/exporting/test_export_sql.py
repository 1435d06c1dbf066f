"""Queries against `predict`, in SQLite and PostgreSQL, on rows that the training table did not have."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autoimb.model.cautious import Cautious

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The file holds", "ignore:The export reads"),
]
OUT = Path("model.sql")


@pytest.fixture(params=["in_sqlite", "in_postgres"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def check(run, assert_agrees):
    def exported_and_compared(model, X, new):
        model.export(X, OUT)
        found = run(OUT, new)
        assert list(found) == ["probability", "prediction"]
        assert_agrees(model, new, found.probability, found.prediction, within=1e-9)

    return exported_and_compared


def test_a_logistic_model(logistic, loans, check):
    check(logistic, loans.X, loans.new)


def test_an_additive_model(fit, loans, check):
    check(fit(loans.X, loans.y, classifiers=("additive",)), loans.X, loans.new)


def test_scorecards_that_are_no_single_card(fit, loans, check, in_onnx, assert_agrees):
    card = fit(loans.X, loans.y, classifiers=("scorecard",), increasing=["debt"])
    model = replace(card, folds=card.folds * 2)
    check(model, loans.X, loans.new)
    model.export(loans.X, "model.onnx")
    assert_agrees(model, loans.new, *in_onnx("model.onnx", loans.new))


def test_a_committee_with_costs(fit, loans, check):
    model = fit(loans.X, loans.y, miss_cost="debt", alarm_cost=500.0, methods=("balanced_bagging",))
    check(model, loans.X, loans.new[loans.new.debt >= 0])


@pytest.mark.parametrize("entity", ["shop", "article"])
def test_new_entities_go_to_the_cautious_part(fit, logistic, loans, check, in_onnx, assert_agrees, entity):
    without = fit(loans.X, loans.y, no_features=("codes",))
    rows = logistic.schema.rows(logistic.schema.table(loans.X))
    model = replace(logistic, cautious=[Cautious.of(entity, rows, without.folds, without.decision)])
    assert not np.allclose(model.predict_proba(loans.new), logistic.predict_proba(loans.new))
    check(model, loans.X, loans.new)
    model.export(loans.X, "model.onnx")
    assert_agrees(model, loans.new, *in_onnx("model.onnx", loans.new))


def test_three_classes(fit, loans, run, assert_agrees):
    X, y = loans.make(600, seed=3, classes=3)
    model = fit(X, np.array(["lo\\w", "it's usual", "50%"])[y])
    model.export(X, OUT)
    found = run(OUT, loans.new)
    each = found[[f"probability_{label}" for label in model.labels]]
    assert_agrees(model, loans.new, each, found.prediction, within=1e-9)
    assert list(found.probability) == [row[f"probability_{row.prediction}"] for _, row in found.iterrows()]


@pytest.fixture(scope="module")
def wide(fit):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 450)).round(2)).add_prefix("x")
    a, b = rng.integers(5, size=(2, 3000))
    X = X.assign(
        street=[f"N{n}" for n in rng.integers(1300, size=3000)], a=a.astype(str) + "a", b=b.astype(str) + "b"
    )
    y = rng.random(3000) < np.where(a == b, 0.9, 0.3 * (a == 0) + 0.3 * (b == 1))
    return fit(X[:2900], y[:2900], categorical=["street"]), X


def test_many_columns_and_values_and_a_pair(wide, check):
    model, X = wide
    assert any(len(code.variables) == 2 for block in model.blocks for code in getattr(block, "codes", ()))
    check(model, X[:2900], X[2900:])


def test_cells_as_text_and_those_that_cannot_be_read(logistic, loans, run, assert_agrees):
    logistic.export(loans.X, OUT)
    X = loans.X[:40].astype(str).fillna("").assign(member=["yes", "False"] * 20)
    X.loc[5, "income"] = "NA"
    unread = [("income", "much"), ("opened", "31/01/2024"), ("opened", "2023-02-29"), ("born", "2024-13-01")]
    unread += [("debt", "12-"), ("debt", "12 kg"), ("born", "45349"), ("born", "20240131")]
    for row, (name, value) in enumerate(unread):
        X.loc[row, name] = value
    found = run(OUT, X)
    assert found[:8].isna().all(axis=None)
    assert_agrees(logistic, X[8:], found.probability[8:], found.prediction[8:], within=1e-9)


def test_the_types_of_postgres_and_its_old_escapes(logistic, loans, in_postgres, assert_agrees):
    logistic.export(loans.X, OUT, table="public.data")
    X = loans.X[:100].astype({"member": bool})
    types = {"member": "boolean", "opened": "timestamptz", "born": "date", "age": "int", "debt": "numeric"}
    before = "SET TIME ZONE 'Asia/Kolkata'; SET standard_conforming_strings = off"
    found = in_postgres(OUT, X.assign(opened=X.opened + "Z"), types=types, before=before)
    assert_agrees(logistic, X, found.probability, found.prediction, within=1e-9)


def test_a_key_is_kept_and_a_table_may_have_any_name(logistic, loans, run, assert_agrees):
    logistic.export(loans.X, OUT, table='"my ""new"".rows"', keep="loan's key")
    found = run(OUT, loans.new.assign(**{"loan's key": loans.new.index}), table='my "new".rows')
    assert list(found["loan's key"]) == list(loans.new.index)
    assert_agrees(logistic, loans.new, found.probability, found.prediction)


def test_a_column_that_the_table_lacks_is_an_error(logistic, loans, in_sqlite):
    logistic.export(loans.X, OUT)
    with pytest.raises(Exception, match="no such column"):
        in_sqlite(OUT, loans.new.drop(columns="shop"))
