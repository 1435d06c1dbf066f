"""The audit by group, in a run and in an evaluation."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import autoimb
from autoimb import AutoImbClassifier
from autoimb.errors import InputError
from autoimb.evaluating.measuring import Answers, measure_groups
from autoimb.output.tracking.entries import result_entry
from autoimb.read.typed import table_from
from autoimb.schema.audited import Audited
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles

QUICK = {"n_trials": 1, "n_jobs": 0, "methods": ["none"], "classifiers": ["logistic"]}


def loans(n, seed):
    """Women have a higher `debt`, and the young a risk that no feature shows."""
    rng = np.random.default_rng(seed)
    sex = rng.choice(["M", "F", None], n, p=[0.55, 0.4, 0.05])
    age = rng.integers(18, 66, n)
    debt = rng.normal(size=n) + 0.8 * (sex == "F")
    home = rng.choice(["own", "rent"], n)
    y = rng.random(n) < expit(-3.2 + 1.3 * debt + 1.2 * (age < 28) + 0.4 * (home == "rent"))
    return pd.DataFrame({"debt": debt.round(3), "home": home, "sex": sex, "age": age, "bad": y.astype(int)})


def fit(rows, sample_weight=None, **given):
    search = AutoImbClassifier(**QUICK | given)
    return search.fit(rows.drop(columns="bad"), rows.bad, sample_weight=sample_weight)


def by_name(audit):
    return {group["name"]: group for group in audit["groups"]}


def values(audit, measure):
    return {name: group["figures"][measure]["value"] for name, group in by_name(audit).items()}


def stored_audit(run):
    return json.loads(Path(run, "result.json").read_text())["audit"]


@pytest.fixture(scope="module")
def run(one_trial, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audited")
    loans(4000, 0).to_csv(folder / "loans.csv", index=False)
    done = one_trial(folder / "loans.csv", "--audit", "sex", "--audit", "age", "--out", folder / "run")
    assert "By 'sex', groups clearly differ from 'M': rows flagged ×" in done.stdout
    return folder / "run"


@pytest.fixture(scope="module")
def model(run):
    return autoimb.load(run)


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
def test_an_evaluation_gives_what_fairlearn_does(model, weighted):
    metrics = pytest.importorskip("fairlearn.metrics")
    new = loans(3000, 1)
    weight = np.random.default_rng(0).uniform(0.2, 3, len(new)) if weighted else np.ones(len(new))
    audit, _ = model.evaluate(new, sample_weight=weight)["audit"]
    sex = new.sex.fillna("(empty)")
    theirs = {
        "flagged": metrics.selection_rate,
        "recall": metrics.true_positive_rate,
        "false_alarms": metrics.false_positive_rate,
    }
    frame = metrics.MetricFrame(
        metrics=theirs,
        y_true=new.bad,
        y_pred=model.predict(new),
        sensitive_features=sex,
        sample_params={name: {"sample_weight": weight} for name in theirs},
    )
    assert audit["reference"] == "M"
    assert {name: group["rows"] for name, group in by_name(audit).items()} == sex.value_counts().to_dict()
    for name in theirs:
        assert values(audit, name) == pytest.approx(frame.by_group[name].to_dict())
        ratios = {each: by_name(audit)[each]["figures"][name]["ratio"]["value"] for each in ("F", "(empty)")}
        assert ratios["F"] == pytest.approx(frame.by_group[name]["F"] / frame.by_group[name]["M"])
        assert min(1, *ratios.values()) / max(1, *ratios.values()) == pytest.approx(frame.ratio()[name])
    sums = (
        pd.DataFrame({"y": new.bad * weight, "p": model.predict_proba(new)[:, 1] * weight}).groupby(sex).sum()
    )
    assert values(audit, "observed_to_expected") == pytest.approx((sums.y / sums.p).to_dict())


@pytest.mark.slow
@pytest.mark.parametrize("rows_per_unit", [1, 5])
def test_the_intervals_of_an_evaluation_hold_the_truth_about_95_times_in_100(rows_per_unit):
    prevalence = np.array([0.1, 0.2])
    recall = np.array([0.8, 0.6])
    false_alarms = np.array([0.1, 0.2])
    truth = {
        "flagged": prevalence * recall + (1 - prevalence) * false_alarms,
        "recall": recall,
        "false_alarms": false_alarms,
        "observed_to_expected": prevalence / 0.15,
    }
    held = defaultdict(list)
    rng = np.random.default_rng(0)
    for _ in range(200):
        group = (rng.random(600) < 0.3).astype(int)
        y = (rng.random(600) < prevalence[group]).astype(int)
        flagged = rng.random(600) < np.where(y, recall[group], false_alarms[group])
        unit = np.repeat(np.arange(600), rows_per_unit)
        answers = Answers(
            y=y[unit],
            predicted=flagged[unit].astype(int),
            probabilities=np.full((len(unit), 1), 0.15),
            weight=rng.uniform(0.5, 2, 600)[unit],
            units=unit,
            amount=np.zeros(len(unit)),
        )
        audited = Audited(column="g", as_written=False, names=["a", "b"], group=group[unit])
        for name, found in measure_groups(answers, audited.membership(answers.y)).groups[1].figures.items():
            held[name].append(found.low <= truth[name][1] <= found.high)
            held[f"{name} ratio"].append(
                found.ratio.low <= truth[name][1] / truth[name][0] <= found.ratio.high
            )
    assert len(held) == 8
    for name, hits in held.items():
        assert np.mean(hits) >= 0.91, name
    assert 0.94 <= np.mean(list(held.values())) <= 0.98


def intervals_held(expected, measured):
    held = []
    for group in expected["groups"]:
        for name, figure in group["figures"].items():
            true = by_name(measured)[group["name"]]["figures"][name]
            held.append(figure["low"] <= true["value"] <= figure["high"])
            if ratio := figure["ratio"]:
                held.append(ratio["low"] <= true["ratio"]["value"] <= ratio["high"])
    return held


@pytest.mark.slow
def test_the_intervals_of_a_run_hold_on_new_rows_also_when_its_table_is_a_weighted_sample():
    held = []
    new = loans(60_000, 99)
    for seed in range(6):
        rows = loans(6000, seed)
        chance = np.where((rows.bad == 1) | (rows.debt > 1), 1, 0.15)
        kept = np.random.default_rng([seed, 1]).random(len(rows)) < chance
        search = fit(rows[kept], 1 / chance[kept], audit="sex")
        held += intervals_held(search.result_["audit"][0], search.model_.evaluate(new)["audit"][0])
    assert len(held) > 100
    assert np.mean(held) >= 0.92


def test_the_groups_of_a_run_add_up_to_its_table_and_its_estimate(model):
    estimate = model.result.estimate
    for audit in model.result.audit:
        rows = [group.rows for group in audit.groups]
        positives = [group.positives for group in audit.groups]
        flagged = [group.figures["flagged"].value for group in audit.groups]
        recall = [group.figures["recall"].value for group in audit.groups]
        assert sum(rows) == 4000
        assert np.average(flagged, weights=rows) == pytest.approx(estimate["flagged"].value, abs=1e-4)
        assert np.average(recall, weights=positives) == pytest.approx(estimate["sensitivity"].value, abs=1e-4)


def test_age_is_cut_into_bands_and_the_young_are_underrated(model):
    youngest, *others = model.result.audit[1].groups
    assert youngest.name == "18 to 27"
    assert len(others) == 4
    assert youngest.figures["observed_to_expected"].low > 1.2


def test_predict_does_not_need_the_columns(model):
    new = loans(200, 2)
    assert np.array_equal(model.predict_proba(new[["debt", "home"]]), model.predict_proba(new))


@pytest.mark.slow
def test_a_log_gives_the_same_model_file_whatever_its_audited_column_holds(one_trial, examples):
    log = pd.read_csv(examples / "payments.csv").head(4000)
    rng = np.random.default_rng(0)
    # Left to itself, the first would be an entity with a history.
    for name, shop in {"real": log.shop, "noise": rng.choice(["a", "b"], len(log))}.items():
        log.assign(shop=shop).to_csv("log.csv", index=False)
        done = one_trial(
            "log.csv", "--target", "fraud", "--label-delay", "7d", "--audit", "shop", "--out", name
        )
        assert done.exit_code == 0, done.output
    assert Path("real/model.skops").read_bytes() == Path("noise/model.skops").read_bytes()
    (audit,) = stored_audit("real")
    assert len(audit["groups"]) == 21
    assert audit["groups"][-1]["name"] == "(all others)" != audit["reference"]
    assert all(group["judged_rows"] < group["rows"] for group in audit["groups"])


def test_an_audited_column_is_never_found_to_be_the_time_or_the_group():
    rng = np.random.default_rng(0)
    customer = np.repeat(np.arange(100), 6)
    days = pd.date_range("2024-01-01", periods=600)
    table = table_from(pd.DataFrame({"x": rng.normal(size=600), "customer_id": customer, "date": days}))
    y = (customer % 7 == 0).astype(int)
    dropped = make_dataset(table, Roles(y, drop=["customer_id", "date"]))
    assert dropped.group
    assert dropped.possible_times
    audited = make_dataset(table, Roles(y, audit=["customer_id", "date"]))
    assert (audited.group, audited.possible_times, audited.hidden_groups) == (None, [], {})


@pytest.mark.slow
def test_it_follows_a_saved_threshold_through_resume_rebuild_and_refit(run, cli):
    shutil.copytree(run, "run")
    table = run.parent / "loans.csv"
    before = values(stored_audit("run")[0], "flagged")
    cli("threshold", "run", "--metric", "recall-at-flagged:0.05", "--save", "--no-tracking")
    moved = values(stored_audit("run")[0], "flagged")
    assert moved["M"] < 0.05 < moved["F"] < before["F"] / 2
    for command, folder in [
        (["rebuild", "run", table], "run"),
        (["tune", table, "--resume", "--out", "run", "--trials", 2, "--no-tracking"], "run"),
        (["refit", "run", table, "--out", "new", "--no-tracking"], "new"),
        (["rebuild", "new", table], "new"),
    ]:
        done = cli(*command, "--jobs", 0)
        assert done.exit_code == 0, done.output
        sex, age = stored_audit(folder)
        assert values(sex, "flagged") == pytest.approx(moved, abs=0.015)
        assert age["column"] == "age"


def test_a_refit_says_that_its_rows_lack_an_audited_column(model):
    refitted = model.refit(loans(1000, 3).drop(columns="age").assign(sex="F"), n_jobs=0).result
    assert [[group.name for group in audit.groups] for audit in refitted.audit] == [["F"]]
    assert "The run audited 'age', which these rows lack." in refitted.data.notes


def test_small_groups_get_no_figure_that_their_rows_cannot_give(model):
    new = loans(1000, 4).assign(kind="usual")
    new.loc[new.index[new.bad == 0][:15], "kind"] = "clean"
    new.loc[new.index[-2:], "kind"] = "pair"
    (audit,) = model.evaluate(new, audit="kind")["audit"]
    groups = by_name(audit)
    assert (groups["pair"]["rows"], groups["pair"]["figures"]) == (2, {})
    assert set(groups["clean"]["figures"]) == {"flagged", "false_alarms"}
    json.dumps(audit, allow_nan=False)


def test_a_capped_age_and_a_sentinel_are_groups_beside_the_bands(model):
    new = loans(1000, 4)
    written = np.select([new.age > 60, new.age < 20], ["60+", "-999"], new.age.astype(str))
    groups = by_name(model.evaluate(new.assign(age=written), audit="age")["audit"][0])
    assert len(groups) == 7
    assert groups["60+"]["rows"] == (new.age > 60).sum()
    assert groups["(empty)"]["rows"] == (new.age < 20).sum()


def test_there_is_no_ratio_to_a_figure_of_zero(model):
    new = loans(1000, 4)
    new = new.assign(debt=np.where(new.sex == "M", -5, new.debt))
    women = by_name(model.evaluate(new, audit="sex")["audit"][0])["F"]["figures"]
    assert women["flagged"]["value"] > 0
    assert women["flagged"]["ratio"] is None


def test_a_run_names_no_value_that_few_rows_have_and_keeps_codes_apart_if_told():
    rows = loans(1500, 5)
    rows.loc[:5, "sex"] = "secret"
    search = fit(rows, audit=["sex", "age"], categorical=["age"])
    assert "secret" not in json.dumps(search.result_)
    sex, age = search.result_["audit"]
    assert by_name(sex)["(all others)"]["rows"] == 6
    assert len(age["groups"]) == 21
    assert len(search.model_.evaluate(loans(1500, 6))["audit"][1]["groups"]) == 21


def test_evaluate_says_which_columns_the_model_uses_and_which_the_rows_lack(model, run, cli):
    new = loans(500, 7)
    audits = model.evaluate(new, audit=["home", "sex", pd.Series(new.age > 40, name="older")])["audit"]
    assert {each["column"]: each["used"] for each in audits} == {"home": True, "sex": False, "older": False}
    without = model.evaluate(new.drop(columns="age"))
    assert [each["column"] for each in without["audit"]] == ["sex"]
    assert "The run audited 'age', which these rows lack." in without["notes"]
    new.to_csv("new.csv", index=False)
    assert (
        "The model uses 'home'" in cli("evaluate", run, "new.csv", "--audit", "home", "--no-tracking").stdout
    )


def test_with_more_classes_any_rare_one_is_positive():
    def three(seed):
        rows = loans(3000, seed)
        return rows.assign(bad=rows.bad * (1 + (rows.home == "rent")))

    search = fit(three(0), audit="sex")
    new = three(1)
    (measured,) = search.model_.evaluate(new)["audit"]
    women = new[(new.sex == "F") & (new.bad > 0)]
    assert values(measured, "recall")["F"] == pytest.approx(np.mean(search.predict(women) > 0))
    assert values(search.result_["audit"][0], "flagged")["F"] == pytest.approx(
        values(measured, "flagged")["F"], abs=0.06
    )


def test_under_a_cost_rule_the_amounts_decide_who_is_flagged():
    rows = loans(3000, 0)
    rows["amount"] = np.where(rows.sex == "M", 400, 20) + rows.index % 7
    search = fit(rows, audit="sex", miss_cost="amount", alarm_cost=15, drop=["amount"])
    flagged = pd.Series(search.predict(rows)).groupby(rows.sex).mean()
    expected = values(search.result_["audit"][0], "flagged")
    assert flagged["M"] > 5 * flagged["F"]
    assert expected["M"] == pytest.approx(flagged["M"], abs=0.05)
    assert expected["F"] == pytest.approx(flagged["F"], abs=0.02)


def test_mlflow_gets_each_figure_and_ratio(model):
    entry = result_entry(model.result)
    women = model.result.audit[0].groups[1]
    assert entry.metrics["audit_sex_F_recall"] == women.figures["recall"].value
    assert entry.metrics["audit_sex_F_flagged_ratio_low"] == women.figures["flagged"].ratio.low
    assert entry.tags["audit.sex.differs"] == "true"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--audit", "gender"], "There is no column 'gender'"),
        (["--audit", "bad", "--target", "bad"], "The target 'bad' is also an --audit column"),
        (["--audit", "name"], "needs groups to compare"),
        (["--audit", "country"], "needs groups to compare"),
        *(
            (["--audit", "age", option, "age"], f"both --audit and {option}")
            for option in ("--group", "--order-by", "--weight", "--miss-cost", "--entity", "--increasing")
        ),
    ],
)
def test_bad_input_to_tune_is_refused_before_anything_is_written(one_trial, options, words):
    rows = loans(300, 0)
    rows.insert(0, "name", [f"person {i}" for i in range(300)])
    rows.insert(0, "country", "NL")
    rows.to_csv("t.csv", index=False)
    done = one_trial("t.csv", *options, "--out", "run")
    assert done.exit_code == 2
    assert words in done.stderr
    assert not Path("run").exists()


def test_bad_input_from_python_is_refused(model):
    new = loans(100, 0)
    for audit, words in [("bad", "is the label"), ("gender", "no column"), (np.ones(3), "one value per row")]:
        with pytest.raises(InputError, match=words):
            model.evaluate(new, audit=audit)
    with pytest.raises(InputError, match="names of columns"):
        fit(new, audit=new.sex)
