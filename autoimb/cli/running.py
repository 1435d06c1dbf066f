"""From the options of `tune`, `rebuild` or `refit` to a run, and its summary on the screen."""

import sys
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any

import click

from autoimb.cli import repeating
from autoimb.cli.options import Given, was_typed
from autoimb.cli.progress import progress
from autoimb.cli.tables import (
    input_of,
    introduce,
    model_of,
    read_dataset,
    registry_of,
    roles_of,
    say,
    side_tables,
)
from autoimb.errors import InputError
from autoimb.joining.newer import with_sides
from autoimb.joining.training import with_joins
from autoimb.output.summary import summary
from autoimb.output.tracking.tracker import Tracker
from autoimb.read.inputs import Input
from autoimb.read.layout import Expected
from autoimb.refitting import dataset_like, plan_refit, roles_like
from autoimb.runs.folder import MODEL, RunFolder
from autoimb.runs.model_file import load_schema
from autoimb.runs.records import Header, dumps
from autoimb.schema.conventions import Conventions
from autoimb.schema.dataset import Dataset
from autoimb.schema.schema import Schema
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings
from autoimb.tuning import Destination, Run, tune


def run_search(
    given: Given, started: float, tracker: Tracker | None = None, *, searching: bool = True
) -> None:
    """Without `searching`, the run in --out only has its model fitted again."""
    resume = given.get("resume") or not searching
    conventions = None
    if earlier := _earlier_header(given, resume=resume, searching=searching):
        given = repeating.with_stored_options(given, earlier)
        if earlier.refit:
            conventions = Conventions.stored(earlier.options)

    source = _with_fitting_query(input_of(given))
    given = given | {"query": source.query}
    stored = repeating.options_to_store(given)
    if conventions:
        stored |= asdict(conventions)
        # A refit joined as its run did, which only its own model still knows.
        schema = load_schema(given["out"] / MODEL) if earlier and earlier.data.joins else None
        reread = partial(_read_as_refitted, conventions, schema, source, given)
    else:
        if given["join"] and not was_typed("join"):
            say(f"The run's side tables: {', '.join(given['join'])}")
        reread = partial(read_dataset, source, side_tables(given), given)

    settings = _settings_of(given)
    registry = registry_of(given["plugins"])
    plan = make_plan(reread(), settings, registry)
    introduce(plan.dataset)
    destination = Destination(
        folder=given["out"],
        resume=resume,
        tracker=tracker,
        reread=reread,
        command=repeating.tune_command(source, given),
        options=stored,
        say=say,
    )
    with progress(settings, started) as on_trial:
        run = tune(plan, destination, started=started, on_trial=on_trial, searching=searching)

    _show(run, given["as_json"])
    if run.finished.result.interrupted:
        assert run.folder
        say(f"Continue: {repeating.resume_command(source, given, run.folder)}")
        sys.exit(130)


def run_refit(given: Given, started: float, tracker: Tracker | None) -> None:
    model = model_of(given["run_dir"], given)
    source = input_of(given)
    table = model.schema.table(source.table(model.schema.expected()))
    roles = roles_like(model, model.result, table, target=given["target"], weight=given["weight"])
    dataset = dataset_like(model, model.result, table, roles)
    registry = registry_of(given["plugins"])
    plan, refit = plan_refit(model, model.result, table, dataset, registry, jobs=given["jobs"])
    introduce(plan.dataset)

    # Under the names of `tune`, so that `rebuild` reads the table the same way.
    reading = {"missing": list(table.missing), "code_page": model.schema.encoding}
    stored = repeating.options_to_store(given | reading | vars(roles) | vars(plan.settings))
    stored |= asdict(Conventions.of(model.schema, table))
    destination = Destination(
        folder=given["out"],
        tracker=tracker,
        command=repeating.refit_command(source, given),
        options=stored,
        say=say,
    )
    run = tune(plan, destination, started=started, refit=refit)
    _show(run, given["as_json"])


def _earlier_header(given: Given, *, resume: bool, searching: bool) -> Header | None:
    """Of the run that is continued. A new run has none, and its folder must be unused."""
    if not given["out"]:
        if resume:
            raise InputError("--resume needs to know the run; give its folder with --out.")
        return None
    folder = RunFolder(given["out"])
    if resume and (folder.started or not searching):
        return folder.header()
    folder.require_unused()
    return None


def _with_fitting_query(source: Input) -> Input:
    """The query that a run stored is shown before it runs, and is of no use for an export of its rows."""
    if source.query is None or was_typed("query"):
        return source
    if not source.is_database:
        return replace(source, query=None)
    say(f"The run's query: {' '.join(source.query.split())}")
    return source


def _settings_of(given: Given) -> Settings:
    names = [field.name for field in fields(Settings)]
    return Settings(**{name: given[name] for name in names if name in given})


def _read_as_refitted(
    conventions: Conventions, schema: Schema | None, source: Input, given: Given, **changes: Any
) -> Dataset:
    """The table of a refit, as that refit read it."""
    table = source.table(Expected(encoding=given["code_page"]))
    roles = roles_of(given, **changes)
    if not schema:
        return conventions.dataset(table, roles)
    # It carries the side tables as they were, but for one that held the labels.
    if given["join"] and any(join.record.kind == "label" for join in schema.joins):
        schema = with_sides(schema, side_tables(given))
    table = schema.table(table)
    return with_joins(conventions.dataset(table, roles), table, schema.joins)


def _show(run: Run, as_json: bool) -> None:
    for message in (run.logged.problem, run.logged.note):
        if message:
            say(message)
    if as_json:
        click.echo(dumps(run.finished.result, escaped=True), nl=False)
    else:
        assert run.folder
        say("")
        say(*summary(run.finished.result, run.folder, run.logged.view), err=False)
