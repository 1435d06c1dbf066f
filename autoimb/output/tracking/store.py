"""An open experiment, in a database or on a server."""

import getpass
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException

from autoimb.errors import InputError
from autoimb.output.tracking import database
from autoimb.output.tracking.address import DEFAULT_EXPERIMENT, database_file, is_database
from autoimb.output.tracking.client import Client
from autoimb.output.tracking.entries import FOLDER_TAG, PARENT_TAG, MlflowRun, now
from autoimb.runs.folder import RunFolder


@dataclass(frozen=True)
class Store:
    client: MlflowClient
    experiment_id: str

    def runs(self, tag: str, value: str, view: int = ViewType.ACTIVE_ONLY) -> Iterator[Run]:
        query = f"tags.`{tag}` = '{value}'"
        token = None
        while True:
            page = self.client.search_runs([self.experiment_id], query, view, page_token=token)
            yield from page
            token = page.token
            if not token:
                return

    def first_run(self, tag: str, value: str) -> Run | None:
        return next(self.runs(tag, value), None)

    def create(self, entry: MlflowRun) -> Run:
        """A run with its name and tags, still running and without values."""
        tags = dict(entry.tags)
        # A container's user may have no name.
        with suppress(KeyError, OSError):
            tags["mlflow.user"] = getpass.getuser()
        return self.client.create_run(self.experiment_id, entry.start, tags, entry.name[:250])

    def log(self, run_id: str, entry: MlflowRun) -> None:
        """The client splits the entry's values into as many calls as MLflow's limits need."""
        timestamp = entry.end or now()
        metrics = [Metric(key, value, timestamp, step=0) for key, value in entry.metrics.items()]
        params = [Param(key, value) for key, value in entry.params.items()]
        tags = [RunTag(key, value) for key, value in entry.tags.items()]
        self.client.log_batch(run_id, metrics, params, tags, synchronous=True)

    def save_views(self, views: Mapping[str, str]) -> None:
        # A server may let this user log runs but not change the experiment.
        with suppress(MlflowException):
            for key, value in views.items():
                self.client.set_experiment_tag(self.experiment_id, key, value)

    def complete(self, run_id: str, entry: MlflowRun) -> None:
        """Logs the values of a run from `create`, which has its tags already, and ends it."""
        self.log(run_id, replace(entry, tags={}))
        self.client.set_terminated(run_id, entry.status, entry.end)

    def add_children(self, parent_id: str, entries: Sequence[MlflowRun]) -> None:
        def add(entry: MlflowRun) -> None:
            run = self.create(replace(entry, tags={**entry.tags, PARENT_TAG: parent_id}))
            self.complete(run.info.run_id, entry)

        # A run takes three calls, so one at a time falls behind the search when the server is far away.
        threads = 1 if database_file(self.client.tracking_uri) else 8
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(add, entries))


def open_client(uri: str | None) -> MlflowClient:
    file = database_file(uri)
    if file:
        uri = database.uri_of(file)
        if not file.exists():
            database.create(file)
    if uri and is_database(uri):
        database.check_schema(uri)
    client = Client(uri)
    if file:
        experiments = client.search_experiments(ViewType.ALL)
        database.relocate(file, {experiment.artifact_location for experiment in experiments})
    return client


def experiment_path(uri: str | None, name: str) -> str:
    """Databricks names an experiment by its absolute path. A plain name goes into the user's own folder."""
    scheme, _, profile = (uri or "").partition("://")
    if scheme != "databricks" or name.startswith("/"):
        return name
    from databricks.sdk import WorkspaceClient

    user = WorkspaceClient(profile=profile or None).current_user.me().user_name
    return f"/Users/{user}/{name}"


def open_store(uri: str | None, name: str) -> Store:
    """The experiment of that name, which is created if need be.

    A deleted experiment keeps its name, and restoring it would bring back its runs. So NAME-2 takes its
    place, or NAME-3 if that was deleted too.
    """
    client = open_client(uri)
    file = database_file(uri)
    artifacts = database.artifact_root(file) if file else None
    name = experiment_path(uri, name)
    candidate = name
    number = 1
    while True:
        if client.get_experiment_by_name(candidate) is None:
            _create_experiment(client, candidate, artifacts)
        experiment = client.get_experiment_by_name(candidate)
        if experiment and experiment.lifecycle_stage == "active":
            return Store(client, str(experiment.experiment_id))
        number += 1
        candidate = f"{name}-{number}"


def _create_experiment(client: MlflowClient, name: str, artifacts: str | None) -> None:
    try:
        client.create_experiment(name, artifacts, {"mlflow.experimentKind": "custom_model_development"})
    except MlflowException:
        # Another process may have been quicker. MLflow's versions differ on the code of that error.
        if client.get_experiment_by_name(name) is None:
            raise


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """Ignores a registry's refusal to create what is there already."""
    try:
        yield
    except MlflowException as error:
        # The second is Unity Catalog's.
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
            raise


def open_store_for(folder: RunFolder, uri: str | None, name: str | None) -> Store:
    """Without a name, the experiment that already holds the folder's run, or else the default one."""
    if not name:
        client = open_client(uri)
        if run := _recorded_run(client, folder) or _tagged_run(client, folder):
            return Store(client, run.info.experiment_id)
    return open_store(uri, name or DEFAULT_EXPERIMENT)


def _recorded_run(client: MlflowClient, folder: RunFolder) -> Run | None:
    """The run that result.json names. That file may be damaged, or name a run of another store."""
    with suppress(InputError, MlflowException):
        result = folder.result()
        if result and result.mlflow:
            run = client.get_run(result.mlflow["run_id"])
            if run.info.lifecycle_stage == "active":
                return run
    return None


def _tagged_run(client: MlflowClient, folder: RunFolder) -> Run | None:
    """Looks through all experiments, since a search that was killed never wrote down where it was logged."""
    query = f"tags.`{FOLDER_TAG}` = '{folder.header().id}'"
    token = None
    while page := client.search_experiments(max_results=100, page_token=token):
        if runs := client.search_runs([each.experiment_id for each in page], query, max_results=1):
            return runs[0]
        token = page.token
        if not token:
            break
    return None
