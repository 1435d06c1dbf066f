"""What `tune` makes of a log, and what becomes of its history afterwards."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import autoimb
from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.relations.history.policy import HistoryPolicy
from autoimb.relations.policy import RelationPolicy
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles
from autoimb.search.fixed import run_fixed
from autoimb.search.plan import make_plan
from autoimb.search.policy import Policy
from autoimb.search.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture
def tune(one_trial, saved):
    def run(rows, *options):
        done = one_trial(saved(rows, "log.csv"), "--target", "fraud", "--out", "new", *options)
        assert done.exit_code == 0, done.output
        return autoimb.load("new"), done.stdout

    return run


def auc(model, rows):
    return roc_auc_score(rows.fraud, model.predict_proba(rows)[:, 1])


def test_the_card_is_found_and_the_summary_says_what_it_gained(tuned, model):
    record = model.result.history
    assert (record.entities, record.kept, record.labels) == (["card_id"], True, True)
    assert "history of card_id" in tuned.output
    assert f"ROC-AUC {record.gain['roc_auc'].value:+.3f}" in tuned.output


def test_history_lifts_later_rows(tune, model, log):
    plain, _ = tune(log.training, "--label-delay", "2d", "--no-history")
    rows = log.later.iloc[:3000]
    assert auc(model, rows) > auc(plain, rows) + 0.2


def without_memory(rows, seed):
    """Only a row's own cells tell its label."""
    noise = np.random.default_rng(seed).normal(size=len(rows))
    return rows.assign(fraud=(rows.noise + noise > 1.8).astype(int))


@pytest.fixture(scope="module")
def independent(log):
    return without_memory(log.training, 0)


def test_history_that_tells_nothing_is_seldom_kept(tune, log):
    """Given the delay, any measured gain is enough, so chance keeps it now and then."""
    kept = 0
    for seed in range(8):
        model, summary = tune(without_memory(log.training, seed), "--label-delay", "2d")
        assert ("measured to add nothing" in summary) == (model.history is None)
        kept += model.history is not None
        shutil.rmtree("new")
    assert kept <= 3


def test_a_named_entity_is_kept_all_the_same(tune, independent):
    model, _ = tune(independent, "--entity", "card_id")
    assert model.history.entities == ["card_id"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--entity", "card_id", "--no-history"], "--no-history rules it out"),
        (["--entity", "card_id", "--no-order"], "--no-order rules it out"),
        (["--entity", "card_id", "--no-features", "history"], "--no-features rules it out"),
        (["--entity", "fraud"], "also an --entity"),
        (["--entity", "time", "--order-by", "time"], "both --order-by and an --entity"),
        (["--entity", "time"], "is the time of the rows"),
        (["--entity", "account"], "'account'"),
    ],
)
def test_options_that_contradict_are_refused(one_trial, log, options, message):
    done = one_trial(log.file, "--target", "fraud", *options)
    assert done.exit_code == 2
    assert message in done.stderr


def test_an_entity_needs_a_time(one_trial, log, saved):
    done = one_trial(saved(log.training.drop(columns="time")), "--target", "fraud", "--entity", "card_id")
    assert done.exit_code == 2
    assert "--order-by" in done.stderr


def test_unlabelled_rows_are_history_and_a_line_of_totals_is_not(tune, log):
    rows = log.training.astype({"fraud": "Int64", "time": str})
    rows["fraud"] = rows.fraud.mask(rows.index % 4 == 0)
    totals = pd.DataFrame({"time": ["Total"], "amount": [rows.amount.sum()]})
    model, _ = tune(pd.concat([rows, totals]), "--label-delay", "2d")
    assert len(model.history.events) == len(rows)
    done = model.remember(log.training)
    assert (done.new_rows, done.new_labels) == (0, rows.fraud.isna().sum())


def test_the_time_may_be_a_plain_number(tune, log):
    def in_steps(rows):
        return rows.assign(time=(rows.time - log.training.time.min()) / pd.Timedelta(hours=10)).rename(
            columns={"time": "step"}
        )

    model, _ = tune(in_steps(log.training), "--order-by", "step", "--label-delay", 4.8)
    month = in_steps(log.month)
    assert set(model.predict_frame(month).history) == {"complete"}
    assert auc(model, month) > 0.8

    row = month.dropna().iloc[[500]]
    for age, counts in [(4.8, True), (4.799, False)]:
        earlier = [[month, row.assign(step=row.step - age, fraud=y)] for y in (0, 1)]
        negative, positive = (model.predict_proba(row, history=each)[0, 1] for each in earlier)
        assert (negative != positive) == counts


def test_there_may_be_more_than_two_classes(tune, log):
    def in_kinds(rows):
        return rows.assign(fraud=np.where(rows.fraud, np.where(rows.noise > 0, "skimmed", "lost"), "fine"))

    model, _ = tune(in_kinds(log.training), "--label-delay", "2d")
    month = in_kinds(log.month)
    assert model.remember(month.iloc[:600]).new_labels == 600
    answers = model.predict_frame(month.iloc[600:])
    assert set(answers.history) == {"complete"}
    assert roc_auc_score(month.fraud.iloc[600:] == "fine", answers.probability_fine) > 0.8


