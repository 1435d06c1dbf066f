"""`autoimb resample`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli import options
from autoimb.errors import InputError
from autoimb.output.files import atomic, require_csv_place, require_file_place

if TYPE_CHECKING:
    from autoimb.data.dataset import Dataset
    from autoimb.resampling.table import Resampling


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--method", required=True, metavar="NAME", help="A sampler that `autoimb methods` lists.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="A parameter. Repeatable.")
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), help="The CSV file to write.")
@click.option("--plot", type=click.Path(path_type=Path), help="Draw before and after: PNG, SVG or PDF.")
@options.columns
@options.seed
@options.plugins
@options.reading
def resample(
    file: Path,
    method: str,
    settings: tuple[str, ...],
    out: Path,
    plot: Path | None,
    target: str | None,
    positive: tuple[str, ...],
    drop: tuple[str, ...],
    seed: int,
    plugins: tuple[Path, ...],
    **dialect: Any,
) -> None:
    """Write a resampled copy of a table, in its own columns and units."""
    from autoimb.data.dataset import make_dataset
    from autoimb.data.read import Dialect, read_table
    from autoimb.data.write import write_csv
    from autoimb.output.pictures import draw_change
    from autoimb.plugin import values
    from autoimb.plugin.registry import load_registry
    from autoimb.resampling.rows import as_sampler
    from autoimb.resampling.table import resample_dataset

    _check_places(file, out, plot)
    registry = load_registry(plugins)
    for problem in registry.problems:
        click.echo(problem, err=True)
    sampler = as_sampler(registry.named(method))
    params = values.parse(sampler, settings)
    table = read_table(file, Dialect(**dialect))
    dataset = make_dataset(table, target=target, positive=positive, drop=drop)
    _introduce(dataset, table.detected)

    resampling = resample_dataset(dataset, sampler, params, seed)
    with atomic(out) as temporary:
        write_csv(temporary, resampling.applied_to(table))
    _show_counts(resampling)
    click.echo(f"Wrote {out}", err=True)
    if plot:
        draw_change(resampling.change(), plot)
        click.echo(f"Wrote {plot}", err=True)


def _check_places(file: Path, out: Path, plot: Path | None) -> None:
    from autoimb.output.pictures import FORMATS

    require_csv_place(out, file)
    if plot:
        if plot.suffix.lower() not in FORMATS or plot.resolve() == out.resolve():
            raise InputError(f"Give --plot a name of its own that ends in {' or '.join(FORMATS)}.")
        require_file_place(plot, file)


def _introduce(dataset: "Dataset", detected: str) -> None:
    from autoimb.data.spelling import shown

    notes = [f"{dataset.name} ({detected}): {len(dataset.y):,} rows, target {shown(dataset.target)}"]
    notes += [f"Not used: {shown(name)} ({reason})" for name, reason in dataset.dropped.items()]
    if unlabelled := dataset.left_out.get("no label"):
        notes.append(f"Rows without a label, copied as they are: {unlabelled:,}")
    if earlier := dataset.left_out.get("synthetic"):
        notes.append(f"Synthetic rows of an earlier resampling, left out: {earlier:,}")
    click.echo("\n".join([*notes, *dataset.notes]), err=True)


def _show_counts(resampling: "Resampling") -> None:
    from rich.cells import cell_len, set_cell_size

    from autoimb.data.spelling import shown

    before, removed, added = resampling.counts()
    labels = [c if c.isprintable() else shown(c) for c in map(str, resampling.dataset.classes)]
    width = max(map(cell_len, ["class", *labels]))
    click.echo(f"{'class':{width}} {'before':>10} {'removed':>10} {'added':>10} {'after':>10}")
    for label, *counts in zip(labels, before, removed, added, before - removed + added, strict=True):
        click.echo(" ".join([set_cell_size(label, width), *(f"{count:10,}" for count in counts)]))
    if not removed.any() and not added.any():
        click.echo(f"{resampling.method.name} found nothing to add or remove.", err=True)
