"""A card, added up by hand from raw cells, is the model."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import autoimb
from autoimb import AutoImbClassifier, InputError, StrategyClassifier
from autoimb.methods.binning import merged, roundest
from autoimb.model.as_card import card_of


def applicants(n=2500, seed=0):
    """With the true probabilities."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, n)
    income = rng.lognormal(8, 0.5, n).round(2)
    job = rng.choice(["clerk", "chef's aide", "part", "", "pilot"], n, p=[0.4, 0.3, 0.2, 0.099, 0.001])
    at = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(700 * 24, size=n), "h")
    hidden = rng.random(n) < 0.1
    risk = np.abs(age - 50) / 12 - np.log(income / 3000) * ~hidden + hidden + (job == "part") - (job == "")
    p = expit(risk + (at.day_of_week > 4) + (at.year == 2023) - 4.5)
    cells = {"age": age, "income": np.where(hidden, -999, income), "job": job, "at": at}
    return pd.DataFrame(cells | {"noise": rng.normal(size=n)}), (rng.random(n) < p).astype(int), p


def odd_rows(card):
    """With gaps, unseen and huge values, and values on the cuts."""
    X, _, _ = applicants(300, seed=1)
    X = X.astype({"age": float})
    X.loc[:20, "job"] = "astronaut"
    X.loc[10:30, "age"] = np.nan
    X.loc[25:40, "at"] = pd.NaT
    X.loc[41:44, "income"] = [99_999, -9999, 1e200, np.nan]
    X.loc[45:46, "at"] = pd.to_datetime(["1900-01-01", "2099-12-31"])
    for each in card["characteristics"]:
        if each["kind"] == "number" and not each["part"]:
            cuts = [own["up_to"] for own in each["bins"] if own["up_to"] is not None]
            X.loc[100 : 99 + len(cuts), each["column"]] = cuts
    return X


def totals(card, X):
    """From the card as JSON has it."""

    def value_of(each, cell):
        if not isinstance(cell, pd.Timestamp):
            return cell
        days = (cell - pd.Timestamp(0)) / pd.Timedelta(days=1)
        parts = {
            "month": cell.month,
            "day of month": cell.day,
            "weekday": cell.day_of_week,
            "time of day": cell.hour,
        }
        return parts.get(each["part"], days)

    def points(each, value):
        *listed, last = each["bins"]
        if each["kind"] == "category":
            return next((own for own in listed if value in own["values"]), last)["points"]
        if pd.isna(value) or value in last["sentinels"]:
            return last["points"]
        (found,) = [
            own
            for own in listed
            if (own["above"] is None or value > own["above"])
            and (own["up_to"] is None or value <= own["up_to"])
        ]
        return found["points"]

    by_column = [
        [points(each, value_of(each, cell)) for cell in X[each["column"]]] for each in card["characteristics"]
    ]
    return np.sum(by_column, axis=0)


def assert_is_the_model(card, model):
    X = odd_rows(card)
    total = totals(card, X)
    answers = model.predict_frame(X)
    assert total.dtype.kind == "i"
    assert answers["probability"].to_numpy() == pytest.approx(
        expit(card["intercept"] + card["slope"] * total)
    )
    assert answers["prediction"].astype(int).tolist() == (total >= card["cutoff"]).tolist()


def printed_by(ran):
    assert ran.exit_code == 0, ran.output
    return ran.output


@pytest.mark.parametrize("method", ["none", "smote", "class_weight"])
@pytest.mark.parametrize("swapped", [False, True])
def test_one_fit_is_its_card(method, swapped):
    X, y, _ = applicants()
    model = StrategyClassifier(method, "scorecard", positive=1).fit(X, 1 - y if swapped else y).model_
    assert_is_the_model(asdict(card_of(model)), model)


def test_a_small_card_comes_close_to_an_additive_truth():
    X, y, _ = applicants()
    model = StrategyClassifier("none", "scorecard", None, {"bins": 5, "columns": 5}).fit(X, y)
    card = card_of(model.model_)
    assert {each.name for each in card.characteristics} == {"age", "income", "job", "at", "weekday of at"}
    assert max(len(each.bins) for each in card.characteristics) <= 6
    X_new, y_new, p = applicants(5000, seed=2)
    assert roc_auc_score(y_new, model.predict_proba(X_new)[:, 1]) > roc_auc_score(y_new, p) - 0.025


def test_a_threshold_on_a_rows_own_probability_flags_its_total():
    X, y, _ = applicants()
    model = StrategyClassifier("none", "scorecard").fit(X, y).model_
    total = totals(asdict(card_of(model)), X.head(40))
    cutoffs = [card_of(model.with_threshold(p)).cutoff for p in model.predict_proba(X.head(40))[:, 1]]
    assert cutoffs == total.tolist()


def test_other_models_have_no_card():
    X, y, _ = applicants(400)
    assert card_of(StrategyClassifier().fit(X, y).model_) is None
    assert card_of(StrategyClassifier("none", "scorecard").fit(X, y + (X["age"] > 60)).model_) is None


def test_a_card_takes_no_history():
    X, y, _ = applicants(400)
    with pytest.raises(InputError, match="scorecard rules it out"):
        AutoImbClassifier(classifiers=["scorecard"], entity=["job"]).fit(X, y, order_by="at")


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(3, 4, 3), (13, 27, 20), (-0.5, 0.3, 0), (0.07, 0.08, 0.07), (0.1234, 0.131, 0.13), (-1e308, 1e308, 0)],
)
def test_a_cut_is_the_roundest_number_in_its_range(low, high, expected):
    assert roundest(low, high) == expected


def test_the_bins_that_differ_least_are_joined():
    heights = np.array([0, 0.1, 2, 2.1, 0])
    assert merged(heights, np.ones(5), most=3, min_gain=0).tolist() == [0, 0, 1, 1, 2]
    assert merged(heights, np.ones(5), most=5, min_gain=99).tolist() == [0] * 5


@pytest.mark.slow
@pytest.mark.parametrize("order", [["--no-order"], ["--order-by", "at"]])
def test_a_run_saves_one_card_whose_cutoff_follows_the_threshold(cli, tmp_path, order):
    X, y, _ = applicants()
    table = tmp_path / "applicants.csv"
    X.assign(label=y).to_csv(table, index=False)
    quiet = ["--jobs", 0, "--no-tracking"]

    def checked_card(run):
        card = json.loads((run / "result.json").read_text())["card"]
        model = autoimb.load(run)
        assert card == asdict(card_of(model))
        assert_is_the_model(card, model)
        return card

    run = tmp_path / "run"
    printed = printed_by(
        cli("tune", table, "--classifiers", "scorecard", "--trials", 3, "--out", run, *order, *quiet)
    )
    assert "Saved one scorecard of" in printed
    cutoff = checked_card(run)["cutoff"]
    printed_by(cli("threshold", run, "--metric", "recall-at-precision:0.6", "--save"))
    assert checked_card(run)["cutoff"] > cutoff
    printed_by(cli("refit", run, table, "--out", tmp_path / "refit", *quiet))
    checked_card(tmp_path / "refit")
