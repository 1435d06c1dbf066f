"""How early each entity's first alarm came.

Any model that flags enough rows has an alarm somewhere in a long life. So an entity is caught only by an
alarm on a positive row, and an alarm is early only if none of the rows from it to the first positive one went
unflagged.
"""

import numpy as np

from autoimb.arrays import Floats, Mask
from autoimb.evaluating.entities import Alarms
from autoimb.runs.evaluation import FirstAlarms, Quartiles


def first_alarms(rows: Alarms) -> FirstAlarms:
    # Simultaneous rows have no order, so they count as one.
    moments = rows.merged(rows.times)
    times = moments.times
    flagged = moments.flagged
    positive = moments.positive
    starts = np.flatnonzero(np.diff(moments.entities, prepend=-1))
    entity = np.searchsorted(moments.entities[starts], moments.entities)

    def first(chosen: Mask) -> Floats:
        """Per entity. Infinite if it has none."""
        return np.asarray(np.minimum.reduceat(np.where(chosen, times, np.inf), starts))

    def last(chosen: Mask) -> Floats:
        return np.asarray(np.maximum.reduceat(np.where(chosen, times, -np.inf), starts))

    first_positive = first(positive)
    first_alarm = first(flagged)
    first_hit = first(flagged & positive)
    is_positive = np.isfinite(first_positive)
    is_alarmed = np.isfinite(first_alarm)
    is_caught = np.isfinite(first_hit)
    is_in_time = is_caught & (first_hit == first_positive)

    last_quiet = last(~flagged & (times <= first_positive[entity]))
    unbroken_since = first(times > last_quiet[entity])
    alarm = np.where(is_in_time, unbroken_since, first_hit)
    return FirstAlarms(
        positive=int(is_positive.sum()),
        alarmed=int(np.sum(is_positive & is_alarmed)),
        caught=int(is_caught.sum()),
        in_time=int(is_in_time.sum()),
        early=int(np.sum(is_caught & (alarm < first_positive))),
        lapsed=int(np.sum(is_positive & (first_alarm < last_quiet))),
        positive_from_start=int(np.sum(first_positive == times[starts])),
        lead=_quartiles(first_positive[is_caught] - alarm[is_caught]),
        lead_to_last=_quartiles(last(positive)[is_caught] - alarm[is_caught]),
        negative=int(np.sum(~is_positive)),
        false_alarms=int(np.sum(~is_positive & is_alarmed)),
    )


def _quartiles(lengths: Floats) -> Quartiles | None:
    if not len(lengths):
        return None
    lower, median, upper = np.percentile(lengths, [25, 50, 75]).tolist()
    return Quartiles(lower=lower, median=median, upper=upper)
