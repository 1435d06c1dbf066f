"""autoimb threshold"""

from pathlib import Path
from typing import Any

import click

from autoimb.cli import options
from autoimb.errors import InputError


@click.command()
@click.argument("run_dir", type=options.PATH)
@click.option("--metric", metavar="NAME", help=f"Pick the threshold that is best for {options.METRICS}")
@click.option("--save", is_flag=True, help="Store that threshold, with a new estimate and report.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table.")
@options.plugins
@options.tracking_uri
@options.experiment_of_run
@options.no_tracking
@options.upload_rows
def threshold(run_dir: Path, metric: str | None, save: bool, as_json: bool, **given: Any) -> None:
    """Show what each threshold would give, and choose another."""
    from autoimb.cli.tables import say
    from autoimb.output import phrases, summary
    from autoimb.output.tracking.afterwards import log_again
    from autoimb.results.trade_off import trade_off
    from autoimb.runs.folder import REPORT, RunFolder
    from autoimb.runs.records import dumps
    from autoimb.saved import load

    if save and metric is None:
        raise InputError(
            "--save needs to know what to aim for; add --metric, such as recall-at-flagged:0.05."
        )
    result = RunFolder(run_dir).finished()
    if metric is not None:
        result = load(run_dir, given["plugins"]).choose_threshold(metric, save=save).result
    points = trade_off(result)
    if as_json:
        chosen = {"threshold": result.best.threshold, "metric": result.objective, "saved": save}
        click.echo(dumps(chosen | {"estimate": result.estimate, "table": points}, escaped=True), nl=False)
    else:
        lines = ["What each threshold would give on new rows", *summary.trade_off(points), ""]
        rule = [] if phrases.money(result, result.estimate) else [phrases.rule(result)]
        say(
            *lines,
            *rule,
            *summary.expectation(result),
            *(f"Note: {note}" for note in result.notes),
            err=False,
        )
    if save:
        say(f"Saved the threshold, its estimate and {run_dir / REPORT}.")
    elif metric is not None:
        say("Nothing was changed; add --save to keep this threshold.")
    if save and result.mlflow and not given["no_tracking"]:
        say(log_again(run_dir, given["tracking_uri"], given["experiment"], given["upload_rows"]))
