"""autoimb predict"""

import os
import sys
from pathlib import Path
from typing import Any

import click

from autoimb.cli import options
from autoimb.errors import InputError
from autoimb.files import atomic, require_csv_place, writing


@click.command()
@click.argument("run_dir", type=options.PATH)
@click.argument("file", type=options.PATH)
@click.option("-o", "--out", metavar="OUT.csv", type=options.PATH, help="[default: print]")
@click.option(
    "--threshold", metavar="P", type=float, help="Flag from this probability.  [default: the run's]"
)
@options.plugins
@options.reading
def predict(run_dir: Path, file: Path, out: Path | None, threshold: float | None, **given: Any) -> None:
    """Apply a run's model to the rows of FILE.

    Writes CSV: the columns of FILE, then `prediction` and `probability`.
    """
    from autoimb.output.predictions import write_predictions
    from autoimb.read.layout import Dialect
    from autoimb.read.spelling import shown
    from autoimb.runs.model_file import load

    out = None if out == Path("-") else out
    if out:
        require_csv_place(out, file)
        in_run = out.exists() and out.resolve().is_relative_to(run_dir.resolve())
        if in_run and out.suffix.lower() not in (".csv", ".tsv", ".txt"):
            raise InputError(f"{out} is part of the run; choose another -o.")
    model, dialect = load(run_dir, given.pop("plugins")), Dialect(**given)
    model = model if threshold is None else model.with_threshold(threshold)
    if out:
        with atomic(out) as temporary, temporary.open("wb") as stream:
            detected, labels = write_predictions(model, file, stream, dialect)
    else:
        with writing(Path("standard output")):
            try:
                detected, labels = write_predictions(model, file, sys.stdout.buffer, dialect)
                sys.stdout.buffer.flush()
            except BrokenPipeError:
                # The reader has all that it wants. Python would complain again when it flushes at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return
    counts = "".join(f", {count:,} {shown(label)}" for label, count in labels.most_common())
    click.echo(f"Read {file.name}: {detected}.", err=True)
    click.echo(f"Predicted {labels.total():,} rows{counts}{f'; wrote {out}' if out else ''}.", err=True)
