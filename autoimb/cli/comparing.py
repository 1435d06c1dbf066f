"""From the options of `compare` to a comparison, and its tables on the screen."""

import sys
from pathlib import Path
from typing import Any

import click
import pandas as pd

from autoimb.cli.tables import introduced, read_dataset, registry_of, say
from autoimb.comparing.comparison import MEASURES, Comparison
from autoimb.comparing.design import Design, parse_settings
from autoimb.comparing.fitting import compare
from autoimb.comparing.statistics import LEVEL
from autoimb.errors import InputError
from autoimb.files import new_folder
from autoimb.output.tracking.comparison import log_comparison
from autoimb.plugin.kinds import Classifier, Method, mismatch, takes_classifier
from autoimb.plugin.registry import Registry
from autoimb.read.spelling import printable
from autoimb.schema.dataset import Dataset


def run(files: tuple[Path, ...], out: Path | None, given: dict[str, Any]) -> None:
    if out and out.is_dir() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and results are never overwritten; give -o a new folder.")
    if out and not (existing := next(p for p in (out, *out.absolute().parents) if p.exists())).is_dir():
        raise InputError(f"{existing} is a file; give -o a new folder.")
    registry = registry_of(given["plugins"])
    named = [registry.method(name) for name in given["methods"]]
    classifier = registry.classifier(given["classifier"] or "svm")
    datasets = _read(files, given)
    rows = max(len(dataset.y) for dataset in datasets.values()) * (given["folds"] - 1) // given["folds"]
    if not given["classifier"] and classifier.too_slow(rows):
        raise InputError(
            f"The default classifier, svm, is very slow on {rows:,} training rows; "
            "give --classifier logistic or another, or --classifier svm to wait for it."
        )
    methods = named or _usual_methods(registry, classifier, rows)
    baseline = registry.method(given["baseline"] or "none")
    if given["baseline"] and baseline.name not in [method.name for method in methods]:
        methods = [baseline, *methods]
    params = parse_settings(given["settings"], [*methods, classifier])
    splits = given["folds"], given["repeats"], given["seed"]
    design = Design(methods, classifier, params, *splits, baseline.name, given["tune_threshold"])

    steps, quiet = len(datasets) * design.repeats, not sys.stderr.isatty()
    with click.progressbar(length=steps, label="Comparing", file=sys.stderr, hidden=quiet) as bar:
        result = compare(datasets, design, say, lambda: bar.update(1), given["jobs"])
    _show(result, design)
    saved = result.save(folder := out or new_folder("compare"))
    say(f"Wrote {', '.join(file.name for file in saved)} in {folder}")
    settings = {
        "tables": ", ".join(f"{name} ({dataset.digest[:12]})" for name, dataset in datasets.items()),
        "methods": ", ".join(method.name for method in methods),
        "classifier": classifier.name,
        **{
            key: given[key]
            for key in (
                "folds",
                "repeats",
                "seed",
                "group",
                "order_by",
                "no_order",
                "label_delay",
                "weight",
                "baseline",
                "tune_threshold",
            )
        },
        **{f"{owner}.{name}": value for owner, values in params.items() for name, value in values.items()},
    }
    if not given["no_tracking"]:
        where = given["tracking_uri"], given["experiment"]
        say(log_comparison(f"compare {', '.join(datasets)}", settings, result.scores, saved, *where))


def _read(files: tuple[Path, ...], given: dict[str, Any]) -> dict[str, Dataset]:
    files, datasets = tuple({file.resolve(): file for file in files}.values()), {}
    targets, positives = (_by_file(given[name], files) for name in ("target", "positive"))
    plain = targets.pop(None)
    if len(plain) not in (0, 1, len(files)):
        raise InputError(
            f"There are {len(plain)} --target for {len(files)} files; give one for all, or FILE=COL."
        )
    for file, usual in zip(files, plain if len(plain) > 1 else (plain or [None]) * len(files), strict=True):
        own = {"target": [usual, *targets[file]][-1], "positive": positives[file] or positives[None]}
        name = file.name if [f.name for f in files].count(file.name) == 1 else str(file)
        try:
            datasets[name] = introduced(read_dataset(file, given | own))
        except InputError as error:
            raise InputError(str(error) if file.name in str(error) else f"{name}: {error}") from None
    return datasets


