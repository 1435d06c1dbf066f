"""Where the runs go, and how to say so without giving away a password."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from autoimb.read.secrets import masked

DEFAULT_URI = "sqlite:///mlflow.db"
DEFAULT_EXPERIMENT = "autoimb"
_SQLITE = "sqlite:///"

# Defaults for every process of ours that imports MLflow. The user's own settings win.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    # Left alone, MLflow retries a server that is down for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    # Otherwise the working directory's pyproject.toml and uv.lock are uploaded with the model.
    "MLFLOW_UV_AUTO_DETECT": "false",
}


def set_environment() -> None:
    """Call it before MLflow is imported."""
    os.environ.update({**ENVIRONMENT, **os.environ})


def is_server(uri: str | None) -> bool:
    return (uri or "").lower().startswith(("http://", "https://"))


def is_database(uri: str) -> bool:
    return bool(re.match(r"(sqlite|postgresql|mysql|mssql)[+:]", uri, re.IGNORECASE))


def database_file(uri: str | None) -> Path | None:
    """The file of an SQLite store, or None for any other kind."""
    uri = uri or DEFAULT_URI
    if not uri.startswith(_SQLITE):
        return None
    path = uri.removeprefix(_SQLITE).partition("?")[0]
    return Path(unquote(path)).absolute()


def public_address(uri: str | None) -> str:
    """The URI without the user, password or query, any of which may be a credential."""
    uri = uri or DEFAULT_URI
    scheme, slashes, rest = uri.partition("://")
    if not slashes or rest.startswith("/"):
        return uri
    # People paste passwords unescaped, so an @ after a ? may end a password or lie inside a query.
    before_query = rest.partition("?")[0]
    starts_query = "@" in before_query or "/" in before_query
    if starts_query:
        rest = before_query
    after_credentials = rest.rpartition("@")[2]
    host_and_path = after_credentials.partition("?")[0]
    return f"{scheme}://{host_and_path}"


def uri_option(uri: str | None) -> list[str]:
    """What to type to reach the same store. An address with credentials is best left in the environment."""
    if not uri:
        return []
    if has_credentials(uri) and uri == os.environ.get("MLFLOW_TRACKING_URI"):
        return []
    return ["--tracking-uri", public_address(uri)]


def has_credentials(uri: str | None) -> bool:
    return bool(uri) and public_address(uri) != uri


def failure(uri: str | None, error: str) -> str:
    """The end of a sentence that says where logging failed, and why."""
    # MLflow wraps a network failure in several lines of urllib3's internals.
    if "timeout exception" in error or "timed out" in error:
        error = "the server did not answer in time"
    elif re.search("NewConnectionError|NameResolutionError|Connection aborted", error):
        error = "the server cannot be reached"
    cause = without_credentials(" ".join(error.split()), uri)[:400].rstrip(". ")
    return f"to MLflow at {public_address(uri)}: {cause}"


def without_credentials(text: str, uri: str | None) -> str:
    """An error's text with everything that public_address hides taken out."""
    if not uri or not has_credentials(uri):
        return text
    return masked(text.replace(uri, public_address(uri)), _secrets(uri))


def _secrets(uri: str) -> list[str]:
    """The pieces of the URI that public_address hides."""
    host_and_path = public_address(uri).partition("://")[2]
    credentials, _, query = uri.partition("://")[2].rpartition(host_and_path)
    pieces = [credentials.removesuffix("@")]
    pieces += re.split(r"[:@/?#]", credentials)
    pieces += re.findall(r"=([^&]+)", query)
    return pieces
