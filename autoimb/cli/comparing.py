"""From the options of `compare` to a comparison, its files and its MLflow runs."""

import hashlib
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from autoimb.cli.options import Given
from autoimb.cli.scoreboard import show_comparison
from autoimb.cli.tables import input_of, introduce, read_dataset, registry_of, say, side_tables
from autoimb.comparing.comparison import Comparison
from autoimb.comparing.design import Design, parse_settings
from autoimb.comparing.journal import JOURNAL, Journal
from autoimb.comparing.running import compare
from autoimb.errors import InputError
from autoimb.files import new_folder
from autoimb.output.tracking.comparison import log_comparison
from autoimb.plugin.fingerprints import fingerprints
from autoimb.plugin.kinds import Classifier, Method, mismatch, takes_classifier
from autoimb.plugin.registry import Registry
from autoimb.processes import command_line
from autoimb.read.inputs import Input
from autoimb.schema.dataset import Dataset

_LOGGED_OPTIONS = (
    "query",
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
    "trials",
)


def run_comparison(out: Path | None, given: Given) -> None:
    journal = _journal(out, given["resume"])
    registry = registry_of(given["plugins"])
    # A mistyped name is reported before any table is read.
    methods: list[Method] = [registry.method(name) for name in given["methods"]]
    classifiers = [registry.classifier(name) for name in given["classifiers"] or ["svm"]]
    datasets = _read_datasets(given)

    most_rows = max(len(dataset.y) for dataset in datasets.values())
    train_rows = most_rows * (given["folds"] - 1) // given["folds"]
    if not given["classifiers"] and classifiers[0].too_slow(train_rows):
        raise InputError(
            f"The default classifier, svm, is very slow on {train_rows:,} training rows; "
            "give --classifier logistic or another, or --classifier svm to wait for it."
        )
    if not methods:
        methods = _default_methods(registry, classifiers, train_rows)
    design = _design(registry, methods, classifiers, given)

    comparison = _compared(datasets, design, journal, given["jobs"])
    show_comparison(comparison, design)
    saved = comparison.save(journal.folder)
    say(f"Wrote {', '.join(file.name for file in saved)} in {journal.folder}")
    if not given["no_tracking"]:
        name = f"compare {', '.join(datasets)}"
        settings = _settings_to_log(datasets, design, given)
        say(
            log_comparison(
                name, settings, comparison.scores, saved, given["tracking_uri"], given["experiment"]
            )
        )


def _compared(datasets: dict[str, Dataset], design: Design, journal: Journal, jobs: int | None) -> Comparison:
    steps = len(datasets) * design.repeats
    quiet = not sys.stderr.isatty()
    try:
        with click.progressbar(length=steps, label="Comparing", file=sys.stderr, hidden=quiet) as bar:
            return compare(
                datasets, design, journal=journal, note=say, advance=lambda: bar.update(1), jobs=jobs
            )
    except KeyboardInterrupt:
        if journal.scores:
            more = command_line(["--out", str(journal.folder), "--resume"])
            say(f"The folds that were scored are kept. To continue, run the same command with {more}")
        raise


def _journal(out: Path | None, resume: bool) -> Journal:
    if out is None:
        if resume:
            raise InputError("--resume needs the folder of the comparison; give it with --out.")
        return Journal(lambda: new_folder("compare"))
    if not (out / JOURNAL).is_file():
        _require_new_folder(out)
        return Journal(lambda: out)
    if not resume:
        raise InputError(
            f"{out} holds a comparison, and results are never overwritten; "
            "continue it with --resume, or give -o a new folder."
        )
    return Journal.resumed(out)


def _require_new_folder(out: Path) -> None:
    if out.is_dir() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and results are never overwritten; give -o a new folder.")
    nearest_existing = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest_existing.is_dir():
        raise InputError(f"{nearest_existing} is a file; give -o a new folder.")


