"""What is logged to a finished run. None of it has a time limit, so it needs no process of its own."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autoimb.output.tracking import entries, views
from autoimb.output.tracking.address import failure, public_address, set_environment
from autoimb.runs.evaluation import ByEntity, Evaluation
from autoimb.runs.folder import RunFolder
from autoimb.runs.records import dumps

if TYPE_CHECKING:
    from autoimb.output.tracking.store import Store


def log_evaluation(
    run_dir: Path, evaluation: Evaluation, page: str, uri: str | None, experiment: str | None
) -> str:
    """Logs it as a child of its run, which is logged first if the store lacks it. Gives a message."""
    try:
        result = RunFolder(run_dir).finished()
        store = _store(run_dir, uri, experiment)
        if parent := store.first_run(entries.FOLDER_TAG, result.id):
            parent_id = parent.info.run_id
        else:
            parent_id = _sync(store, run_dir, upload_rows=False)["run_id"]
        entry = entries.evaluation_entry(evaluation, result, parent_id)
        if evaluation.by_entity:
            entry = _with_entities(entry, evaluation.by_entity)
        run_id = store.create(entry).info.run_id
        with tempfile.TemporaryDirectory() as folder:
            for name, text in {"evaluation.json": dumps(evaluation), "evaluation.html": page}.items():
                Path(folder, name).write_bytes(text.encode(errors="replace"))
            store.client.log_artifacts(run_id, folder)
        store.complete(run_id, entry)
    except Exception as error:
        return f"This evaluation was not logged {failure(uri, str(error))}. To log it, run the command again."
    return f"Logged to MLflow: {views.how_to_see(uri, store.experiment_id, run_id)}"


def _with_entities(entry: entries.MlflowRun, counts: ByEntity) -> entries.MlflowRun:
    params: dict[str, Any] = {"entity": counts.column, "time_unit": counts.unit}
    figures = _flattened("first_alarms", asdict(counts.first_alarms))
    if counts.review:
        review = asdict(counts.review)
        params |= {f"review_{name}": review.pop(name) for name in ("period", "top", "again")}
        figures |= _flattened("review", review)
    return replace(
        entry,
        params={**entry.params, **entries.texts(params)},
        metrics={**entry.metrics, **entries.numbers(figures)},
    )


def _flattened(prefix: str, record: dict[str, Any]) -> dict[str, Any]:
    """An interval's value has the interval's own name, as the other measures do."""
    flat: dict[str, Any] = {}
    for name, value in record.items():
        key = prefix if name == "value" else f"{prefix}_{name}"
        flat |= _flattened(key, value) if isinstance(value, dict) else {key: value}
    return flat


def log_again(run_dir: Path, uri: str | None, experiment: str | None, upload_rows: bool) -> str:
    """Logs a run whose model has changed. Gives a message."""
    try:
        store = _store(run_dir, uri, experiment)
        news = _sync(store, run_dir, upload_rows)
    except Exception as error:
        return f"The change was not logged {failure(uri, str(error))}. `autoimb log` sends it later."
    if news.get("withheld"):
        return (
            f"The model holds training rows, so it was not sent to {public_address(uri)}; "
            "`autoimb log --upload-rows` sends it."
        )
    return f"Logged the changed model to MLflow: {views.how_to_see(uri, store.experiment_id, news['run_id'])}"


def _store(run_dir: Path, uri: str | None, experiment: str | None) -> "Store":
    set_environment()
    from autoimb.output.tracking.store import open_store_for

    return open_store_for(RunFolder(run_dir), uri, experiment)


def _sync(store: "Store", run_dir: Path, upload_rows: bool) -> dict[str, Any]:
    from autoimb.output.tracking.sync import Sync

    folder = RunFolder(run_dir)
    news: dict[str, Any] = {}
    with folder.locked():
        Sync(store, run_dir, news.update).finish(upload_rows)
        result = folder.finished()
        if not result.mlflow:
            result = replace(result, mlflow={"experiment_id": store.experiment_id, "run_id": news["run_id"]})
            folder.write_result(result)
    return news
