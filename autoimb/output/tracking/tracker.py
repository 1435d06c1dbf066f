"""Starts, signals and ends the process that talks to MLflow."""

import json
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any, Literal, Self

from autoimb.output.tracking.address import (
    DEFAULT_EXPERIMENT,
    ENVIRONMENT,
    failure,
    has_credentials,
    public_address,
    uri_option,
)
from autoimb.output.tracking.views import how_to_see
from autoimb.processes import command_line, end, spawn

_PATIENCE = 90.0
"""Seconds without a sign of progress that count as a failure."""
_GRACE = 0.5
"""Seconds that the process gets to mark an abandoned run as killed."""


@dataclass(frozen=True)
class Logged:
    """What reached MLflow. With a `problem`, the ids may still name a run that is partly logged."""

    ids: dict[Literal["experiment_id", "run_id"], str] | None = None
    view: str | None = None
    """How to see the runs."""
    problem: str | None = None
    note: str | None = None


class Tracker:
    """Copies a run folder to MLflow while it is being written. Use it as a context manager.

    It touches no store until `follow`. With cores to spare, it gets MLflow's slow import under way at once.
    With None for the experiment, a run that the store already holds stays where it is.
    """

    def __init__(
        self, uri: str | None, experiment: str | None = DEFAULT_EXPERIMENT, upload_rows: bool = False
    ) -> None:
        self._uri = uri
        self._experiment = experiment
        self._run_dir = Path()
        self._state: dict[str, Any] = {}
        self._going = False
        self._last_heard = time.monotonic()
        self._over = threading.Event()
        self._scratch = tempfile.TemporaryDirectory(prefix="autoimb-tracking-", ignore_cleanup_errors=True)
        # Its priority stays normal: at a low one, busy workers would starve it until the time is spent.
        self._child: Any = spawn("autoimb.output.tracking.process", ENVIRONMENT, stderr=subprocess.DEVNULL)
        threading.Thread(target=self._listen, daemon=True).start()
        # Down the pipe, as a command line would show the credentials.
        self._send(uri=uri, experiment=experiment, upload_rows=upload_rows, scratch=self._scratch.name)

    def follow(self, run_dir: Path) -> None:
        """Names the folder. Its run.json must exist."""
        self._run_dir = run_dir
        self._send(run_dir=str(run_dir.absolute()))

    def go(self) -> None:
        """The search is under way, so MLflow's import may have its share of a small machine."""
        if not self._going:
            self._going = True
            self._send(go=True)

    def finish(self, timeout: float | None = None) -> Logged:
        """Logs the rest, once the folder is final. With no timeout, waits as long as there is progress."""
        self._last_heard = time.monotonic()
        self._send(final=True)
        deadline = self._last_heard + (inf if timeout is None else timeout)
        while not self._over.wait(0.05):
            if time.monotonic() >= min(deadline, self._last_heard + _PATIENCE):
                break
        # Both are read first, since ending the process changes them.
        state = self._state
        ended_by_itself = self._over.is_set()
        self._end(grace=0)

        problem = None if state.get("done") else self._problem(state, ended_by_itself)
        if not state.get("run_id"):
            return Logged(problem=problem)
        return Logged(
            ids={"experiment_id": state["experiment_id"], "run_id": state["run_id"]},
            view=how_to_see(self._uri, state["experiment_id"], state["run_id"]),
            problem=problem,
            note=self._withheld_note() if state.get("withheld") else None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end(_GRACE if self._state.get("run_id") else 0)

    def _problem(self, state: dict[str, Any], ended_by_itself: bool) -> str:
        cause = state.get("error")
        if not cause:
            cause = "its process ended early" if ended_by_itself else "time ran out"
        extent = "is only partly" if state.get("run_id") else "was not"
        return (
            f"This run {extent} logged {failure(self._uri, cause)}. "
            f"The run folder is whole; to log it later, type: {self._log_command()}"
        )

    def _withheld_note(self) -> str:
        return (
            f"The model holds training rows, so it was not sent to {public_address(self._uri)}. "
            f"To send it anyway, type: {self._log_command('--upload-rows')}"
        )

    def _log_command(self, *options: str) -> str:
        address = uri_option(self._uri)
        words = ["autoimb", "log", str(self._run_dir), *address]
        if self._experiment and self._experiment != DEFAULT_EXPERIMENT:
            words += ["--experiment", self._experiment]
        command = command_line([*words, *options])
        if address and has_credentials(self._uri):
            command += " (with your credentials in the address)"
        return command

    def _end(self, grace: float) -> None:
        with suppress(OSError):
            self._child.stdin.close()
        try:
            self._over.wait(grace)
        finally:
            end(self._child)
            self._scratch.cleanup()

    def _send(self, **message: object) -> None:
        with suppress(OSError):
            self._child.stdin.write(json.dumps(message).encode() + b"\n")
            self._child.stdin.flush()

    def _listen(self) -> None:
        with self._child.stdout as lines:
            for line in lines:
                # A site hook may print before the process takes its output for itself.
                with suppress(ValueError, TypeError):
                    self._state = {**self._state, **json.loads(line)}
                self._last_heard = time.monotonic()
                if self._state.get("over"):
                    break
        self._over.set()
