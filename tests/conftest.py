import os
import subprocess
import sys
from pathlib import Path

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
