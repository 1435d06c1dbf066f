"""A joined model at every door."""

import io
import json
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.errors import InputError
from autoimb.joining.served import JOIN_VARIABLE
from autoimb.runs.model_file import about_model

pytestmark = pytest.mark.slow

CUT = "2025-07-01"
QUICK = {"n_trials": 1, "folds": 2, "classifiers": ["logistic"], "n_jobs": 0}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """An order goes bad after a large payment, and for the young. The orders alone show neither."""
    folder = tmp_path_factory.mktemp("shop")
    rng = np.random.default_rng(0)

    def times(count):
        return pd.Timestamp("2025-01-01") + pd.to_timedelta(
            np.sort(rng.integers(240 * 1440, size=count)), "min"
        )

    ids = np.array([f"C{i:05}" for i in range(300)])
    customers = pd.DataFrame(
        {"customer": ids, "age": rng.integers(18, 80, 300), "tier": rng.choice(list("abc"), 300)}
    )
    payments = pd.DataFrame(
        {
            "customer": rng.choice(ids, 6000),
            "paid_at": times(6000),
            "amount": rng.uniform(1, 100, 6000).round(2),
        }
    )
    orders = pd.DataFrame(
        {"time": times(1600), "customer": rng.choice(ids, 1600), "x": rng.normal(size=1600)}
    )
    known = pd.merge_asof(
        orders, payments, left_on="time", right_on="paid_at", by="customer", allow_exact_matches=False
    )
    orders["bad"] = ((known.amount > 88) | (orders.merge(customers, "left").age < 23)) * 1

    customers.to_csv(folder / "customers.csv", index=False)
    payments[payments.paid_at < CUT].to_parquet(folder / "payments.parquet")
    payments.to_csv(folder / "all.csv", index=False)
    orders[orders.time < CUT].to_csv(folder / "orders.csv", index=False)
    orders[orders.time >= CUT].to_csv(folder / "new.csv", index=False)
    return folder


def joins(shop):
    return "--join", f"{shop}/customers.csv:customer", "--join", f"{shop}/payments.parquet:customer"


@pytest.fixture(scope="module")
def tuned(shop, one_trial):
    return one_trial(
        shop / "orders.csv", *joins(shop), "--decreasing", "age", "--audit", "tier", "--out", shop / "run"
    )


@pytest.fixture(scope="module")
def run(shop, tuned):
    assert tuned.exit_code == 0, tuned.output
    return shop / "run"


@pytest.fixture(scope="module")
def predicted(shop, run, cli):
    return cli("predict", run, shop / "new.csv", "--join", f"{shop}/all.csv:customer", "--reasons", 1)


@pytest.fixture(scope="module")
def answers(predicted):
    assert predicted.exit_code == 0, predicted.output
    return pd.read_csv(io.StringIO(predicted.stdout))


def test_the_run_says_how_many_rows_matched(shop, run, tuned):
    rows = len(pd.read_csv(shop / "orders.csv"))
    lookup, summary = json.loads((run / "result.json").read_text())["data"]["joins"]
    assert (lookup["kind"], lookup["matched"]) == ("lookup", rows)
    assert f"{summary['matched']:,} of {rows:,} rows" in tuned.stdout


def test_predict_writes_the_files_own_columns_and_finds_the_signal(shop, predicted, answers):
    from sklearn.metrics import roc_auc_score

    new = pd.read_csv(shop / "new.csv")
    pd.testing.assert_frame_equal(answers[list(new)], new)
    assert not {"age", "tier"} & set(answers)
    assert roc_auc_score(new.bad, answers.probability) > 0.85
    assert answers.reason_1.str.contains("payments: last amount").any()
    assert f"Joined customers: {len(new)} of {len(new)} rows" in predicted.stderr


def test_the_top_rows_are_joined_like_the_rest(shop, run, cli, answers):
    top = cli("predict", run, shop / "new.csv", "--join", shop / "all.csv", "--top", 3)
    assert (
        pd.read_csv(io.StringIO(top.stdout)).probability.tolist() == answers.probability.nlargest(3).tolist()
    )


def test_python_and_the_server_answer_as_the_command_does(shop, run, answers, monkeypatch):
    from autoimb.output.tracking.served import _load_pyfunc

    new = pd.read_csv(shop / "new.csv")
    payments = pd.read_csv(shop / "all.csv")
    found = autoimb.load(run).predict_frame(new, join=(payments, "customer"))
    np.testing.assert_allclose(found.probability, answers.probability)

    served = _load_pyfunc(str(run / "model.skops"))
    payments[payments.paid_at < CUT].to_csv("payments.csv", index=False)
    monkeypatch.setenv(JOIN_VARIABLE, "payments.csv:customer")
    with pytest.raises(InputError, match="knows payments only up to"):
        served.predict(new)
    payments.to_csv("payments.csv", index=False)
    np.testing.assert_allclose(served.predict(new).probability, answers.probability)


def test_a_stale_past_is_refused_or_warned_of(shop, run, cli):
    refused = cli("predict", run, shop / "new.csv", "-o", "out.csv")
    assert refused.exit_code == 2
    assert "give the newer rows of payments with --join" in refused.stderr
    assert "Join: payments has no rows" in cli("predict", run, shop / "new.csv", *joins(shop)).stderr


def test_few_matches_are_warned_of(shop, run):
    few = pd.read_csv(shop / "customers.csv").head(50)
    with pytest.warns(UserWarning, match="found a match in customers, against 100% in training"):
        autoimb.load(run).predict(pd.read_csv(shop / "orders.csv"), join=few)


def test_a_side_file_is_never_overwritten(shop, run, cli):
    assert (
        cli("predict", run, shop / "new.csv", "--join", shop / "all.csv", "-o", shop / "all.csv").exit_code
        == 2
    )


