"""Tables whose true reasons are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier

import autoimb
from autoimb.fitting.fold_model import FoldModel

pytestmark = pytest.mark.slow

OWN = autoimb.Classifier("own", lambda X, y, rng: HistGradientBoostingClassifier(max_iter=30), matrix="frame")


def with_causes(rows, seed, noise=6):
    """A row is positive for one cause: high heat, low pressure, or being the kind "b"."""
    rng = np.random.default_rng(seed)
    cause = rng.choice(["", "heat °C", "pressure", "kind"], rows, p=[0.85, 0.05, 0.05, 0.05])
    table = {f"noise {i}": rng.normal(size=rows) for i in range(noise)} | {
        "heat °C": rng.normal(60 + 50 * (cause == "heat °C"), 10),
        "pressure": rng.normal(-5 * (cause == "pressure")),
        "kind": np.where(cause == "kind", "b", rng.choice(list("acd"), rows)),
    }
    return pd.DataFrame(table).round(2), (cause != "") * 1, cause


def named(model, X, count=1):
    found = model.predict_frame(X, reasons=count).filter(like="reason_")
    return found.map(lambda text: text.partition("=")[0]).to_numpy()


@pytest.mark.parametrize(
    "given",
    [
        *({"classifiers": (name,)} for name in ("logistic", "gradient_boosting", "extra_trees", "additive")),
        *({"classifiers": (name,)} for name in ("svm", "knn", "kernel_ridge", "discriminant")),
        {"methods": ("easy_ensemble",), "classifiers": ()},
        {"classifiers": ("own",), "plugins": [OWN]},
        {"classifiers": ("logistic", "gradient_boosting", "additive"), "trials": 3},
        {"order_by": np.arange(1200)},
    ],
    ids=lambda given: ",".join(given.get("classifiers") or given.get("methods") or ["in time order"]),
)
def test_the_first_reason_is_the_true_cause_for_any_winner(search, given):
    X, y, _ = with_causes(1200, 0)
    model = search(X, y, **{"methods": ("none",), "trials": 1, "folds": 3} | given).model
    X, y, cause = with_causes(1000, 1)
    assert np.mean(named(model, X)[y == 1, 0] == cause[y == 1]) > 0.93


def test_a_reason_has_the_rows_own_value_and_does_not_depend_on_other_rows(search):
    X, y, _ = with_causes(600, 0)
    model = search(X, y, classifiers=("gradient_boosting",), trials=1).model
    X.loc[0] = [0] * 6 + [131.5, np.nan, "b"]
    found = model.predict_frame(X, reasons=12)
    assert {*found.loc[0, ["reason_1", "reason_2"]]} == {"heat °C=131.5", "kind=b"}
    assert (found.reason_12 == "").all()
    assert (found.odds_factor_12 == 1).all()
    singly = pd.concat(model.predict_frame(X[i : i + 1], reasons=12) for i in range(10))
    pd.testing.assert_frame_equal(singly, found[:10])
    assert list(model.predict_frame(X[:0], reasons=1)) == [
        "prediction",
        "probability",
        "reason_1",
        "odds_factor_1",
    ]


def test_a_linear_models_sizes_are_its_coefficients_times_the_distance_from_ordinary(blobs, search):
    X, y = blobs((2700, 300))
    model = search(X, y, methods=("none",), trials=1).model
    member = model.folds[-1][0]
    slopes = member.classifiers[0].coefficients / member.encoder.spread * model.decision.calibration[0, 0, 0]
    expected = ((X[y == 1] - X[y == 0].mean()) * slopes).max(axis=1).clip(lower=0)
    factors = model.predict_frame(X[y == 1], reasons=1).odds_factor_1
    np.testing.assert_allclose(np.log(factors), expected, atol=0.2)


def with_interaction(rows, seed):
    """The risk is high where `level` is high with the flag, or low without it. `trend` adds to it."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 8)).round(3)).add_prefix("noise ")
    X = X.assign(flag=rng.integers(2, size=rows), level=rng.normal(size=rows), trend=rng.normal(size=rows))
    is_risky = np.where(X.flag, X.level, -X.level) > 1.3
    return X, (rng.logistic(size=rows) < -4.5 + 4.5 * is_risky + X.trend) * 1, is_risky


@pytest.mark.parametrize("given", [{}, {"order_by": np.arange(8000)}], ids=["five folds", "one fold"])
def test_both_columns_of_an_interaction_lead_with_the_odds_that_ordinary_values_would_take_away(
    search, given
):
    X, y, _ = with_interaction(8000, 0)
    model = search(X, y, methods=("none",), classifiers=("gradient_boosting",), trials=1, **given).model
    new, _, is_risky = with_interaction(2000, 1)
    new = new[is_risky]
    names = named(model, new, 2)
    assert np.mean([{*pair} == {"flag", "level"} for pair in names]) > 0.8

    def log_odds(rows):
        return logit(model.by_fold(model.scored(rows).rows)[-1, :, 0])

    said = np.log(model.predict_frame(new, reasons=2).filter(like="odds_factor").to_numpy())
    for column in ("flag", "level"):
        ordinary = X[column][y == 0].quantile(np.linspace(0.025, 0.975, 20), interpolation="nearest")
        without = np.mean([log_odds(new.assign(**{column: value})) for value in ordinary], axis=0)
        rows, ranks = np.nonzero(names == column)
        assert np.median(abs(said[rows, ranks] / (log_odds(new) - without)[rows] - 1)) < 0.2


