"""`autoimb tune`, `autoimb refit` and `autoimb rebuild`."""

import time
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli import options
from autoimb.workers.launch import warm_up

if TYPE_CHECKING:
    from autoimb.output.tracking.tracker import Tracker

_POSITIVE = click.FloatRange(min=0, min_open=True)
_json = click.option("--json", "as_json", is_flag=True, help="Print result.json instead of the summary.")


@click.command()
@options.files
@options.columns
@options.validation
@options.entities
@click.option("--increasing", metavar="COL", multiple=True, help="More never lowers the risk. Repeatable.")
@click.option("--decreasing", metavar="COL", multiple=True, help="More never raises the risk. Repeatable.")
@click.option("--audit", metavar="COL", multiple=True, help="No feature; compare its groups. Repeatable.")
@click.option(
    "--time", type=_POSITIVE, metavar="SECONDS", help="Time limit.  [default: until nothing is left to gain]"
)
@click.option("--trials", type=click.IntRange(min=1), help="Trial limit. Alone, it sets no time limit.")
@click.option("--metric", default="g-mean", show_default=True, metavar="NAME", help=options.METRICS)
@click.option("--miss-cost", metavar="COL", help="The amount that is lost if a positive row is missed.")
@click.option("--alarm-cost", type=float, metavar="C", help="What it costs to look into a flagged row.")
@click.option("--methods", metavar="A,B", callback=options.names, help="Search only these methods.")
@click.option("--classifiers", metavar="A,B", callback=options.names, help="Search only these classifiers.")
@click.option(
    "--features", metavar="NAME[=VALUE]", multiple=True, help="Add a block of features. Repeatable."
)
@click.option("--no-features", metavar="NAME", multiple=True, help="Leave out a block. Repeatable.")
@click.option("--fixed-threshold", is_flag=True, help="Keep each classifier's own threshold.")
@click.option(
    "--blend/--single", default=True, help="Save a blend if it is better (default), or one strategy."
)
@click.option("--folds", type=click.IntRange(min=2), default=5, show_default=True, help="Validation folds.")
@options.seed
@options.plugins
@click.option("--out", type=options.PATH, metavar="DIR", help="The run folder.  [default: a new one]")
@click.option("--resume", is_flag=True, help="Continue or extend the run in --out, with its options.")
@_json
@options.jobs
@click.option("--dask", metavar="ADDRESS", help="Run the trials on this Dask scheduler's cluster.")
@click.option("--batch", type=click.IntRange(min=1), default=8, show_default=True, help="Trials at once.")
@click.option("--fit-time", type=_POSITIVE, metavar="SECONDS", help="Stop a fit that takes longer.")
@click.option("--fit-memory", type=_POSITIVE, metavar="GIB", help="Stop a worker that grows larger.")
@options.reading
@options.tracking
@options.upload_rows
def tune(**given: Any) -> None:
    """Search for the best strategy for a table, and save its model.

    FILE is a file, a folder, - for standard input, or a database URL. Several are read as one table.
    """
    _start_workers(given)
    started = time.monotonic()
    with _tracker(given) as tracker:
        from autoimb.cli.running import run_search

        run_search(given, started, tracker)


@click.command()
@click.argument("run_dir", type=options.PATH)
@options.files
@click.option("--out", type=options.PATH, metavar="DIR", help="The new run folder.  [default: a new one]")
@options.target
@options.weight
@options.plugins
@_json
@options.jobs
@options.reading
@options.tracking
@options.upload_rows
def refit(**given: Any) -> None:
    """Fit a run's recipe to newer rows, without searching."""
    _start_workers(given)
    started = time.monotonic()
    with _tracker(given) as tracker:
        from autoimb.cli.running import run_refit

        run_refit(given, started, tracker)


@click.command()
@click.argument("out", metavar="RUN_DIR", type=options.PATH)
@options.files
@options.join
@options.query
@options.plugins
@_json
@options.jobs
def rebuild(**given: Any) -> None:
    """Fit a run's model again from its table, without searching."""
    _start_workers(given)
    started = time.monotonic()
    from autoimb.cli.running import run_search

    run_search(given, started, searching=False)


def _start_workers(given: options.Given) -> None:
    """Early, so that their libraries load while this process loads its own and reads the table."""
    if given["jobs"] != 0:
        warm_up()


def _tracker(given: options.Given) -> "Tracker | nullcontext[None]":
    from autoimb.output.tracking.tracker import Tracker

    if given["no_tracking"]:
        return nullcontext()
    experiment = given["experiment"]
    if given.get("resume") and not options.was_typed("experiment"):
        # A resumed search goes on in the experiment that holds it.
        experiment = None
    return Tracker(given["tracking_uri"], experiment, given["upload_rows"])
