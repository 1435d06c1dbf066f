"""What the commands share: opening a table, and saying what they understood."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli.options import Given
from autoimb.joining.newer import with_sides
from autoimb.joining.sides import Side, sides_of, sources_of
from autoimb.output.introduction import introduction
from autoimb.plugin.registry import Plugins, Registry, load_registry
from autoimb.read.inputs import Input
from autoimb.read.layout import Dialect, Expected
from autoimb.read.spelling import printable
from autoimb.schema.dataset import Dataset
from autoimb.schema.roles import Roles

if TYPE_CHECKING:
    from autoimb.history.events import Events
    from autoimb.model.model import Model
    from autoimb.saved import SavedModel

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


def side_tables(given: Given) -> list[Side]:
    return sides_of(list(given["join"]), _dialect_of(given))


def paths_read(given: Given, *sources: Input) -> list[Path]:
    """Of these tables and of the side tables. No output may replace them."""
    return [path for source in (*sources, *sources_of(given["join"])) for path in source.paths]


def model_of(run_dir: Path, given: Given) -> "SavedModel":
    """With the newer side tables that were given."""
    from autoimb.saved import load

    model = load(run_dir, given["plugins"], store=given.get("store"))
    sides = side_tables(given)
    return model.with_schema(with_sides(model.schema, sides)) if sides else model


def _dialect_of(given: Given) -> Dialect:
    return Dialect(**{name: given[name] for name in READING})


def earlier_events(model: "Model", history: list[Input]) -> list["Events"]:
    return [model.require_history().earlier(source.parts(model.schema.expected())) for source in history]


def roles_of(given: Given, **changes: Any) -> Roles:
    chosen = {name: given[name] for name in COLUMNS if name in given}
    return Roles(**(chosen | changes))


def read_dataset(source: Input, sides: Sequence[Side], given: Given, **changes: Any) -> Dataset:
    """`changes` overrule the fields of the `Roles` that were given."""
    from autoimb.joining.training import joined

    table = source.table(Expected(encoding=given.get("code_page")))
    return joined(table, sides, roles_of(given, **changes)).dataset


def introduce(dataset: Dataset) -> None:
    say(*introduction(dataset))
