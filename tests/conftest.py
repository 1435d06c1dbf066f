import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def shared_data():
    """Public tables that the project may not ship, if they lie beside the clone."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the larger public tables are not beside this clone")
    return folder


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session")
def command():
    """Runs `autoimb ARGS` in a new process."""

    def run(*args, cwd=None, env=None):
        return subprocess.run(
            [sys.executable, "-m", "autoimb", *map(str, args)],
            capture_output=True,
            text=True,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            timeout=300,
        )

    return run


@pytest.fixture(scope="session")
def cli():
    """Runs `autoimb ARGS` in this process, which saves the imports."""
    from click.testing import CliRunner

    from autoimb.cli import main

    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture(scope="session")
def blobs():
    """Makes X and y: unit Gaussians, class c shifted by `shift` along column c - 1, in random order."""

    def make(counts=(270, 30), shift=2.0, columns=4, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        X = rng.normal(size=(len(y), columns)) + shift * np.eye(columns + 1)[y][:, 1:]
        return pd.DataFrame(X.round(4), columns=[f"x{i}" for i in range(columns)]), y

    return make


@pytest.fixture(scope="session")
def search():
    """Runs a small search in this process. Keywords are Settings or Roles, or else as named."""
    from autoimb.plugin.registry import load_registry
    from autoimb.read.typed import table_from
    from autoimb.runs.records import dumps
    from autoimb.schema.dataset import make_dataset
    from autoimb.schema.roles import Roles
    from autoimb.search.plan import make_plan
    from autoimb.search.policy import Policy
    from autoimb.search.settings import Settings
    from autoimb.tuning import Destination, tune

    def run(X, y, *, plugins=(), out=None, resume=False, policy=Policy(), **given):
        quick = {"jobs": 0, "trials": 4, "methods": ("none", "smote"), "classifiers": ("logistic",)}
        roles = Roles(y, **{name: given.pop(name) for name in vars(Roles()) if name in given})
        plan = make_plan(
            make_dataset(table_from(X), roles), Settings(**quick | given), load_registry(plugins), policy
        )
        done = tune(plan, Destination(Path(out), resume) if out else None)
        return SimpleNamespace(
            result=json.loads(dumps(done.finished.result)), model=done.finished.model, trials=done.trials
        )

    return run


@pytest.fixture(scope="session")
def measured():
    """A model's G-mean, sensitivity, specificity and precision on rows whose labels are 0 and 1."""

    def measure(model, X, y):
        said = model.predict(X) == 1
        y = np.asarray(y) == 1
        rates = {"sensitivity": said[y].mean(), "specificity": 1 - said[~y].mean()}
        return rates | {"g_mean": np.prod([*rates.values()]) ** 0.5, "precision": y[said].mean()}

    return measure


@pytest.fixture(scope="session")
def one_trial(cli):
    """Runs the quickest `autoimb tune ARGS`."""
    quick = "--trials", 1, "--folds", 2, "--classifiers", "logistic", "--jobs", 0, "--no-tracking"
    return lambda *args: cli("tune", *args, *quick)


@pytest.fixture
def two_cores(monkeypatch):
    from autoimb import threads
    from autoimb.workers import pool

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for module in (threads, pool):
        monkeypatch.setattr(module, "cores", lambda: 2)


@pytest.fixture
def postgres():
    """The URL of an empty database on a server of its own."""
    found = shutil.which("pg_ctl") or next(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), None)
    if not found:
        pytest.skip("PostgreSQL is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*args):
            subprocess.run([found, "-s", "-D", f"{folder}/data", *args], user=user, cwd=folder, check=True)

        control("init", "-o", "-U team -A trust -N -E UTF8")
        control("start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F")
        try:
            yield f"postgresql+psycopg2://team@127.0.0.1:{port}/postgres"
        finally:
            control("stop", "-m", "immediate")
