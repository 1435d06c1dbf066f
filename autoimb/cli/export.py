"""autoimb export"""

from pathlib import Path
from typing import Any

import click

from autoimb.cli import options
from autoimb.files import require_file_place, require_outside_run


@click.command()
@click.argument("run_dir", type=options.PATH)
@options.files
@click.option(
    "-o", "--output", type=options.PATH, required=True, help="The file to write: .onnx, .sql or .csv."
)
@click.option("--table", metavar="NAME", help="The table that the SQL reads.  [default: data]")
@click.option("--keep", metavar="COL", multiple=True, help="A key for the SQL to give back. Repeatable.")
@options.plugins
@options.reading
def export(run_dir: Path, output: Path, **given: Any) -> None:
    """Write a run's model as ONNX or SQL, or its scorecard as CSV. FILE is its training table."""
    from autoimb.cli.tables import input_of, model_of, paths_read, say
    from autoimb.exporting.export import check_request, export
    from autoimb.read.casting import stacked
    from autoimb.read.spelling import listed, shown

    source = input_of(given)
    require_file_place(output, paths_read(given, source))
    require_outside_run(output, run_dir)
    check_request(output, given["table"], given["keep"])
    model = model_of(run_dir, given)
    table = stacked(list(source.parts(model.schema.expected(), kept=True)))
    exported = export(model, table, output, given["table"], given["keep"])

    say(f"Read {source.name}: {table.detected}.")
    say(f"Wrote {output}, which reads {listed(map(shown, exported.inputs))}.", err=False)
    but = f" but for {exported.ties:,} on the threshold itself" if exported.ties else ""
    say(
        f"Checked on {exported.rows:,} rows {exported.check}: the same predictions as predict{but}, "
        f"and probabilities that differ by at most {exported.largest_difference:.1g}.",
        err=False,
    )
    say(*exported.warnings)
