"""An open experiment, in a local store or on a server."""

import getpass
import itertools
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException

from autoimb.output.tracking import database
from autoimb.output.tracking.address import database_file
from autoimb.output.tracking.entries import PARENT_TAG, Entry, now

_STEP = 1000
_CALLS = 8


@dataclass(frozen=True)
class Store:
    client: MlflowClient
    experiment_id: str
    file: Path | None

    def runs(self, tag: str, value: str, view: int = ViewType.ACTIVE_ONLY) -> Iterator[Run]:
        token = None
        while True:
            page = self.client.search_runs(
                [self.experiment_id], f"tags.`{tag}` = '{value}'", view, page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    def create(self, entry: Entry) -> Run:
        """A run with its name and tags, still running and without values."""
        tags = dict(entry.tags)
        # A container's user may have no name.
        with suppress(KeyError, OSError):
            tags["mlflow.user"] = getpass.getuser()
        return self.client.create_run(self.experiment_id, entry.start, tags, entry.name)

    def log(
        self,
        run_id: str,
        *,
        params: Mapping[str, str] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, str] | None = None,
        at: int | None = None,
    ) -> None:
        """The client splits these into as many calls as MLflow's limits need."""
        self.client.log_batch(
            run_id,
            [Metric(key, value, at or now(), 0) for key, value in (metrics or {}).items()],
            [Param(key, value) for key, value in (params or {}).items()],
            [RunTag(key, value) for key, value in (tags or {}).items()],
            synchronous=True,
        )

    def save_views(self, views: Mapping[str, str]) -> None:
        # A server may let this user log runs but not change the experiment.
        with suppress(MlflowException):
            for key, value in views.items():
                self.client.set_experiment_tag(self.experiment_id, key, value)

    def complete(self, run_id: str, entry: Entry) -> None:
        self.log(run_id, params=entry.params, metrics=entry.metrics, at=entry.end)
        self.client.set_terminated(run_id, entry.status, entry.end)

    def add_children(self, parent_id: str, entries: Sequence[Entry]) -> int:
        """Logs as many of the entries as one quick step allows, and returns how many."""
        children = [replace(entry, tags={**entry.tags, PARENT_TAG: parent_id}) for entry in entries[:_STEP]]
        if self.file:
            # If a later MLflow changes these tables, the insert is rolled back and the client takes over.
            with suppress(sqlite3.Error):
                database.insert(self.file, parent_id, children)
                return len(children)
        # A run takes three calls, so one at a time falls behind the search when the server is far away.
        with ThreadPoolExecutor(1 if self.file else _CALLS) as pool:
            return len([*pool.map(self._add, children[:_CALLS])])

    def _add(self, entry: Entry) -> None:
        self.complete(self.create(entry).info.run_id, entry)


def open_store(uri: str | None, experiment: str) -> Store:
    file = database_file(uri)
    if file is None:
        client = MlflowClient(uri)
        return Store(client, _experiment_id(client, experiment, None), None)
    if file.exists():
        database.check_schema(file)
    else:
        database.create(file)
    client = MlflowClient(database.uri_of(file))
    database.relocate(file)
    return Store(client, _experiment_id(client, experiment, database.artifact_root(file)), file)


def _experiment_id(client: MlflowClient, name: str, artifacts: str | None) -> str:
    """A deleted experiment keeps its name. Restoring it would bring back its runs, so take the next."""
    for candidate in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))):
        experiment = client.get_experiment_by_name(candidate)
        if experiment is None:
            try:
                kind = {"mlflow.experimentKind": "custom_model_development"}
                return str(client.create_experiment(candidate, artifacts, kind))
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            experiment = client.get_experiment_by_name(candidate)
        if experiment is not None and experiment.lifecycle_stage == "active":
            break
    assert experiment is not None
    return str(experiment.experiment_id)
