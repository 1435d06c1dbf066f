"""What a resumed run may reuse, and what a failure while it finishes may leave."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import autoimb
from autoimb.runs.folder import RunFolder

pytestmark = pytest.mark.slow

RUN = RunFolder(Path("run"))
HERE = ("--jobs", 0, "--plugins", "own.py")
PLUGIN = """
from pathlib import Path
import autoimb

__version__ = "1.0"

def own(X, y, rng, *, a):
    return X, rng.permutation(y) if BROKEN else y

@autoimb.hookimpl
def autoimb_methods():
    return [autoimb.Sampler("own", own, {"a": autoimb.Float(0, 1, default=0)})]
"""


@pytest.fixture
def table(blobs):
    X, y = blobs((400, 100), shift=1, columns=30)
    X.assign(x0=X["x0"] + 2 * y, label=y).to_csv("t.csv", index=False)
    return X.assign(x0=X["x0"] + 2 * y), y


def tune(cli, *options):
    done = cli("tune", "t.csv", "--out", "run", "--no-tracking", *HERE, *options)
    assert done.exit_code == 0, done.stderr
    return done


@pytest.mark.parametrize("again", ["resume", "rebuild"])
@pytest.mark.parametrize("edited", ["the plugin", "a file that it reads"])
def test_scores_from_other_code_are_not_reused(cli, table, measured, again, edited):
    Path("own.py").write_text(PLUGIN.replace("BROKEN", "Path('broken').exists()"))
    tune(cli, "--methods", "own", "--classifiers", "logistic", "--trials", 5)
    assert RUN.result().estimate["g_mean"].value > 0.85
    if edited == "the plugin":
        Path("own.py").write_text(PLUGIN.replace("BROKEN", "True"))
    else:
        Path("broken").touch()
    if again == "resume":
        tune(cli, "--resume", "--trials", 6)
    else:
        assert cli("rebuild", "run", "t.csv", *HERE).exit_code == 0
    assert RUN.result().estimate["g_mean"].value < 0.65
    assert max(record.score for record in RUN.records()) < 0.7
    assert len(RUN.records()) == 5 + (again == "resume")


def test_unchanged_code_keeps_its_trials_and_a_mended_plugin_gets_another_chance(cli, table):
    Path("own.py").write_text(PLUGIN)
    tune(cli, "--methods", "none,own", "--classifiers", "logistic", "--trials", 20, "--batch", 1)
    assert "own" in RUN.result().skipped
    before = Path("run/trials.jsonl").read_text()
    Path("own.py").write_text(PLUGIN.replace("BROKEN", "False"))
    assert "again" not in tune(cli, "--resume", "--trials", 22).stderr
    assert Path("run/trials.jsonl").read_text().startswith(before)
    assert "own" in [entry.method for entry in RUN.result().leaderboard]


def test_a_method_from_python_that_was_redefined_is_scored_again(search, table):
    for function, works in [
        (lambda X, y, rng: (X, y), True),
        (lambda X, y, rng: (X, rng.permutation(y)), False),
    ]:
        run = search(
            *table, plugins=[autoimb.Sampler("own", function)], methods=("own",), out="run", resume=True
        )
        assert all((trial.score > 0.8) == works for trial in run.trials)


def is_a_pair():
    model = autoimb.load("run")
    result = json.loads(Path("run/result.json").read_text())
    report = Path("run/report.html").read_text()
    return model.threshold == result["best"]["threshold"] and f"{model.threshold:.3g}, tuned" in report


@pytest.mark.parametrize("fault", ["full disk", *(f"kill at rename {n}" for n in range(1, 10))])
def test_a_failure_while_finishing_leaves_the_old_files_or_the_new(cli, table, fault):
    Path("own.py").write_text(PLUGIN.replace("BROKEN", "False"))
    tune(cli, "--methods", "none,smote", "--classifiers", "logistic,tree", "--trials", 4, "--single")
    old = autoimb.load("run").threshold
    # The limit stops one of the files of the outcome.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (MOST, MOST))"
    kill = """
import itertools, os, pathlib
calls, rename = itertools.count(1), pathlib.Path.replace
pathlib.Path.replace = lambda *paths: os._exit(1) if next(calls) == LIMIT else rename(*paths)
"""
    size = Path("run/report.html").stat().st_size - 1000
    code = limit.replace("MOST", str(size)) if fault == "full disk" else kill.replace("LIMIT", fault[-1])
    options = ["tune", "t.csv", "--out", "run", "--resume", "--blend", "--jobs", "0", "--no-tracking"]
    done = subprocess.run(
        [sys.executable, "-B", "-c", f"{code}\nimport autoimb.__main__", *options],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert is_a_pair(), done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    assert ("Cannot write" in done.stderr) == (fault == "full disk")
    assert (autoimb.load("run").threshold != old) == (fault[-1] in "6789")


@pytest.fixture
def saved_threshold(cli, one_trial, table):
    assert one_trial("t.csv", "--out", "run").exit_code == 0
    assert cli("threshold", "run", "--metric", "recall-at-flagged:0.05", "--save").exit_code == 0
    return autoimb.load("run").threshold


@pytest.mark.parametrize(
    "again",
    [["rebuild", "run", "t.csv"], ["tune", "t.csv", "--out", "run", "--resume", "--no-tracking"]],
    ids=["rebuild", "resume"],
)
@pytest.mark.parametrize(
    ("file", "content"), [("result.json", '{"form'), ("result.json", None), ("evidence.zip", "")]
)
def test_a_saved_threshold_outlives_a_damaged_file(cli, saved_threshold, again, file, content):
    if content is None:
        Path("run", file).unlink()
    else:
        Path("run", file).write_text(content)
    assert cli(*again, "--jobs", 0).exit_code == 0
    assert autoimb.load("run").threshold == saved_threshold
    assert "Recall at 5% flagged" in Path("run/report.html").read_text()


@pytest.mark.usefixtures("saved_threshold")
def test_a_threshold_that_cannot_be_recovered_is_not_lost_silently(cli):
    Path("run/result.json").write_text("")
    Path("run/evidence.zip").write_text("")
    assert "could not be read" in cli("rebuild", "run", "t.csv", "--jobs", 0).stdout
