"""--miss-cost and --alarm-cost"""

import io
import json

import numpy as np
import pandas as pd
import pytest

import autoimb

COSTS = ["--miss-cost", "amount", "--alarm-cost", 20]
QUICK = ["--trials", 3, "--jobs", 0, "--no-tracking", "--methods", "none,smote", "--classifiers", "logistic"]


@pytest.fixture(scope="module")
def payments(blobs):
    def make(rows, seed):
        X, y = blobs((rows * 19 // 20, rows // 20), seed=seed)
        return X.assign(label=y, amount=np.random.default_rng(seed).lognormal(5, 1, rows).round(2))

    return make


@pytest.fixture(scope="module")
def run(payments, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("money")
    payments(6000, 0).to_csv(folder / "train.csv", index=False)
    done = cli("tune", folder / "train.csv", *COSTS, *QUICK, "--out", folder / "run")
    return folder / "run", done.stdout


def saved(rows, flagged):
    return (flagged * (rows.label * rows.amount - 20)).mean()


@pytest.mark.slow
def test_it_flags_by_expected_loss_and_saves_what_it_said_and_more_than_any_one_threshold(run, payments):
    model = autoimb.load(run[0])
    new = payments(100_000, 1)
    said = model.predict_frame(new)
    expected = model.estimate["money_saved"]
    np.testing.assert_array_equal(said.prediction, said.probability * new.amount > 20)
    np.testing.assert_allclose(said.expected_loss, said.probability * new.amount)
    assert expected["low"] < saved(new, said.prediction) < expected["high"]
    assert saved(new, said.prediction) > 1.05 * max(
        saved(new, said.probability > p) for p in np.linspace(0, 0.5, 26)
    )
    assert f"save {1000 * expected['value']:,.0f} per 1,000 rows" in run[1]
    assert model.threshold is None
    np.testing.assert_array_equal(model.predict(new, threshold=0.5), said.probability >= 0.5)


def test_evaluate_counts_the_money_and_top_ranks_by_it(run, payments, cli):
    new = payments(2000, 1)
    new.to_csv("new.csv", index=False)
    found = json.loads(cli("evaluate", run[0], "new.csv", "--json", "--no-tracking").stdout)["measured"]
    said = autoimb.load(run[0]).predict_frame(new)
    at_stake = (new.label * new.amount).mean()
    money = saved(new, said.prediction)
    assert found["money_saved"]["value"] == pytest.approx(money)
    assert found["cost"]["value"] == pytest.approx(at_stake - money)
    assert found["savings"]["value"] == pytest.approx(money / at_stake)
    top = pd.read_csv(io.StringIO(cli("predict", run[0], "new.csv", "--top", 5).stdout))
    assert top.expected_loss.tolist() == pytest.approx(said.expected_loss.nlargest(5).tolist())


def test_another_operating_point_and_a_refit_are_still_counted_in_money(run, payments):
    model = autoimb.load(run[0])
    moved = model.choose_threshold("recall-at-flagged:0.01")
    again = model.refit(payments(2000, 2), n_jobs=0)
    assert 0 < moved.estimate["money_saved"]["value"] < model.estimate["money_saved"]["value"]
    assert again.threshold is None
    assert again.estimate["money_saved"]["value"] > 0


def test_an_amount_that_is_no_feature_is_still_needed_and_checked(payments):
    X = payments(600, 0)
    model = autoimb.AutoImbClassifier(
        n_trials=1, n_jobs=0, miss_cost="amount", alarm_cost=20, drop=["amount"]
    )
    model.fit(X, X.pop("label"))
    assert model.predict(X.assign(amount=0)).sum() == 0
    assert model.predict(X.assign(amount=1e12)).all()
    for rows, message in [
        (X.drop(columns="amount"), "needs the column"),
        (X.assign(amount=None), "0 or more"),
    ]:
        with pytest.raises(autoimb.InputError, match=message):
            model.predict(rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (COSTS[:2], "go together"),
        ([*COSTS[2:], "--target", "label"], "go together"),
        ([*COSTS[:3], 0], "above 0"),
        ([*COSTS[:3], "nan"], "above 0"),
        ([*COSTS, "--metric", "mcc"], "leave out --metric"),
        (["--miss-cost", "x0", *COSTS[2:], "--target", "label"], "0 or more"),
        (["--miss-cost", "label", *COSTS[2:], "--target", "label"], "one role"),
    ],
)
def test_a_wrong_call_is_a_plain_error(cli, run, options, message):
    done = cli("tune", run[0].parent / "train.csv", *options, "--no-tracking")
    assert done.exit_code == 2, done.stderr
    assert message in done.stderr, done.stderr