def test_the_model_counts_as_holding_rows_and_has_no_key_in_the_clear(run):
    assert about_model(run / "model.skops")["holds_rows"]
    assert b"C00001" not in pickle.dumps(autoimb.load(run).schema)


def test_a_rebuild_gives_the_same_bytes(shop, run, cli):
    shutil.copytree(run, "copy")
    assert cli("rebuild", "copy", shop / "orders.csv", "--jobs", 0).exit_code == 0
    assert Path("copy/model.skops").read_bytes() == (run / "model.skops").read_bytes()


def test_a_resume_refuses_another_side_table(shop, run, cli):
    shutil.copytree(run, "copy")
    pd.read_csv(shop / "customers.csv").assign(age=lambda rows: rows.age + 1).to_csv(
        "customers.csv", index=False
    )
    other = "--join", "customers.csv:customer", *joins(shop)[2:]
    done = cli("tune", shop / "orders.csv", *other, "--out", "copy", "--resume", "--jobs", 0, "--no-tracking")
    assert "or a side table" in done.stderr


def test_a_refit_carries_the_newer_side_table_and_can_be_rebuilt(shop, run, cli):
    files = shop / "orders.csv", shop / "new.csv"
    done = cli(
        "refit", run, *files, "--join", shop / "all.csv", "--out", "next", "--jobs", 0, "--no-tracking"
    )
    assert done.exit_code == 0, done.output
    before = cli("predict", "next", shop / "new.csv")
    assert before.exit_code == 0
    assert cli("rebuild", "next", *files, "--jobs", 0).exit_code == 0
    assert cli("predict", "next", shop / "new.csv").stdout == before.stdout


def test_evaluate_joins_too(shop, run, cli, answers):
    done = cli(
        "evaluate",
        run,
        shop / "new.csv",
        "--join",
        shop / "all.csv",
        "--by",
        "tier",
        "--json",
        "--no-tracking",
    )
    assert (
        json.loads(done.stdout)["confusion"]
        == pd.crosstab(answers.bad, answers.prediction).to_numpy().tolist()
    )


def test_the_label_may_be_in_a_side_table(shop, one_trial, cli):
    orders = pd.read_csv(shop / "orders.csv").rename_axis("order_id").reset_index()
    orders.drop(columns="bad").to_csv("rows.csv", index=False)
    orders[["order_id", "bad"]].assign(closed="2030-01-01").iloc[::-1].to_csv("labels.csv", index=False)
    labels = "--join", "labels.csv:order_id"
    done = one_trial("rows.csv", *labels, *joins(shop), "--target", "bad", "--drop", "closed", "--out", "run")
    assert done.exit_code == 0, done.output
    assert autoimb.load("run").estimate["roc_auc"]["value"] > 0.8
    orders.drop(columns=["bad", "order_id"]).to_csv("bare.csv", index=False)
    assert cli("predict", "run", "bare.csv").exit_code == 0
    assert "no column 'bad'" in cli("evaluate", "run", "rows.csv", "--no-tracking").stderr
    assert cli("evaluate", "run", "rows.csv", *labels, "--no-tracking").exit_code == 0


def test_a_remembered_row_stays_one_event_when_a_side_table_changes(shop):
    orders = pd.read_csv(shop / "orders.csv")
    customers = pd.read_csv(shop / "customers.csv")
    search = autoimb.AutoImbClassifier(
        **QUICK, join=(customers, "customer"), entity=["tier"], label_delay="1d"
    )
    model = search.fit(orders.drop(columns="bad"), orders.bad, order_by="time").model_
    new = pd.read_csv(shop / "new.csv")
    assert model.remember(new).new_rows == len(new)
    assert model.remember(new, join=customers.assign(age=customers.age + 1)).new_rows == 0


def test_an_array_is_joined_by_position(shop):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(30, size=300), rng.normal(size=300)])
    side = pd.DataFrame({"id": range(30), "risk": rng.normal(size=30)})
    y = (side.risk[X[:, 0]] > 0.8).to_numpy()
    model = autoimb.StrategyClassifier(join=(side, "1=id")).fit(X, y)
    assert np.mean(model.predict(X) == y) > 0.95


def test_resample_and_compare_see_the_joined_columns(shop, cli):
    assert (
        cli("resample", shop / "orders.csv", *joins(shop), "--method", "smote", "-o", "out.csv").exit_code
        == 0
    )
    assert pd.read_csv("out.csv").query("autoimb_origin == 'synthetic'").age.between(18, 80).all()
    quick = "--methods", "none", "--classifier", "logistic", "--repeats", 1, "--folds", 2, "--jobs", 1
    done = cli("compare", shop / "orders.csv", *joins(shop), *quick, "--no-tracking")
    assert done.exit_code == 0
    assert "Joined payments" in done.stderr


def test_an_export_reads_looked_up_columns_and_refuses_summaries(shop, run, one_trial, cli):
    assert "the summed-up rows of payments" in cli("export", run, shop / "orders.csv", "-o", "m.sql").stderr
    one_trial(shop / "orders.csv", *joins(shop)[:2], "--no-history", "--out", "run")
    done = cli("export", "run", shop / "orders.csv", "-o", "m.sql")
    assert "holds training rows" not in done.output
    orders = pd.read_csv(shop / "orders.csv")
    with closing(sqlite3.connect(":memory:")) as database:
        orders.merge(pd.read_csv(shop / "customers.csv"), "left").to_sql("data", database)
        found = pd.read_sql(Path("m.sql").read_text(), database)
    np.testing.assert_allclose(found.probability, autoimb.load("run").predict_proba(orders)[:, 1], atol=1e-5)
