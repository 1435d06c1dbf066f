import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.runs.folder import RunFolder

pytestmark = pytest.mark.slow

HERE = ["--jobs", 0, "--no-tracking", "--json"]


@pytest.fixture(scope="module")
def month(blobs):
    def make(seed, counts=(900, 100), turned=False):
        X, y = blobs(counts, seed=seed)
        X = X.assign(x0=-X.x0) if turned else X
        rng = np.random.default_rng(seed)
        more = {
            "ward": rng.integers(4, size=len(y)),
            "who": rng.integers(300, size=len(y)),
            "junk": rng.random(len(y)),
        }
        return X.assign(outcome=np.where(y, "ill", "well"), **more)

    return make


@pytest.fixture(scope="module")
def run(month, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("refit")
    month(0).to_csv(folder / "old.csv", index=False)
    roles = ["--target", "outcome", "--drop", "junk", "--categorical", "ward", "--group", "who", "--folds", 3]
    how = ["--trials", 6]
    assert cli("tune", folder / "old.csv", *roles, *how, *HERE, "--out", folder / "run").exit_code == 0
    return folder / "run"


def recipe(result):
    own = [
        (m["method"], m["classifier"], m["params"], m["classifier_params"])
        for m in [result["best"], *result["blend"]["members"]]
    ]
    return own, result["blend"]["weights"]


def test_the_same_recipe_learns_the_new_rows_with_no_search_and_has_its_own_estimate(cli, run, month):
    before = {path: path.read_bytes() for path in run.rglob("*.*")}
    month(1, turned=True).assign(extra=1.5).iloc[:, ::-1].to_csv("new.csv", index=False)
    old = json.loads((run / "result.json").read_text())
    new = json.loads(cli("refit", run, "new.csv", "--out", "again", *HERE).stdout)
    assert recipe(new) == recipe(old)
    assert len(RunFolder(Path("again")).records()) <= len(old["blend"]["members"]) + 1
    assert new["data"]["group"] == "who"
    assert new["data"]["categorical"] == ["ward"]
    assert new["folds"] == 3
    assert set(new["uses"]) == set(old["uses"])
    assert new["refit"]["source"] == old["id"]
    assert new["id"] != old["id"]
    assert {path: path.read_bytes() for path in run.rglob("*.*")} == before

    fresh = month(2, (9000, 1000), turned=True)
    was, now = (autoimb.load(each).evaluate(fresh)["measured"]["g_mean"]["value"] for each in (run, "again"))
    assert was < 0.4 < new["estimate"]["g_mean"]["low"] < now < new["estimate"]["g_mean"]["high"]
    in_python = autoimb.load(run).refit(pd.read_csv("new.csv"), n_jobs=0)
    assert in_python.estimate == new["estimate"]

    assert (
        json.loads(cli("rebuild", "again", "new.csv", "--jobs", 0, "--json").stdout)["estimate"]
        == new["estimate"]
    )
    assert "no search to resume" in cli("tune", "new.csv", "--out", "again", "--resume", *HERE).stderr
    assert recipe(json.loads(cli("refit", "again", "new.csv", "--out", "third", *HERE).stdout)) == recipe(old)


def test_the_positive_class_stays_and_a_parameter_shrinks_to_the_new_table(blobs):
    X, y = blobs()
    model = (
        autoimb.AutoImbClassifier(n_trials=1, n_jobs=0, methods="smote", classifiers="logistic")
        .fit(X, y)
        .model_
    )
    assert model.refit(*blobs((100, 200)), n_jobs=0).classes == [0, 1]
    assert model.refit(*blobs((100, 5)), n_jobs=0).result.best.params["k"] == 3


def test_a_large_table_is_refitted_on_all_its_rows(blobs):
    model = autoimb.AutoImbClassifier(n_trials=1, n_jobs=0).fit(*blobs()).model_
    assert (
        "The saved model learnt from all 40,000 rows."
        in model.refit(*blobs((39_000, 1000)), n_jobs=0).result.notes
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="x1"), "needs the column 'x1'"),
        (lambda t: t.assign(x1=np.where(t.x1 > 0, "high", "low")), "held numbers in the run"),
        (lambda t: t.drop(columns="outcome"), "no column 'outcome'"),
        (lambda t: t.drop(columns="who"), "no column 'who'"),
        (lambda t: t.assign(outcome="well"), "only one class"),
        (lambda t: t.replace("ill", "sick"), "knows only the labels"),
    ],
)
def test_a_table_that_does_not_suit_is_a_plain_error(cli, run, month, change, message):
    change(month(1)).to_csv("new.csv", index=False)
    done = cli("refit", run, "new.csv", "--out", "again", *HERE)
    assert done.exit_code == 2, done.stderr
    assert message in done.stderr, done.stderr
    assert not Path("again").exists(), done.stderr


