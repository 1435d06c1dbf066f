"""Real servers on loopback: `mlflow server`, `mlflow models serve` and `autoimb ui`."""

import contextlib
import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest
import requests

from autoimb.output.tracking.tracker import Tracker

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]

MLFLOW = tuple(map(int, version("mlflow").split(".")[:2]))


@pytest.fixture(scope="module")
def project(finished_search, empty_store, tmp_path_factory):
    """A folder whose default store holds one search, and that search's run id."""
    from autoimb.output.tracking.store import open_store
    from autoimb.output.tracking.sync import Sync

    folder = tmp_path_factory.mktemp("project")
    news = {}
    shutil.copy(empty_store, folder)
    with contextlib.chdir(folder):
        Sync(open_store(None, "autoimb"), finished_search, lambda **more: news.update(more)).finish()
    return folder, news["run_id"]


@pytest.fixture(scope="module")
def server(project, mlflow_command, tmp_path_factory):
    """`mlflow ui` is another name for this command. It is given no store, if it finds ours by itself."""
    store = ["--backend-store-uri", "sqlite:///mlflow.db"] if MLFLOW < (3, 7) else []
    copy = shutil.copytree(project[0], tmp_path_factory.mktemp("served") / "project")
    with mlflow_command("server", *store, cwd=copy) as address:
        yield address


@contextlib.contextmanager
def relay(server):
    """A way to the server that the test can cut."""
    listener = socket.create_server(("127.0.0.1", 0))
    sockets = [listener]

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                near = listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", int(server.rpartition(":")[2])))
                sockets.extend([near, far])
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        for each in sockets:
            with contextlib.suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)


def test_a_bare_mlflow_server_shows_the_local_runs(project, server):
    answer = requests.get(f"{server}/get-artifact", {"run_uuid": project[1], "path": "result.json"})
    assert answer.json()["mlflow"]["run_id"] == project[1]


def test_log_completes_what_a_server_lost_midway_left(cli, run_copy, server, wait_until):
    from mlflow import MlflowClient

    client = MlflowClient(server)
    experiment = client.create_experiment("remote")
    lines = (run_copy / "trials.jsonl").read_text().splitlines(keepends=True)
    (run_copy / "trials.jsonl").write_text("".join(lines[:3]))
    with (
        contextlib.ExitStack() as connection,
        Tracker(connection.enter_context(relay(server)), "remote") as tracker,
    ):
        tracker.follow(run_copy)
        wait_until(lambda: len(client.search_runs([experiment])) == 4)
        connection.close()
        (run_copy / "trials.jsonl").write_text("".join(lines))
        logged = tracker.finish()
    assert "only partly logged" in logged.problem

    outcome = cli("log", run_copy, "--tracking-uri", server, "--experiment", "remote")
    assert outcome.exit_code == 0, outcome.stderr
    assert f"{server}/#/experiments/{experiment}/runs/{logged.ids['run_id']}" in outcome.stdout
    assert json.loads((run_copy / "result.json").read_text())["mlflow"] == logged.ids
    assert [run.info.status for run in client.search_runs([experiment])].count("RUNNING") == 0
    assert len(client.search_runs([experiment])) == len(lines) + 1
    (model,) = client.search_logged_models([experiment])
    assert (model.status, model.artifact_location.split(":")[0]) == ("READY", "mlflow-artifacts")


@pytest.mark.parametrize("classifier", ["knn", "svm", "kernel_ridge", "logistic"])
def test_training_rows_reach_a_server_only_when_asked(cli, examples, server, monkeypatch, classifier):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    client = MlflowClient(server)
    where = ("--experiment", classifier)
    options = ["--classifiers", classifier, "--methods", "none", "--trials", 1, "--jobs", 0, "--out", "run"]
    done = cli("tune", examples / "thyroid.csv", *options, *where)
    experiment = [client.get_experiment_by_name(classifier).experiment_id]
    withheld = classifier != "logistic"
    assert ("autoimb log run" in done.stderr) == withheld
    assert len(client.search_logged_models(experiment)) == (0 if withheld else 1)
    assert len(client.search_runs(experiment)) == 2
    if classifier == "knn":
        assert cli("log", "run", *where, "--upload-rows").exit_code == 0
        assert [model.status for model in client.search_logged_models(experiment)] == ["READY"]


@pytest.mark.skipif(MLFLOW < (3, 16), reason="an older UI may lay the runs out in its own way")
def test_the_ui_link_opens_on_nested_trials_that_sort(project, finished_search, chromium, tmp_path):
    # In a moved project that also holds an old file store, which stops a bare `mlflow ui`.
    shutil.copytree(project[0], tmp_path, dirs_exist_ok=True)
    Path("mlruns/0").mkdir(exist_ok=True)
    Path("mlruns/0/meta.yaml").write_text("name: Default\n")
    ui = subprocess.Popen([sys.executable, "-m", "autoimb", "ui"], stdout=subprocess.PIPE, text=True)
    try:
        link = ui.stdout.readline().strip()
        (web,) = psutil.Process(ui.pid).children()
        assert {c.laddr.ip for c in web.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
        page = chromium.new_page(viewport={"width": 2000, "height": 900})
        page.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        page.set_default_timeout(60_000)
        page.goto(link)
        first = page.locator(".ag-row[row-index='0']")
        first.get_by_role("link", name="run", exact=True).wait_for()
        assert page.locator(".ag-row[row-index='1']").count() == 0
        first.get_by_text("logistic").wait_for()
        cells = first.locator("[col-id*='`']").all_inner_texts()
        assert len(cells) == 6
        assert "-" not in cells
        first.get_by_role("button").first.click()
        page.locator(".ag-row[row-index='8']").get_by_text("logistic").first.wait_for()
        records = map(json.loads, (finished_search / "trials.jsonl").read_text().splitlines())
        best = max(record["metrics"].get("g_mean", 0) for record in records)
        page.goto("about:blank")
        page.goto(f"{link}-best")
        page.locator(".ag-header-cell").get_by_text("search_g_mean").click()
        first.get_by_text(str(best)[:8]).first.wait_for()
    finally:
        ui.send_signal(signal.SIGINT)
        ui.communicate(timeout=60)
    assert not web.is_running()


def test_ui_without_a_store_says_where_to_go(cli):
    outcome = cli("ui")
    assert outcome.exit_code == 2
    assert "autoimb tune" in outcome.stderr
    assert not list(Path().iterdir())


def test_ui_refuses_a_busy_port_but_passes_over_one_by_default(cli, local_store, monkeypatch):
    from autoimb.output.tracking import ui

    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        outcome = cli("ui", "--port", port)
        monkeypatch.setattr(ui, "_PORTS", range(port, port + 20))
        assert ui._free_port(None) > port
    assert outcome.exit_code == 2
    assert f"Port {port} is in use" in outcome.stderr


def test_ui_points_at_a_server_instead_of_starting_one(cli):
    outcome = cli("ui", "--tracking-uri", "http://ann:s3cret@127.0.0.1:1/")
    assert outcome.stdout == "http://127.0.0.1:1/#/experiments\n"
