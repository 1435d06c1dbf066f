"""What the commands share: opening a table, and saying what they understood."""

from typing import TYPE_CHECKING, Any

import click

from autoimb.cli.options import Given
from autoimb.output.introduction import introduction
from autoimb.plugin.registry import Plugins, Registry, load_registry
from autoimb.read.inputs import Input
from autoimb.read.layout import Dialect, Expected
from autoimb.read.spelling import printable
from autoimb.schema.dataset import Dataset, make_dataset
from autoimb.schema.roles import Roles

if TYPE_CHECKING:
    from autoimb.history.events import Events
    from autoimb.model.model import Model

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
    "audit",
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


def input_of(given: Given) -> Input:
    """The command's FILE arguments, with the options that say how to read them."""
    return Input.of(*given["files"], query=given["query"], dialect=_dialect_of(given))


def history_of(given: Given) -> list[Input]:
    """Each --history is a table of its own."""
    return [Input.of(word, dialect=_dialect_of(given)) for word in given["history"]]


def _dialect_of(given: Given) -> Dialect:
    return Dialect(**{name: given[name] for name in READING})


def earlier_events(model: "Model", history: list[Input]) -> list["Events"]:
    return [model.require_history().earlier(source.parts(model.schema.expected())) for source in history]


def roles_of(given: Given, **changes: Any) -> Roles:
    chosen = {name: given[name] for name in COLUMNS if name in given}
    return Roles(**(chosen | changes))


def read_dataset(source: Input, given: Given, **changes: Any) -> Dataset:
    """`changes` overrule the fields of the `Roles` that were given."""
    table = source.table(Expected(encoding=given.get("code_page")))
    return make_dataset(table, roles_of(given, **changes))


def introduce(dataset: Dataset) -> None:
    say(*introduction(dataset))
