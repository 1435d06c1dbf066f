"""`autoimb compare`"""

from pathlib import Path
from typing import Any

import click

from autoimb.cli import options
from autoimb.workers.launch import warm_up


@click.command()
@options.files
@click.option(
    "--methods", metavar="A,B", callback=options.names, help="[default: all that take a classifier]"
)
@click.option(
    "--classifier",
    "--classifiers",
    "classifiers",
    metavar="A,B",
    callback=options.names,
    help="Every method runs with each.  [default: svm]",
)
@click.option("--set", "settings", multiple=True, metavar="[METHOD.]NAME=VALUE", help="A parameter.")
@click.option(
    "--baseline", metavar="NAME", help="The method that the others are tested against.  [default: none]"
)
@click.option(
    "--trials",
    type=click.IntRange(min=1),
    default=1,
    help="Tune each method's parameters with so many trials inside every fold.  [default: no tuning]",
)
@click.option("--tune-threshold", is_flag=True, help="Tune every method's threshold inside the folds.")
@click.option("--folds", type=click.IntRange(min=2), default=5, show_default=True, help="Folds per repeat.")
@click.option("--repeats", type=click.IntRange(min=1), default=5, show_default=True, help="Fresh splits.")
@click.option("-o", "--out", type=options.PATH, help="[default: autoimb-runs/compare-TIME]")
@click.option("--resume", is_flag=True, help="Continue or extend the comparison in --out.")
@click.option(
    "--target", metavar="[FILE=]COL", multiple=True, help="The label column, of all files or of one."
)
@click.option("--positive", metavar="[FILE=]LABEL", multiple=True, help="The rare label. Repeat it to merge.")
@options.kinds
@options.validation
@options.seed
@options.plugins
@click.option("--jobs", type=click.IntRange(min=1), help="Processes that fit.  [default: all cores]")
@options.reading
@options.tracking
def compare(out: Path | None, **given: Any) -> None:
    """Compare methods with the same classifiers on identical folds. Each FILE is a table of its own."""
    if given["jobs"] != 1:
        warm_up()
    from autoimb.cli.comparing import run_comparison

    run_comparison(out, given)
