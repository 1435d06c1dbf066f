"""A model serves the entities that it knows and those that it does not, and says what it will do on each."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.relations.entities import settles

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parent.parent / "fixtures" / "entities"
MEMORISING = {"methods": ("none",), "classifiers": ("logistic", "knn", "extra_trees"), "trials": 3}


def customers(first, count, rows, seed=0):
    """Each customer's rows are alike. One in eight is risky, as x0 hints, and then 65% are positive."""
    own = np.random.default_rng(first)
    rng = np.random.default_rng([first, seed])
    risky = own.random(count) < 1 / 8
    traits = own.normal(size=(count, 4)) + np.outer(risky, [1.3, 0, 0, 0])
    who = rng.permutation(np.repeat(np.arange(count), rows))
    X = pd.DataFrame((traits[who] + rng.normal(0, 0.05, (len(who), 4))).round(3)).add_prefix("x")
    return X.assign(who=first + who), (rng.random(len(who)) < 0.65 * risky[who]).astype(int)


@pytest.mark.parametrize("spelt", [lambda n: f"K{n}", lambda n: n * 37 % 10_007], ids=["text", "number"])
def test_both_figures_describe_the_saved_model(search, measured, spelt):
    def table(*args):
        X, y = customers(*args)
        return X.assign(who=X["who"].map(spelt)), y

    search(*table(0, 400, 8), out="run", **MEMORISING)
    model = autoimb.load("run")
    known = model.result.estimate["g_mean"]
    unseen = model.result.unseen["who"]["g_mean"]
    new, truth = table(400, 8000, 1)
    assert measured(model, *table(0, 400, 20, 1))["g_mean"] == pytest.approx(known.value, abs=0.03)
    assert known.value > 0.9
    assert unseen.low < measured(model, new, truth)["g_mean"] < unseen.high
    # x0 alone gives 0.73.
    assert measured(model, new, truth)["g_mean"] > 0.66
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.025)


def test_one_threshold_decides_for_all_rows_whatever_stands_beside_them(search):
    search(*customers(0, 400, 8), out="run", categorical=["who"], **MEMORISING)
    known = customers(0, 400, 1, 1)[0]
    new = customers(400, 400, 1)[0]
    mixed = pd.concat([known, new], ignore_index=True)
    for model in (autoimb.load("run"), autoimb.load("run").choose_threshold("recall-at-flagged:0.1")):
        said = model.predict_frame(mixed, reasons=1)
        assert (said["prediction"] == (said["probability"] >= model.threshold)).all()
        apart = np.vstack([model.predict_proba(known), model.predict_proba(new)])
        np.testing.assert_allclose(said["probability"], apart[:, 1])
        flagged = model.result.unseen["who"]["flagged"]
        assert flagged.low <= said["prediction"][400:].mean() <= flagged.high
        assert not said["reason_1"][400:].str.startswith("who=").any()
        assert pickle.loads(pickle.dumps(model)).predict_frame(mixed, reasons=1).equals(said)


def test_a_refit_keeps_serving_new_customers(search, measured):
    search(*customers(0, 400, 8), out="run", categorical=["who"], **MEMORISING)
    model = autoimb.load("run").refit(*customers(1000, 500, 8), n_jobs=0)
    assert measured(model, *customers(2000, 8000, 1))["g_mean"] > 0.66


@pytest.mark.parametrize("how", ["dropped", "absent"])
def test_without_the_id_the_claim_is_for_new_customers(search, measured, how):
    X, y = customers(0, 400, 8)
    given = (X, {"drop": ["who"]}) if how == "dropped" else (X.drop(columns="who"), {})
    run = search(given[0], y, **given[1], **MEMORISING)
    claim = run.result["estimate"]["g_mean"]
    truth = measured(run.model, *customers(400, 8000, 1))["g_mean"]
    assert run.result["validation"]["kind"] == "grouped"
    assert claim["low"] < truth < claim["high"] < 0.9
    assert truth > 0.66


