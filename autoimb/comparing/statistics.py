"""Whether methods differ across tables, as Demšar (2006) recommends to test it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from autoimb.arrays import Floats

LEVEL = 0.05


def against(by_table: pd.DataFrame, baseline: str, others: Sequence[str]) -> pd.DataFrame:
    """`by_table` has a column per method. Tables on which either side failed take no part."""
    rows = []
    for method in others:
        gains = (by_table[method] - by_table[baseline]).dropna().round(12)
        counts = {
            "wins": int((gains > 0).sum()),
            "ties": int((gains == 0).sum()),
            "losses": int((gains < 0).sum()),
        }
        p = stats.wilcoxon(gains[gains != 0]).pvalue if gains.any() else 1.0
        rows.append({"baseline": baseline, "method": method, **counts, "mean_gain": gains.mean(), "p": p})
    found = pd.DataFrame(rows)
    return found.assign(p_holm=holm(found["p"].to_numpy()))


def holm(p: Floats) -> Floats:
    """Holm's step-down adjustment for testing several methods at once."""
    order = np.argsort(p)
    tests_left = np.arange(len(p), 0, -1)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * tests_left).clip(max=1)
    return adjusted


def critical_difference(methods: int, tables: int) -> float:
    """Nemenyi's: mean ranks that are further apart differ at the `LEVEL`."""
    quantile = stats.studentized_range.ppf(1 - LEVEL, methods, np.inf) / np.sqrt(2)
    return float(quantile * np.sqrt(methods * (methods + 1) / (6 * tables)))
