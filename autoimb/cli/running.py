"""From the options of `tune` or `rebuild` to a run, and its summary on the screen."""

import sys
from collections.abc import Iterator
from dataclasses import asdict, fields
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from autoimb.cli.progress import progress
from autoimb.cli.tables import COLUMNS, READING, introduced, read, read_dataset, registry_of, say
from autoimb.errors import InputError
from autoimb.output.summary import summary
from autoimb.output.tracking.address import uri_option
from autoimb.output.tracking.tracker import Tracker
from autoimb.processes import command_line
from autoimb.read.layout import Expected
from autoimb.refitting import dataset_like, plan_refit, roles_like
from autoimb.runs.folder import RunFolder
from autoimb.runs.records import Header, dumps
from autoimb.saved import load
from autoimb.schema.conventions import Conventions
from autoimb.schema.dataset import Dataset
from autoimb.schema.roles import ORIGIN, Roles
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings
from autoimb.tuning import Destination, Run, tune

_SEARCH = (
    "methods",
    "classifiers",
    "features",
    "no_features",
    "metric",
    "alarm_cost",
    "fixed_threshold",
    "blend",
    "folds",
    "seed",
    "batch",
)
_BUDGET = ("time", "trials")
# Not plugins: a folder from someone else must not be able to name code to run.
_STORED = (*READING, *COLUMNS, *_SEARCH, *_BUDGET, "code_page")
_UNSAID = {"no_order": False, "no_tracking": False, "upload_rows": False, "experiment": "autoimb"}

Options = dict[str, Any]


def run(given: Options, started: float, tracker: Tracker | None = None, *, searching: bool = True) -> None:
    resume = given.get("resume") or not searching
    if resume and not given["out"]:
        raise InputError("--resume needs to know the run; give its folder with --out.")
    folder = RunFolder(given["out"]) if given["out"] else None
    conventions = None
    if folder and resume and (folder.started or not searching):
        header = folder.header()
        given = _with_stored(given, header)
        if header.refit:
            conventions = Conventions.stored(header.options)
    elif folder:
        folder.require_unused()

    settings = Settings(**{f.name: given[f.name] for f in fields(Settings) if f.name in given})
    registry = registry_of(given["plugins"])
    reread = (
        partial(_read_refitted, conventions, given)
        if conventions
        else partial(read_dataset, given["file"], given)
    )
    plan = make_plan(reread(), settings, registry)
    introduced(plan.dataset)
    stored = {name: given.get(name) for name in _STORED}
    if conventions:
        stored |= asdict(conventions)
    destination = Destination(
        given["out"], resume, tracker, reread, command_line(_command(given)), stored, say
    )
    with progress(settings, started) as show:
        done = tune(plan, destination, started=started, on_trial=show, searching=searching)

    _show(done, given["as_json"])
    if done.finished.result.interrupted:
        again = [
            *_command(given, "no_tracking", "upload_rows", "experiment"),
            *uri_option(given["tracking_uri"]),
            "--out",
            str(done.folder),
            "--resume",
        ]
        say(f"Continue: {command_line(again)}")
        sys.exit(130)


def run_refit(given: Options, started: float, tracker: Tracker | None) -> None:
    model = load(given["run_dir"], given["plugins"])
    table = model.schema.table(read(given["file"], given, model.schema.expected()))
    roles = roles_like(model, model.result, table, target=given["target"], weight=given["weight"])
    dataset = dataset_like(model, model.result, table, roles)
    plan, refit = plan_refit(
        model, model.result, table, dataset, registry_of(given["plugins"]), jobs=given["jobs"]
    )
    introduced(plan.dataset)
    # Under the names of `tune`, so that `rebuild` reads the table the same way.
    reading: Options = {"missing": list(table.missing), "code_page": model.schema.encoding}
    used = given | reading | vars(roles) | vars(plan.settings)
    stored = {name: used[name] for name in _STORED} | asdict(Conventions.of(model.schema, table))
    words = ["autoimb", "refit", str(given["run_dir"]), str(given["file"])]
    command = command_line([*words, *_spelt(given, *READING, "target", "weight", "plugins")])
    destination = Destination(given["out"], False, tracker, None, command, stored, say)
    _show(tune(plan, destination, started=started, refit=refit), given["as_json"])


def _read_refitted(conventions: Conventions, given: Options, **changes: Any) -> Dataset:
    """The table of a refit, as that refit read it."""
    table = read(given["file"], given, Expected(encoding=given["code_page"]))
    roles = Roles(**{name: given[name] for name in COLUMNS} | changes)
    return conventions.dataset(table, roles)


def _show(done: Run, as_json: bool) -> None:
    say(*filter(None, (done.logged.problem, done.logged.note)))
    if as_json:
        click.echo(dumps(done.finished.result, escaped=True), nl=False)
    else:
        assert done.folder
        say("")
        say(*summary(done.finished.result, done.folder, done.logged.view), err=False)


def _with_stored(given: Options, header: Header) -> Options:
    """What was not typed again comes from the run. A new budget replaces the whole of the old one."""
    source = click.get_current_context().get_parameter_source
    typed = {name for name in given if source(name) is ParameterSource.COMMANDLINE}
    if typed & set(_BUDGET):
        typed |= set(_BUDGET)
    if not header.options:
        raise InputError(f"{given['out']} was made from Python; continue it there, with resume=True.")
    stored = {
        name: header.options.get(name, () if name in ("categorical", "numeric", "text", "missing") else None)
        for name in _STORED
        if name not in typed
    }
    given = given | {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
    # A run on a file that `resample` thinned was allowed once, and stays so.
    thinned = ORIGIN in header.data.dropped and ORIGIN not in given["drop"]
    return given | {"drop": (*given["drop"], ORIGIN)} if thinned else given


def _command(given: Options, *more: str) -> Iterator[str]:
    """The search's command without its budget, or the tracking address, which may hold a password."""
    yield from ("autoimb", "tune", str(given["file"]))
    yield from _spelt(given, *READING, *COLUMNS, *_SEARCH, "plugins", *more)


def _spelt(given: Options, *names: str) -> Iterator[str]:
    """The options that differ from their defaults."""
    for name in names:
        option, value = f"--{name.replace('_', '-')}", given[name]
        if value in (None, (), getattr(Settings, name, _UNSAID.get(name))):
            continue
        if isinstance(value, bool):
            yield option if value else "--single" if name == "blend" else f"--no-{name}"
        elif name in ("methods", "classifiers"):
            yield from (option, ",".join(value))
        else:
            for item in value if isinstance(value, tuple) else [value]:
                yield from (option, str(item))
