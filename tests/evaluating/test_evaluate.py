import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import autoimb
from autoimb.evaluating.measuring import Answers, measure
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
    se, sp = metrics.recall_score(y, said, **w), metrics.recall_score(y, said, pos_label=0, **w)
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
    }


def values(measures):
    return {name: interval["value"] for name, interval in measures.items()}


@pytest.mark.parametrize("weighted", [False, True])
def test_the_figures_are_scikit_learns_overall_and_by_month(evaluated, run, table, weighted):
    new = table(seed=1).assign(w=np.random.default_rng(0).integers(1, 5, 2000) if weighted else 1)
    found, said = (
        evaluated(new, "--by", "day", *["--weight", "w"] * weighted),
        autoimb.load(run).predict_frame(new),
    )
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


@pytest.mark.parametrize("copies", [1, 6])
def test_the_intervals_cover_the_truth_also_for_rows_in_groups(copies):
    rng, covered, widths = np.random.default_rng(0), [], []
    truth = {"sensitivity": 0.8413, "specificity": 0.8413, "roc_auc": 0.9214}
    for _ in range(100):
        y = (rng.random(500) < 0.1) * 1
        score, units = rng.normal(2 * y).repeat(copies), np.arange(500).repeat(copies)
        ones = np.ones(len(units))
        found = measure(Answers(y[units], (score > 1) * 1, score[:, None], ones, units, ones), Metric())
        covered.append([found[name][1] <= value <= found[name][2] for name, value in truth.items()])
        widths.append(found["specificity"][2] - found["specificity"][1])
    assert np.mean(covered, axis=0).min() >= 0.89
    assert np.mean(widths) == pytest.approx(2 * 1.96 * (0.8413 * 0.1587 / 450) ** 0.5, rel=0.1)


def test_labels_are_read_as_people_write_them_and_unlabelled_rows_are_left_out(evaluated, table):
    new = table(seed=1)
    expected = evaluated(new[50:])["measured"]
    found = evaluated(new.assign(label=np.where(new.index < 50, "", " " + new.label.str.upper())))
    assert (found["measured"], found["left_out"]) == (expected, {"no label": 50})


def test_rows_of_one_class_get_only_the_measures_that_they_define(evaluated, table):
    found = evaluated(table(seed=1).query("label == 'No'"), "--by", "region")
    assert set(found["measured"]) == {"specificity", "precision", "flagged"}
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
