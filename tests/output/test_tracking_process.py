"""The logging process, as the commands use it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from autoimb.output.tracking.address import public_address, without_credentials
from autoimb.output.tracking.tracker import Tracker

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]


def logging_processes(pid=None):
    return [
        child
        for child in psutil.Process(pid).children()
        if child.status() != psutil.STATUS_ZOMBIE
        and "autoimb.output.tracking.process" in " ".join(child.cmdline())
    ]


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize(
    ("uri", "public"),
    [
        ("https://ann:s3cret@host:5000/mlflow", "https://host:5000/mlflow"),
        ("https://ann:s3cret@/x@host", "https://host"),
        ("https://ann:s3cret?x@host", "https://host"),
        ("https://s3cret@host", "https://host"),
        ("postgresql://host/db?user=ann@home&password=s3cret", "postgresql://host/db"),
    ],
)
def test_credentials_are_left_out(uri, public):
    assert public_address(uri) == public
    assert "s3cret" not in without_credentials(f"{uri} refused the password s3cret", uri)


def test_two_first_runs_at_once_share_the_new_store(run_copy):
    from mlflow import MlflowClient

    other = Path(shutil.copytree(run_copy, "other"))
    header = json.loads((other / "run.json").read_text())
    (other / "run.json").write_text(json.dumps({**header, "id": "other"}))
    Path("mlflow.py").write_text("raise SystemExit('imported from the working directory')")
    Path("pyproject.toml").write_text("[project]\nname = 'private'\n")
    Path("uv.lock").write_text("version = 1\n")
    with Tracker(None) as one, Tracker(None) as two:
        one.follow(run_copy)
        two.follow(other)
        logged = [one.finish(), two.finish()]
    assert [(each.problem, each.view) for each in logged] == [(None, "autoimb ui")] * 2
    assert [file.name for file in Path().glob("mlflow.db*")] == ["mlflow.db"]
    assert not list(Path("mlruns").rglob("uv.lock"))
    client = MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db")
    assert len(client.search_runs([logged[0].ids["experiment_id"]])) == 2 * (1 + 8)


def test_a_server_that_is_down_is_named_without_credentials(run_copy, closed_port, monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    with Tracker(f"http://ann:s3cret@127.0.0.1:{closed_port}", "my tests") as tracker:
        tracker.follow(run_copy)
        (process,) = logging_processes()
        assert "s3cret" not in " ".join(process.cmdline())
        assert process.environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"
        logged = tracker.finish()
    address = f"http://127.0.0.1:{closed_port}"
    assert logged.ids is None
    # MLflow's own retries would outlast the tracker's patience, and the cause would be "time ran out".
    assert f"{address}: the server cannot be reached" in logged.problem
    assert f"autoimb log {run_copy} --tracking-uri {address} --experiment 'my tests'" in logged.problem
    assert "s3cret" not in logged.problem


def test_finish_gives_up_at_the_timeout_and_ends_the_process(run_copy):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with Tracker(uri) as tracker:
            tracker.follow(run_copy)
            assert "time ran out" in tracker.finish(0.1).problem
            assert not logging_processes()


@pytest.mark.skipif(os.name != "posix", reason="uses process groups")
def test_it_ignores_ctrl_c_and_does_not_outlive_a_killed_command(run_copy, local_store, wait_until):
    code = """
import signal, sys, time
from pathlib import Path
from autoimb.output.tracking.tracker import Tracker
signal.signal(signal.SIGINT, lambda *_: None)
with Tracker(None) as tracker:
    tracker.follow(Path("run"))
    time.sleep(300)
"""
    command = subprocess.Popen([sys.executable, "-c", code], process_group=0, stderr=subprocess.PIPE)
    try:
        wait_until(lambda: len(local_store.search_runs(["1"])) == 9)
        (process,) = logging_processes(command.pid)
        os.killpg(command.pid, signal.SIGINT)
        record = json.loads((run_copy / "trials.jsonl").read_text().splitlines()[0])
        with (run_copy / "trials.jsonl").open("a") as file:
            print(json.dumps({**record, "number": 8}), file=file)
        wait_until(lambda: len(local_store.search_runs(["1"])) == 10)
    finally:
        command.kill()
    assert command.communicate()[1] == b""
    wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
    # The old result.json in the folder was not taken for the end of this search.
    (parent,) = local_store.search_runs(["1"], "tags.autoimb.kind = 'search'")
    assert parent.info.status != "FINISHED"
    assert not parent.data.metrics


def test_a_comparison_has_a_child_per_row(local_store, cli, examples):
    cli("compare", examples / "thyroid.csv", "--methods", "enn,smote", "--repeats", 1, "-o", "out")
    (parent,) = local_store.search_runs(["1"], "tags.autoimb.kind = 'comparison'")
    assert (parent.data.params["folds"], parent.info.status) == ("5", "FINISHED")
    assert "ranks.csv" in [file.path for file in local_store.list_artifacts(parent.info.run_id)]
    runs = local_store.search_runs(["1"], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    measures = {"g_mean", "sensitivity", "specificity", "f_value", "mcc", "roc_auc", "pr_auc"}
    assert {run.info.run_name: set(run.data.metrics) for run in runs} == {
        f"thyroid.csv: {name} + svm": measures for name in ("enn", "smote")
    }


def test_a_comparison_survives_a_server_that_is_down(command, examples, closed_port):
    options = [
        "--methods",
        "none",
        "--repeats",
        1,
        "--tracking-uri",
        f"http://a:s3cret@127.0.0.1:{closed_port}",
    ]
    done = command("compare", examples / "thyroid.csv", *options, "-o", "out")
    assert done.returncode == 0
    assert "cannot be reached" in done.stderr
    assert "s3cret" not in done.stderr


def test_a_run_is_logged_whole_when_the_command_ends(local_store, command, examples):
    done = command("tune", examples / "haberman.csv", "--classifiers", "logistic", "--trials", 120)
    assert "logged" not in done.stderr
    assert [run.info.status for run in local_store.search_runs(["1"])] == ["FINISHED"] * 121


def test_log_refuses_what_is_not_a_run_and_creates_no_store(cli):
    assert cli("log", "nowhere").exit_code == 2
    assert not list(Path().iterdir())


def test_log_explains_a_file_store_and_keeps_the_result(cli, run_copy):
    before = (run_copy / "result.json").read_bytes()
    outcome = cli("log", run_copy, "--tracking-uri", "./mlruns")
    assert outcome.exit_code == 1
    assert "sqlite:///" in outcome.stderr
    assert (run_copy / "result.json").read_bytes() == before
