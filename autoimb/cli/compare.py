"""`autoimb compare`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli import options
from autoimb.errors import InputError
from autoimb.output.files import new_folder

if TYPE_CHECKING:
    from autoimb.comparison import Comparison, Plan
    from autoimb.data.dataset import Dataset
    from autoimb.plugin.kinds import Classifier
    from autoimb.plugin.registry import Registry


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--methods", metavar="A,B", callback=options.names, help="[default: all that take a classifier]"
)
@click.option("--classifier", metavar="NAME", help="The classifier for every method.  [default: svm]")
@click.option("--set", "settings", multiple=True, metavar="[METHOD.]NAME=VALUE", help="A parameter.")
@click.option("--folds", type=click.IntRange(min=2), default=5, show_default=True, help="Folds per repeat.")
@click.option("--repeats", type=click.IntRange(min=1), default=5, show_default=True, help="Fresh splits.")
@click.option("-o", "--out", type=click.Path(path_type=Path), help="[default: autoimb-runs/compare-TIME]")
@options.columns
@options.validation
@options.seed
@options.plugins
@options.reading
@options.tracking
def compare(files: tuple[Path, ...], out: Path | None, **given: Any) -> None:
    """Compare methods with one classifier on identical folds."""
    from autoimb import comparison
    from autoimb.plugin.registry import load_registry

    if out:
        _check_folder(out)
    registry = load_registry(given["plugins"])
    for problem in registry.problems:
        _note(problem)
    named = [registry.method(name) for name in given["methods"]]
    datasets = _read(files, given)
    rows = max(len(d.y) for d in datasets.values()) * (given["folds"] - 1) // given["folds"]
    classifier = _classifier(registry, given["classifier"], rows)
    methods = named or _usual_methods(registry, classifier, rows)
    params = comparison.parse_settings(given["settings"], [*methods, classifier])
    plan = comparison.Plan(methods, classifier, params, given["folds"], given["repeats"], given["seed"])

    steps, quiet = len(datasets) * plan.repeats, not sys.stderr.isatty()
    with click.progressbar(length=steps, label="Comparing", file=sys.stderr, hidden=quiet) as bar:
        result = comparison.compare(datasets, plan, _note, lambda: bar.update(1))
    _show(result, plan)
    folder = out or new_folder("compare")
    saved = result.save(folder)
    _note(f"Wrote {', '.join(file.name for file in saved)} in {folder}")
    if not given["no_tracking"]:
        _log(result, plan, datasets, saved, given)


def _note(text: str) -> None:
    click.echo(text, err=True)


def _check_folder(out: Path) -> None:
    if out.is_dir() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and results are never overwritten; give -o a new folder.")
    existing = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file; give -o a new folder.")


def _read(files: tuple[Path, ...], given: dict[str, Any]) -> dict[str, "Dataset"]:
    from autoimb.data.dataset import make_dataset
    from autoimb.data.read import Dialect, read_table
    from autoimb.data.spelling import shown

    dialect = Dialect(**{key: given[key] for key in ("sep", "decimal", "encoding", "header")})
    roles = {key: given[key] for key in ("target", "positive", "drop", "group", "order_by")}
    files = tuple({file.resolve(): file for file in files}.values())
    datasets = {}
    for file in files:
        name = file.name if [f.name for f in files].count(file.name) == 1 else str(file)
        try:
            table = read_table(file, dialect)
            dataset = datasets[name] = make_dataset(table, **roles)
        except InputError as error:
            raise InputError(str(error) if file.name in str(error) else f"{name}: {error}") from None
        counts = ", ".join(f"{n:,} {shown(c)}" for c, n in dataset.summary()["class_counts"].items())
        _note(f"{name} ({table.detected}): target {shown(dataset.target)}, {counts}")
        unused = [f"Not used: {shown(column)} ({reason})" for column, reason in dataset.dropped.items()]
        left_out = [f"Rows left out ({reason}): {count:,}" for reason, count in dataset.left_out.items()]
        for text in (*unused, *left_out, *dataset.notes):
            _note(f"  {text}")
    return datasets


def _classifier(registry: "Registry", name: str | None, rows: int) -> "Classifier":
    classifier = registry.classifier(name or "svm")
    if not name and classifier.too_slow(rows):
        raise InputError(
            f"The default classifier, svm, is very slow on {rows:,} training rows; "
            "give --classifier logistic or another, or --classifier svm to wait for it."
        )
    return classifier


def _usual_methods(registry: "Registry", classifier: "Classifier", rows: int) -> list[Any]:
    from autoimb.model.strategy import takes_classifier

    usual = [m for m in registry.methods.values() if m.by_default and takes_classifier(m)]
    usual = [m for m in usual if classifier.weighted or m.kind != "weighting"]
    if slow := [m.name for m in usual if m.too_slow(rows)]:
        _note(f"Left out as too slow on {rows:,} rows, unless named in --methods: {', '.join(slow)}")
    return sorted((m for m in usual if not m.too_slow(rows)), key=lambda m: (m.cost > 0, m.name))


def _show(result: "Comparison", plan: "Plan") -> None:
    from autoimb.comparison import MEASURES

    tables = list(dict.fromkeys(row["table"] for row in result.rows))
    width = max(len(text) for text in ("Mean rank", *tables, *(f"  {m.name}*" for m in plan.methods)))

    def line(first: str, cells: Any, bold: bool = False) -> None:
        click.secho(f"{first:{width}}  {''.join(f'{cell:15}' for cell in cells)}".rstrip(), bold=bold)

    for table in tables:
        line(table, MEASURES.values(), bold=True)
        for row in sorted((r for r in result.rows if r["table"] == table), key=lambda r: -(r["g_mean"] or 0)):
            cells = [row["problem"]] if row["problem"] else [_spread(row, measure) for measure in MEASURES]
            line(f"  {row['method']}{'' if row['classifier'] else '*'}", cells)
        click.echo()
    if len(tables) > 1:
        line("Mean rank", MEASURES.values(), bold=True)
        for method, ranks in result.ranks().iterrows():
            line(f"  {method}", [f"{rank:.2f}" for rank in ranks])
        click.echo()
    spread = f"mean ± standard deviation over {plan.repeats} repeats" if plan.repeats > 1 else "one split"
    click.echo(f"{plan.classifier.name} at its own threshold; {spread}.")
    if not all(row["classifier"] for row in result.rows):
        click.echo("* Has its own classifier.")


def _spread(row: dict[str, Any], measure: str) -> str:
    spread = row[f"{measure}_sd"]
    return f"{row[measure]:.3f}" + ("" if spread is None else f" ± {spread:.3f}")


def _log(
    result: "Comparison",
    plan: "Plan",
    datasets: dict[str, "Dataset"],
    saved: list[Path],
    given: dict[str, Any],
) -> None:
    from autoimb.output.tracking import log_comparison

    settings = {
        "tables": ", ".join(f"{name} ({dataset.digest[:12]})" for name, dataset in datasets.items()),
        "methods": ", ".join(method.name for method in plan.methods),
        "classifier": plan.classifier.name,
        **{key: given[key] for key in ("folds", "repeats", "seed", "group", "order_by")},
        **{f"{owner}.{name}": v for owner, params in plan.params.items() for name, v in params.items()},
    }
    name = f"compare {', '.join(datasets)}"
    logged = log_comparison(
        name, settings, result.rows, saved, uri=given["tracking_uri"], experiment=given["experiment"]
    )
    _note(logged.problem or f"Logged to MLflow: {logged.view}")
