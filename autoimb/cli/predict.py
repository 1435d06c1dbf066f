"""autoimb predict"""

import os
import sys
from pathlib import Path
from typing import Any

import click

from autoimb.cli import options


@click.command()
@click.argument("run_dir", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-o", "--out", metavar="OUT.csv", type=click.Path(path_type=Path), help="[default: standard output]"
)
@click.option(
    "--threshold",
    metavar="P",
    type=float,
    help="Flag rows from this probability up.  [default: the run's threshold]",
)
@options.plugins
@options.reading
def predict(
    run_dir: Path,
    file: Path,
    out: Path | None,
    threshold: float | None,
    plugins: tuple[Path, ...],
    **reading: Any,
) -> None:
    """Apply a run's model to the rows of FILE.

    Writes CSV: the columns of FILE, then `prediction` and `probability`.
    """
    from autoimb.data.read import Dialect
    from autoimb.data.spelling import shown
    from autoimb.output.files import atomic, writing
    from autoimb.output.folder import load
    from autoimb.output.predictions import check_destination, write_predictions

    out = None if out == Path("-") else out
    if out:
        check_destination(out, file, run_dir)
    model, dialect = load(run_dir, plugins), Dialect(**reading)
    if out:
        with atomic(out.resolve()) as temporary, temporary.open("wb") as stream:
            tally = write_predictions(model, file, stream, dialect, threshold)
    else:
        with writing(Path("standard output")):
            try:
                tally = write_predictions(model, file, sys.stdout.buffer, dialect, threshold)
                sys.stdout.buffer.flush()
            except BrokenPipeError:
                # The reader has all that it wants. Python would complain again when it flushes at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return
    counts = "".join(f", {count:,} {shown(label)}" for label, count in tally.labels.most_common())
    click.echo(f"Read {file.name}: {tally.detected}.", err=True)
    click.echo(f"Predicted {tally.labels.total():,} rows{counts}{f'; wrote {out}' if out else ''}.", err=True)
