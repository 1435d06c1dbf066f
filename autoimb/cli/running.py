"""From the options of `tune` or `rebuild` to a run, and its summary on the screen."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

import click
from click.core import ParameterSource

from autoimb.cli.progress import progress
from autoimb.cli.summary import printable, summary, understood
from autoimb.data.dataset import Dataset, make_dataset
from autoimb.data.read import Dialect, read_table
from autoimb.errors import InputError
from autoimb.output.folder import RunFolder, to_json
from autoimb.output.result import Origin
from autoimb.output.tracking import Tracker, public_address
from autoimb.plugin.registry import load_registry
from autoimb.search.run import make_plan
from autoimb.search.settings import Settings
from autoimb.tuning import Destination, tune

_READING = ("sep", "decimal", "encoding", "header")
_COLUMNS = ("target", "positive", "drop", "group", "order_by")
_SEARCH = ("methods", "classifiers", "metric", "fixed_threshold", "blend", "folds", "seed", "batch")
_BUDGET = ("time", "trials")
# Not plugins: a folder from someone else must not be able to name code to run.
_STORED = (*_READING, *_COLUMNS, *_SEARCH, *_BUDGET)

Options = dict[str, Any]


def run(given: Options, started: float, tracker: Tracker | None = None, *, searching: bool = True) -> None:
    resume = given.get("resume") or not searching
    if resume and not given["out"]:
        raise InputError("--resume needs to know the run; give its folder with --out.")
    folder = RunFolder(given["out"]) if given["out"] else None
    if folder and resume and (folder.started or not searching):
        given = _with_stored(given, folder.header())
    elif folder:
        folder.require_unused()

    settings = Settings(**{f.name: given[f.name] for f in fields(Settings) if f.name in given})
    registry = load_registry(given["plugins"])
    _say(registry.problems)
    plan = make_plan(_read(given), settings, registry)
    origin = Origin(shlex.join(_command(given)), {name: given[name] for name in _STORED})
    destination = Destination(
        given["out"], resume, tracker, origin, lambda path: _say([f"Run folder: {path}"])
    )
    with progress(settings, started) as show:
        done = tune(plan, destination, started=started, on_trial=show, searching=searching)

    if done.logged and done.logged.problem:
        _say([done.logged.problem])
    if given["as_json"]:
        click.echo(to_json(done.result), nl=False)
    else:
        assert done.folder
        _say([""])
        _say(
            summary(done.result, done.folder, done.logged.view if done.logged else None),
            err=False,
        )
    if done.result["interrupted"]:
        again = [*_command(given), *_tracking_options(given), "--out", str(done.folder), "--resume"]
        _say([f"Continue: {shlex.join(again)}"])
        sys.exit(130)


def _read(given: Options) -> Dataset:
    table = read_table(given["file"], Dialect(**{name: given[name] for name in _READING}))
    dataset = make_dataset(table, **{name: given[name] for name in _COLUMNS})
    _say(understood(dataset.summary(), table.detected))
    return dataset


def _with_stored(given: Options, header: dict[str, Any]) -> Options:
    """What was not typed again comes from the run. A new budget replaces the whole of the old one."""
    source = click.get_current_context().get_parameter_source
    typed = {name for name in given if source(name) is ParameterSource.COMMANDLINE}
    if typed & set(_BUDGET):
        typed |= set(_BUDGET)
    if not header["options"]:
        raise InputError(
            f"The run in {given['out']} was made from Python; continue it there, with resume=True."
        )
    stored = {name: header["options"][name] for name in _STORED if name not in typed}
    return given | {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }


def _command(given: Options) -> Iterator[str]:
    """The search's command without its budget, or the tracking address, which may hold a password."""
    yield from ("autoimb", "tune", str(given["file"]))
    for name in (*_READING, *_COLUMNS, *_SEARCH, "plugins"):
        option, value = f"--{name.replace('_', '-')}", given[name]
        if value is None or value == () or value == getattr(Settings, name, None):
            continue
        if isinstance(value, bool):
            yield option if value else f"--no-{name}"
        elif name in ("methods", "classifiers"):
            yield from (option, ",".join(value))
        else:
            for item in value if isinstance(value, tuple) else [value]:
                yield from (option, str(item))


def _tracking_options(given: Options) -> Iterator[str]:
    if given["no_tracking"]:
        yield "--no-tracking"
    if click.get_current_context().get_parameter_source("tracking_uri") is ParameterSource.COMMANDLINE:
        yield from ("--tracking-uri", public_address(given["tracking_uri"]))
    if given["experiment"] != "autoimb":
        yield from ("--experiment", given["experiment"])


def _say(lines: Iterable[str], *, err: bool = True) -> None:
    for line in lines:
        click.echo(printable(line), err=err)