def _by_file(values: tuple[str, ...], files: tuple[Path, ...]) -> dict[Path | None, list[Any]]:
    """FILE=VALUE goes to the files with that path, name or stem, and any other value to None."""
    found: dict[Path | None, list[Any]] = {file: [] for file in (*files, None)}
    for value in values:
        name, equals, rest = value.partition("=")
        meant = [f for f in files if equals and name and (Path(name) == f or name in (f.name, f.stem))]
        for file in meant:
            found[file].append(rest)
        found[None] += [] if meant else [value]
    return found


def _usual_methods(registry: Registry, classifier: Classifier, rows: int) -> list[Method]:
    usual = [m for m in registry.methods.values() if m.by_default and takes_classifier(m)]
    usual = [m for m in usual if not mismatch(m, classifier)]
    if slow := [m.name for m in usual if m.too_slow(rows)]:
        say(f"Left out as too slow on {rows:,} rows, unless named in --methods: {', '.join(slow)}")
    return sorted((m for m in usual if not m.too_slow(rows)), key=lambda m: (m.cost > 0, m.name))


def _show(result: Comparison, design: Design) -> None:
    scores = result.scores
    width = max(len(text) for text in ("Mean rank", *scores["table"], *(f"  {m}*" for m in scores["method"])))

    def line(first: str, cells: Any, bold: bool = False, step: int = 15) -> None:
        text = f"{first:{width}}  {''.join(f'{cell:{step}}' for cell in cells)}"
        click.secho(printable(text.rstrip()), bold=bold)

    for table, rows in scores.groupby("table", sort=False):
        line(str(table), MEASURES.values(), bold=True)
        for _, row in rows.sort_values("g_mean", ascending=False, kind="stable").iterrows():
            cells = [f"{row[m]:.3f}" + f" ± {row[f'{m}_sd']:.3f}" * (design.repeats > 1) for m in MEASURES]
            own = "*" if pd.isna(row.classifier) else ""
            line(f"  {row.method}{own}", cells if pd.isna(row.problem) else [row.problem])
        click.echo()
    if scores["table"].nunique() > 1:
        line("Mean rank", MEASURES.values(), bold=True)
        for method, ranks in result.ranks().iterrows():
            line(f"  {method}", [f"{rank:.2f}" for rank in ranks])
        click.echo()
    if (tests := result.tests()) is not None and (tables := scores["table"].nunique()) > 1:
        for baseline, rows in tests[tests["measure"] == "g_mean"].groupby("baseline", sort=False):
            click.secho(f"G-mean against {baseline}, across {tables} tables", bold=True)
            line("", ["Wins", "Ties", "Losses", "Mean gain", "Wilcoxon p", "Holm p"], step=12)
            for row in rows.itertuples():
                figures = f"{row.mean_gain:+.3f}", f"{row.p:.3g}", f"{row.p_holm:.3g}"
                line(f"  {row.method}", map(str, (row.wins, row.ties, row.losses, *figures)), step=12)
            click.echo()
        if len(rows) * 2 / 2**tables > LEVEL:
            click.echo(f"With {tables} tables, even winning on all of them gives no Holm p below {LEVEL}.")
    spread = f"mean ± standard deviation over {design.repeats} repeats" if design.repeats > 1 else "one split"
    tuned = "tuned for G-mean inside each fold's training rows"
    threshold = f"with every threshold {tuned}" if design.tune_threshold else "at its own threshold"
    click.echo(f"{design.classifier.name} {threshold}; {spread}.")
    if len(design.baselines) > 1:
        click.echo(f"The baseline is also shown with its threshold {tuned}.")
    if scores["classifier"].isna().any():
        click.echo("* Has its own classifier.")
