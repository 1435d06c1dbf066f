"""What a run on a log claims, against what its model does on the rows that come next."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

import autoimb

pytestmark = pytest.mark.slow

START = pd.Timestamp("2024-01-01")
BOOSTED = {"methods": ("none",), "classifiers": ("logistic", "gradient_boosting"), "trials": 2}
QUICK = ("--trials", 2, "--jobs", 0, "--no-tracking")


def dated(X, day):
    return X.assign(at=START + pd.to_timedelta(np.round(day * 86_400), "s"))


def bursts(seed, first, days):
    """500 cards pay at random, and every other day one of them has four frauds."""
    rng = np.random.default_rng(seed)
    y = np.repeat([0, 1], [30 * days, 2 * days])
    card = np.r_[rng.integers(500, size=30 * days), rng.integers(500, size=days // 2).repeat(4)]
    day = np.r_[rng.integers(days, size=30 * days), rng.integers(days, size=days // 2).repeat(4)]
    X = pd.DataFrame({"card": [f"C{n}" for n in card], "x": rng.normal(1.2 * y)})
    return dated(X, first + day + rng.random(len(y))), y


def outbreaks(seed, first, days):
    rng = np.random.default_rng(seed)
    day = rng.uniform(0, days, 30 * days)
    y = (rng.random(len(day)) < np.where(rng.random(days) < 1 / 12, 0.6, 0.02)[day.astype(int)]).astype(int)
    return dated(pd.DataFrame({"x": rng.normal(1.2 * y)}), first + day), y


def steady(seed, first, days):
    rng = np.random.default_rng(seed)
    y = (rng.random(30 * days) < 0.07).astype(int)
    return dated(
        pd.DataFrame({"x": rng.normal(1.2 * y), "z": rng.normal(size=len(y))}),
        first + rng.uniform(0, days, len(y)),
    ), y


def following(period, first=120):
    """Many draws of the next 40 days. The first level of the index numbers them."""
    drawn = [period(seed, first, 40) for seed in range(100, 130)]
    X = pd.concat([X for X, _ in drawn], keys=range(len(drawn)))
    return X, np.concatenate([y for _, y in drawn])


def flags_by_draw(model, X):
    """Each draw is a future of its own. In one table, they would be each other's history."""
    return np.concatenate([model.predict(draw) for _, draw in X.groupby(level=0)])


@pytest.mark.parametrize("period", [bursts, outbreaks])
def test_without_options_the_claim_holds_on_the_next_period(search, period):
    runs = [search(*period(seed, 0, 120), **BOOSTED) for seed in range(4)]
    claims = [run.result["estimate"]["g_mean"] for run in runs]
    later, y = following(period)
    truths = [recall_score(y, flags_by_draw(run.model, later), average=None).prod() ** 0.5 for run in runs]
    assert [run.result["validation"]["kind"] for run in runs] == ["forward"] * 4
    assert all(claim["low"] < truth < claim["high"] for claim, truth in zip(claims, truths, strict=True))
    assert np.mean([claim["value"] for claim in claims]) == pytest.approx(np.mean(truths), abs=0.04)
    # x alone gives 0.726.
    assert np.mean(truths) > 0.68


def test_the_summary_says_what_the_estimate_is_for_and_no_order_overrules_it(cli):
    X, y = bursts(0, 0, 120)
    X.assign(label=y).to_csv("t.csv", index=False)
    summary = cli("tune", "t.csv", *QUICK, "--out", "found").stdout
    result = json.loads(Path("found/result.json").read_text())
    scope = result["validation"]["scope"]
    assert scope in summary
    assert all(
        words in scope for words in ("later rows", "'at'", "--no-order", "--order-by", "--group", "gap of")
    )
    assert 0.5 < result["validation"]["label_delay"] < 2
    assert 20 < result["validation"]["ahead"] < 45
    assert "As the model grows older" in Path("found/report.html").read_text()

    cli("tune", "t.csv", *QUICK, "--no-order", "--out", "random")
    cli("tune", "t.csv", "--trials", 3, "--jobs", 0, "--no-tracking", "--out", "random", "--resume")
    cli("refit", "random", "t.csv", "--jobs", 0, "--no-tracking", "--out", "again")
    for run in ("random", "again"):
        assert autoimb.load(run).result.validation.kind == "random"
    assert "--no-order" in autoimb.load("random").result.command


def test_a_refit_and_its_rebuild_keep_the_delay(cli):
    X, y = bursts(0, 0, 120)
    X.assign(label=y).to_csv("t.csv", index=False)
    assert (
        "with labels known after 12 hours"
        in cli("tune", "t.csv", *QUICK, "--label-delay", "12h", "--out", "run").stdout
    )
    cli("refit", "run", "t.csv", "--jobs", 0, "--no-tracking", "--out", "again")
    assert cli("rebuild", "again", "t.csv", "--jobs", 0).exit_code == 0
    scheme = autoimb.load("again").result.validation
    assert scheme.label_delay == 0.5
    assert scheme.label_delay_given