def test_an_error_code_that_decides_the_label_is_learnt(search, measured):
    def faults(seed):
        rng = np.random.default_rng(seed)
        code = rng.integers(80, size=3000)
        y = (code % 8 == 0) ^ (rng.random(3000) < 0.005)
        return pd.DataFrame({"error": [f"E{n}" for n in code], "x": rng.normal(size=3000)}), y * 1

    run = search(*faults(0), trials=1)
    assert run.result["data"]["group"] is None
    assert min(run.result["estimate"]["g_mean"]["value"], measured(run.model, *faults(1))["g_mean"]) > 0.96
    assert run.result["unseen"]["error"]["roc_auc"]["value"] < 0.65


def test_where_new_entities_are_common_the_usual_folds_speak_for_them(search, measured):
    def shops(seed):
        rng = np.random.default_rng(seed)
        shop = np.where(rng.random(5000) < 0.3, rng.integers(100, 10**6, 5000), rng.integers(100, size=5000))
        x = rng.normal(size=5000)
        y = rng.random(5000) < 1 / (1 + np.exp(3.5 - x - 3 * (shop % 7 == 0)))
        return pd.DataFrame({"shop": [f"S{n}" for n in shop], "x": x}), y * 1, shop >= 100

    run = search(*shops(0)[:2], trials=1)
    X, y, new = shops(1)
    unseen = run.result["unseen"]["shop"]["g_mean"]
    assert run.result["cautious"] == {}
    assert unseen["low"] < measured(run.model, X[new], y[new])["g_mean"] < unseen["high"]
    assert unseen["value"] < run.result["estimate"]["g_mean"]["value"] - 0.05


@pytest.mark.parametrize("classifier", ["logistic", "discriminant", "kernel_ridge", "additive"])
def test_a_postcode_that_is_noise_moves_nothing(search, classifier):
    X, known, unseen = (
        pd.read_csv(FIXTURES / f"rare-zips-{n}.csv") for n in ("train", "new-known", "new-unseen")
    )
    model = search(
        X.drop(columns="fraud"), X["fraud"], methods=("none",), classifiers=(classifier,), trials=1
    ).model
    np.testing.assert_array_equal(model.predict_proba(known), model.predict_proba(unseen))


def test_a_column_that_follows_the_label_is_named_with_the_score_without_it(cli):
    rng = np.random.default_rng(0)
    y = (np.arange(4000) < 119).astype(int)
    refund = np.where((np.arange(4000) < 102) | (np.arange(4000) >= 3990), rng.uniform(5, 90, 4000), np.nan)
    table = pd.DataFrame({"x": rng.normal(y).round(3), "refund": refund.round(2), "label": y})
    table.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    quick = ("--trials", 1, "--jobs", 0, "--no-tracking")
    summary = cli("tune", "t.csv", *quick, "--out", "with").stdout
    cli("tune", "t.csv", *quick, "--drop", "refund", "--out", "without")
    said = autoimb.load("with").result.without_giveaways["g_mean"].value
    assert f"Without refund, expect G-mean {said:.3f}" in summary
    assert said == pytest.approx(autoimb.load("without").estimate["g_mean"]["value"], abs=0.02)


def test_a_reason_that_only_leavers_have_gives_the_label_away_and_is_no_group(one_trial):
    done = one_trial(FIXTURES / "reason-as-group.csv", "--out", "run")
    assert "gives the label away" in done.stdout
    assert autoimb.load("run").result.data.group is None


def test_an_oversampled_table_is_called_that_and_its_precision_is_for_real_rows(search, measured, blobs):
    X, y = blobs((1900, 100), shift=1.5)
    rows = np.r_[np.arange(2000), np.random.default_rng(0).choice(np.flatnonzero(y), 850)]
    run = search(X.iloc[rows], y[rows])
    assert "looks oversampled" in run.result["data"]["notes"][0]
    truth = measured(run.model, *blobs((19_000, 1000), shift=1.5, seed=1))["precision"]
    assert run.result["estimate"]["precision"]["value"] == pytest.approx(truth, abs=0.04)


def test_a_column_settles_another_only_if_it_determines_it():
    shop, device = np.random.default_rng(0).integers(0, 20, (2, 50_000))
    assert settles(shop, shop // 4, share=0.95)
    assert not settles(shop // 4, shop, share=0.95)
    assert not settles(shop, device, share=0.95)