def test_without_a_delay_the_summary_says_what_labels_could_add(tune, log):
    model, summary = tune(log.training.drop(columns="amount"))
    assert not model.result.history.labels
    assert model.result.history.label_gain > 0.03
    assert f"could add about {model.result.history.label_gain:.3f}" in summary


def test_every_method_completes_a_trial_on_history(payments):
    registry = load_registry(())
    roles = Roles("fraud", label_delay="2d", entity=["card_id"])
    dataset = make_dataset(table_from(payments(60, per_day=12, cards=25)), roles)
    settings = Settings(jobs=0, folds=2, methods=tuple(registry.methods), classifiers=("logistic",))
    plan = make_plan(dataset, settings, registry)
    strategies = list(map(plan.space.at_defaults, plan.space.methods.values()))
    with plan.pools() as (pool, _):
        trials = run_fixed(plan, pool, strategies, [], lambda trial: None)
    assert {trial.strategy.method for trial in trials} >= set(registry.methods)
    # Without history, this log's rows say next to nothing of their labels.
    assert {trial.strategy.name: trial.metrics for trial in trials if trial.metrics["roc_auc"] < 0.6} == {}


def test_what_was_remembered_outlasts_a_new_threshold_a_resume_and_a_rebuild(cli, run, log):
    autoimb.load(run).remember(log.month)
    for arguments in [
        ("threshold", run, "--metric", "f-value", "--save", "--no-tracking"),
        ("tune", log.file, "--out", run, "--resume", "--trials", 2, "--jobs", 0, "--no-tracking"),
        ("rebuild", run, log.file, "--jobs", 0),
    ]:
        done = cli(*arguments)
        assert done.exit_code == 0, done.output
        model = autoimb.load(run)
        assert model.result.history.gain
        assert model.predict_frame(log.month.iloc[-1:]).history.item() == "complete"


def test_another_threshold_keeps_what_is_only_in_memory(model, log):
    told = model.with_store(None)
    told.remember(log.month)
    assert told.with_threshold(0.3).remember(log.month).new_rows == 0


def test_another_threshold_keeps_the_store(run, log):
    told = autoimb.load(run, store="sqlite:///elsewhere.sqlite")
    told.remember(log.month)
    assert told.choose_threshold("f-value").remember(log.month).new_rows == 0


def test_a_refit_has_the_history_of_its_own_table(cli, run, log, saved):
    autoimb.load(run).remember(log.month)
    newer = saved(pd.concat([log.training, log.month]))
    done = cli("refit", run, newer, "--out", "new", "--jobs", 0, "--no-tracking", "--json")
    record = json.loads(done.stdout)["history"]
    assert (record["entities"], record["kept"], record["labels"]) == (["card_id"], True, True)
    refitted = autoimb.load("new")
    following = log.later.iloc[len(log.month) :][:1000]
    assert set(refitted.predict_frame(following).history) == {"complete"}
    assert auc(refitted, following) > 0.8
    assert autoimb.load(run).remember(log.month).new_rows == 0


def test_a_refit_keeps_and_needs_columns_that_are_only_history(featureless, log):
    refitted = featureless.refit(log.training, n_jobs=0)
    assert refitted.history.entities == ["card_id"]
    assert refitted.schema.names.all == featureless.schema.names.all
    for column in ("card_id", "time"):
        with pytest.raises(autoimb.InputError, match=f"History needs '{column}'"):
            featureless.refit(log.training.drop(columns=column), n_jobs=0)


def test_a_card_that_training_never_saw_gains_from_its_own_history(undelayed, log):
    model = autoimb.load(undelayed.folder)
    strangers = log.training.assign(
        time=log.training.time + pd.Timedelta(days=60), card_id=log.training.card_id + 1
    )
    answers = model.predict_frame(strangers.drop(columns="fraud"))
    later = slice(len(strangers) // 2, None)
    assert set(answers.history) == {"complete"}
    assert roc_auc_score(strangers.fraud[later], answers.probability[later]) > 0.85


def test_an_entity_that_is_read_as_a_number_is_found_and_can_be_refitted(search, log):
    rows = log.training.dropna()
    X = rows.drop(columns=["fraud", "card_id"]).assign(unit=(rows.card_id.astype(int) - 48_213_000) // 137)
    search(X, rows.fraud, order_by="time", label_delay="2d", trials=1, out="run")
    model = autoimb.load("run")
    assert "unit" in model.schema.numeric
    assert model.refit(X, rows.fraud, n_jobs=0).history.entities == model.history.entities == ["unit"]


def test_monthly_snapshots_of_many_customers_have_a_history(search):
    rng = np.random.default_rng(0)
    month, customer = np.divmod(np.arange(8 * 600), 600)
    falls = rng.random(len(month)) < 0.08
    usage = rng.lognormal(3, 2, 600)[customer] * np.where(falls, 0.3, 1)
    X = pd.DataFrame({"period": month, "customer": customer, "usage": usage.round(3)})
    # Fewer rows than one month has.
    policy = Policy(relations=RelationPolicy(history=HistoryPolicy(examined_rows=100)))
    found = search(X, falls * 1, order_by="period", trials=1, policy=policy).result
    assert found["history"]["entities"] == ["customer"]
    assert found["history"]["gain"]["roc_auc"]["low"] > 0
