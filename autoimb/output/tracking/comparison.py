"""A comparison in MLflow. It has no time limit, so it needs no process of its own."""

from pathlib import Path
from typing import Any

from autoimb.output.tracking import entries, views
from autoimb.output.tracking.address import failure, set_environment


def log_comparison(name: str, settings: Any, scores: Any, files: list[Path], uri: str, into: str) -> str:
    """One parent run with the settings and files, and a child per row of `scores`. Gives a message."""
    set_environment()
    from autoimb.output.tracking.store import open_store

    tags = {entries.KIND_TAG: "comparison", "mlflow.source.name": "autoimb compare"}
    entry = entries.Entry(name, params=entries.texts(settings), tags=tags)
    children = [entries.row_entry(row.dropna().to_dict()) for _, row in scores.iterrows()]
    try:
        store = open_store(uri, into)
        parent = store.create(entry).info.run_id
        first = not next(store.runs(entries.KIND_TAG, "search"), None)
        store.save_views(views.comparison_views([*children[0].metrics], [*children[0].params], first))
        store.add_children(parent, children)
        for file in files:
            store.client.log_artifact(parent, str(file))
        store.complete(parent, entry)
    except Exception as error:
        return f"This comparison was not logged {failure(uri, str(error))}. To log it, run the command again."
    return f"Logged to MLflow: {views.how_to_see(uri, store.experiment_id, parent)}"
