"""The table that an export is made with, and then checked on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from autoimb.arrays import Floats
from autoimb.exporting.answers import Answers, answers
from autoimb.exporting.engine import Engine
from autoimb.exporting.inputs import Inputs
from autoimb.exporting.spellings import gap_words, texts_of
from autoimb.exporting.support import columns_in_use, require_exportable
from autoimb.model.model import Model
from autoimb.read.table import Table
from autoimb.schema.dates import MICROSECONDS_PER_DAY


@dataclass(frozen=True)
class Source:
    model: Model
    table: Table

    @cached_property
    def columns(self) -> list[str]:
        return columns_in_use(self.model)

    @property
    def gaps(self) -> list[str]:
        return gap_words(self.table.missing)

    @cached_property
    def classes(self) -> list[Any]:
        """As plain numbers, truth values or texts."""
        plain = [own.item() if isinstance(own, np.generic) else own for own in self.model.classes]
        return plain if all(isinstance(own, int | float) for own in plain) else list(map(str, plain))

    def is_text(self, name: str) -> bool:
        return name in self.model.schema.categorical or name in self.model.schema.dates

    def recorded(self, engine: Engine) -> Answers:
        """Has the engine write down all that `predict` does."""
        require_exportable(self.model, engine)
        schema = self.model.schema
        return answers(self.model, Inputs(engine, schema, self.table, schema.rows(self.table), self.columns))

    def cells(self) -> dict[str, Any]:
        """The columns as a user would give them. Sentinels stay in, for the export to find."""
        schema = self.model.schema
        rows = replace(schema, sentinels=[], gap_limits=None).rows(self.table)
        written = schema.cells(self.table)
        cells = {}
        for name in self.columns:
            if name in schema.categorical:
                cells[name] = texts_of(written[name]).to_numpy()
            elif name in schema.dates:
                cells[name] = _iso_dates(rows.column(name))
            else:
                cells[name] = rows.column(name) if name in schema.numeric else rows.amount
        return cells


@dataclass(frozen=True, kw_only=True)
class Tried:
    """An export, and what it said of the table's rows."""

    content: bytes
    runtime: str
    probabilities: Floats
    """Rows by score columns."""
    predictions: list[Any]
    inputs: list[str]


def _iso_dates(days: Floats) -> Any:
    microseconds = np.rint(np.nan_to_num(days) * MICROSECONDS_PER_DAY).astype(np.int64)
    return np.where(np.isnan(days), "", microseconds.astype("M8[us]").astype(str)).astype(object)
