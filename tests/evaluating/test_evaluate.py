import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import autoimb
from autoimb.evaluating.evaluate import evaluate
from autoimb.evaluating.measuring import Answers, measure
from autoimb.output.agreement import headline
from autoimb.runs.migrations.records import migrate
from autoimb.runs.records import Interval
from autoimb.scoring.goal import Metric

QUICK = ["--trials", 1, "--jobs", 0, "--no-tracking"]


@pytest.fixture(scope="module")
def table(blobs):
    def make(counts=(1800, 200), seed=0, shift=2.0):
        X, y = blobs(counts, shift, seed=seed)
        rng = np.random.default_rng(seed)
        day = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(90, size=len(y)), "D")
        region = rng.choice(["NA", "EU", "<b>"], len(y))
        return X.assign(day=day.strftime("%d/%m/%Y"), region=region, label=np.where(y, "Yes", "No"))

    return make


@pytest.fixture(scope="module")
def run(table, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    table().to_csv(folder / "train.csv", index=False)
    assert cli("tune", folder / "train.csv", *QUICK, "--out", folder / "run").exit_code == 0
    return folder / "run"


@pytest.fixture
def evaluated(cli, run):
    def call(rows, *options):
        rows.to_csv("new.csv", index=False)
        done = cli("evaluate", run, "new.csv", "--json", "--no-tracking", *options)
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    return call


def by_scikit_learn(y, said, p, weight=None):
    w = {"sample_weight": weight}
    se = metrics.recall_score(y, said, **w)
    sp = metrics.recall_score(y, said, pos_label=0, **w)
    line = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12)
    return {
        "g_mean": (se * sp) ** 0.5,
        "sensitivity": se,
        "specificity": sp,
        "precision": metrics.precision_score(y, said, **w),
        "f_value": metrics.f1_score(y, said, **w),
        "flagged": np.average(said, weights=weight),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, said, **w),
        "mcc": metrics.matthews_corrcoef(y, said, **w),
        "roc_auc": metrics.roc_auc_score(y, p, **w),
        "pr_auc": metrics.average_precision_score(y, p, **w),
        "npv": metrics.precision_score(y, said, pos_label=0, **w),
        "brier": metrics.brier_score_loss(y, p, **w),
        "observed_to_expected": np.average(y, weights=weight) / np.average(p, weights=weight),
        "calibration_slope": line.fit(logit(np.asarray(p))[:, None], y, **w).coef_[0, 0],
    }


def values(measures):
    return {name: interval["value"] for name, interval in measures.items()}


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
def test_the_figures_are_scikit_learns_overall_and_by_month(evaluated, run, table, weighted):
    new = table(seed=1).assign(w=np.random.default_rng(0).integers(1, 5, 2000) if weighted else 1)
    options = ["--weight", "w"] if weighted else []
    found = evaluated(new, "--by", "day", *options)
    said = autoimb.load(run).predict_frame(new)
    month = "2025-" + new.day.str[3:5]
    assert [segment["name"] for segment in found["segments"]] == ["2025-01", "2025-02", "2025-03"]
    for part in [found, *found["segments"]]:
        own = (month == part["name"]) | (part is found)
        given = new.label[own] == "Yes", said.prediction[own] == "Yes", said.probability[own], new.w[own]
        assert values(part["measured"]) == pytest.approx(by_scikit_learn(*given))
    assert found["expected"] == json.loads((run / "result.json").read_text())["estimate"]
    assert (found["agrees"], found["drift"], found["notes"]) == (True, [], [])
    in_python = autoimb.load(run).evaluate(new.drop(columns="label"), new.label, sample_weight=new.w)
    assert values(in_python["measured"]) == pytest.approx(values(found["measured"]))


def test_a_model_that_has_gone_stale_does_not_agree(evaluated, table):
    found = evaluated(table(seed=1, shift=0.7))
    assert (found["agrees"], found["verdicts"]["sensitivity"]) == (False, "lower")
    assert found["verdicts"]["specificity"] == "as expected"


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 6])
def test_the_intervals_cover_the_truth_also_for_rows_in_groups(copies):
    rng = np.random.default_rng(0)
    covered = []
    widths = []
    truth = {"sensitivity": 0.8413, "specificity": 0.8413, "roc_auc": 0.9214}
    for _ in range(100):
        y = (rng.random(500) < 0.1).astype(int)
        score = rng.normal(2 * y).repeat(copies)
        units = np.arange(500).repeat(copies)
        ones = np.ones(len(units))
        answers = Answers(
            y=y[units],
            predicted=(score > 1).astype(int),
            probabilities=score[:, None],
            weight=ones,
            units=units,
            amount=ones,
        )
        found = measure(answers, Metric())
        covered.append([found[name].low <= value <= found[name].high for name, value in truth.items()])
        widths.append(found["specificity"].high - found["specificity"].low)
    assert np.mean(covered, axis=0).min() >= 0.89
    assert np.mean(widths) == pytest.approx(2 * 1.96 * (0.8413 * 0.1587 / 450) ** 0.5, rel=0.1)


