"""Whether two entities are one kind of thing in two roles, as the payer and the payee of a transfer are."""

import numpy as np
import pandas as pd

from autoimb.history.reading import id_text
from autoimb.read.spelling import UNKNOWN
from autoimb.read.table import Table, distinct
from autoimb.relations.history.policy import HistoryPolicy
from autoimb.schema.gaps import blanked


def share_ids(first: Table, second: Table, policy: HistoryPolicy) -> bool:
    """Each table has one column."""
    ones = _shares(first)
    others = _shares(second)
    overlap = _overlap(ones, others)
    # Cards and terminals that are both numbered from 1 overlap too, but no less once one is counted on by 1.
    counted_on = others.rename(lambda text: str(int(text) + 1) if _is_serial(text) else f"after {text}")
    by_chance = _overlap(ones, counted_on)
    return overlap > policy.min_role_overlap and 1 - overlap < policy.max_role_mismatch * (1 - by_chance)


def _shares(column: Table) -> pd.Series:
    """By ID, its share of the rows."""
    texts, rows = distinct(blanked(column).columns[0])
    counts = pd.Series(np.bincount(rows, minlength=len(texts)), list(map(id_text, texts.to_pylist())))
    return counts.groupby(level=0).sum().drop(list(UNKNOWN), errors="ignore") / len(rows)


def _overlap(ones: pd.Series, others: pd.Series) -> float:
    """Bhattacharyya's coefficient: 1 for the same shares, and 0 without a common ID."""
    return float(np.sqrt(ones * others).sum())


def _is_serial(text: str) -> bool:
    return text.isdecimal() and len(text) < 20