def test_the_delay_keeps_a_fading_signal_out_of_the_claim(search):
    """A shop is risky for 30 days at a time, which labels that are 30 days late cannot show."""
    rng = np.random.default_rng(0)
    shop = rng.integers(60, size=12_000)
    day = rng.uniform(0, 150, 12_000)
    risky = rng.random((60, 7)) < 0.15
    y = rng.random(12_000) < np.where(risky[shop, ((day + shop / 2) // 30).astype(int)], 0.7, 0.01)
    X = dated(pd.DataFrame({"shop": [f"S{n}" for n in shop]}), day)
    late = search(X, y, label_delay="30d", **BOOSTED).result
    assert late["estimate"]["roc_auc"]["value"] < 0.58


@pytest.mark.parametrize("classifier", ["logistic", "discriminant", "kernel_ridge"])
def test_what_rises_with_time_is_not_extrapolated(search, measured, classifier):
    """Machines enter service in turn. Their step less 20 times their number is their age."""

    def machines(first, count):
        rng = np.random.default_rng(first)
        life = rng.integers(60, 120, count)
        unit = np.repeat(first + np.arange(count), life)
        age = np.concatenate([np.arange(n) for n in life])
        left = np.repeat(life, life) - age
        wear = np.exp(-left / 25) + rng.normal(0, 0.08, len(left))
        return pd.DataFrame({"step": age + 20 * unit, "unit": unit, "wear": wear}), (left < 15).astype(int)

    X, y = machines(0, 45)
    past = X["step"] < 900
    run = search(X[past], y[past], order_by="step", methods=("none",), classifiers=(classifier,), trials=1)
    assert measured(run.model, *machines(45, 60))["g_mean"] > 0.9
    assert run.result["uses"]["step"] == "not used, since it only follows the time"


def test_a_campaign_that_has_only_begun_does_not_shift_all_later_rows(search):
    def campaigns(seed, first, days):
        X, y = steady(seed, first, days)
        day = (X["at"] - START).dt.days
        # Its very first day was a bad one.
        y = np.where(day == 119, np.arange(len(y)) % 2, y)
        return X.assign(campaign=[f"wave {n}" for n in (day + 1) // 30]), y

    run = search(*campaigns(0, 0, 120), order_by="at", methods=("none",), trials=1)
    flagged = run.model.predict(campaigns(1, 120, 28)[0]).mean()
    assert flagged == pytest.approx(run.result["estimate"]["flagged"]["value"], abs=0.08)
    assert run.result["uses"]["campaign"] == "not used, since it only follows the time"


def test_good_history_columns_are_not_made_worse(search):
    """A card's episodes come and go. A column made by hand shows them, and its value repeats within each."""
    rng = np.random.default_rng(0)
    card = rng.integers(200, size=16_000)
    day = np.sort(rng.uniform(0, 160, 16_000))
    level = rng.normal(size=(200, 33)).round(6)[card, ((day + card % 5) // 5).astype(int)]
    hit = rng.random((200, 33))[card, ((day + card % 5) // 5).astype(int)]
    y = (hit < 1 / (1 + np.exp(5 - 2.5 * level))).astype(int)
    X = dated(pd.DataFrame({"card": [f"C{n}" for n in card], "recent": level}), day)
    past = day < 120
    run = search(X[past], y[past], order_by="at", **BOOSTED)
    found = average_precision_score(y[~past], run.model.predict_proba(X[~past])[:, 1])
    assert run.result["uses"]["recent"] in ("number", "number (history)")
    assert found > average_precision_score(y[~past], level[~past]) - 0.02


def test_a_cap_on_flags_holds_for_later_rows_of_other_cards(search):
    X, y = bursts(0, 0, 240)
    run = search(X, y, group="card", order_by="at", metric="recall-at-flagged:0.02", **BOOSTED)
    assert min(run.result["validation"]["train_rows"]) > 0.4 * len(y)
    assert flags_by_draw(run.model, following(bursts, 240)[0]).mean() == pytest.approx(0.02, abs=0.006)


@pytest.mark.parametrize("given", [{}, {"order_by": "at"}])
def test_a_date_that_is_noise_does_not_move_the_threshold(search, given):
    options = {"methods": ("none",), "classifiers": ("gradient_boosting",), "trials": 1}
    runs = [search(*steady(s, 0, 120), metric="recall-at-flagged:0.05", **options, **given) for s in range(8)]
    shares = [run.model.predict(following(steady)[0]).mean() for run in runs]
    # The validation rows alone leave the share open by about 0.005.
    assert np.mean(shares) == pytest.approx(0.05, abs=0.007)
    assert 0.03 < min(shares) < max(shares) < 0.07


def test_a_threshold_outlasts_a_change_in_the_share_of_positives(search, measured):
    def rising(seed, first, days):
        rng = np.random.default_rng(seed)
        day = first + rng.uniform(0, days, 100 * days)
        y = (rng.random(len(day)) < np.where(day < 95, 0.02, 0.3)).astype(int)
        return dated(pd.DataFrame({"x": rng.normal(2 * y)}), day), y

    run = search(*rising(0, 0, 120), order_by="at", **BOOSTED)
    found = measured(run.model, *rising(1, 120, 40))
    assert found["specificity"] == pytest.approx(run.result["estimate"]["specificity"]["value"], abs=0.05)


def test_an_end_whose_labels_are_still_to_come_is_not_learnt_from(search, measured):
    def reported(seed, days):
        X, y = steady(seed, 0, days)
        age = (X["at"].max() - X["at"]).dt.days
        return X, y * (age > np.random.default_rng(seed + 50).uniform(5, 45, len(y)))

    run = search(*reported(0, 200), out="run", **BOOSTED)
    later, truth = following(steady, 250)
    refitted = autoimb.load("run").refit(*reported(1, 250), n_jobs=0)
    for model, result in ((run.model, autoimb.load("run").result), (refitted, refitted.result)):
        assert 30 * 30 < result.data.left_out["labels still to come"] < 30 * 90
        assert model.predict_proba(later)[:, 1].mean() == pytest.approx(0.07, rel=0.2)
        recall = result.estimate["sensitivity"].value
        assert measured(model, later, truth)["sensitivity"] == pytest.approx(recall, abs=0.08)


def test_where_the_rule_moves_old_rows_are_forgotten_and_the_score_falls_with_age(search):
    def turning(seed, first, days):
        rng = np.random.default_rng(seed)
        day = first + rng.uniform(0, days, 60 * days)
        y = (rng.random(len(day)) < 0.1).astype(int)
        shift = 2 * y * np.array([np.cos(day / 50), np.sin(day / 50)])
        return dated(pd.DataFrame(rng.normal(shift).T, columns=["a", "b"]), day), y

    X, y = turning(0, 0, 120)
    later, truth = turning(1, 120, 40)
    run = search(X, y, trials=1)
    unordered = search(X, y, trials=1, no_order=True)
    areas = [
        roc_auc_score(truth, each.model.predict_proba(later.assign(at=X["at"].median()))[:, 1])
        for each in (run, unordered)
    ]
    assert areas[0] > areas[1] + 0.15
    ages = [age["estimate"]["roc_auc"] for age in run.result["validation"]["ages"]]
    assert ages[0] > ages[-1] + 0.03


def test_periods_that_differ_widen_the_interval(search):
    def table(wobble):
        rng = np.random.default_rng(0)
        day = rng.uniform(0, 240, 20_000)
        y = (rng.random(len(day)) < 0.1).astype(int)
        apart = 1.2 + wobble * rng.choice([-1, 1], 24)[(day // 10).astype(int)]
        return dated(pd.DataFrame({"x": rng.normal(apart * y)}), day), y

    even, uneven = (
        search(*table(w), order_by="at", trials=1).result["estimate"]["roc_auc"] for w in (0, 0.9)
    )
    assert uneven["high"] - uneven["low"] > 3 * (even["high"] - even["low"])


def test_entities_that_keep_arriving_are_no_drift(search):
    def stays(first, count):
        rng = np.random.default_rng(first)
        patient = np.repeat(first + np.arange(count), 10)
        y = (rng.random(len(patient)) < 0.1).astype(int)
        X = pd.DataFrame({"patient": [f"P{n}" for n in patient], "x": rng.normal(y)})
        return X.assign(step=patient + np.tile(np.arange(10), count)), y

    search(*stays(0, 300), order_by="step", out="run", trials=1)
    assert autoimb.load("run").drift(stays(300, 100)[0]) == []


def test_compare_follows_a_time_that_it_finds(cli):
    X, y = bursts(0, 0, 120)
    X.assign(label=y).to_csv("t.csv", index=False)
    common = ("compare", "t.csv", "--methods", "class_weight", "--repeats", 1, "--jobs", 1, "--no-tracking")
    assert "validated forward in 'at'" in cli(*common, "-o", "found").stderr
    cli(*common, "--no-order", "-o", "random")
    found, random = (pd.read_csv(f"{out}/comparison.csv")["g_mean"].max() for out in ("found", "random"))
    assert found < 0.8 < random
