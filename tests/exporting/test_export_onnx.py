"""ONNX files against `predict`, on rows that the training table did not have."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

import autoimb
from autoimb.blocks.built_in import autoimb_features
from autoimb.exporting.blocks import BLOCKS
from autoimb.exporting.onnx_scorers import ONNX_SCORERS, _before_rounding
from autoimb.features.encoder import Encoder
from autoimb.fitting.fold_model import FoldModel
from autoimb.plugin.kinds import SCORERS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The file holds", "ignore:The export reads"),
]
FIXTURES = Path(__file__).parent.parent / "fixtures"
OUT = Path("model.onnx")


@pytest.fixture
def check(in_onnx, assert_agrees):
    def exported_and_compared(model, X, new):
        model.export(X, OUT)
        onnx.checker.check_model(OUT, full_check=True)
        assert_agrees(model, new, *in_onnx(OUT, new))

    return exported_and_compared


def test_every_built_in_part_has_a_converter():
    assert {kind.__name__ for kind in ONNX_SCORERS} == set(SCORERS)
    assert {block.name for block in autoimb_features() if type(block) not in BLOCKS} == {"words", "history"}


def test_the_table_uses_every_block(logistic):
    assert {type(block) for block in logistic.blocks} == set(BLOCKS)
    codes = [code.variables for block in logistic.blocks for code in getattr(block, "codes", ())]
    assert [("article",)] in codes
    assert [("opened", "weekday")] in codes


@pytest.mark.parametrize(
    ("method", "classifier"),
    [
        *(("none", name) for name in ["logistic", "discriminant", "svm", "kernel_ridge", "random_forest"]),
        *(("none", name) for name in ["extra_trees", "gradient_boosting", "additive", "knn", "tree"]),
        ("none", "scorecard"),
        ("easy_ensemble", "logistic"),
        ("balanced_bagging", "tree"),
        ("self_paced", "logistic"),
    ],
)
def test_each_classifier(fit, loans, check, method, classifier):
    check(fit(loans.X, loans.y, methods=(method,), classifiers=(classifier,)), loans.X, loans.new)


def test_a_blend_with_quantile_scaling_signs_and_anchors(fit, loans, logistic, check):
    """Put together here, since a search need not pick any of these."""
    forest = fit(loans.X, loans.y, classifiers=("extra_trees",))
    rows = logistic.schema.rows(logistic.schema.table(loans.X))

    def warped(member: FoldModel):
        encoder = Encoder.fit(member.features.transform(rows), scaling="quantile")
        return replace(member, encoder=encoder, signs=[-1], anchors=np.array([[0.3], [-2.0]]))

    folds = [[a, b, warped(a), warped(b)] for (a,), (b,) in zip(logistic.folds, forest.folds, strict=True)]
    calibration = np.vstack([logistic.decision.calibration, forest.decision.calibration] * 2)
    decision = replace(logistic.decision, calibration=calibration, weights=np.array([0.4, 0.3, 0.2, 0.1]))
    check(replace(logistic, folds=folds, decision=decision), loans.X, loans.new)


def test_three_classes(fit, loans, check):
    X, y = loans.make(600, seed=3, classes=3)
    check(fit(X, np.array(["low", "it's usual", "high"])[y], classifiers=("tree",)), X, loans.new)


def test_the_cost_rule(fit, loans, check, in_onnx):
    model = fit(loans.X, loans.y == 1, miss_cost="debt", alarm_cost=500.0)
    check(model, loans.X, loans.new[loans.new.debt >= 0])
    with pytest.raises(Exception, match="an amount is missing or negative"):
        in_onnx(OUT, loans.new)


def test_constraints(fit, loans, check):
    check(fit(loans.X, loans.y, increasing=["debt", "member"], decreasing=["income"]), loans.X, loans.new)


def test_time_order(fit, loans, check):
    check(fit(loans.X, loans.y, order_by="opened", no_history=True), loans.X, loans.new)


def test_a_date_that_a_fold_never_saw(logistic, loans, check):
    (member,), *others = logistic.folds
    names = [output.name for output in member.features.outputs if output.kind == "number"]
    limits = np.where(np.array(names) == "born", np.nan, member.features.limits)
    blind = replace(member, features=replace(member.features, limits=limits))
    check(replace(logistic, folds=[[blind], *others]), loans.X, loans.new)


@pytest.mark.parametrize("classifier", ["logistic", "tree"])
def test_a_matrix_without_columns(fit, loans, check, classifier):
    """The shops are too many for a column each."""
    model = fit(loans.X[["shop"]], loans.y, classifiers=(classifier,), no_features=("codes",))
    assert not model.folds[0][0].encoder.width
    check(model, loans.X, loans.new)


def test_neighbours_that_tie(fit, check):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(list("pqrstu"), 700) for name in "abc"})
    X = X.assign(n=rng.integers(4, size=700), m=rng.integers(3, size=700))
    y = rng.random(700) < 0.1 + 0.4 * (X.a == "p")
    check(fit(X[:500], y[:500], classifiers=("knn",)), X[:500], X[500:])


def test_a_forests_threshold_splits_doubles_as_it_splits_their_roundings():
    singles = np.random.default_rng(0).normal(size=500).astype(np.float32).astype(float)
    thresholds = np.r_[singles, singles * (1 + 1e-9), singles * (1 - 1e-9), 0]
    moved = _before_rounding(thresholds)
    assert (moved.astype(np.float32) <= thresholds).all()
    assert (np.nextafter(moved, np.inf).astype(np.float32) > thresholds).all()


@pytest.mark.parametrize("date", ["31/01/2024", "2023-02-29", "2024-13-01", "2024-01-31 25:00"])
def test_an_unreadable_date_is_an_error(logistic, loans, in_onnx, date):
    logistic.export(loans.X, OUT)
    with pytest.raises(Exception, match="a date "):
        in_onnx(OUT, loans.X[:3].assign(opened=date))


def test_a_column_named_like_an_output(fit, blobs, in_onnx, assert_agrees):
    X, y = blobs()
    X.columns = ["probability", "_0", "_1.0", "prediction"]
    model = fit(X, y)
    inputs = model.export(X, OUT).inputs
    assert inputs == ["input_probability", "_0", "_1.0", "input_prediction"]
    assert_agrees(model, X, *in_onnx(OUT, X.set_axis(inputs, axis=1)))


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_models_of_earlier_formats(number, in_onnx, assert_agrees):
    shutil.unpack_archive(FIXTURES / f"format-{number}-runs.zip")
    runs = {path.name.removesuffix(".predicted.csv") for path in Path().glob("*.predicted.csv")}
    foreign = {"plugin", "wrapped", "knn"} if number == 1 else {"plugin", "wrapped"}
    for run in sorted(runs - foreign):
        X = pd.read_csv("three.csv" if run == "three" else "two.csv", keep_default_na=False)
        model = autoimb.load(run)
        model.export(X, OUT)
        days = pd.to_datetime(X.day, dayfirst=True) + pd.Timedelta(days=40)
        new = X.assign(day=days.astype(str), age=pd.to_numeric(X.age), shop=X.shop.replace("S1", "new"))
        assert_agrees(model, new, *in_onnx(OUT, new))
