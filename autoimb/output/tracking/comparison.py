"""A comparison in MLflow. It has no time limit, so it needs no process of its own."""

from pathlib import Path
from typing import Any

from autoimb.output.tracking import entries, views
from autoimb.output.tracking.address import failure, set_environment


def log_comparison(name: str, settings: Any, scores: Any, files: list[Path], uri: str, into: str) -> str:
    """One parent run with the settings and files, and a child per row of `scores`. Gives a message."""
    set_environment()
    from autoimb.output.tracking.store import open_store

    entry = entries.comparison_entry(name, settings)
    children = [entries.row_entry(row.dropna().to_dict()) for _, row in scores.iterrows()]
    try:
        store = open_store(uri, into)
        parent_id = store.create(entry).info.run_id
        has_searches = store.first_run(entries.KIND_TAG, "search") is not None
        metrics = list(children[0].metrics)
        params = list(children[0].params)
        store.save_views(views.comparison_views(metrics, params, as_default=not has_searches))
        store.add_children(parent_id, children)
        for file in files:
            store.client.log_artifact(parent_id, str(file))
        store.complete(parent_id, entry)
    except Exception as error:
        return f"This comparison was not logged {failure(uri, str(error))}. To log it, run the command again."
    return f"Logged to MLflow: {views.how_to_see(uri, store.experiment_id, parent_id)}"
