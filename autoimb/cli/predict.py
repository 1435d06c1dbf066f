"""autoimb predict"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli import options
from autoimb.files import atomic, require_csv_place, require_outside_run, writing

if TYPE_CHECKING:
    from autoimb.output.predictions import Predictions
    from autoimb.read.layout import Dialect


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
@options.history
@options.store
@options.plugins
@options.reading
def predict(
    run_dir: Path,
    file: Path,
    out: Path | None,
    threshold: float | None,
    top: int | None,
    reasons: int | None,
    history: tuple[Path, ...],
    store: str | None,
    plugins: tuple[Path, ...],
    **reading: Any,
) -> None:
    """Apply a run's model to the rows of FILE.

    Writes CSV: the columns of FILE, then `prediction` and `probability`.
    """
    from autoimb.cli.replaying import earlier_events, file_events
    from autoimb.output.predictions import Predictions
    from autoimb.read.layout import Dialect
    from autoimb.results.operating import watch_of
    from autoimb.saved import load

    if out == Path("-"):
        out = None
    if out:
        require_csv_place(out, file)
        require_outside_run(out, run_dir)
        for earlier in history:
            require_csv_place(out, earlier)
    model = load(run_dir, plugins, store=store)
    dialect = Dialect(**reading)
    if threshold is not None:
        model = model.with_threshold(threshold)

    if model.live or history:
        model = model.replaying([*earlier_events(model, history, dialect), file_events(model, file, dialect)])
    predictions = Predictions(model, watch_of(model, model.result), top, reasons or 0)
    if out:
        with atomic(out) as temporary, temporary.open("wb") as stream:
            predictions.write(file, stream, dialect)
    else:
        _print_rows(predictions, file, dialect)
    _sum_up(predictions, file, out, top)


def _print_rows(predictions: "Predictions", file: Path, dialect: "Dialect") -> None:
    with writing(Path("standard output")):
        try:
            predictions.write(file, sys.stdout.buffer, dialect)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            # The reader has all that it wants. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(0)


def _sum_up(predictions: "Predictions", file: Path, out: Path | None, top: int | None) -> None:
    from autoimb.read.spelling import printable, shown

    n_rows = predictions.labels.total()
    sentence = f"Predicted {n_rows:,} rows"
    for label, count in predictions.labels.most_common():
        sentence += f", {count:,} {shown(label)}"
    if out and top:
        sentence += f"; wrote the first {min(top, n_rows):,} to {out}"
    elif out:
        sentence += f"; wrote {out}"

    click.echo(f"Read {file.name}: {predictions.detected}.", err=True)
    click.echo(f"{sentence}.", err=True)
    if live := predictions.model.live:
        for warning in live.warnings(predictions.coverage):
            click.echo(printable(f"History: {warning}"), err=True)
    for warning in predictions.watch.warnings():
        click.echo(printable(f"Drift: {warning}"), err=True)
