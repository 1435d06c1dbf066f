"""The columns that need no work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from autoimb.plugin.blocks import Block, Output, Training
from autoimb.schema.rows import Rows


@dataclass(frozen=True)
class Numbers(Block):
    """Each numeric column as it is."""

    name = "numbers"
    columns: Sequence[str] = ()

    def fit(self, rows: Rows, training: Training) -> Self:
        return replace(self, columns=rows.names.numbers)

    def outputs(self) -> list[Output]:
        return [Output.of_column(name, rises_with=[name]) for name in self.columns]

    def transform(self, rows: Rows) -> Any:
        return rows.take(self.columns)


@dataclass(frozen=True)
class Categories(Block):
    """Each categorical column, for a 0/1 column per value."""

    name = "categories"
    columns: Sequence[str] = ()

    def fit(self, rows: Rows, training: Training) -> Self:
        # Later rows all have a clock's last value or a new one, so a weight for it would shift them all.
        return replace(self, columns=[name for name in rows.names.categories if name not in training.clocks])

    def outputs(self) -> list[Output]:
        return [Output.of_column(name, kind="category") for name in self.columns]

    def transform(self, rows: Rows) -> Any:
        return rows.take(self.columns)
