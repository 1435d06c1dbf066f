"""`autoimb compare`"""

from pathlib import Path
from typing import Any

import click

from autoimb.cli import options


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--methods", metavar="A,B", callback=options.names, help="[default: all that take a classifier]"
)
@click.option("--classifier", metavar="NAME", help="The classifier for every method.  [default: svm]")
@click.option("--set", "settings", multiple=True, metavar="[METHOD.]NAME=VALUE", help="A parameter.")
@click.option("--folds", type=click.IntRange(min=2), default=5, show_default=True, help="Folds per repeat.")
@click.option("--repeats", type=click.IntRange(min=1), default=5, show_default=True, help="Fresh splits.")
@click.option("-o", "--out", type=options.PATH, help="[default: autoimb-runs/compare-TIME]")
@options.columns
@options.validation
@options.seed
@options.plugins
@options.reading
@options.tracking
def compare(files: tuple[Path, ...], out: Path | None, **given: Any) -> None:
    """Compare methods with one classifier on identical folds."""
    from autoimb.cli.comparing import run

    run(files, out, given)
