"""Made-up tables for timing. Only the least weight in a very large table's blend was set with one in view."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

SHAPES = {
    "small": (500, 8, 2),
    "usual": (5_000, 15, 2),
    "10 × rows": (50_000, 15, 2),
    "10 × columns": (5_000, 150, 2),
    "10 × classes": (5_000, 15, 20),
}


def draw(rows, columns, classes=2, *, mixed=False, shops=300, seed=0):
    """Skewed and bell-shaped numbers with a curve and an interaction. The rare rows are 5%, or 30% in all.

    In a `mixed` table, a fifth of the columns are small categories, one is a shop and one is a remark.
    """
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    shop = rng.integers(shops, size=rows)
    tone = rng.integers(2, size=rows)
    risk = X[:, 0] + np.abs(X[:, 1]) + 0.8 * X[:, 2] * X[:, 3] + 0.5 * X[:, 4] + rng.logistic(0, 0.5, rows)
    risk += mixed * (0.7 * np.sin(shop * 12.9) + tone)
    rare = risk > np.quantile(risk, 0.95 if classes == 2 else 0.7)
    label = rare * (1 + (X[:, 2] * 5 + 50).astype(int) % (classes - 1))
    X[:, ::3] = np.exp(X[:, ::3])
    table = pd.DataFrame(X.round(4)).add_prefix("x")
    if mixed:
        for name in table.columns[5 : 5 + columns // 5]:
            table[name] = np.array(["north", "south", "east", "west"])[rng.integers(4, size=rows)]
        syllables = np.array([a + b for a in "bdfgklmnprst" for b in "aeiou"], object)
        words = (syllables[:, None] + syllables).ravel()
        drawn = words[(len(words) ** rng.random((rows, 8))).astype(int)]
        drawn[:, 3] = np.array(["fine", "late"], object)[tone]
        table = table.iloc[:, :-2].assign(shop=[f"S{n}" for n in shop], remark=list(map(" ".join, drawn)))
    return table.assign(label=label)


def save(table, file):
    with file.open("wb") as out:
        out.write(",".join(table.columns).encode() + b"\n")
        csv.write_csv(pa.table(table), out, csv.WriteOptions(include_header=False, quoting_style="none"))
    return file
