"""The reasons of a model with history, about a row's own cells. None holds a timestamp or an ID."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Mask
from autoimb.blocks.codes import Codes
from autoimb.blocks.dates import PARTS, date_parts
from autoimb.blocks.history import HistorySignals
from autoimb.blocks.target_encoding import Code
from autoimb.features.columns import SKETCH_LINES
from autoimb.features.entities import id_columns
from autoimb.features.features import Features
from autoimb.history.wording import noun
from autoimb.model.subjects import Subject
from autoimb.schema.identifiers import holds_long_number
from autoimb.schema.rows import UNSEEN, Rows
from autoimb.schema.schema import Schema
from autoimb.schema.times import SECONDS_IN, span


@dataclass(frozen=True, kw_only=True)
class Sentences:
    time_column: str
    ids: set[str]
    usual_times: dict[str, float]
    """By date, and by number that follows the time: about its middle value in training."""
    codes: dict[str, Code]
    """By column, the values that training had."""

    @classmethod
    def of(cls, schema: Schema, features: Sequence[Features], groups: Sequence[str]) -> Self | None:
        """None for a model without history. It has a cautious part for each of the `groups`."""
        blocks = [block for own in features for block in own.blocks]
        histories = [block for block in blocks if isinstance(block, HistorySignals)]
        if not histories:
            return None
        time_column = histories[0].time_column
        signals = [signal for block in histories for signal in block.signals]
        usual_times = dict.fromkeys([*schema.dates, time_column], -np.inf)
        for own in features:
            middles = np.asarray(own.sketch)[SKETCH_LINES // 2].tolist()
            for output, middle in zip(own.outputs, middles, strict=True):
                # A plain number is held to a range only if it follows the time.
                if output.is_column and (output.name in usual_times or np.isfinite(output.high)):
                    usual_times[output.name] = middle
        codes = [code for block in blocks if isinstance(block, Codes) for code in block.codes]
        return cls(
            time_column=time_column,
            ids=id_columns(schema, signals) | set(groups),
            usual_times=usual_times,
            codes={code.name: code for code in codes},
        )

    def of_column(self, name: str, title: str, cells: list[str], rows: Rows) -> list[str]:
        """`title` is the column's name in the rows' own table, and `cells` are their texts there."""
        kind, _ = rows.names.places[name]
        if name in self.ids or (kind == "categories" and name == self.time_column):
            found = self._of_ids(name, rows)
        elif name in self.usual_times:
            found = self._of_times(name, title, rows)
        else:
            found = [f"{title} is {cell}" for cell in cells]
            if kind == "categories":
                hidden = set(filter(holds_long_number, set(cells)))
                each = zip(cells, self._of_ids(name, rows), found, strict=True)
                found = [of_id if cell in hidden else plain for cell, of_id, plain in each]
        return [text if cell else f"{title} is empty" for cell, text in zip(cells, found, strict=True)]

    def of_dates(self, subject: Subject, rows: Rows) -> tuple[Floats, Callable[[float], str]]:
        """The values of a part or a gap, and how each is said."""
        days = rows.column(subject.name)
        if subject.kind == "gap":
            return days - rows.column(subject.detail), partial(_of_gap, subject.name, subject.detail)
        return date_parts(days)[subject.detail], partial(self._of_part, subject.name, subject.detail)

    def _of_ids(self, name: str, rows: Rows) -> list[str]:
        this = f"this {noun(name)}"
        texts = [f"{this}'s past rate of positives", f"{this} was never seen in training"]
        return [texts[is_new] for is_new in self._are_new(name, rows).tolist()]

    def _are_new(self, name: str, rows: Rows) -> Mask:
        if name in rows.names.categories:
            return np.asarray(rows.column(name) == UNSEEN)
        if name in self.codes:
            return self.codes[name].levels(rows) < 0
        return np.zeros(len(rows), bool)

    def _of_times(self, name: str, title: str, rows: Rows) -> list[str]:
        is_time = name in rows.names.dates or name == self.time_column
        sides = ("earlier", "later") if is_time else ("lower", "higher")
        texts = [f"{title} is {side} than in most training rows" for side in sides]
        values = rows.column(name)
        found = np.take(texts, values >= self.usual_times[name])
        return list(np.where(np.isnan(values), f"{title} is empty", found).tolist())

    def _of_part(self, name: str, part: str, value: float) -> str:
        if np.isnan(value):
            return f"{name} is empty"
        whose = "" if name == self.time_column else f" of {name}"
        return f"{part}{whose} is {PARTS[part].spelling(value)}"


def _of_gap(first: str, second: str, days: float) -> str:
    if np.isnan(days):
        return f"{first} or {second} is empty"
    seconds = round(days * SECONDS_IN["days"])
    if not seconds:
        return f"{first} is the same as {second}"
    return f"{first} is {span(abs(seconds), 'seconds')} {'after' if seconds > 0 else 'before'} {second}"
