"""Ratios of columns that nearly agree. A tree needs many splits to see that one has outrun the other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, stratified_subsample
from autoimb.plugin.blocks import Block, Output, Training
from autoimb.schema.rows import Rows


@dataclass(frozen=True)
class Ratios(Block):
    """The ratios of similar columns that tell more about the label than either column does."""

    name = "ratios"
    min_values: int = 32
    """The different values that a column needs to count as continuous."""
    min_correlation: float = 0.7
    """Of a pair's ranks."""
    min_gain: float = 2.0
    """How much stronger than the better of its columns a ratio must be, in the root of chi-squared."""
    max_pairs: int = 20
    sampled_rows: int = 2000
    """Per class. Like the next two, it is there to bound the time."""
    tried_columns: int = 100
    tried_pairs: int = 200

    pairs: Sequence[Sequence[str]] = ()

    def fit(self, rows: Rows, training: Training) -> Self:
        sample, _ = stratified_subsample(training.rare.astype(int), np.ones(len(rows)), self.sampled_rows)
        rare = training.rare[sample]
        columns = self._continuous(rows.names.numbers, rows.numbers[sample], training)
        pairs = self._similar_pairs(columns)
        alone = {name: _strength(columns[name], rare) for name in set().union(*pairs)}
        gains = {
            (a, b): _strength(ratio(columns[a], columns[b]), rare) - max(alone[a], alone[b]) for a, b in pairs
        }
        best = sorted(gains, key=lambda pair: -gains[pair])[: self.max_pairs]
        return replace(self, pairs=[pair for pair in best if gains[pair] > self.min_gain])

    def outputs(self) -> list[Output]:
        return [
            Output(f"{a} against {b}", [a, b], rises_with=[a], falls_with=[b], spelling=None, use="ratios")
            for a, b in self.pairs
        ]

    def transform(self, rows: Rows) -> Floats:
        return np.column_stack([ratio(rows.column(a), rows.column(b)) for a, b in self.pairs])

    def _continuous(self, names: list[str], numbers: Floats, training: Training) -> dict[str, Floats]:
        different = 1 + np.sum(np.diff(np.sort(numbers, axis=0), axis=0) > 0, axis=0)
        places = [i for i in np.flatnonzero(different >= self.min_values) if names[i] not in training.clocks]
        return {names[i]: numbers[:, i] for i in places[: self.tried_columns]}

    def _similar_pairs(self, columns: dict[str, Floats]) -> list[tuple[str, str]]:
        """The most similar come first."""
        if len(columns) < 2:
            return []
        names = list(columns)
        ranks = pd.DataFrame(columns).rank(pct=True).fillna(0.5).to_numpy()
        correlation = np.triu(np.corrcoef(ranks.T), 1)
        strongest = np.argsort(-correlation, axis=None)[: self.tried_pairs]
        pairs = zip(*np.unravel_index(strongest, correlation.shape), strict=True)
        return [(names[a], names[b]) for a, b in pairs if correlation[a, b] > self.min_correlation]


def ratio(a: Floats, b: Floats) -> Floats:
    """(a − b) / (|a| + |b|), from -1 to 1. For positive numbers it rises with a / b."""
    # Halved, so that the largest numbers do not overflow.
    size = np.abs(a) / 2 + np.abs(b) / 2
    return np.asarray((a / 2 - b / 2) / np.where(size == 0, 1, size))


def _strength(values: Floats, y: Floats) -> float:
    """The root of chi-squared between the label and the values' deciles."""
    cuts = np.sort(values)[len(y) * np.arange(1, 10) // 10]
    # A value that equals a cut gets a bin to itself.
    bins = cuts.searchsorted(values) + cuts.searchsorted(values, "right")
    excess = np.bincount(bins, y - y.mean())
    sizes = np.maximum(np.bincount(bins), 1)
    return float(np.sqrt(np.sum(excess**2 / sizes) / y.var()))
