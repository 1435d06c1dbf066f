"""Saved views and links for MLflow's UI, which by itself shows no metric or parameter."""

import json
import shlex
from collections.abc import Mapping, Sequence

from autoimb.output.tracking.address import is_server, public_address, uri_option
from autoimb.output.tracking.entries import KIND_TAG, PARENT_TAG, now

_TAG = "mlflow.sharedViewState."
_ALL = "autoimb"
# Without it the UI opens on its GenAI view.
_WORKFLOW = "workflowType=machine_learning"


def runs_link(server: str, experiment_id: str) -> str:
    return f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs?{_WORKFLOW}&viewStateShareKey={_ALL}"


def how_to_see(uri: str | None, experiment_id: str, run_id: str) -> str:
    """A server's link to a run, or the command to type."""
    if is_server(uri):
        return f"{public_address(uri).rstrip('/')}/#/experiments/{experiment_id}/runs/{run_id}?{_WORKFLOW}"
    return shlex.join(["autoimb", "ui", *uri_option(uri)])


def search_views(run_id: str, charted: Sequence[str]) -> dict[str, str]:
    """The experiment's tags for the view that the link opens, and for two filtered, so flat, ones."""
    metrics, params = ["estimate_g_mean", "search_g_mean", "search_score", *charted], ["method", "classifier"]
    trials = {"searchFilter": f"tags.`{PARENT_TAG}` = '{run_id}'", "orderByKey": "metrics.`search_score`"}
    best = _view("best trials of the latest search", {"metrics": metrics, "params": params}, **trials)
    columns = {"metrics": metrics[:1], "params": ["table"], "tags": ["best.method", "best.classifier"]}
    searches = _view("searches only", columns, searchFilter=f"tags.`{KIND_TAG}` = 'search'")
    return {f"{_TAG}autoimb-best": best, f"{_TAG}autoimb-searches": searches} | children_view(metrics, params)


def children_view(metrics: Sequence[str], params: Sequence[str]) -> dict[str, str]:
    return {_TAG + _ALL: _view("all runs", {"metrics": metrics, "params": params})}


def _view(name: str, columns: Mapping[str, Sequence[str]], **state: object) -> str:
    state["selectedColumns"] = [f"{kind}.`{key}`" for kind, keys in columns.items() for key in keys]
    return json.dumps({"name": f"autoimb: {name}", "createdAt": now(), "state": json.dumps(state)})
