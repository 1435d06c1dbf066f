"""The part of an evaluation that counts entities instead of rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.evaluating.entities import (
    Alarms,
    Counting,
    EntityLog,
    period_length,
    read_log,
)
from autoimb.evaluating.first_alarms import first_alarms
from autoimb.evaluating.review import Calendar, review
from autoimb.model.model import Model
from autoimb.read.spelling import shown
from autoimb.read.table import Table
from autoimb.runs.evaluation import ByEntity
from autoimb.runs.records import Result


@dataclass(frozen=True, kw_only=True)
class EntityCounter:
    counting: Counting
    log: EntityLog
    calendar: Calendar | None
    """None if no periods are counted."""

    @classmethod
    def of(cls, model: Model, result: Result, table: Table, places: Ints, counting: Counting) -> Self | None:
        """For the rows at these places. What the user did not ask for is no reason for an error."""
        try:
            log = read_log(model, result, table, places, counting.entity)
            if not log.is_placed.any():
                raise InputError(
                    f"No measured row of {table.name} has both {shown(log.entity_column)} and "
                    f"{shown(log.time_column)}, so none can be counted by entity."
                )
        except InputError:
            if counting.is_asked:
                raise
            return None
        calendar = None
        if counting.needs_periods or (counting.is_asked and log.unit):
            calendar = Calendar.of(log[log.is_placed], period_length(log, counting.period))
        return cls(counting=counting, log=log, calendar=calendar)

    def count(self, y: Ints, predicted: Ints, risk: Floats) -> ByEntity:
        """With more than two classes, all but the first are positive."""
        placed = self.log.is_placed
        rows = Alarms(
            entities=self.log.entities[placed],
            times=self.log.times[placed],
            risk=risk[placed],
            flagged=predicted[placed] > 0,
            positive=y[placed] > 0,
        )
        reviewed = None
        if self.calendar:
            top = None if self.counting.top is None else int(self.counting.top)
            reviewed = review(rows, self.calendar, top, again=bool(self.counting.review_again))
        return ByEntity(
            column=self.log.entity_column,
            time=self.log.time_column,
            unit=self.log.unit,
            unplaced=int(np.sum(~placed)),
            first_alarms=first_alarms(rows),
            review=reviewed,
        )
