"""What the commands that learn from a table share: reading it, and saying what they understood."""

from pathlib import Path
from typing import Any

import click

from autoimb.cli.options import Given
from autoimb.output.introduction import introduction
from autoimb.plugin.registry import Plugins, Registry, load_registry
from autoimb.read.files import read_table
from autoimb.read.layout import Dialect, Expected
from autoimb.read.spelling import printable
from autoimb.read.table import Table
from autoimb.schema.dataset import Dataset, make_dataset
from autoimb.schema.roles import Roles

READING = ("sep", "decimal", "encoding", "header", "sheet", "missing")
COLUMNS = (
    "target",
    "positive",
    "drop",
    "categorical",
    "numeric",
    "text",
    "group",
    "order_by",
    "no_order",
    "label_delay",
    "entity",
    "no_history",
    "increasing",
    "decreasing",
    "weight",
    "miss_cost",
)


def say(*lines: str, err: bool = True) -> None:
    for line in lines:
        click.echo(printable(line), err=err)


def registry_of(plugins: Plugins) -> Registry:
    registry = load_registry(plugins)
    say(*registry.problems)
    return registry


def dialect_of(given: Given) -> Dialect:
    return Dialect(**{name: given[name] for name in READING})


def roles_of(given: Given, **changes: Any) -> Roles:
    chosen = {name: given[name] for name in COLUMNS if name in given}
    return Roles(**(chosen | changes))


def read(file: Path, given: Given, expected: Expected = Expected()) -> Table:
    return read_table(file, dialect_of(given), expected)


def read_dataset(file: Path, given: Given, **changes: Any) -> Dataset:
    """`changes` overrule the fields of the `Roles` that were given."""
    table = read(file, given, Expected(encoding=given.get("code_page")))
    return make_dataset(table, roles_of(given, **changes))


def introduce(dataset: Dataset) -> None:
    say(*introduction(dataset))
