"""Adding a run's model to MLflow's registry."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from autoimb.errors import InputError, RunError
from autoimb.output.tracking.address import failure, set_environment

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion


def register_model(uri: str | None, name: str, experiment_id: str, run_id: str) -> str:
    """Makes the run's newest model the newest version of that name, unless it is. Gives its address."""
    set_environment()
    from mlflow.exceptions import MlflowException

    from autoimb.output.tracking.store import open_client

    try:
        client = open_client(uri)
        (model,) = client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'", max_results=1)
        newest = max(_versions(client, name), key=lambda version: int(version.version), default=None)
        # Some registries keep the place of the model's files as its source.
        if not newest or newest.source not in (model.model_uri, model.artifact_location):
            newest = client.create_model_version(name, model.model_uri, run_id, model_id=model.model_id)
    except MlflowException as error:
        kind = InputError if error.error_code == "INVALID_PARAMETER_VALUE" else RunError
        raise kind(f"The model could not be added {failure(uri, str(error))}.") from error
    return f"models:/{name}/{newest.version}"


def _versions(client: "MlflowClient", name: str) -> "list[ModelVersion]":
    """Some that include the newest. It registers the name, if that is new."""
    from autoimb.output.tracking.store import unless_it_exists

    with unless_it_exists():
        client.create_registered_model(name)
        return []
    return client.get_registered_model(name).latest_versions or list(_all_versions(client, name))


def _all_versions(client: "MlflowClient", name: str) -> "Iterator[ModelVersion]":
    """Unity Catalog names no latest versions, and cannot sort them."""
    # A filter has no way to escape a quote.
    quote = '"' if "'" in name else "'"
    token = None
    while True:
        page = client.search_model_versions(f"name = {quote}{name}{quote}", page_token=token)
        yield from page
        token = page.token
        if not token:
            return
