import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

QUICK = ["--classifier", "logistic", "--repeats", 2]


def test_prints_saves_and_logs_the_same_figures(cli, examples):
    tables = [examples / "haberman.csv", examples / "abalone.csv"]
    done = cli("compare", *tables, "--methods", "none,smote", *QUICK, "-o", "out")
    assert done.exit_code == 0, done.output
    rows = pd.read_csv("out/comparison.csv")
    assert len(rows) == 6
    for row in rows.itertuples():
        assert f"{row.g_mean:.3f} ± {row.g_mean_sd:.3f}" in done.stdout
    ranks = rows.groupby("table").g_mean.rank(ascending=False).groupby(rows.method).mean()
    assert pd.read_csv("out/ranks.csv").set_index("method").g_mean.to_dict() == ranks.to_dict()
    assert ranks["none"] == 3
    with closing(sqlite3.connect("mlflow.db")) as store:
        logged = [value for (value,) in store.execute("select value from metrics where key = 'g_mean'")]
    assert sorted(logged) == pytest.approx(sorted(rows.g_mean), abs=1e-6)
    assert (
        next(Path("mlruns").rglob("comparison.png")).read_bytes() == Path("out/comparison.png").read_bytes()
    )


def test_tables_of_one_name_stay_apart_and_runs_get_their_own_folders(cli, examples):
    for folder in ("a", "b"):
        Path(folder).mkdir()
        Path(folder, "t.csv").write_bytes((examples / "thyroid.csv").read_bytes())
    for files in (["a/t.csv", "b/t.csv"], ["a/t.csv"]):
        assert cli("compare", *files, "--methods", "none", "--repeats", 1, "--no-tracking").exit_code == 0
    saved = [
        list(pd.read_csv(file).table.unique())
        for file in sorted(Path().glob("autoimb-runs/*/comparison.csv"))
    ]
    assert saved == [["a/t.csv", "b/t.csv"], ["t.csv"]]
    assert not Path("mlflow.db").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "smot"], "did you mean smote"),
        (["--classifier", "smote"], "not a classifier"),
        (["--methods", "smote", "--set", "bmrm.k=3"], "applies to nothing"),
        (["--set", "smote.k=0"], "1 to 15"),
        (["absent.csv"], "no file"),
        (["three.csv"], "three.csv has 3 classes"),
        (["large.csv"], "very slow"),
        (["-o", "."], "never overwritten"),
        (["-o", ".", "--resume"], "never overwritten"),
        (["--resume"], "needs the folder"),
        (["-o", "three.csv/out"], "is a file"),
    ],
)
def test_a_wrong_call_exits_2_and_leaves_nothing(cli, examples, options, message):
    for name, rows, classes in (("three.csv", 60, 3), ("large.csv", 7000, 2)):
        x = np.random.default_rng(0).random(rows)
        pd.DataFrame({"x": x, "y": np.arange(rows) % classes}).to_csv(name, index=False)
    done = cli("compare", examples / "thyroid.csv", *options)
    assert done.exit_code == 2
    assert message in done.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["large.csv", "three.csv"]


@pytest.fixture
def script(cli, examples, monkeypatch):
    """Runs an example, with its call of `python -m autoimb` made in this process to save the imports."""
    monkeypatch.setattr(subprocess, "call", lambda command: cli(*command[3:]).exit_code)

    def run(name, *args):
        monkeypatch.setattr(sys, "argv", [name, *args])
        return runpy.run_path(str(examples / name))["main"]

    return run


def test_the_bmrm_experiment_runs_on_the_shipped_tables(script):
    assert script("bmrm_experiment.py", "--repeats", "1", "--no-tracking", "-o", "out")() == 0
    scores = pd.read_csv("out/comparison.csv").pivot(index="table", columns="method", values="g_mean")
    assert scores.shape == (6, 5)
    assert (scores > 0.5).all(axis=None)


def test_the_gallery_draws_and_compares_the_survey(script):
    assert script("gallery.py")(Path("out")) == 0
    assert Path("out/gallery.png").stat().st_size > 50_000
    assert pd.read_csv("out/comparison/comparison.csv").g_mean.count() == 15


