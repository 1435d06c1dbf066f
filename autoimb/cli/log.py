"""`autoimb log`."""

from pathlib import Path

import click

from autoimb.cli import options
from autoimb.errors import RunError


@click.command()
@click.argument("run_dir", type=click.Path(path_type=Path))
@options.tracking_uri
@options.experiment
def log(run_dir: Path, tracking_uri: str | None, experiment: str) -> None:
    """Log a run folder to MLflow.

    What is there already is not logged again.
    """
    from autoimb.output.folder import RunFolder
    from autoimb.output.tracking import Tracker

    folder = RunFolder(run_dir)
    # Refuses what is not a run, before a store is created for it.
    folder.header()
    # Beside a search that is still logging, trials could be logged twice.
    with folder.locked(needed_bytes=0), Tracker(run_dir, tracking_uri, experiment) as tracker:
        result = folder.result()
        logged = tracker.finish()
        if logged.problem:
            raise RunError(logged.problem)
        if result is None:
            click.echo("This search has not finished, so only its trials are logged.", err=True)
        elif result["mlflow"] != logged.ids:
            folder.write_result({**result, "mlflow": logged.ids})
    click.echo(f"Logged as MLflow run {logged.run_id}. To see it: {logged.view}")
