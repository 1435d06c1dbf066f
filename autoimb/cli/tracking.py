"""`autoimb log` and `autoimb ui`."""

from dataclasses import replace
from pathlib import Path

import click

from autoimb.cli import options
from autoimb.errors import RunError


@click.command()
@click.argument("run_dir", type=options.PATH)
@options.tracking_uri
@options.experiment_of_run
@options.upload_rows
@click.option(
    "--register", metavar="NAME", help="Also make the model the newest version of this registered model."
)
def log(
    run_dir: Path, tracking_uri: str | None, experiment: str | None, upload_rows: bool, register: str | None
) -> None:
    """Log a run folder to MLflow.

    What is there already is not logged again.
    """
    from autoimb.output.tracking.registering import register_model
    from autoimb.output.tracking.tracker import Tracker
    from autoimb.runs.folder import RunFolder

    folder = RunFolder(run_dir)
    # Refuses what is not a run, before a store is created for it.
    folder.header()
    # Beside a search that is still logging, trials could be logged twice.
    with folder.locked(), Tracker(tracking_uri, experiment, upload_rows) as tracker:
        result = folder.result()
        tracker.follow(run_dir)
        logged = tracker.finish()
        if logged.problem or not logged.ids:
            raise RunError(logged.problem)
        if result is None:
            click.echo("This search has not finished, so only its trials are logged.", err=True)
        elif result.mlflow != logged.ids:
            folder.write_result(replace(result, mlflow=logged.ids))
    if logged.note:
        click.echo(logged.note, err=True)
    click.echo(f"Logged as MLflow run {logged.ids['run_id']}. To see it: {logged.view}")
    if register is not None:
        if logged.note or result is None:
            raise RunError("The model was not logged, so it cannot be registered.")
        address = register_model(tracking_uri, register, logged.ids["experiment_id"], logged.ids["run_id"])
        click.echo(f"Registered as {address}")


@click.command()
@options.tracking_uri
@click.option("--port", type=click.IntRange(1, 65535), help="[default: the first free one from 5000]")
def ui(tracking_uri: str | None, port: int | None) -> None:
    """Browse the logged runs in the MLflow UI.

    It is served to this machine only, until Ctrl-C.
    """
    from autoimb.output.tracking.address import is_server, public_address
    from autoimb.output.tracking.ui import serve

    if is_server(tracking_uri):
        click.echo("That server has a UI of its own:", err=True)
        click.echo(f"{public_address(tracking_uri).rstrip('/')}/#/experiments")
        return

    def show(link: str) -> None:
        click.echo("Open this link; its Views menu ranks the latest trials. Ctrl-C stops the UI.", err=True)
        click.echo(link)

    click.echo("Starting the MLflow UI...", err=True)
    serve(tracking_uri, port, show)
