"""The table that an export is made with, and then checked on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from autoimb.arrays import Floats
from autoimb.exporting.answers import Answers, answers
from autoimb.exporting.card import card_answers
from autoimb.exporting.engine import Engine
from autoimb.exporting.inputs import Inputs
from autoimb.exporting.spellings import gap_words, texts_of
from autoimb.exporting.support import columns_in_use, require_exportable
from autoimb.model.as_card import card_of
from autoimb.model.card import Card
from autoimb.model.model import Model
from autoimb.read.table import Table
from autoimb.schema.dates import MICROSECONDS_PER_DAY
from autoimb.schema.rows import Rows
from autoimb.schema.units import NO_UNIT, is_clock


@dataclass(frozen=True)
class Source:
    model: Model
    table: Table

    @cached_property
    def card(self) -> Card | None:
        return card_of(self.model)

    @cached_property
    def columns(self) -> list[str]:
        return columns_in_use(self.model, self.card)

    @cached_property
    def written(self) -> dict[str, Table]:
        return self.model.schema.cells(self.table)

    @cached_property
    def with_sentinels(self) -> Rows:
        """The table's rows. Sentinels stay in, for the export to find."""
        return replace(self.model.schema, sentinels=[], gap_limits=None).rows(self.table)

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

    def unit(self, name: str) -> str:
        """What the numbers of a column count, if its cells said so."""
        schema = self.model.schema
        unit = dict(schema.units).get(name, NO_UNIT)
        if unit == NO_UNIT:
            return "yes is 1, no is 0" if name in schema.flags else ""
        return "seconds" if is_clock(unit) else unit

    def inputs(self, engine: Engine) -> Inputs:
        schema = self.model.schema
        return Inputs(engine, schema, self.table, schema.rows(self.table), self.columns)

    def recorded(self, engine: Engine) -> Answers:
        """Has the engine write down all that `predict` does."""
        if self.card:
            return card_answers(self.model, self.card, self.table, self.inputs(engine))
        require_exportable(self.model, engine)
        return answers(self.model, self.inputs(engine))

    def cells(self) -> dict[str, Any]:
        """The columns as a user would give them."""
        schema = self.model.schema
        rows = self.with_sentinels
        cells = {}
        for name in self.columns:
            if name in schema.categorical:
                cells[name] = texts_of(self.written[name]).to_numpy()
            elif name in schema.dates:
                cells[name] = iso_dates(rows.column(name))
            else:
                cells[name] = rows.column(name) if name in schema.numeric else rows.amount
        return cells


@dataclass(frozen=True, kw_only=True)
class Tried:
    """An export, and what it said of the table's rows."""

    content: bytes
    check: str
    """How it was tried, such as `in SQLite`."""
    probabilities: Floats
    """Rows by score columns."""
    predictions: list[Any]
    inputs: list[str]


def iso_dates(days: Floats) -> Any:
    microseconds = np.rint(np.nan_to_num(days) * MICROSECONDS_PER_DAY).astype(np.int64)
    return np.where(np.isnan(days), "", microseconds.astype("M8[us]").astype(str)).astype(object)