def test_labels_are_read_as_people_write_them_and_unlabelled_rows_are_left_out(evaluated, table):
    new = table(seed=1)
    expected = evaluated(new[50:])["measured"]
    found = evaluated(new.assign(label=np.where(new.index < 50, "", " " + new.label.str.upper())))
    assert (found["measured"], found["left_out"]) == (expected, {"no label": 50})


def test_rows_of_one_class_get_only_the_measures_that_they_define(evaluated, table):
    found = evaluated(table(seed=1).query("label == 'No'"), "--by", "region")
    assert set(found["measured"]) == {
        "specificity",
        "precision",
        "flagged",
        "npv",
        "brier",
        "observed_to_expected",
    }
    assert [segment["name"] for segment in found["segments"]] == ["<b>", "EU", "NA"]


def test_a_number_is_cut_into_ranges_and_the_training_table_is_recognised(evaluated, table):
    found = evaluated(table(), "--by", "x1")
    assert [segment["rows"] for segment in found["segments"]] == pytest.approx([400] * 5, abs=2)
    assert "learnt from" in found["notes"][0]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="label"), [], "no column 'label' with the true labels"),
        (lambda t: t.assign(label=t.label.mask(t.index == 3, "Maybe")), [], "'Maybe' on line 5"),
        (lambda t: t.assign(label=""), [], "No row"),
        (lambda t: t.head(0), [], "no rows"),
        (lambda t: t.drop(columns="x0"), [], "needs the column 'x0'"),
        (lambda t: t, ["--by", "regoin"], "'region'"),
        (lambda t: t, ["--weight", "x0"], "must be 0 or more"),
        (lambda t: t, ["--report", "new.csv"], "never overwritten"),
        (lambda t: t, ["--report", "nowhere/page.html"], "no folder"),
    ],
)
def test_bad_input_is_a_plain_error(cli, run, table, change, options, message):
    change(table((90, 10))).to_csv("new.csv", index=False)
    done = cli("evaluate", run, "new.csv", *options)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert [path.name for path in Path().iterdir()] == ["new.csv"]


def test_the_runs_own_report_is_not_replaced(cli, run):
    assert (
        "part of the run"
        in cli("evaluate", run, run.parent / "train.csv", "--report", run / "report.html").stderr
    )


@pytest.mark.parametrize("positive", [[], ["--positive", "b", "--positive", "c"]])
def test_many_classes_and_merged_ones(cli, blobs, positive):
    for name, seed in (("train.csv", 0), ("new.csv", 1)):
        X, y = blobs((400, 60, 40, 30), 3, seed=seed)
        X.assign(label=np.array(list("abcd"))[y]).to_csv(name, index=False)
    cli("tune", "train.csv", *QUICK, *positive, "--out", "run")
    found = json.loads(cli("evaluate", "run", "new.csv", "--json", "--no-tracking").stdout)
    truth = np.where(np.isin(y, [1, 2]), "b or c", "other") if positive else np.array(list("abcd"))[y]
    recalls = metrics.recall_score(truth, autoimb.load("run").predict(X), average=None)
    assert found["measured"]["g_mean"]["value"] == pytest.approx(recalls.prod() ** (1 / len(recalls)))


@pytest.mark.parametrize("shuffled", [False, True])
def test_rows_that_the_model_learnt_from_are_left_out(evaluated, table, shuffled):
    new = table((540, 60), seed=1, shift=0)
    both = pd.concat([table(), new])
    found = evaluated(both.sample(frac=1, random_state=0) if shuffled else both, "--by", "region")
    assert found["left_out"] == {"the model learnt from them": 2000}
    # One new row in some thousands has a training row's key, and may change places with it.
    assert values(found["measured"]) == pytest.approx(values(evaluated(new)["measured"]), abs=0.005)
    assert [each["rows"] for each in found["segments"]] == pytest.approx(
        list(new.groupby("region").size()), abs=1
    )
    assert (found["training_rows"], found["verdicts"]["g_mean"]) == (False, "lower")


