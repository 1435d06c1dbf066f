"""MLflow's own UI over a store, on loopback."""

import http.client
import os
import socket
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from autoimb.errors import InputError, RunError
from autoimb.output.tracking import database
from autoimb.output.tracking.address import (
    ENVIRONMENT,
    database_file,
    public_address,
    without_credentials,
)
from autoimb.output.tracking.views import runs_link

_HOST = "127.0.0.1"
_PORTS = range(5000, 5100)
_SERVER_ENVIRONMENT = {
    **ENVIRONMENT,
    # The job runner is several more processes, for features that browsing runs does not use.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    # MLflow starts its server with `python -m`, which would import from the working directory.
    "PYTHONSAFEPATH": "1",
    "PYTHONWARNINGS": "ignore",
}


def serve(uri: str | None, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Serves until Ctrl-C, and passes the link to `on_ready` once it works. Takes over this process."""
    file = database_file(uri)
    experiment_id = _prepare(file) if file else None
    port = _free_port(port)
    server = f"http://{_HOST}:{port}"
    link = runs_link(server, experiment_id) if experiment_id else f"{server}/#/experiments"
    os.environ.update({**_SERVER_ENVIRONMENT, **os.environ})
    # Not as options, which an error or a process list could show with their credentials.
    for name in ("MLFLOW_BACKEND_STORE_URI", "MLFLOW_REGISTRY_STORE_URI"):
        os.environ[name] = database.uri_of(file) if file else str(uri)
    threading.Thread(target=_announce, args=(port, lambda: on_ready(link)), daemon=True).start()

    from mlflow.cli import server as command

    options = ["--host", _HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts=--log-level warning"]
    try:
        command.main(options, standalone_mode=False)
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None
        cause = without_credentials(str(error), uri)
        raise RunError(f"The MLflow UI could not serve {public_address(uri)}: {cause}") from error


def _prepare(file: Path) -> str | None:
    """Readies the store, and gives the experiment to open."""
    if not file.is_file():
        raise InputError(
            f"There is no MLflow store at {file}; go to the folder where you ran `autoimb tune`, "
            "or name a store with --tracking-uri."
        )
    try:
        database.check_schema(file)
        database.relocate(file)
        return database.latest_experiment(file)
    except sqlite3.Error as error:
        raise InputError(
            f"{file} cannot be used as an MLflow store ({error}); name another with --tracking-uri."
        ) from error


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else _PORTS:
        with suppress(OSError), socket.create_server((_HOST, port)):
            return port
    raise InputError(f"Port {wanted or _PORTS[0]} is in use or not allowed; choose another with --port.")


def _announce(port: int, announce: Callable[[], None]) -> None:
    while True:
        with suppress(OSError), closing(http.client.HTTPConnection(_HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            connection.getresponse()
            break
        time.sleep(0.1)
    announce()
