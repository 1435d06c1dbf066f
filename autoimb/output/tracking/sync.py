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
from autoimb.output.tracking.entries import FOLDER_TAG, PARENT_TAG, TRIAL_TAG, Entry
from autoimb.output.tracking.store import Store
from autoimb.runs.folder import MODEL, REPORT, RESULT, TRIALS, RunFolder
from autoimb.runs.records import Result, dumps

_RESULT_TAG = "autoimb.result_hash"
_STEP = 8


class Sync:
    """Finds the folder's parent run, or creates it, and learns which trials it has."""

    def __init__(self, store: Store, path: Path, report: Callable[..., None]) -> None:
        self._store, self._folder, self._report = store, RunFolder(path), report
        header = self._folder.header()
        entry = entries.search_entry(header, path.resolve().name)
        self._parent = next(store.runs(FOLDER_TAG, header.id), None) or store.create(entry)
        self._id = self._parent.info.run_id
        report(experiment_id=store.experiment_id, run_id=self._id, error=None)
        self._log_settings(entry.params)
        store.save_views(views.search_views(self._id, [parameter.name for parameter in header.charted]))
        # A trial that someone deleted in the UI stays deleted.
        children = store.runs(PARENT_TAG, self._id, ViewType.ALL)
        self._logged = {int(child.data.tags.get(TRIAL_TAG, -1)): child.info for child in children}
        self._read, self._waiting, self._following = 0, list[Entry](), False

    def follow(self, until: Callable[[], bool]) -> None:
        """One round during the search."""
        if not self._following:
            self._following = True
            self._store.client.update_run(self._id, "RUNNING")
            packaging.rehearse()
        self._log_trials(until)

    def finish(self, upload_rows: bool = False) -> None:
        """The outcome goes first: if time runs out, it matters more than the last trials."""
        path = self._folder.path
        if result := self._folder.result():
            self._log_result(result)
            logged = packaging.log_model(self._store, self._id, path / MODEL, result, upload_rows)
            self._report(withheld=not logged)
        self._log_trials(until=lambda: False)
        # When the search last wrote, which may be days before it is logged.
        ended = max(file.stat().st_mtime for name in ("run.json", TRIALS) for file in path.glob(name))
        status = "FINISHED" if result and not result.interrupted else "KILLED"
        self._store.client.set_terminated(self._id, status, round(ended * 1000))

    def abandon(self) -> None:
        if self._following or self._parent.info.status == "RUNNING":
            self._store.client.set_terminated(self._id, "KILLED")

    def _log_settings(self, params: Mapping[str, str]) -> None:
        """MLflow's parameters cannot change, so what a resumed search changed goes into tags."""
        old, tags = self._parent.data.params, self._parent.data.tags
        changed = {k: v for k, v in params.items() if tags.get(f"resumed.{k}", old.get(k, v)) != v}
        new = {k: v for k, v in params.items() if k not in old}
        self._store.log(self._id, Entry(params=new, tags={f"resumed.{k}": v for k, v in changed.items()}))

    def _log_trials(self, until: Callable[[], bool]) -> None:
        for record in self._folder.records(skip=self._read):
            self._read += 1
            if not (run := self._logged.get(record.number)):
                self._waiting.append(entries.trial_entry(record))
            elif (run.status, run.lifecycle_stage) == ("RUNNING", "active"):
                self._store.complete(run.run_id, entries.trial_entry(record))
        # If a slow server makes time run out, the trials that are missing are the worst.
        self._waiting.sort(key=lambda entry: -entry.metrics.get("search_score", -inf))
        while self._waiting and not until():
            self._store.add_children(self._id, self._waiting[:_STEP])
            del self._waiting[:_STEP]
            self._report()

    def _log_result(self, result: Result) -> None:
        text = dumps(replace(result, mlflow={"experiment_id": self._store.experiment_id, "run_id": self._id}))
        content = text.encode(errors="replace")
        if self._parent.data.tags.get(_RESULT_TAG) != (digest := hashlib.sha256(content).hexdigest()):
            self._store.log(self._id, entries.result_entry(result))
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, RESULT).write_bytes(content)
                for file in (file for name in (REPORT, TRIALS) for file in self._folder.path.glob(name)):
                    shutil.copyfile(file, Path(folder, file.name))
                self._store.client.log_artifacts(self._id, folder)
            self._store.log(self._id, Entry(tags={_RESULT_TAG: digest}))
            self._report()
