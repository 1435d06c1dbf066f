"""Objectives with a limit, the table of thresholds, and moving a run to another."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import fbeta_score, precision_score, recall_score

import autoimb
from autoimb.scoring.goal import Metric
from autoimb.scoring.metrics import confusion

pytestmark = pytest.mark.slow

QUICK = ["--jobs", 0, "--no-tracking", "--methods", "none,smote", "--classifiers", "logistic"]


@pytest.fixture(scope="module")
def fresh(blobs):
    return blobs((90_000, 10_000), seed=1)


@pytest.fixture(scope="module")
def tuned(blobs, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("operating")
    X, y = blobs((5400, 600))
    X.assign(label=y).to_csv(folder / "train.csv", index=False)
    assert cli("tune", folder / "train.csv", "--trials", 3, *QUICK, "--out", folder / "run").exit_code == 0
    return folder


@pytest.fixture
def _run(tuned, _own_folder):
    shutil.copytree(tuned, ".", dirs_exist_ok=True)


def contents():
    return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


def test_f_beta_is_scikit_learns():
    y, said = np.random.default_rng(0).integers(2, size=(2, 200))
    for beta in (0.5, 1, 2):
        assert Metric.parse(f"f-beta:{beta}").of(confusion(y, said, 2)) == pytest.approx(
            fbeta_score(y, said, beta=beta)
        )


@pytest.mark.usefixtures("_run")
@pytest.mark.parametrize("searched", [True, False], ids=["by tune", "by threshold"])
@pytest.mark.parametrize("metric", ["specificity-at-recall:0.9", "recall-at-flagged:0.05", "f-beta:2"])
def test_an_objective_holds_on_new_rows_and_its_estimate_too(blobs, search, fresh, metric, searched):
    if searched:
        run = search(*blobs((5400, 600)), metric=metric, trials=2)
        model = run.model
        estimate = run.result["estimate"]
    else:
        model = autoimb.load("run").choose_threshold(metric)
        estimate = model.estimate
    X, y = fresh
    said = model.predict(fresh[0])
    if metric.startswith("f-beta"):
        best = max(fbeta_score(y, X.x0 > cut, beta=2) for cut in np.linspace(0.5, 2, 16))
        assert fbeta_score(y, said, beta=2) > best - 0.01
        assert estimate["f_beta"]["value"] == pytest.approx(best, abs=0.03)
    elif metric.startswith("recall"):
        assert said.mean() == pytest.approx(0.05, abs=0.005)
    else:
        assert recall_score(y, said) == pytest.approx(0.9, abs=0.025)
    for name, truth in {"sensitivity": recall_score(y, said), "flagged": said.mean()}.items():
        assert estimate[name]["low"] <= truth <= estimate[name]["high"]


@pytest.mark.usefixtures("_run")
def test_each_line_of_the_table_holds_on_new_rows_and_looking_changes_nothing(cli, fresh):
    before = contents()
    X, y = fresh
    model = autoimb.load("run")
    table = json.loads(cli("threshold", "run", "--json").stdout)["table"]
    p = model.predict_proba(X)[:, 1]
    assert table == model.thresholds().to_dict("records")
    assert [line["threshold"] for line in table if line["chosen"]] == [model.threshold]
    for line in (line for line in table if line["flagged"] > 0.015):
        said = p >= line["threshold"]
        assert line["flagged"] == pytest.approx(said.mean(), rel=0.15)
        assert line["recall"] == pytest.approx(recall_score(y, said), abs=0.045)
        assert line["lift"] == pytest.approx(precision_score(y, said) / y.mean(), rel=0.1)
    for name in ("flagged", "recall"):
        assert len(table) > 10
        assert [line[name] for line in table] == sorted(line[name] for line in table)
    assert "<- chosen" in cli("threshold", "run", "--metric", "f-beta:2").stdout
    assert contents() == before


@pytest.mark.usefixtures("_run")
def test_a_saved_threshold_needs_no_table_and_outlives_a_rebuild_a_resume_and_a_refit(cli, fresh):
    old = autoimb.load("run")
    table = Path("train.csv").rename("hidden.csv")
    printed = json.loads(
        cli("threshold", "run", "--metric", "recall-at-flagged:0.02", "--save", "--json").stdout
    )
    new = autoimb.load("run")
    X = fresh[0]
    assert new.threshold == new.result.best.threshold == printed["threshold"] > old.threshold
    assert new.estimate == printed["estimate"]
    np.testing.assert_array_equal(new.predict_proba(X), old.predict_proba(X))
    assert "Recall at 2% flagged" in Path("run/report.html").read_text()
    assert new.choose_threshold("g-mean").estimate == old.estimate
    cli("rebuild", "run", table, "--jobs", 0)
    assert autoimb.load("run").threshold == new.threshold
    cli("tune", table, "--out", "run", "--resume", "--trials", 5, *QUICK)
    cli("refit", "run", table, "--out", "again", "--jobs", 0, "--no-tracking")
    for folder in ("run", "again"):
        assert autoimb.load(folder).predict(X).mean() == pytest.approx(0.02, abs=0.004)


@pytest.mark.filterwarnings("ignore:This model does no better")
def test_the_estimate_at_a_chosen_threshold_is_not_flattered_by_that_choice(blobs):
    claims = []
    for seed in range(8):
        model = autoimb.AutoImbClassifier(n_trials=8, n_jobs=0, methods="none,smote", classifiers="tree")
        found = model.fit(*blobs((260, 40), shift=0, seed=seed)).model_.choose_threshold("mcc")
        claims.append(found.estimate["mcc"]["value"])
    assert abs(np.mean(claims)) < 0.04


@pytest.mark.usefixtures("_run")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--save"], "add --metric"),
        (["--metric", "recall-at-flagged:5", "--save"], "between 0 and 1"),
        (["--metric", "specificity-at-recall"], "specificity-at-recall:0.9"),
        (["--metric", "f-beta:0"], "f-beta:2"),
        (["--metric", "lift"], "no metric 'lift'"),
    ],
)
def test_a_wrong_call_changes_nothing(cli, options, message):
    before = contents()
    done = cli("threshold", "run", *options)
    assert done.exit_code == 2
    assert message in done.stderr
    assert contents() == before


def test_three_classes_have_no_threshold(blobs, search, cli):
    search(*blobs((100, 30, 30)), out="run", trials=1)
    assert "two classes" in cli("threshold", "run").stderr
    with pytest.raises(autoimb.InputError, match="two classes"):
        search(*blobs((100, 30, 30)), metric="recall-at-flagged:0.1")