def _read_datasets(given: Given) -> dict[str, Dataset]:
    """Each table once, under its name, or under its path if another has the same name."""
    inputs = [input_of(given | {"files": [word]}) for word in dict.fromkeys(given["files"])]
    distinct = {Path(_typed(source)).resolve(): source for source in inputs}
    sources = {Path(_typed(source)): source for source in distinct.values()}
    files = list(sources)
    targets = _target_by_file(given["target"], files)
    own_positives, common_positives = _split_by_file(given["positive"], files)
    namesakes = Counter(source.name for source in sources.values())

    sides = side_tables(given)
    datasets = {}
    for file, source in sources.items():
        name = source.name if namesakes[source.name] == 1 else _typed(source)
        positive = own_positives[file] or common_positives
        try:
            datasets[name] = read_dataset(source, sides, given, target=targets[file], positive=positive)
        except InputError as error:
            names_the_file = source.name in str(error)
            raise InputError(str(error) if names_the_file else f"{name}: {error}") from None
        introduce(datasets[name])
    return datasets


def _typed(source: Input) -> str:
    return source.public_words[0]


def _target_by_file(values: tuple[str, ...], files: list[Path]) -> dict[Path, str | None]:
    """FILE=COL wins. Of plain --target options there may be one for all files, or one for each in turn."""
    own, plain = _split_by_file(values, files)
    targets: dict[Path, str | None] = dict.fromkeys(files)
    if len(plain) == 1:
        targets = dict.fromkeys(files, plain[0])
    elif len(plain) == len(files):
        targets = dict(zip(files, plain, strict=True))
    elif plain:
        raise InputError(
            f"There are {len(plain)} --target for {len(files)} files; give one for all, or FILE=COL."
        )
    for file in files:
        if own[file]:
            targets[file] = own[file][-1]
    return targets


def _split_by_file(values: tuple[str, ...], files: list[Path]) -> tuple[dict[Path, list[str]], list[str]]:
    """Each file's values, given as FILE=VALUE with its path, name or stem; and all other values."""
    own: dict[Path, list[str]] = {file: [] for file in files}
    plain = []
    for value in values:
        name, equals, rest = value.partition("=")
        named = [file for file in files if Path(name) == file or name in (file.name, file.stem)]
        if name and equals and named:
            for file in named:
                own[file].append(rest)
        else:
            plain.append(value)
    return own, plain


def _default_methods(registry: Registry, classifiers: list[Classifier], train_rows: int) -> list[Method]:
    """Those that suit every classifier. The ones that cost nothing come first."""
    suitable = [
        method
        for method in registry.methods.values()
        if method.by_default and takes_classifier(method)
        if not any(mismatch(method, classifier) for classifier in classifiers)
    ]
    slow = [method.name for method in suitable if method.too_slow(train_rows)]
    if slow:
        say(f"Left out as too slow on {train_rows:,} rows, unless named in --methods: {', '.join(slow)}")
    quick = [method for method in suitable if method.name not in slow]
    return sorted(quick, key=lambda method: (method.cost > 0, method.name))


def _design(registry: Registry, methods: list[Method], classifiers: list[Classifier], given: Given) -> Design:
    baseline = registry.method(given["baseline"] or "none")
    if given["baseline"] and baseline.name not in [method.name for method in methods]:
        methods = [baseline, *methods]
    return Design(
        methods=methods,
        classifiers=classifiers,
        params=parse_settings(given["settings"], [*methods, *classifiers]),
        folds=given["folds"],
        repeats=given["repeats"],
        seed=given["seed"],
        baseline=baseline.name,
        tune_threshold=given["tune_threshold"],
        trials=given["trials"],
        code={name: hashlib.sha256(code).digest() for name, code in fingerprints(registry, []).items()},
    )


def _settings_to_log(datasets: dict[str, Dataset], design: Design, given: Given) -> dict[str, Any]:
    settings = {
        "tables": ", ".join(f"{name} ({dataset.digest[:12]})" for name, dataset in datasets.items()),
        "methods": ", ".join(method.name for method in design.methods),
        "classifier": ", ".join(classifier.name for classifier in design.classifiers),
    }
    for name in _LOGGED_OPTIONS:
        settings[name] = given[name]
    if given["join"]:
        settings["join"] = " ".join(given["join"])
    for owner, params in design.params.items():
        for name, value in params.items():
            settings[f"{owner}.{name}"] = value
    return settings