def test_group_keeps_an_entitys_rows_from_flattering_a_method(cli, blobs):
    X, y = blobs((80, 20), shift=0)
    entity = np.repeat(np.arange(len(y)), 16)
    X = X.iloc[entity] + np.random.default_rng(0).normal(0, 0.01, (len(entity), 4))
    X.assign(who=entity, label=y[entity]).to_csv("visits.csv", index=False)
    for name, option in {"leaky": "--numeric", "group": "--group", "found": "--drop"}.items():
        how = ("--methods", "none", "--classifier", "knn", "--repeats", 1, "--no-tracking")
        assert cli("compare", "visits.csv", *how, option, "who", "-o", name).exit_code == 0
    assert Path("found/comparison.csv").read_text() == Path("group/comparison.csv").read_text()
    leaky, grouped = (pd.read_csv(f"{name}/comparison.csv")["g_mean"][0] for name in ("leaky", "group"))
    assert leaky > 0.9 > 0.6 > grouped


@pytest.mark.parametrize(
    "targets", [["a.csv=sick", "b=churned"], ["sick", "churned"], ["sick", "b.csv=churned"]], ids=" ".join
)
def test_each_file_may_have_its_own_target(cli, blobs, targets):
    X, y = blobs(shift=4)
    other = np.arange(len(y)) % 2
    X.assign(sick=y, churned=other).to_csv("a.csv", index=False)
    X.assign(churned=np.where(y, "yes", "no"), sick=other).to_csv("b.csv", index=False)
    named = [part for target in targets for part in ("--target", target)]
    done = cli(
        "compare", "a.csv", "b.csv", *named, "--methods", "smote", *QUICK, "--no-tracking", "-o", "out"
    )
    assert pd.read_csv("out/comparison.csv").g_mean.min() > 0.9, done.output


def test_a_baseline_is_added_tested_against_and_drawn(cli, examples):
    tables = [examples / f"{name}.csv" for name in ("haberman", "abalone", "ecoli")]
    how = ["--methods", "none,smote", "--baseline", "class_weight", "--tune-threshold", "--repeats", 1]
    done = cli("compare", *tables, *how, "--classifier", "logistic", "--no-tracking", "-o", "out")
    scores, tests = (pd.read_csv(f"out/{name}.csv") for name in ("comparison", "tests"))
    assert set(scores.threshold) == {"tuned"}
    g = scores.pivot(index="table", columns="method", values="g_mean")
    # Left at 0.5, no resampling finds few of abalone's rare rows.
    assert g["none"]["abalone.csv"] > 0.8
    for row in tests[tests.measure == "g_mean"].itertuples():
        assert (row.wins, row.losses) == (
            sum(g[row.method] > g.class_weight),
            sum(g[row.method] < g.class_weight),
        )
    assert "G-mean against class_weight, across 3 tables" in done.stdout
    assert Path("out/critical-difference.png").stat().st_size > 5000


def test_an_interrupted_comparison_of_two_classifiers_resumes_to_the_same_files(cli, examples, monkeypatch):
    from autoimb.comparing import running

    tables = [examples / "haberman.csv", examples / "thyroid.csv"]
    how = ["--methods", "none,smote", "--classifiers", "logistic,tree", "--trials", 2, "--folds", 2]
    command = ["compare", *tables, *how, "--repeats", 1, "--jobs", 1, "--no-tracking"]
    assert cli(*command, "-o", "whole").exit_code == 0
    fit = running.fit_entrants
    fitted = []

    def until_the_third(problems, job):
        fitted.append(bool(job.entrants))
        if len(fitted) == 3:
            raise KeyboardInterrupt
        return fit(problems, job)

    monkeypatch.setattr(running, "fit_entrants", until_the_third)
    assert "--out parts --resume" in cli(*command, "-o", "parts").stderr
    assert "continue it with --resume" in cli(*command, "-o", "parts").stderr
    done = cli(*command, "-o", "parts", "--resume")
    assert fitted[3:] == [False, False, True, True]
    assert "With tree" in done.stdout
    for name in ("comparison.csv", "folds.csv", "ranks.csv", "tests.csv", "comparison.md", "comparison.tex"):
        assert Path("parts", name).read_bytes() == Path("whole", name).read_bytes()
    assert pd.read_csv("parts/ranks.csv").groupby("classifier").g_mean.sum().to_dict() == {
        "logistic": 6,
        "tree": 6,
    }
    assert Path("parts/critical-difference-tree.png").exists()
