"""Saved views and links for MLflow's UI, which by itself shows no metric or parameter."""

import json
from collections.abc import Mapping, Sequence

from autoimb.output.tracking.address import is_server, public_address, uri_option
from autoimb.output.tracking.entries import KIND_TAG, PARENT_TAG, now
from autoimb.processes import command_line

_VIEW_TAG_PREFIX = "mlflow.sharedViewState."
_DEFAULT_VIEW = "autoimb"
"""The key of the view that the link opens."""
# Without it the UI opens on its GenAI view.
_WORKFLOW = "workflowType=machine_learning"


def runs_link(server: str, experiment_id: str) -> str:
    query = f"{_WORKFLOW}&viewStateShareKey={_DEFAULT_VIEW}"
    return f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs?{query}"


def how_to_see(uri: str | None, experiment_id: str, run_id: str) -> str:
    """A server's link to a run, or the command to type."""
    if is_server(uri):
        return f"{public_address(uri).rstrip('/')}/#/experiments/{experiment_id}/runs/{run_id}?{_WORKFLOW}"
    return command_line(["autoimb", "ui", *uri_option(uri)])


def search_views(run_id: str, charted: Sequence[str]) -> dict[str, str]:
    """The saved views, as tags of the experiment: the default one, and some that show one kind of run.

    Each has only the columns that its top rows fill. A search has no search score, because that could be
    taken for an estimate. So its trials are ranked in a view of their own.
    """
    measures = ("g_mean", "sensitivity", "precision")
    searches = {
        "metrics": [f"estimate_{name}" for name in measures],
        "params": ["table"],
        "tags": ["strategy"],
    }
    trials = {"metrics": ["search_g_mean", "search_score", *charted], "params": ["method", "classifier"]}
    evaluations = {
        "metrics": [f"measured_{name}" for name in (*measures, "observed_to_expected")],
        "tags": ["agrees", "drift"],
    }
    views = {
        _DEFAULT_VIEW: _view("all runs", searches),
        "autoimb-best": _view(
            "best trials of the latest search",
            trials,
            searchFilter=f"tags.`{PARENT_TAG}` = '{run_id}' and {_of_kind('trial')}",
            orderByKey="metrics.`search_score`",
        ),
        "autoimb-searches": _view("searches only", searches, searchFilter=_of_kind("search")),
        "autoimb-evaluations": _view("evaluations", evaluations, searchFilter=_of_kind("evaluation")),
    }
    return _as_tags(views)


def comparison_views(metrics: Sequence[str], params: Sequence[str], *, as_default: bool) -> dict[str, str]:
    view = _view("comparisons", {"metrics": metrics, "params": params})
    views = {"autoimb-comparisons": view}
    if as_default:
        views[_DEFAULT_VIEW] = view
    return _as_tags(views)


def _as_tags(views: Mapping[str, str]) -> dict[str, str]:
    return {_VIEW_TAG_PREFIX + key: view for key, view in views.items()}


def _of_kind(kind: str) -> str:
    return f"tags.`{KIND_TAG}` = '{kind}'"


def _view(name: str, columns: Mapping[str, Sequence[str]], **state: object) -> str:
    state["selectedColumns"] = [f"{kind}.`{key}`" for kind, keys in columns.items() for key in keys]
    return json.dumps({"name": f"autoimb: {name}", "createdAt": now(), "state": json.dumps(state)})
