"""Makes MLflow agree with a run folder. Doing it twice, or after a failure halfway, adds nothing twice."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import Any

from mlflow.entities import ViewType

from autoimb.output.tracking import entries, packaging, views
from autoimb.output.tracking.entries import FOLDER_TAG, KIND_TAG, PARENT_TAG, TRIAL_TAG, Entry
from autoimb.output.tracking.store import Store

_RESULT_TAG = "autoimb.result_hash"


class Sync:
    """Finds the folder's parent run, or creates it, and learns which trials it has."""

    def __init__(self, store: Store, path: Path, report: Callable[..., None]) -> None:
        self._store, self._path, self._report = store, path, report
        self._header = json.loads((path / "run.json").read_bytes())
        entry = entries.search_entry(self._header, path.resolve().name)
        self._parent = next(store.runs(FOLDER_TAG, self._header["id"]), None) or store.create(entry)
        self._id = self._parent.info.run_id
        report(experiment_id=store.experiment_id, run_id=self._id, error=None)
        self._log_settings(entry.params)
        store.save_views(views.search_views(self._id))
        self._logged: set[int] = set()
        self._half_logged: dict[int, str] = {}
        # A trial that someone deleted in the UI stays deleted.
        for child in store.runs(PARENT_TAG, self._id, ViewType.ALL):
            number = int(child.data.tags.get(TRIAL_TAG, -1))
            if child.info.status == "RUNNING" and child.info.lifecycle_stage == "active":
                self._half_logged[number] = child.info.run_id
            else:
                self._logged.add(number)
        self._offset = 0
        self._waiting: list[Entry] = []
        self._following = False

    def follow(self, until: Callable[[], bool]) -> None:
        """One round during the search."""
        if not self._following:
            self._following = True
            self._store.client.update_run(self._id, "RUNNING")
            packaging.rehearse(self._header)
        self._log_trials(until)

    def finish(self) -> None:
        """The outcome goes first: if time runs out, it matters more than the last trials."""
        file = self._path / "result.json"
        result = json.loads(file.read_bytes()) if file.exists() else None
        if result is not None:
            self._log_result(result)
        self._log_trials(until=lambda: False)
        status = "KILLED" if result is None or result.get("interrupted") else "FINISHED"
        self._store.client.set_terminated(self._id, status, self._ended())

    def abandon(self) -> None:
        if self._following or self._parent.info.status == "RUNNING":
            self._store.client.set_terminated(self._id, "KILLED")

    def _ended(self) -> int:
        """When the search last wrote, which may be days before it is logged."""
        file = self._path / "trials.jsonl"
        return round((file if file.exists() else self._path / "run.json").stat().st_mtime * 1000)

    def _log_settings(self, params: Mapping[str, str]) -> None:
        """MLflow's parameters cannot change, so what a resumed search changed goes into tags."""
        old, tags = self._parent.data.params, self._parent.data.tags
        new = {key: value for key, value in params.items() if key not in old}
        changed = {
            f"resumed.{key}": value
            for key, value in params.items()
            if tags.get(f"resumed.{key}", old.get(key, value)) != value
        }
        self._store.log(self._id, params=new, tags=changed)

    def _log_trials(self, until: Callable[[], bool]) -> None:
        for record in self._new_records():
            if record["number"] in self._half_logged:
                self._store.complete(self._half_logged.pop(record["number"]), entries.trial_entry(record))
            elif record["number"] not in self._logged:
                self._waiting.append(entries.trial_entry(record))
            self._logged.add(record["number"])
        # If a slow server makes time run out, the trials that are missing are the worst.
        self._waiting.sort(key=lambda entry: -entry.metrics.get("search_score", -inf))
        while self._waiting and not until():
            del self._waiting[: self._store.add_children(self._id, self._waiting)]
            self._report()

    def _new_records(self) -> list[dict[str, Any]]:
        file = self._path / "trials.jsonl"
        if not file.exists():
            return []
        with file.open("rb") as stream:
            stream.seek(self._offset)
            whole, newline, _torn = stream.read().rpartition(b"\n")
        self._offset += len(whole + newline)
        return [json.loads(line) for line in whole.splitlines() if line.strip()]

    def _log_result(self, result: dict[str, Any]) -> None:
        result = {**result, "mlflow": {"experiment_id": self._store.experiment_id, "run_id": self._id}}
        text = json.dumps(result, indent=2)
        digest = hashlib.sha256(text.encode()).hexdigest()
        if self._parent.data.tags.get(_RESULT_TAG) != digest:
            metrics, tags = entries.outcome(result)
            self._store.log(self._id, metrics=metrics, tags=tags)
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "result.json").write_text(text)
                for name in ("report.html", "trials.jsonl"):
                    if (self._path / name).exists():
                        shutil.copyfile(self._path / name, Path(folder, name))
                self._store.client.log_artifacts(self._id, folder)
            self._store.log(self._id, tags={_RESULT_TAG: digest})
            self._report()
        packaging.log_model(self._store, self._id, self._path / "model.skops", result)
        self._report()


def write_comparison(
    store: Store,
    report: Callable[..., None],
    name: str,
    settings: Mapping[str, Any],
    rows: Sequence[Mapping[str, Any]],
    files: Sequence[str],
) -> None:
    tags = {KIND_TAG: "comparison", "mlflow.source.name": "autoimb compare"}
    entry = Entry(name[:250], entries.now(), params=entries.texts(settings), tags=tags)
    parent = store.create(entry).info.run_id
    report(experiment_id=store.experiment_id, run_id=parent)
    waiting = [entries.row_entry(row) for row in rows]
    if waiting:
        store.save_views(views.children_view([*waiting[0].metrics][:30], [*waiting[0].params][:10]))
    while waiting:
        del waiting[: store.add_children(parent, waiting)]
        report()
    for file in files:
        store.client.log_artifact(parent, file)
    store.complete(parent, entry)
