"""Reviewing some entities in each period, as with the Fraud Detection Handbook's card precision top-k."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.evaluating.entities import Alarms, EntityLog
from autoimb.evaluating.measuring import share
from autoimb.runs.evaluation import Period, Review
from autoimb.runs.records import Interval
from autoimb.schema.times import SECONDS_IN, span

_MOST_PERIODS = 20_000
_DAY = 1000 * SECONDS_IN["days"]
"""In milliseconds."""


@dataclass(frozen=True, kw_only=True)
class Calendar:
    """Periods of one length. They start at midnight of the first day, or at multiples of a plain number."""

    length: float
    unit: str | None
    first_time: float

    @classmethod
    def of(cls, log: EntityLog, length: float) -> Self:
        covered = float(np.ptp(log.times))
        if covered > _MOST_PERIODS * length:
            raise InputError(
                f"These rows cover {span(covered, log.unit)}, which is more than {_MOST_PERIODS:,} periods "
                f"of {span(length, log.unit)}; give a longer --period."
            )
        return cls(length=length, unit=log.unit, first_time=float(log.times.min()))

    def periods(self, times: Floats) -> Floats:
        """The number of each time's period."""
        lengths = (self._steps(times) - self._origin) / (self.length * self._scale)
        # 0.3 / 0.1 falls just short of 3.
        return np.asarray(np.floor(lengths.round(9)))

    def start(self, period: float) -> str | float:
        start = self._origin + period * self.length * self._scale
        if not self.unit:
            return float(f"{start:.15g}")
        return str(np.datetime64(round(start), "ms")).removesuffix(".000").removesuffix("T00:00:00")

    @property
    def _scale(self) -> float:
        return 1000 * SECONDS_IN[self.unit] if self.unit else 1.0

    @property
    def _origin(self) -> float:
        return float(self._steps(np.array(self.first_time)) // _DAY * _DAY) if self.unit else 0.0

    def _steps(self, times: Floats) -> Floats:
        """Whole milliseconds if there is a unit, since a fraction of a day cannot hold a full hour."""
        return np.rint(times * self._scale) if self.unit else times


def review(rows: Alarms, calendar: Calendar, top: int | None, *, again: bool) -> Review:
    """Of the `top` riskiest entities in each period, or else of those with a flagged row."""
    cases = rows.merged(calendar.periods(rows.times))
    numbers, period = np.unique(cases.times, return_inverse=True)
    is_open, is_reviewed = _reviewed(cases, period, top, again=again)
    is_positive = is_open & cases.positive
    is_found = is_reviewed & cases.positive

    def per_period(chosen: Mask) -> list[int]:
        return list(np.bincount(period[chosen], minlength=len(numbers)).tolist())

    def found_among(chosen: Mask) -> Interval | None:
        if not chosen.any():
            return None
        return Interval(*share(is_found[chosen], cases.entities[chosen], period[chosen]))

    counts = zip(numbers, *map(per_period, [is_open, is_positive, is_reviewed, is_found]), strict=True)
    return Review(
        period=calendar.length,
        top=top,
        again=again,
        reviewed=int(is_reviewed.sum()),
        positive=int(is_positive.sum()),
        found=int(is_found.sum()),
        found_before=int(np.sum(cases.positive & ~is_open)),
        precision=found_among(is_reviewed),
        recall=found_among(is_positive),
        periods=[
            Period(
                start=calendar.start(number),
                entities=entities,
                positive=positive,
                reviewed=reviewed,
                found=found,
            )
            for number, entities, positive, reviewed, found in counts
        ],
    )


def _reviewed(cases: Alarms, period: Ints, top: int | None, *, again: bool) -> tuple[Mask, Mask]:
    """Per entity and period, whether it could be reviewed and whether it was."""
    # Ties go by lot, since the order of a file or of its IDs may give the labels away.
    lot = np.random.default_rng(0).random(len(period))
    order = np.lexsort([lot, -cases.risk, period])
    is_open = np.zeros(len(period), bool)
    is_reviewed = np.zeros(len(period), bool)
    is_closed = np.zeros(cases.entities.max() + 1, bool)
    for ranked in np.split(order, np.flatnonzero(np.diff(period[order])) + 1):
        candidates = ranked[~is_closed[cases.entities[ranked]]]
        chosen = candidates[:top] if top else candidates[cases.flagged[candidates]]
        is_open[candidates] = True
        is_reviewed[chosen] = True
        if not again:
            is_closed[cases.entities[chosen]] = cases.positive[chosen]
    return is_open, is_reviewed
