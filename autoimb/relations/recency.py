"""Whether old rows mislead, because the rules have changed since."""

import numpy as np

from autoimb.features.ageing import leanings
from autoimb.folds.relation import MEMORY, Relation, moments
from autoimb.relations.probe import Probe
from autoimb.schema.dataset import Dataset

_SURE = 4.5
"""Standard errors between a column's effects in the two halves of the table."""
_ORIGIN = 0.7


def old_rows_mislead(dataset: Dataset, relation: Relation, seed: int) -> bool:
    """A column's effect must surely have changed, and a cheap model must gain from forgetting."""
    probe = Probe.of(dataset, relation, seed)
    time = np.asarray(probe.relation.time)
    columns = np.column_stack([np.empty((len(time), 0)), *probe.rows.columns])
    newer = time > moments(time, probe.y, 0.5)
    before, after = (leanings(columns[half], probe.y[half]) for half in (~newer, newer))
    if np.abs(after - before).max(initial=0) < _SURE * np.sqrt(2):
        return False
    start, origin = moments(time, probe.y, np.array([_ORIGIN - MEMORY, _ORIGIN]))
    known = time <= origin - relation.delay
    recent = known & (time > start - relation.delay)
    later = time > origin
    if not probe.has_enough(recent, later):
        return False
    forgetting, remembering = (probe.scores(np.flatnonzero(rows), later) for rows in (recent, known))
    return probe.area(forgetting, later) > probe.area(remembering, later)
