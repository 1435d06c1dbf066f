"""Makes MLflow agree with a run folder. Doing it twice, or after a failure halfway, adds nothing twice."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf
from pathlib import Path

from mlflow.entities import ViewType

from autoimb.output.tracking import entries, packaging, views
from autoimb.output.tracking.entries import FOLDER_TAG, PARENT_TAG, TRIAL_TAG, MlflowRun
from autoimb.output.tracking.store import Store
from autoimb.runs.folder import MODEL, REPORT, RESULT, TRIALS, RunFolder
from autoimb.runs.records import Result, dumps

_RESULT_TAG = "autoimb.result_hash"
_BATCH = 8
"""How many trials are logged between two checks of whether to stop."""


class Sync:
    """Finds the folder's parent run, or creates it, and learns which trials it has.

    `report` is called with news as keywords, and with none as a sign of progress.
    """

    def __init__(self, store: Store, path: Path, report: Callable[..., None]) -> None:
        self._store = store
        self._folder = RunFolder(path)
        self._report = report
        header = self._folder.header()
        entry = entries.search_entry(header, path.resolve().name)
        self._parent = store.first_run(FOLDER_TAG, header.id) or store.create(entry)
        self._id = self._parent.info.run_id
        report(experiment_id=store.experiment_id, run_id=self._id, error=None)
        self._log_settings(entry.params)
        store.save_views(views.search_views(self._id, [parameter.name for parameter in header.charted]))
        # A trial that someone deleted in the UI stays deleted.
        children = store.runs(PARENT_TAG, self._id, ViewType.ALL)
        self._logged = {int(child.data.tags.get(TRIAL_TAG, -1)): child.info for child in children}
        self._records_read = 0
        self._waiting: list[MlflowRun] = []
        self._following = False

    def follow(self, until: Callable[[], bool]) -> None:
        """One round during the search."""
        if not self._following:
            self._following = True
            self._store.client.update_run(self._id, "RUNNING")
            packaging.rehearse()
        self._log_trials(until)

    def finish(self, upload_rows: bool = False) -> None:
        """The outcome goes first: if time runs out, it matters more than the last trials."""
        if result := self._folder.result():
            self._log_result(result)
            model_file = self._folder.path / MODEL
            logged = packaging.log_model(self._store, self._id, model_file, result, upload_rows)
            self._report(withheld=not logged)
        self._log_trials(until=lambda: False)
        # The search ended when it last wrote, which may be days before it is logged.
        ended = max(file.stat().st_mtime for file in self._existing("run.json", TRIALS))
        status = "FINISHED" if result and not result.interrupted else "KILLED"
        self._store.client.set_terminated(self._id, status, entries.milliseconds(ended))

    def abandon(self) -> None:
        if self._following or self._parent.info.status == "RUNNING":
            self._store.client.set_terminated(self._id, "KILLED")

    def _log_settings(self, params: Mapping[str, str]) -> None:
        """MLflow's parameters cannot change, so what a resumed search changed goes into tags."""
        logged = self._parent.data
        new_params = {}
        new_tags = {}
        for name, value in params.items():
            if name not in logged.params:
                new_params[name] = value
                continue
            tag = f"resumed.{name}"
            latest = logged.tags.get(tag, logged.params[name])
            if value != latest:
                new_tags[tag] = value
        self._store.log(self._id, MlflowRun(params=new_params, tags=new_tags))

    def _log_trials(self, until: Callable[[], bool]) -> None:
        for record in self._folder.records(skip=self._records_read):
            self._records_read += 1
            run = self._logged.get(record.number)
            if run is None:
                self._waiting.append(entries.trial_entry(record))
            elif run.status == "RUNNING" and run.lifecycle_stage == "active":
                # An earlier try created this run, and was cut off.
                self._store.complete(run.run_id, entries.trial_entry(record))
        # If a slow server makes time run out, the trials that are missing are the worst.
        self._waiting.sort(key=lambda entry: -entry.metrics.get("search_score", -inf))
        while self._waiting and not until():
            self._store.add_children(self._id, self._waiting[:_BATCH])
            del self._waiting[:_BATCH]
            self._report()

    def _log_result(self, result: Result) -> None:
        result = replace(result, mlflow={"experiment_id": self._store.experiment_id, "run_id": self._id})
        content = dumps(result).encode(errors="replace")
        digest = hashlib.sha256(content).hexdigest()
        if self._parent.data.tags.get(_RESULT_TAG) == digest:
            return
        self._store.log(self._id, entries.result_entry(result))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, RESULT).write_bytes(content)
            for file in self._existing(REPORT, TRIALS):
                shutil.copyfile(file, Path(folder, file.name))
            self._store.client.log_artifacts(self._id, folder)
        # The hash goes last, so that an upload that was cut off is repeated.
        self._store.log(self._id, MlflowRun(tags={_RESULT_TAG: digest}))
        self._report()

    def _existing(self, *names: str) -> list[Path]:
        files = [self._folder.path / name for name in names]
        return [file for file in files if file.exists()]
