"""`autoimb ui`."""

import click

from autoimb.cli import options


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
        click.echo("Open this link; the + beside a search shows its trials. Ctrl-C stops the UI.", err=True)
        click.echo(link)

    click.echo("Starting the MLflow UI...", err=True)
    serve(tracking_uri, port, show)
