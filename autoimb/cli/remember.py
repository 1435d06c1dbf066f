"""autoimb remember"""

from pathlib import Path
from typing import Any

import click

from autoimb.cli import options


@click.command()
@click.argument("run_dir", type=options.PATH)
@options.files
@options.target
@options.store
@options.plugins
@options.reading
def remember(run_dir: Path, **given: Any) -> None:
    """Add the rows of FILE, and their labels if it has any, to a run's history.

    Rows that it has already are not added again, so a later export can bring their labels.
    """
    from autoimb.cli.tables import input_of, model_of, say
    from autoimb.output.plurals import plural

    source = input_of(given)
    model = model_of(run_dir, given)
    live = model.require_history()
    done = live.remember(source.parts(model.schema.expected()), given["target"])
    news = f"{done.new_rows:,} new {plural('row', done.new_rows)}"
    if live.memory.history.outcomes:
        news += f" and {done.new_labels:,} new {plural('label', done.new_labels)}"
    say(f"Read {done.rows:,} {plural('row', done.rows)} of {source.name}; remembered {news}.", err=False)
    for count, reason in [(done.without_time, "no usable time"), (done.too_old, "too old to be kept")]:
        if count:
            say(f"Left out: {count:,} {plural('row', count)} ({reason})")
    if not live.memory.history.outcomes:
        say("This model remembers no labels, since it was tuned without --label-delay.")
