"""autoimb predict"""

import os
import sys
from pathlib import Path
from typing import Any

import click

from autoimb.cli import options
from autoimb.files import atomic, require_csv_place, require_outside_run, writing


@click.command()
@click.argument("run_dir", type=options.PATH)
@click.argument("file", type=options.PATH)
@click.option("-o", "--out", metavar="OUT.csv", type=options.PATH, help="[default: print]")
@click.option(
    "--threshold", metavar="P", type=float, help="Flag from this probability.  [default: the run's]"
)
@click.option(
    "--top", metavar="N", type=click.IntRange(min=1), help="Write only the N likeliest rows, best first."
)
@click.option(
    "--reasons",
    metavar="N",
    type=click.IntRange(1, 100),
    help="Add the N columns that raised each score most.",
)
@options.plugins
@options.reading
def predict(run_dir: Path, file: Path, out: Path | None, threshold: float | None, **given: Any) -> None:
    """Apply a run's model to the rows of FILE.

    Writes CSV: the columns of FILE, then `prediction` and `probability`.
    """
    from autoimb.output.predictions import Predictions
    from autoimb.read.layout import Dialect
    from autoimb.read.spelling import printable, shown
    from autoimb.results.operating import watch_of
    from autoimb.saved import load

    out = None if out == Path("-") else out
    if out:
        require_csv_place(out, file)
        require_outside_run(out, run_dir)
    top, reasons = given.pop("top"), given.pop("reasons") or 0
    model, dialect = load(run_dir, given.pop("plugins")), Dialect(**given)
    model = model if threshold is None else model.with_threshold(threshold)
    done = Predictions(model, watch_of(model, model.result), top, reasons)
    if out:
        with atomic(out) as temporary, temporary.open("wb") as stream:
            done.write(file, stream, dialect)
    else:
        with writing(Path("standard output")):
            try:
                done.write(file, sys.stdout.buffer, dialect)
                sys.stdout.buffer.flush()
            except BrokenPipeError:
                # The reader has all that it wants. Python would complain again when it flushes at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return
    counts = "".join(f", {count:,} {shown(label)}" for label, count in done.labels.most_common())
    click.echo(f"Read {file.name}: {done.detected}.", err=True)
    first = f"the first {min(top, done.labels.total()):,} to " if top else ""
    click.echo(
        f"Predicted {done.labels.total():,} rows{counts}{f'; wrote {first}{out}' if out else ''}.", err=True
    )
    for warning in done.watch.warnings():
        click.echo(printable(f"Drift: {warning}"), err=True)
