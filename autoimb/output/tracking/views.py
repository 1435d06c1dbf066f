"""Saved views and links for MLflow's UI, which by itself shows no metric or parameter."""

import json
from collections.abc import Mapping, Sequence

from autoimb.output.tracking.address import is_server, public_address, uri_option
from autoimb.output.tracking.entries import KIND_TAG, PARENT_TAG, now
from autoimb.processes import command_line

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
    return command_line(["autoimb", "ui", *uri_option(uri)])


def search_views(run_id: str, charted: Sequence[str]) -> dict[str, str]:
    """The experiment's tags for the view that the link opens, and for some filtered, so flat, ones.

    Each has only the columns that its top rows fill. A search has no search score, lest it pass for an
    estimate, so its trials are ranked in a view of their own.
    """
    expected = [f"estimate_{name}" for name in ("g_mean", "sensitivity", "precision")]
    searches = {"metrics": expected, "params": ["table"], "tags": ["strategy"]}
    trials = {"metrics": ["search_g_mean", "search_score", *charted], "params": ["method", "classifier"]}
    checks = {
        "metrics": [name.replace("estimate", "measured") for name in expected],
        "tags": ["agrees", "drift"],
    }
    own = f"tags.`{PARENT_TAG}` = '{run_id}' and tags.`{KIND_TAG}` = 'trial'"
    views = {
        _ALL: _view("all runs", searches),
        "autoimb-best": _view(
            "best trials of the latest search", trials, searchFilter=own, orderByKey="metrics.`search_score`"
        ),
        "autoimb-searches": _view("searches only", searches, searchFilter=f"tags.`{KIND_TAG}` = 'search'"),
        "autoimb-evaluations": _view("evaluations", checks, searchFilter=f"tags.`{KIND_TAG}` = 'evaluation'"),
    }
    return {_TAG + key: view for key, view in views.items()}


def comparison_views(metrics: Sequence[str], params: Sequence[str], first: bool) -> dict[str, str]:
    """The link keeps opening on the searches, unless a comparison is the `first` run."""
    view = _view("comparisons", {"metrics": metrics, "params": params})
    return {_TAG + key: view for key in ["autoimb-comparisons", *[_ALL] * first]}


def _view(name: str, columns: Mapping[str, Sequence[str]], **state: object) -> str:
    state["selectedColumns"] = [f"{kind}.`{key}`" for kind, keys in columns.items() for key in keys]
    return json.dumps({"name": f"autoimb: {name}", "createdAt": now(), "state": json.dumps(state)})