def test_no_run_is_overwritten(cli, run):
    assert "never overwritten" in cli("refit", run, run.parent / "old.csv", "--out", run, *HERE).stderr


@pytest.mark.parametrize("trials_done", [0, 1])
def test_a_refit_that_was_stopped_is_run_again(cli, run, month, monkeypatch, trials_done):
    month(1).to_csv("new.csv", index=False)
    month(2).to_csv("other.csv", index=False)
    append = RunFolder.append

    def stopping(folder, trial):
        if trial.number == trials_done:
            raise SystemExit(137)
        append(folder, trial)

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "append", stopping)
        assert cli("refit", run, "new.csv", "--out", "again", *HERE).exit_code == 137
    advice = "run it again with --out again"
    assert advice in cli("predict", "again", "new.csv").stderr
    assert advice in cli("tune", "new.csv", "--out", "again", "--resume", *HERE).stderr
    assert "--resume" not in cli("tune", "new.csv", "--out", "again", *HERE).stderr
    assert "table has changed" in cli("refit", run, "other.csv", "--out", "again", *HERE).stderr

    assert cli("refit", run, "new.csv", "--out", "again", *HERE).exit_code == 0
    unbroken = autoimb.load(run).refit(pd.read_csv("new.csv"), n_jobs=0)
    assert autoimb.load("again").estimate == unbroken.estimate
    assert "never overwritten" in cli("refit", run, "new.csv", "--out", "again", *HERE).stderr


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y %H:%M"])
def test_dates_and_gaps_are_read_as_in_the_run(cli, one_trial, blobs, spelling):
    X, y = blobs()
    rng = np.random.default_rng(0)

    def table(last_day):
        parts = {"year": 2024, "month": rng.integers(1, 13, len(y)), "day": rng.integers(1, last_day, len(y))}
        return X.assign(seen=pd.to_datetime(pd.DataFrame(parts)), dose=rng.integers(1, 9, len(y)), label=y)

    old = table(last_day=28)
    old.loc[:9, "dose"] = 9999
    old.to_csv("old.csv", index=False, date_format=spelling)
    assert one_trial("old.csv", "--out", "run").exit_code == 0
    # Alone, this table shows neither what comes first in a date nor that 9999 is no dose.
    new = table(last_day=12).astype({"dose": "Int64"})
    new.loc[0, "dose"] = None
    new.to_csv("plain.csv", index=False)
    new.assign(dose=new.dose.fillna(9999).map("{:02}".format)).to_csv(
        "new.csv", index=False, date_format=spelling
    )

    assert cli("refit", "run", "plain.csv", "--out", "plain", *HERE).exit_code == 0
    expected = autoimb.load("plain").predict_proba(pd.read_csv("plain.csv"))
    refit = ["refit", "run", "new.csv", "--out", "again", *HERE]
    rebuild = ["rebuild", "again", "new.csv", "--jobs", 0]
    for command in (refit, rebuild, rebuild):
        done = cli(*command)
        assert done.exit_code == 0, done.stderr
        np.testing.assert_allclose(autoimb.load("again").predict_proba(pd.read_csv("new.csv")), expected)


def test_on_the_noise_that_the_search_saw_a_refit_claims_no_more_than_the_search(search, blobs):
    gains = []
    for seed in range(4):
        X, y = blobs((270, 30), shift=0, columns=10, seed=seed)
        run = search(X, y, out=f"run{seed}", methods=(), classifiers=("logistic", "knn", "tree"), trials=25)
        again = autoimb.load(f"run{seed}").refit(X, y, n_jobs=0)
        gains.append(again.estimate["roc_auc"]["value"] - run.result["estimate"]["roc_auc"]["value"])
        assert again.result.refit.searched_share == 1
        moved = again.choose_threshold("f-value").estimate
        assert moved["roc_auc"]["value"] == pytest.approx(again.estimate["roc_auc"]["value"])
    assert max(gains) < 1e-6


def test_on_rows_that_the_search_never_saw_a_refit_keeps_its_own_estimate(search, blobs):
    search(*blobs(shift=0.5), out="run")
    again = autoimb.load("run").refit(*blobs(shift=3, seed=1), n_jobs=0)
    assert again.estimate["roc_auc"]["value"] > 0.9
