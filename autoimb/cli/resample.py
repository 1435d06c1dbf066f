"""`autoimb resample`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli import options
from autoimb.errors import InputError
from autoimb.files import atomic, names_parquet, require_file_place, require_table_place

if TYPE_CHECKING:
    from autoimb.resampling.table import Resampling


@click.command()
@options.files
@click.option("--method", required=True, metavar="NAME", help="A sampler that `autoimb methods` lists.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="A parameter. Repeatable.")
@click.option("-o", "--out", required=True, type=options.PATH, help="The CSV or Parquet file to write.")
@click.option("--plot", type=options.PATH, help="Draw before and after: PNG, SVG or PDF.")
@options.columns
@options.seed
@options.plugins
@options.reading
def resample(method: str, out: Path, plot: Path | None, **given: Any) -> None:
    """Write a resampled copy of a table, in its own columns and units."""
    from autoimb.cli import tables
    from autoimb.cli.progress import neighbour_progress
    from autoimb.joining.training import joined
    from autoimb.output.csv import write_csv
    from autoimb.output.parquet import write_parquet
    from autoimb.output.pictures import draw_change
    from autoimb.plugin import values
    from autoimb.resampling.rows import as_sampler
    from autoimb.resampling.table import Resampling, typed_like

    source = tables.input_of(given)
    _check_places(tables.paths_read(given, source), out, plot)
    registry = tables.registry_of(given["plugins"])
    sampler = as_sampler(registry.named(method))
    params = values.parse(sampler, given["settings"])
    read = joined(source.table(), tables.side_tables(given), tables.roles_of(given, scored=False))
    table = read.table
    dataset = read.dataset
    tables.introduce(dataset)

    with neighbour_progress():
        resampling = Resampling(dataset, sampler, params, given["seed"])
        resampled = resampling.applied_to(table)
    with atomic(out) as temporary:
        if names_parquet(out):
            with temporary.open("wb") as file:
                write_parquet(file, [typed_like(resampled, table)], dataset.schema.categorical)
        else:
            write_csv(temporary, resampled)
    _show_counts(resampling)
    click.echo(f"Wrote {out}", err=True)
    if plot:
        draw_change(resampling.change(), plot)
        click.echo(f"Wrote {plot}", err=True)


def _check_places(inputs: list[Path], out: Path, plot: Path | None) -> None:
    from autoimb.output.pictures import FORMATS

    require_table_place(out, inputs)
    if plot:
        if plot.suffix.lower() not in FORMATS or plot.resolve() == out.resolve():
            raise InputError(f"Give --plot a name of its own that ends in {' or '.join(FORMATS)}.")
        require_file_place(plot, inputs)


def _show_counts(resampling: "Resampling") -> None:
    from rich.cells import cell_len, set_cell_size

    from autoimb.read.spelling import printable

    before, removed, added = resampling.counts()
    after = before - removed + added
    labels = [printable(text) for text in resampling.dataset.labels.texts]
    width = max(cell_len(label) for label in ["class", *labels])
    click.echo(f"{'class':{width}} {'before':>10} {'removed':>10} {'added':>10} {'after':>10}")
    for label, *counts in zip(labels, before, removed, added, after, strict=True):
        cells = [f"{count:10,}" for count in counts]
        click.echo(" ".join([set_cell_size(label, width), *cells]))
    if not removed.any() and not added.any():
        click.echo(f"{resampling.method.name} found nothing to add or remove.", err=True)
