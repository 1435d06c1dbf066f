"""Starts, signals and ends the process that talks to MLflow."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from autoimb.output.tracking.address import (
    ENVIRONMENT,
    is_server,
    public_address,
    without_credentials,
)
from autoimb.output.tracking.views import run_link

# With no timeout, this many seconds without a sign of progress count as a failure.
_PATIENCE = 90.0
# How long the process gets to mark an abandoned run as killed.
_GRACE = 0.5


@dataclass(frozen=True)
class Logged:
    """What reached MLflow. With a `problem`, the ids may still name a run that is partly logged."""

    experiment_id: str | None = None
    run_id: str | None = None
    problem: str | None = None
    view: str | None = None
    """How to see the runs: a server's link, or the `autoimb ui` command to type."""

    @property
    def ids(self) -> dict[str, str | None] | None:
        """The `mlflow` value of result.json."""
        return {"experiment_id": self.experiment_id, "run_id": self.run_id} if self.run_id else None


class Tracker:
    """Copies a run folder to MLflow while it is being written. Use it as a context manager.

    Given no folder yet, it only gets MLflow's slow import under way, and touches no store until `follow`.
    """

    def __init__(self, run_dir: str | Path | None, uri: str | None, experiment: str = "autoimb") -> None:
        self._uri, self._experiment = uri, experiment
        self._run_dir = ""
        self._process = _Process(uri, experiment)
        if run_dir is not None:
            self.follow(run_dir)

    def follow(self, run_dir: str | Path) -> None:
        """Names the folder. Its run.json must exist."""
        self._run_dir = str(run_dir)
        self._process.send({"run_dir": str(Path(run_dir).absolute())})

    def finish(self, timeout: float | None = None) -> Logged:
        """Logs the rest, once the folder is final. With no timeout, waits as long as there is progress."""
        remedy = f" The run folder is whole; to log it later, type: autoimb log {shlex.quote(self._run_dir)}"
        remedy += _uri_option(self._uri)
        if self._experiment != "autoimb":
            remedy += f" --experiment {shlex.quote(self._experiment)}"
        if _has_credentials(self._uri) and not _is_from_environment(self._uri):
            remedy += " (with your credentials in the address)"
        return self._process.finish(timeout, remedy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.end()


def log_comparison(
    name: str,
    settings: Mapping[str, Any],
    rows: Sequence[Mapping[str, Any]],
    files: Sequence[str | Path],
    *,
    uri: str | None = None,
    experiment: str = "autoimb",
) -> Logged:
    """One parent run with the settings and files, and a child per row: its numbers become metrics."""
    comparison = {
        "name": name,
        "settings": dict(settings),
        "rows": [dict(row) for row in rows],
        "files": [str(Path(file).absolute()) for file in files],
    }
    process = _Process(uri, experiment)
    try:
        process.send({"comparison": comparison})
        return process.finish(None, " To log the comparison, run the command again.")
    finally:
        process.end()


class _Process:
    """Our end of the pipes. The job goes down stdin, as a command line would show its credentials."""

    def __init__(self, uri: str | None, experiment: str) -> None:
        self._uri = uri
        self._state: dict[str, Any] = {}
        self._heard = time.monotonic()
        self._over = threading.Event()
        self._child: subprocess.Popen[bytes] | None = None
        self._scratch: str | None = None
        try:
            self._scratch = tempfile.mkdtemp(prefix="autoimb-tracking-")
            self._child = _start()
        except OSError as error:
            self._state["error"] = f"its process did not start: {error}"
            self._over.set()
            return
        threading.Thread(target=self._listen, daemon=True).start()
        self.send({"uri": uri, "experiment": experiment, "scratch": self._scratch})

    def finish(self, timeout: float | None, remedy: str) -> Logged:
        self._heard = time.monotonic()
        self.send({"final": True})
        if timeout is not None:
            self._over.wait(max(timeout, 0))
        else:
            while not self._over.wait(0.2) and time.monotonic() - self._heard < _PATIENCE:
                pass
        timed_out, state = not self._over.is_set(), self._state
        self.end(grace=0)
        problem = None
        if not state.get("done"):
            cause = state.get("error") or ("time ran out" if timed_out else "its process ended early")
            extent = "is only partly" if state.get("run_id") else "was not"
            cause = without_credentials(cause, self._uri)[:400].rstrip(". ")
            problem = f"This run {extent} logged to MLflow at {public_address(self._uri)}: {cause}.{remedy}"
        if not state.get("run_id"):
            return Logged(problem=problem)
        view = _view(self._uri, state["experiment_id"], state["run_id"])
        return Logged(state["experiment_id"], state["run_id"], problem, view)

    def end(self, grace: float = _GRACE) -> None:
        if self._child and self._child.stdin:
            with contextlib.suppress(OSError):
                self._child.stdin.close()
            try:
                self._over.wait(grace if self._state.get("run_id") else 0)
            finally:
                self._child.kill()
                self._child.wait()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def send(self, message: object) -> None:
        """Only a comparison is long enough to wait for the process to read it."""
        if self._child and self._child.stdin and not self._child.stdin.closed:
            with contextlib.suppress(OSError):
                self._child.stdin.write(json.dumps(message, default=_plain).encode() + b"\n")
                self._child.stdin.flush()

    def _listen(self) -> None:
        assert self._child
        assert self._child.stdout
        with self._child.stdout as lines:
            for line in lines:
                # A site hook may print before the process takes its output for itself.
                with contextlib.suppress(ValueError, TypeError):
                    self._state = {**self._state, **json.loads(line)}
                self._heard = time.monotonic()
                if self._state.get("over"):
                    break
        self._over.set()


def _start() -> "subprocess.Popen[bytes]":
    # Its priority stays normal: at a low one, busy workers would starve it until the time is spent.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "autoimb.output.tracking.process"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**ENVIRONMENT, **os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        # Out of reach of the terminal's Ctrl-C, after which the run is still saved and logged.
        process_group=0 if os.name == "posix" else None,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _has_credentials(uri: str | None) -> bool:
    return bool(uri) and public_address(uri) != uri


def _is_from_environment(uri: str | None) -> bool:
    return uri == os.environ.get("MLFLOW_TRACKING_URI")


def _uri_option(uri: str | None) -> str:
    if not uri or (_has_credentials(uri) and _is_from_environment(uri)):
        return ""
    return f" --tracking-uri {shlex.quote(public_address(uri))}"


def _view(uri: str | None, experiment_id: str, run_id: str) -> str:
    if is_server(uri):
        return run_link(public_address(uri), experiment_id, run_id)
    return f"autoimb ui{_uri_option(uri)}"
