"""How common each value of a code is, and how much the label leans within it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from autoimb.arrays import Floats, Ints, weakly_cached
from autoimb.blocks.dates import date_parts
from autoimb.features.keys import keys_of
from autoimb.folds.inner import InnerFolds
from autoimb.plugin.blocks import Training
from autoimb.schema.rows import Rows

Variable = Sequence[str]
"""A column's name, or that of a date and one of its parts."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Code:
    variables: Sequence[Variable]
    """One, or a pair whose combinations are the values."""
    keys: Ints
    """The training rows' values, as hashes."""
    encodings: Floats
    """Per value and score: its log-odds less the table's."""
    counts: Ints | None
    """Per value, its training rows, if that is a feature."""
    one_hot: bool
    """Whether a sparse matrix gets a column per value from this code."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(variable[0] for variable in self.variables))

    @property
    def name(self) -> str:
        return " with ".join(" of ".join(reversed(variable)) for variable in self.variables)

    def levels(self, rows: Rows) -> Ints:
        """Each row's place among the keys, or -1."""
        keys = keys_of([values_of(variable, rows) for variable in self.variables])
        return np.asarray(_index(self).get_indexer(keys))


def values_of(variable: Variable, rows: Rows) -> Floats | Ints:
    """A time of day counts by the hour."""
    values = rows.column(variable[0])
    return np.floor(date_parts(values)[variable[1]]) if len(variable) > 1 else values


def target_encodings(
    levels: Ints, training: Training, inner: InnerFolds, prior_rows: float
) -> tuple[Floats, Floats]:
    """The encodings by level, and the cross-fitted ones by training row."""
    n_levels = levels.max() + 1
    n_blocks = inner.sees.shape[1]
    cell = levels * n_blocks + inner.block
    weights = [training.weight, *(training.targets.T * training.weight)]
    sums = [np.bincount(cell, weight, n_levels * n_blocks) for weight in weights]
    by_block = np.stack(sums, axis=1, dtype=float).reshape(n_levels, n_blocks, -1)

    of_all = by_block.sum(axis=1)
    by_level = _log_odds_ratios(of_all, of_all.sum(axis=0), prior_rows)
    by_view = inner.sees.astype(float) @ by_block
    by_row = _log_odds_ratios(by_view[levels, inner.view], by_view.sum(axis=0)[inner.view], prior_rows)
    return by_level.astype(np.float32), by_row


def _log_odds_ratios(own: Floats, table: Floats, prior_rows: float) -> Floats:
    """The last axis of both has the rows, and then their hits for each score."""
    usual = (table[..., 1:] + 0.5) / (table[..., :1] + 1)
    rate = (own[..., 1:] + prior_rows * usual) / (own[..., :1] + prior_rows)
    # Rounded, so that a value without rows gets exactly 0, which scaling cannot blow up.
    return np.round(logit(rate) - logit(usual), 9)


@weakly_cached
def _index(code: Code) -> pd.Index:
    index = pd.Index(code.keys)
    # The first search builds its hash table, which two threads must not do at once.
    index.get_indexer(code.keys[:1])
    return index
