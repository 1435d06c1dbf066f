"""Interrupting, killing, continuing and extending a run."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import autoimb
from autoimb.errors import InputError
from autoimb.runs.folder import RunFolder
from autoimb.workers import launch

pytestmark = pytest.mark.slow

SPACE = ("--methods", "none,smote", "--classifiers", "logistic")
HERE = ("--out", "run", "--no-tracking", "--jobs", 0)
RUN = RunFolder(Path("run"))
NEWCOMER = """
import autoimb

@autoimb.hookimpl
def autoimb_methods():
    return [autoimb.Sampler("newcomer", lambda X, y, rng: (X, y))]
"""


@pytest.fixture
def table(examples):
    return examples / "haberman.csv"


@pytest.fixture
def running(table):
    """A search in a process of its own, with at least twelve trials on disk."""
    arguments = ["tune", table, *SPACE, "--out", "run", "--no-tracking", "--trials", "100000", "--jobs", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-m", "autoimb", *arguments], start_new_session=True, **pipes
    ) as process:
        while len(RUN.records()) < 12:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        yield process, psutil.Process(process.pid).children(recursive=True)
        process.kill()


def assert_ended(workers):
    fork_servers = 1 if launch.FORKS else 0
    assert len(workers) == 2 + fork_servers
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def assert_no_repeats(total):
    records = RUN.records()
    assert sorted(record.number for record in records) == list(range(total))
    assert len({record.key for record in records}) == total


def test_ctrl_c_saves_and_reports_the_best_so_far(running, cli, table):
    process, workers = running
    assert "Another search is running" in cli("tune", table, *HERE, "--resume").stderr
    os.killpg(process.pid, signal.SIGINT)
    out, err = process.communicate(timeout=120)
    assert process.returncode == 130
    assert "interrupted" in out
    assert "--resume" in err
    assert "Traceback" not in err
    assert sum(RUN.result().trials.values()) == len(RUN.records())
    assert autoimb.load("run").classes == ["negative", "positive"]
    assert_ended(workers)


def test_after_kill_9_and_a_torn_line_resume_repeats_nothing(running, cli, table):
    process, workers = running
    process.kill()
    assert_ended(workers)
    kept = RUN.records()
    with Path("run/trials.jsonl").open("a") as lines:
        lines.write('{"number": 99, "meth')
    with pytest.raises(InputError, match="--resume"):
        autoimb.load("run")
    assert cli("tune", table, *HERE, "--resume", "--trials", len(kept) + 15).exit_code == 0
    assert RUN.records()[: len(kept)] == kept
    assert_no_repeats(len(kept) + 15)


def test_a_finished_run_is_extended_with_its_own_options_and_a_new_plugin(cli, table):
    cli("tune", table, *HERE, "--classifiers", "logistic", "--trials", 3, "--seed", 5, "--metric", "mcc")
    Path("newcomer.py").write_text(NEWCOMER)
    done = cli("tune", table, *HERE, "--resume", "--trials", 45, "--plugins", "newcomer.py", "--json")
    result = json.loads(done.stdout)
    assert (result["settings"]["seed"], result["metric"]["name"]) == (5, "mcc")
    assert "newcomer" in {entry["method"] for entry in result["leaderboard"]}
    assert_no_repeats(45)


def test_a_run_is_neither_overwritten_nor_mixed_with_another(cli, table):
    cli("tune", table, *HERE, *SPACE, "--trials", 2)
    Path("changed.csv").write_text(table.read_text().replace("negative", "positive", 1))
    before = {file: file.read_bytes() for file in Path("run").glob("*.*")}
    refusals = {
        "already holds a run": [table],
        "table has changed": ["changed.csv", "--resume"],
        "had --seed 0": [table, "--resume", "--seed", 1],
    }
    for reason, arguments in refusals.items():
        done = cli("tune", *arguments, *HERE)
        assert done.exit_code == 2
        assert reason in done.stderr
    assert {file: file.read_bytes() for file in Path("run").glob("*.*")} == before


def test_a_stored_run_cannot_name_a_plugin_to_load(cli, table):
    Path("newcomer.py").write_text(NEWCOMER)
    cli("tune", table, *HERE, "--plugins", "newcomer.py", "--methods", "newcomer", "--trials", 1)
    done = cli("rebuild", "run", table)
    assert done.exit_code == 2
    assert "newcomer" in done.stderr.splitlines()[-1]


def test_a_run_that_has_lost_an_option_is_refused(cli, table):
    cli("tune", table, *HERE, *SPACE, "--trials", 1)
    header = json.loads(Path("run/run.json").read_text())
    del header["options"]["drop"]
    Path("run/run.json").write_text(json.dumps(header))
    done = cli("rebuild", "run", table, "--jobs", 0)
    assert done.exit_code == 2
    assert "lost its option 'drop'" in done.stderr


def test_an_unwritable_folder_is_refused_before_the_search(cli, table):
    Path("file").touch()
    done = cli("tune", table, "--out", "file/run", "--no-tracking", "--jobs", 0)
    assert done.exit_code == 1
    assert "Cannot write file/run" in done.stderr
    assert "Trial" not in done.stderr


def test_a_write_that_fails_midway_is_reported_and_the_trials_survive(cli, table):
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)); import autoimb.__main__"
    )
    arguments = map(str, ["tune", table, *HERE, *SPACE, "--trials", 20])
    done = subprocess.run([sys.executable, "-B", "-c", limited, *arguments], capture_output=True, text=True)
    assert done.returncode == 1
    assert "Cannot write" in done.stderr
    assert "Traceback" not in done.stderr
    assert 0 < len(RUN.records()) < 20
    assert cli("tune", table, *HERE, "--resume").exit_code == 0
    assert_no_repeats(20)


def test_a_disk_that_is_too_full_is_refused_before_the_search(cli, table, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=2**20))
    done = cli("tune", table, *HERE)
    assert done.exit_code == 1
    assert "1.0 MiB free" in done.stderr
    assert not RUN.started
