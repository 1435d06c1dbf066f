import json
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import autoimb

QUICK = ("--jobs", 0, "--no-tracking", "--methods", "none,smote", "--classifiers", "logistic", "--trials", 4)


def test_help_imports_nothing_heavy():
    code = "import sys, autoimb.cli; print({'numpy', 'sklearn', 'mlflow', 'optuna'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
def test_it_says_what_it_understood_and_sums_up_on_one_screen(cli, examples):
    done = cli("tune", examples / "hypothyroid.csv", *QUICK)
    assert done.exit_code == 0
    for fact in ("3,163 rows", "Target class", "151 rows of 'positive'", "7 numeric", "18 categorical"):
        assert fact in done.stderr
    for fact in (
        "G-mean",
        "Precision",
        "Rows flagged",
        "baseline: none + logistic",
        "Resampling did",
        "autoimb predict",
    ):
        assert fact in done.stdout
    assert len(done.stdout.splitlines()) <= 30
    (folder,) = Path("autoimb-runs").glob("hypothyroid-*")
    assert {"result.json", "trials.jsonl", "model.skops", "report.html"} <= {
        file.name for file in folder.iterdir()
    }
    assert [file.name for file in Path().iterdir()] == ["autoimb-runs"]


@pytest.mark.slow
def test_json_is_the_result_and_its_command_repeats_the_run(cli, examples):
    done = cli("tune", examples / "abalone.csv", *QUICK, "--json", "--out", "a", "--seed", 3, "--drop", "Sex")
    result = json.loads(done.stdout)
    assert result == json.loads(Path("a/result.json").read_text())
    assert (result["format"], result["mlflow"], result["data"]["class_counts"]["positive"]) == (5, None, 42)
    assert sum(result["trials"].values()) == 4
    assert all(e["low"] <= e["value"] <= e["high"] for e in result["estimate"].values())
    assert autoimb.load("a").threshold == result["best"]["threshold"]
    again = json.loads(
        cli(*shlex.split(result["command"])[1:], "--json", "--no-tracking", "--jobs", 0).stdout
    )
    assert (again["best"], again["estimate"]) == (result["best"], result["estimate"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "no file absent.csv"),
        (["table.csv", "--target", "nope"], "nope"),
        (["table.csv", "--methods", "smoot"], "did you mean smote"),
        (["table.csv", "--classifiers", "smote"], "not a classifier"),
        (["table.csv", "--metric", "accuracy"], "no metric"),
        (["table.csv", "--time", "nan"], "above 0"),
        (["table.csv", "--resume"], "--out"),
        (["table.csv", "--out", "table.csv"], "not an empty folder"),
        (["three.csv", "--metric", "cost:5"], "--positive"),
        (["one-class.csv"], "100"),
        (["one-positive.csv"], "1"),
    ],
)
def test_bad_input_exits_2_with_one_sentence_and_leaves_nothing(cli, blobs, arguments, cause):
    for name, counts in {
        "table": (90, 10),
        "three": (70, 20, 10),
        "one-class": (100,),
        "one-positive": (100, 1),
    }.items():
        X, y = blobs(counts)
        X.assign(label=y).to_csv(f"{name}.csv", index=False)
    before = set(Path().iterdir())
    done = cli("tune", *arguments)
    error = done.stderr.splitlines()[-1]
    assert done.exit_code == 2
    assert done.stdout == ""
    assert error.startswith("Error: ")
    assert cause in error
    assert set(Path().iterdir()) == before


@pytest.mark.slow
def test_many_classes_with_odd_labels_stay_text(cli, blobs):
    X, y = blobs((200, 40, 30), shift=4)
    labels = ["[red]正常", "=1+1", "\x1b[2Jgone"]
    X.assign(label=[labels[c] for c in y]).to_csv("table.csv", index=False)
    done = cli("tune", "table.csv", *QUICK, "--out", "run")
    assert "Recall of [red]正常" in done.stdout
    assert r"Recall of \x1b[2Jgone" in done.stdout
    found = autoimb.load("run").predict_frame(X)
    assert list(found) == ["prediction", *(f"probability_{label}" for label in labels)]
    assert (found["prediction"] == pd.read_csv("table.csv")["label"]).mean() > 0.9


@pytest.mark.slow
def test_a_file_in_the_working_directory_is_not_imported(examples):
    Path("psutil.py").write_text("open('ran', 'w')")
    script = Path(sys.executable).with_name("autoimb")
    subprocess.run(
        [script, "tune", examples / "haberman.csv", "--trials=1", "--jobs=1", "--no-tracking"], check=True
    )
    assert not Path("ran").exists()


@pytest.mark.parametrize("shift", [0, 3])
def test_on_noise_the_summary_and_the_report_open_by_saying_so(cli, blobs, shift):
    X, y = blobs(shift=shift)
    X.assign(label=y).to_csv("table.csv", index=False)
    first_line = cli("tune", "table.csv", *QUICK, "--out", "run").stdout.splitlines()[0]
    first_paragraph = (
        Path("run/report.html").read_text().partition('<p class="answer">')[2].partition("</p>")[0]
    )
    is_noise = shift == 0
    assert json.loads(Path("run/result.json").read_text())["beats_chance"] != is_noise
    for text in (first_line, first_paragraph):
        assert ("no better than chance" in text) == is_noise


@pytest.mark.slow
def test_on_a_large_table_a_finalist_does_not_lift_its_method_in_the_ranking(search, blobs):
    X, y = blobs((60_000, 600), shift=1.0)
    run = search(X, y, methods=("none", "random_under", "class_weight"), trials=9)
    result = run.result
    scores = [entry["score"] for entry in result["leaderboard"]]
    assert result["sampled"]
    assert run.trials[result["best"]["trial"]].stage > 0
    assert [run.trials[entry["trial"]].stage for entry in result["leaderboard"]] == [0, 0, 0]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(("metric", "label"), [("roc-auc", "G-mean"), ("pr-auc", "F-value")])
def test_the_report_says_what_the_threshold_of_an_area_was_tuned_for(one_trial, examples, metric, label):
    one_trial(examples / "haberman.csv", "--metric", metric, "--out", "run")
    assert f"tuned for {label}." in Path("run/report.html").read_text()
