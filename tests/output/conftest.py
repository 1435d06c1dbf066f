import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

# Before any test imports MLflow.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "1")


@pytest.fixture(scope="session")
def finished_search(cli, examples, tmp_path_factory):
    """A real run folder, not yet logged. Tests that change it take `run_copy`."""
    folder = tmp_path_factory.mktemp("finished") / "run"
    search = ["--trials", 8, "--jobs", 1, "--methods", "none,smote,bmrm", "--classifiers", "logistic"]
    outcome = cli("tune", examples / "hypothyroid.csv", *search, "--no-tracking", "--out", folder)
    assert outcome.exit_code == 0, outcome.output
    return folder


@pytest.fixture
def run_copy(finished_search, tmp_path):
    return Path(shutil.copytree(finished_search, tmp_path / "run"))


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from autoimb.output.tracking import database

    folder = tmp_path_factory.mktemp("store")
    with contextlib.chdir(folder):
        database.create(folder / "mlflow.db")
    return folder / "mlflow.db"


@pytest.fixture
def local_store(empty_store, tmp_path):
    """A client of mlflow.db in the test's folder. A copy saves building one."""
    from mlflow import MlflowClient

    shutil.copy(empty_store, tmp_path)
    return MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.05)
        return value

    return wait


@pytest.fixture(scope="session")
def mlflow_command(wait_until):
    """Runs `mlflow ARGS` on a free loopback port, and gives its address once it answers."""

    @contextlib.contextmanager
    def serve(*args, cwd=None, env=None):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **(env or {})}
        options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
        process = subprocess.Popen([sys.executable, "-m", "mlflow", *args, *options], cwd=cwd, env=env)

        def answers():
            assert process.poll() is None, "the server ended"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_until(answers)
            yield f"http://127.0.0.1:{port}"
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    member.kill()
            process.wait()

    return serve


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()
