"""autoimb predict"""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli import options
from autoimb.files import atomic, names_parquet, require_outside_run, require_table_place, writing

if TYPE_CHECKING:
    from autoimb.model.live import LogPart
    from autoimb.output.predictions import Predictions
    from autoimb.read.table import Table


@click.command()
@click.argument("run_dir", type=options.PATH)
@options.files
@click.option(
    "-o", "--out", metavar="OUT", type=options.PATH, help="A CSV or Parquet file.  [default: print]"
)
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
def predict(run_dir: Path, out: Path | None, top: int | None, **given: Any) -> None:
    """Apply a run's model to the rows of FILE.

    Writes CSV, or Parquet if -o ends in .parquet: the columns of FILE, then `prediction` and `probability`.
    """
    from autoimb.cli.tables import earlier_events, history_of, input_of, model_of, paths_read
    from autoimb.history.events import Events
    from autoimb.output.predictions import Predictions
    from autoimb.read.spool import Spool
    from autoimb.results.operating import watch_of

    source = input_of(given)
    history = history_of(given)
    if out == Path("-"):
        out = None
    if out:
        require_table_place(out, paths_read(given, source, *history))
        require_outside_run(out, run_dir)
    model = model_of(run_dir, given)
    if given["threshold"] is not None:
        model = model.with_threshold(given["threshold"])

    parts: Iterable[Table | LogPart] = source.parts(model.schema.expected())
    if model.live or history:
        earlier = earlier_events(model, history)
        # A log's rows may be in any order, so all their events are needed before the first is scored.
        log = Spool(map(model.require_history().read, parts))
        model = model.replaying([*earlier, Events.joined([part.events for part in log])])
        parts = log
    predictions = Predictions(model, watch_of(model, model.result), top, given["reasons"] or 0)
    if out:
        write = predictions.write_parquet if names_parquet(out) else predictions.write_csv
        with atomic(out) as temporary, temporary.open("wb") as stream:
            write(parts, stream)
    else:
        _print_rows(predictions, parts)
    _sum_up(predictions, source.name, out, top)


def _print_rows(predictions: "Predictions", parts: "Iterable[Table | LogPart]") -> None:
    with writing(Path("standard output")):
        try:
            predictions.write_csv(parts, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            # The reader has all that it wants. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(0)


def _sum_up(predictions: "Predictions", name: str, out: Path | None, top: int | None) -> None:
    from autoimb.joining.newer import join_warnings
    from autoimb.output.joins import match_sentences
    from autoimb.read.spelling import printable, shown

    n_rows = predictions.labels.total()
    sentence = f"Predicted {n_rows:,} rows"
    for label, count in predictions.labels.most_common():
        sentence += f", {count:,} {shown(label)}"
    if out and top:
        sentence += f"; wrote the first {min(top, n_rows):,} to {out}"
    elif out:
        sentence += f"; wrote {out}"

    click.echo(printable(f"Read {name}: {predictions.detected}."), err=True)
    joins = predictions.model.schema.joins
    for line in match_sentences(joins, predictions.matches):
        click.echo(printable(line), err=True)
    click.echo(f"{sentence}.", err=True)
    for warning in join_warnings(joins, predictions.matches):
        click.echo(printable(f"Join: {warning}"), err=True)
    if live := predictions.model.live:
        for warning in live.warnings(predictions.coverage):
            click.echo(printable(f"History: {warning}"), err=True)
    for warning in predictions.watch.warnings():
        click.echo(printable(f"Drift: {warning}"), err=True)
