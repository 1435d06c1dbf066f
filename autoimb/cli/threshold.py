"""autoimb threshold"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli import options
from autoimb.errors import InputError

if TYPE_CHECKING:
    from autoimb.runs.records import Result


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
    from autoimb.output.tracking.afterwards import log_again
    from autoimb.runs.folder import REPORT, RunFolder
    from autoimb.saved import load

    if save and metric is None:
        raise InputError(
            "--save needs to know what to aim for; add --metric, such as recall-at-flagged:0.05."
        )
    result = RunFolder(run_dir).finished()
    if metric is not None:
        model = load(run_dir, given["plugins"])
        result = model.choose_threshold(metric, save=save).result
    if as_json:
        _show_json(result, saved=save)
    else:
        _show_table(result)

    if save:
        say(f"Saved the threshold, its estimate and {run_dir / REPORT}.")
    elif metric is not None:
        say("Nothing was changed; add --save to keep this threshold.")
    if save and result.mlflow and not given["no_tracking"]:
        say(log_again(run_dir, given["tracking_uri"], given["experiment"], given["upload_rows"]))


def _show_json(result: "Result", *, saved: bool) -> None:
    from autoimb.results.trade_off import trade_off
    from autoimb.runs.records import dumps

    answer = {
        "threshold": result.best.threshold,
        "metric": result.objective,
        "saved": saved,
        "estimate": result.estimate,
        "table": trade_off(result),
    }
    click.echo(dumps(answer, escaped=True), nl=False)


def _show_table(result: "Result") -> None:
    from autoimb.cli.tables import say
    from autoimb.output import phrases, summary
    from autoimb.results.trade_off import trade_off

    lines = ["What each threshold would give on new rows", *summary.trade_off(trade_off(result)), ""]
    if not phrases.money(result, result.estimate):
        lines.append(phrases.rule(result))
    lines.extend(summary.expectation(result))
    lines.extend(f"Note: {note}" for note in result.notes)
    say(*lines, err=False)