def test_training_rows_alone_are_measured_and_called_that(cli, run, table):
    table().tail(500).to_csv("part.csv", index=False)
    said = cli("evaluate", run, "part.csv", "--no-tracking", "--report", "page.html").stdout
    assert "These are the model's training rows" in said
    assert "Left out" not in said
    assert "training rows, so" in Path("page.html").read_text()


def test_rows_without_a_positive_cannot_tell(cli, run, table, evaluated):
    found = evaluated(table((100, 0), seed=1), "--by", "region")
    assert (found["agrees"], list(found["verdicts"])) == (True, ["specificity"])
    said = cli("evaluate", run, "new.csv", "--by", "region", "--no-tracking", "--report", "page.html").stdout
    assert "Without a row of 'Yes', these rows cannot tell" in said


def test_false_alarms_show_without_a_positive(evaluated, table):
    found = evaluated(table((100, 0), seed=1).eval("x0 = x0 + 2"))
    assert (found["agrees"], found["verdicts"]) == (False, {"specificity": "lower"})


def test_what_got_worse_comes_first(run, table):
    model = autoimb.load(run)
    rows = model.schema.table(table((3000, 30), seed=1))
    found = evaluate(model, model.result, rows)

    def expecting(**gaps):
        centres = {name: each.value + gaps.get(name, 0) for name, each in found.measured.items()}
        estimate = {name: Interval(value, value - 0.01, value + 0.01) for name, value in centres.items()}
        return evaluate(model, replace(model.result, estimate=estimate), rows)

    changes = headline(expecting(specificity=-0.1, sensitivity=0.05, pr_auc=0.4)).split(": ")[1].split("; ")
    assert [change.split(" (")[0] for change in changes] == [
        "PR-AUC is lower",
        "Sensitivity may be lower",
        "Specificity is higher",
    ]
    assert not expecting(pr_auc=0.4).agrees
    assert expecting(roc_auc=-0.3).agrees


@pytest.mark.parametrize(
    "written",
    [
        ["1.1", "1.10", "1.2"],
        ["007", "7", "10"],
        ["400000000001", "400000000002", "400000000003"],
        ["12345678901234567890", "12345678901234567891"],
        ["0.12341", "0.12342"],
        sorted((f"1.{minor}" for minor in range(1, 31)), key=lambda text: (float(text), text)),
        [f"the clinic at the end of the long road, ward {ward}" for ward in "AB"],
    ],
)
def test_segments_are_the_values_as_written(cli, run, evaluated, table, written):
    new = table((270, 30), seed=1).assign(code=np.resize(written, 300))
    found = evaluated(new, "--by", "code")["segments"]
    assert [(each["name"], each["rows"]) for each in found] == [(w, 300 / len(written)) for w in written]
    assert written[-1] in cli("evaluate", run, "new.csv", "--by", "code", "--no-tracking").stdout


@pytest.mark.parametrize(
    ("codes", "first"),
    [([f"{n:03}" for n in range(60)], "000"), ([*(4e11 + np.arange(59)), np.nan], "400000000000")],
)
def test_many_codes_are_not_cut_into_ranges(run, table, codes, first):
    found = autoimb.load(run).evaluate(table((270, 30), seed=1), by=np.resize(codes, 300))["segments"]
    assert (len(found), found[0]["name"], found[-1]["name"]) == (51, first, "(all others)")


def test_narrow_ranges_have_different_names(run, table):
    found = autoimb.load(run).evaluate(table((90, 10), seed=1), by=1000 + np.arange(100) / 1000)["segments"]
    assert [each["name"] for each in found[:2]] == ["1000 to 1000.019", "1000.02 to 1000.039"]


def test_a_group_may_have_an_and_in_its_name(one_trial, table):
    def visits(seed):
        return table((180, 20), seed).reset_index(names="who").loc[np.arange(200).repeat(6)]

    found = []
    for name in ("ward", "site and ward"):
        visits(0).rename(columns={"who": name}).to_csv("train.csv", index=False)
        one_trial("train.csv", "--group", name, "--out", name)
        found.append(autoimb.load(name).evaluate(visits(1).rename(columns={"who": name}))["measured"])
    assert found[0] == found[1]


@pytest.mark.parametrize("groups", [[], ["site and ward"], ["site and ward", "site"], ["group", "site"]])
def test_the_group_columns_of_an_older_run_are_told_apart(run, groups):
    stored = json.loads((run / "result.json").read_text())
    stored["data"] |= {"group": " and ".join(groups) or None, "dropped": {"site": "", "site and ward": ""}}
    migrate(stored, 4, finished=True)
    assert stored["data"]["groups"] == groups
