"""What the commands that learn from a table share: reading it, and saying what they understood."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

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
    "weight",
    "miss_cost",
)


def say(*lines: str, err: bool = True) -> None:
    for line in lines:
        click.echo(printable(line), err=err)


def registry_of(plugins: Plugins) -> Registry:
    say(*(registry := load_registry(plugins)).problems)
    return registry


def read(file: Path, given: Mapping[str, Any], expected: Expected = Expected()) -> Table:
    return read_table(file, Dialect(**{name: given[name] for name in READING}), expected)


def read_dataset(source: Path | Table, given: Mapping[str, Any], **changes: Any) -> Dataset:
    roles = Roles(**{name: given[name] for name in COLUMNS if name in given} | changes)
    expected = Expected(encoding=given.get("code_page"))
    return make_dataset(read(source, given, expected) if isinstance(source, Path) else source, roles)


def introduced(dataset: Dataset) -> Dataset:
    say(*introduction(dataset))
    return dataset