def test_noise_is_no_reason_and_long_fractions_are_rounded(search):
    X, y, _ = with_causes(3000, 0)
    model = search(X, y, methods=("none",), trials=1).model
    row = X[:1].assign(**{"heat °C": 131.1 + 0.2 + 1e-9, "pressure": 1.0, "kind": "a"})
    row[[f"noise {i}" for i in range(6)]] = 0.3
    found = model.predict_frame(row, reasons=3).filter(like="reason_")
    assert found.iloc[0].tolist() == ["heat °C=131.3", "", ""]


def test_two_columns_that_matter_only_together_are_both_named_among_many(search):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 40)).round(3)).add_prefix("x")
    y = ((X.x7 > 1) & (X.x30 < -0.5)) * 1
    model = search(X[:4000], y[:4000], classifiers=("gradient_boosting",), trials=1, folds=3).model
    assert np.mean([{*pair} == {"x7", "x30"} for pair in named(model, X[4000:][y[4000:] == 1], 2)]) > 0.9


@pytest.mark.parametrize("classifier", ["gradient_boosting", "additive"])
def test_codes_words_hours_and_gaps_are_traced_to_the_users_columns(search, classifier):
    rng = np.random.default_rng(0)
    rows = 5000
    cause = rng.choice(["", "outlet", "remark", "ordered", "came"], rows, p=[0.8, 0.05, 0.05, 0.05, 0.05])
    hours = 24 * rng.integers(300, size=rows) + np.where(cause == "ordered", 3, rng.integers(8, 20, rows))
    ordered = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")

    def words(marked):
        common = rng.choice(["the", "box", "was", "on", "time", "and", "fine", "blue", "big"], (rows, 6))
        return [
            " ".join([*own, "shattered" if bad else "sent"]) for own, bad in zip(common, marked, strict=True)
        ]

    table = {
        "greeting": words(np.zeros(rows)),
        "remark": words(cause == "remark"),
        "outlet": 10 * rng.integers(6, size=rows)
        + np.where(cause == "outlet", 7, rng.integers(7, size=rows)),
        "ordered": ordered,
        "came": ordered.normalize()
        + pd.to_timedelta(np.where(cause == "came", 20, rng.integers(1, 4, rows)), "D"),
    }
    X = pd.DataFrame(table)
    y = (cause != "") * 1
    model = search(X, y, methods=("none",), classifiers=(classifier,), trials=1, folds=3).model
    found = named(model, X[y == 1], 2)
    # A gap belongs to both of its dates.
    right = (found[:, 0] == cause[y == 1]) | ((cause[y == 1] == "came") & (found[:, 1] == "came"))
    assert pd.Series(right).groupby(cause[y == 1]).mean().min() > 0.9


def test_with_many_classes_the_reasons_are_for_the_predicted_one(blobs, search):
    X, y = blobs((600, 80, 80), shift=4)
    model = search(X, y, trials=1).model
    said = model.predict(X)
    assert np.mean(named(model, X)[said > 0, 0] == np.array(["", "x0", "x1"])[said[said > 0]]) > 0.95


@pytest.mark.parametrize("given", [{}, {"order_by": np.arange(600)}], ids=["five folds", "one fold"])
def test_the_rows_put_to_a_classifier_stay_under_ten_times_those_of_predict(search, monkeypatch, given):
    X, y, _ = with_causes(600, 0, noise=200)
    model = search(X, y, trials=1, **given).model
    X = with_causes(10_000, 1, noise=200)[0]
    sizes = []
    plain = FoldModel.matrix_scores
    monkeypatch.setattr(FoldModel, "matrix_scores", lambda self, X: sizes.append(len(X)) or plain(self, X))
    model.predict_frame(X)
    alone = sum(sizes)
    model.predict_frame(X, reasons=3)
    assert sum(sizes) - alone < 10 * alone


def test_the_report_shows_how_the_risk_moves_and_names_no_identifier(search):
    rng = np.random.default_rng(0)
    X, y, _ = with_causes(3000, 0)
    customer = rng.integers(80, size=3000)
    X["customer_id"] = [f"C{n:03}" for n in customer]
    y = y | ((customer < 8) & (rng.random(3000) < 0.6))
    result = search(X, y, trials=1, out="run", categorical=["customer_id"]).result
    effects = {each["column"]: each["steps"] for each in result["diagnostics"]["effects"]}
    assert {step["values"]: step["observed"] for step in effects["kind"]} == pytest.approx(
        pd.Series(y).groupby(X.kind).mean().to_dict()
    )
    assert effects["heat °C"][-1]["predicted"] > 0.6 > 0.25 > effects["heat °C"][0]["predicted"]
    assert effects["pressure"][0]["observed"] > 0.6 > 0.25 > effects["pressure"][-1]["observed"]
    assert effects["customer_id"][-1]["values"] == "riskiest values"
    assert "C00" not in str(result)
