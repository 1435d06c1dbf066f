"""The parts of a date that people live by."""

import numpy as np

from autoimb.arrays import Floats

PARTS = ("month", "day of month", "weekday", "time of day")
CYCLES = (364, 31, 7, 1)
"""The days after which each part comes round."""


def date_parts(dates: Floats) -> Floats:
    """The PARTS of the first date column, then of the second, and so on. The time of day is in hours."""
    known = np.isfinite(dates)
    # Whole seconds, since a count of days is too coarse to hit a full hour exactly.
    days, seconds = np.divmod(np.rint(np.where(known, dates, 0) * 86400).astype(np.int64), 86400)
    months = days.astype("M8[D]").astype("M8[M]")
    day = days - months.astype("M8[D]").astype(np.int64) + 1
    parts = np.stack([months.astype(np.int64) % 12 + 1, day, (days + 3) % 7, seconds / 3600], axis=2)
    return np.where(known[..., None], parts, np.nan).reshape(len(dates), len(PARTS) * dates.shape[1])
