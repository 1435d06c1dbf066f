"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
Given = dict[str, Any]
"""The values of a command's options and arguments, by name."""


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # Messages quote a path, and a URL that was typed in its place may hold a password.
        if "://" in str(value):
            self.fail("This takes a path, not a URL.", param, ctx)
        return super().convert(value, param, ctx)


PATH = _Path(path_type=Path)


def _together(*options: Decorator) -> Decorator:
    """One decorator for several options, which --help lists in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def names(_context: click.Context, _option: click.Parameter, value: str | None) -> tuple[str, ...]:
    """Callback for a comma-separated list. It leaves out repeats."""
    stripped = [name.strip() for name in (value or "").split(",")]
    return tuple(dict.fromkeys(name for name in stripped if name))


def was_typed(name: str) -> bool:
    """Whether the running command got this option on its command line."""
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


files = click.argument("files", metavar="FILE...", nargs=-1, required=True)
"""They stay text, since a path would mangle a URL."""

query = click.option("--query", metavar="SQL", help="The rows to read, where FILE is a database URL or file.")

join = click.option(
    "--join",
    metavar="FILE:COL",
    multiple=True,
    help="A side table, joined on COL, on COL,COL or on COL=ITS_COL. Repeatable.",
)

reading = _together(
    join,
    query,
    click.option("--sep", help="Separator: one character, 'tab' or 'space'.  [default: detected]"),
    click.option("--decimal", type=click.Choice([".", ","]), help="Decimal mark.  [default: detected]"),
    click.option("--encoding", help="Text encoding.  [default: detected]"),
    click.option("--header/--no-header", default=None, help="Whether a row of names comes first."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook.  [default: detected]"),
    click.option("--missing", metavar="VALUE", multiple=True, help="Stands for an empty cell. Repeatable."),
)

target = click.option("--target", metavar="COL", help="The label column, by name or 1-based position.")
weight = click.option("--weight", metavar="COL", help="How many rows each row stands for.")

kinds = _together(
    click.option("--drop", metavar="COL", multiple=True, help="A column to ignore. Repeatable."),
    click.option("--categorical", metavar="COL", multiple=True, help="Read as categories. Repeatable."),
    click.option("--numeric", metavar="COL", multiple=True, help="Read as numbers or dates. Repeatable."),
    click.option("--text", metavar="COL", multiple=True, help="Read as free text. Repeatable."),
)

columns = _together(
    target,
    click.option("--positive", metavar="LABEL", multiple=True, help="The rare label. Repeat it to merge."),
    kinds,
)

validation = _together(
    click.option("--group", metavar="COL", help="Keep the rows of each entity in one fold."),
    click.option(
        "--order-by", metavar="COL", help="The time of the rows: validate on later ones.  [default: found]"
    ),
    click.option("--no-order", is_flag=True, help="New rows are not later ones: split at random."),
    click.option(
        "--label-delay", metavar="SPAN", help="How long a label takes to be known, as in 7d or 12h."
    ),
    weight,
)

entities = _together(
    click.option(
        "--entity", metavar="COL", multiple=True, help="Use its history. Repeatable.  [default: found]"
    ),
    click.option("--no-history", is_flag=True, help="Judge each row of a log by itself."),
)
history = click.option(
    "--history", metavar="FILE", multiple=True, help="Earlier rows of the log. Repeatable."
)
store = click.option(
    "--store",
    metavar="URL",
    help="The database of the history.  [default: AUTOIMB_HISTORY_STORE, else the run's]",
)

plugins = click.option("--plugins", multiple=True, type=PATH, help="A plugin file or folder. Repeatable.")

seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed.")

jobs = click.option("--jobs", type=click.IntRange(min=0), help="Worker processes.  [default: all cores]")

METRICS = (
    "g-mean, f-value, f-beta:B, balanced-accuracy, mcc, pr-auc, roc-auc, cost:RATIO, recall-at-precision:P, "
    "specificity-at-recall:R or recall-at-flagged:SHARE."
)

tracking_uri = click.option(
    "--tracking-uri",
    metavar="URI",
    envvar="MLFLOW_TRACKING_URI",
    help="MLflow store or server.  [default: MLFLOW_TRACKING_URI, else ./mlflow.db]",
)

experiment = click.option("--experiment", default="autoimb", show_default=True, help="MLflow experiment.")

upload_rows = click.option("--upload-rows", is_flag=True, help="Send a server a model that holds rows too.")

experiment_of_run = click.option(
    "--experiment", help="MLflow experiment.  [default: the run's, else autoimb]"
)

no_tracking = click.option("--no-tracking", is_flag=True, help="Log nothing to MLflow.")
tracking = _together(tracking_uri, experiment, no_tracking)
