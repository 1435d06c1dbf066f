"""MLflow's own UI over a store, on loopback."""

import http.client
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

import psutil

from autoimb.errors import InputError, RunError
from autoimb.output.tracking.address import ENVIRONMENT, database_file, public_address, without_credentials
from autoimb.output.tracking.entries import KIND_TAG
from autoimb.output.tracking.views import runs_link

_HOST = "127.0.0.1"
_PORTS = range(5000, 5100)
_SERVER_ENVIRONMENT = {
    **ENVIRONMENT,
    # The job runner is several more processes, for features that browsing runs does not use.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    # MLflow starts its server with `python -m`, which would import from the working directory.
    "PYTHONSAFEPATH": "1",
    "PYTHONWARNINGS": "ignore",
    # MLflow's server is gunicorn before version 3.3, which knows no option for uvicorn.
    "GUNICORN_CMD_ARGS": "--log-level warning",
    "MLFLOW_UVICORN_OPTS": "--log-level warning",
}


def serve(uri: str | None, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Serves until Ctrl-C, and passes the link to `on_ready` once it works. Takes over this process."""
    port = _free_port(port)
    os.environ.update({**_SERVER_ENVIRONMENT, **os.environ})
    store, experiment_id = _open(uri)
    server = f"http://{_HOST}:{port}"
    link = runs_link(server, experiment_id) if experiment_id else server
    # Not as options, which an error or a process list could show with their credentials.
    os.environ.update(MLFLOW_BACKEND_STORE_URI=store, MLFLOW_REGISTRY_STORE_URI=store)
    threading.Thread(target=_announce, args=(port, link, on_ready), daemon=True).start()

    from mlflow.cli import server as server_command

    options = ["--host", _HOST, "--port", str(port), "--workers", "1"]
    try:
        server_command.main(options, standalone_mode=False)
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None
        cause = without_credentials(str(error), uri)
        raise RunError(f"The MLflow UI could not serve {public_address(uri)}: {cause}") from error
    finally:
        # Early versions of MLflow 3 leave their server running, unless the signal reached it too.
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                child.terminate()


def _open(uri: str | None) -> tuple[str, str | None]:
    """The store's full address, and the experiment that holds our newest run."""
    file = database_file(uri)
    if file and not file.is_file():
        raise InputError(
            f"There is no MLflow store at {file}; go to the folder where you ran `autoimb tune`, "
            "or name a store with --tracking-uri."
        )
    from autoimb.output.tracking.store import open_client

    try:
        client = open_client(uri)
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        newest = client.search_runs(experiments, f"tags.`{KIND_TAG}` != 'trial'", max_results=1)
    except RunError:
        raise
    except Exception as error:
        cause = without_credentials(" ".join(str(error).split()), uri)
        raise InputError(f"{public_address(uri)} is no MLflow store ({cause}); name another.") from error
    experiment_id = newest[0].info.experiment_id if newest else None
    return client.tracking_uri, experiment_id


def _free_port(wanted: int | None) -> int:
    candidates = [wanted] if wanted else _PORTS
    for port in candidates:
        with suppress(OSError), socket.create_server((_HOST, port)):
            return port
    raise InputError(f"Port {candidates[0]} is in use or not allowed; choose another with --port.")


def _announce(port: int, link: str, on_ready: Callable[[str], None]) -> None:
    """Waits until the server answers."""
    while True:
        with suppress(OSError), closing(http.client.HTTPConnection(_HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            connection.getresponse()
            break
        time.sleep(0.1)
    on_ready(link)
