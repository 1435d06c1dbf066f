"""Saved views and links for MLflow's UI, which by itself shows no metric or parameter."""

import json
from collections.abc import Sequence

from autoimb.output.tracking.entries import KIND_TAG, PARENT_TAG, now

_TAG = "mlflow.sharedViewState."
_ALL = "autoimb"
# Without it the UI opens on its GenAI view.
_WORKFLOW = "workflowType=machine_learning"


def runs_link(server: str, experiment_id: str) -> str:
    return f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs?{_WORKFLOW}&viewStateShareKey={_ALL}"


def run_link(server: str, experiment_id: str, run_id: str) -> str:
    return f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs/{run_id}?{_WORKFLOW}"


def search_views(run_id: str) -> dict[str, str]:
    """The experiment's tags for the view that the link opens, and for two filtered, so flat, ones."""
    metrics = ["estimate_g_mean", "search_g_mean", "search_score", "k", "sigma", "ratio"]
    params = ["method", "classifier"]
    best = _view(
        "autoimb: best trials of the latest search",
        _columns(metrics, params),
        searchFilter=f"tags.`{PARENT_TAG}` = '{run_id}'",
        orderByKey="metrics.`search_score`",
    )
    searches = _view(
        "autoimb: searches only",
        [*_columns(metrics[:1], ["table"]), "tags.`best.method`", "tags.`best.classifier`"],
        searchFilter=f"tags.`{KIND_TAG}` = 'search'",
    )
    views = {f"{_TAG}autoimb-best": best, f"{_TAG}autoimb-searches": searches}
    return views | children_view(metrics, params)


def children_view(metrics: Sequence[str], params: Sequence[str]) -> dict[str, str]:
    view = _view("autoimb: all runs", _columns(metrics, params))
    return {_TAG + _ALL: view}


def _columns(metrics: Sequence[str], params: Sequence[str]) -> list[str]:
    return [*(f"metrics.`{key}`" for key in metrics), *(f"params.`{key}`" for key in params)]


def _view(name: str, columns: Sequence[str], **state: object) -> str:
    return json.dumps(
        {"name": name, "createdAt": now(), "state": json.dumps({"selectedColumns": columns, **state})}
    )
