"""The rows that another tool's oversampling added to a table.

Real rows also repeat, or line up, where the columns allow few rows or are tied to each other. But they do so
in every class, so a class is always judged against another.
"""

from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, Mask, equal_rows
from autoimb.nearest import neighbors
from autoimb.read.table import FEW
from autoimb.relations.copies.cells import neighbours_by_cell, one_cell, spread_out
from autoimb.relations.copies.segments import MOST_COLUMNS, Grid
from autoimb.schema.rows import Rows

_OVERSHOOT = 1.25
"""An oversampled class is at most so many times as large as the largest other. ADASYN passes 1."""
_LEAST_SHARE = 0.15
"""Of a class's rows that are on segments, or of its distinct rows that have copies."""
_LEAST_ROWS = 6
_CONTRAST = 5
"""How many times as common that must be as in the other class."""
_CHANCES = np.geomspace(0.03, 3e-10, 17)
"""A row is on a segment if it would be so close to it by chance less often than one of these."""
_MARGIN = 0.1
"""A near copy of a real row is at the end of any segment from it, so the ends are no sign of oversampling."""
_PROBES = 80
_PROBED_ROWS = 8_000
_CELL_ROWS = 3_000
_NEIGHBOURS = 20
_FAR_NEIGHBOURS = 48
_MOST_ROUNDS = 12
_HUGE = 1e30


def made_up(rows: Rows, y: Ints) -> Mask:
    """Rows between two others of their class, and all but the first of each row that was copied."""
    found = np.zeros(len(y), bool)
    counts = np.bincount(y)
    for c in np.flatnonzero(counts >= 2 * _LEAST_ROWS):
        others = [other for other in np.argsort(-counts, kind="stable") if other != c and counts[other]]
        if not others or counts[c] > _OVERSHOOT * counts[others[0]]:
            continue
        own = y == c
        # Of classes that were made equally large, any may be the one that was left alone.
        controls = [y == other for other in others if _OVERSHOOT * counts[other] >= counts[others[0]]]
        if (interpolated := _interpolated(rows.numbers, own, controls)) is not None:
            found[own] = interpolated | _repeats(rows[own].equal_rows())
        elif (copied := _copied(rows, own, controls)) is not None:
            found[own] = copied
    return found


def _repeats(sets: Ints) -> Mask:
    return np.asarray(pd.Series(sets).duplicated())


def _copied(rows: Rows, own: Mask, controls: list[Mask]) -> Mask | None:
    # Copies are equal in any few columns, which is much quicker to rule out.
    members = np.flatnonzero(own)
    key = sum(np.nan_to_num(column[members]) * np.sin(i) for i, column in enumerate(rows.columns[:6], 1))
    if rows.columns and len(pd.unique(key)) > 0.9 * len(members):
        return None
    sets = rows[members].equal_rows()
    sizes = np.bincount(sets)
    # One row that occurs very often is a common case. Oversampling spreads its copies over the class.
    repeated = np.mean(sizes > 1)
    if repeated < 2 * _LEAST_SHARE or np.sum(sizes > 1) < _LEAST_ROWS:
        return None
    surplus = _repeats(sets)
    if not _roomy(rows[spread_out(members[~surplus], 5000)]):
        return None
    for control in controls:
        usual = np.bincount(rows[control].equal_rows())
        if len(usual) > len(sizes) and _CONTRAST * np.mean(usual > 1) < repeated:
            return surplus
    return None


def _roomy(distinct: Rows) -> bool:
    """Whether the values of these rows could be combined into so many that few would meet by chance."""
    if any(len(set(texts)) > len(texts) / 2 for texts in distinct.texts.T):
        return True
    values = [np.unique(column) for column in distinct.columns]
    if any(len(column) > 0.9 * len(distinct) and np.any(column % 1 > 0) for column in values):
        return True
    return prod(map(len, values)) > 100 * len(distinct)


@dataclass(frozen=True)
class _Probe:
    """Some rows of a class, and their neighbours in it."""

    X: Floats
    rows: Ints
    near: list[Ints]
    """In each of the units that the other tool may have used."""

    def shares(self, columns: Ints, *, nudged: bool = False) -> Floats:
        """For each of the `_CHANCES`, the share of the rows that are on a segment."""
        grid = Grid.of(self.X[:, columns], _MARGIN)
        found = [grid.segments(self.rows, near, nudged=nudged)[0] for near in self.near]
        return np.asarray(np.mean(np.min(found, axis=0) < _CHANCES[:, None], axis=1))

    def parallel(self, columns: Ints, limit: float) -> bool:
        """Whether many segments have one direction, as in a log whose clock and age advance together."""
        X = self.X[:, columns]
        chance, directions = Grid.of(X, _MARGIN).segments(self.rows, self.near[-1])
        directions = directions[chance < limit] / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        alike = np.abs(directions @ directions.T) > 1 - 1e-6
        return bool(alike.sum(axis=1).max(initial=0) > max(2, len(directions) / 2))


def _interpolated(numbers: Floats, own: Mask, controls: list[Mask]) -> Mask | None:
    sample = np.clip(numbers[spread_out(np.flatnonzero(own), 500)], -_HUGE, _HUGE)
    usable = np.flatnonzero(np.ptp(sample, axis=0) > 0)  # This also leaves out the columns with gaps.
    if len(usable) < 2:
        return None
    usable = np.sort(usable[np.argsort(-sample[:, usable].std(axis=0), kind="stable")[:MOST_COLUMNS]])
    sample = sample[:, usable]
    units = [np.ones(len(usable)), sample.std(axis=0)]
    probe = _probe(numbers, own, usable, units)
    least = max(_LEAST_ROWS / len(probe.rows), _LEAST_SHARE)
    usual: list[_Probe] = []
    best = None
    most = 0.0
    for columns in _interpolated_columns(sample):
        if 2 * len(equal_rows(probe.X[:, columns])[0]) < len(probe.X):
            continue  # A few rows that line up by chance would count many times over.
        shares = probe.shares(columns)
        if shares.max() < least:
            continue
        usual = usual or [_probe(numbers, control, usable, units) for control in controls]
        # A class with fewer distinct rows would have fewer on segments by chance too.
        fair = [other.shares(columns) for other in usual if 2 * len(other.X) >= len(probe.X)]
        if not fair:
            return None
        chance = np.maximum(np.min(fair, axis=0), probe.shares(columns, nudged=True))
        gains = np.where(shares >= np.maximum(least, _CONTRAST * chance), shares - 2 * chance, 0)
        # The middle one of the best limits leaves room on both sides for the rows that were not probed.
        tied = _CHANCES[gains == gains.max()]
        limit = tied[len(tied) // 2]
        if gains.max() > most and not probe.parallel(columns, limit):
            best = columns, limit
            most = gains.max()
    if best is None:
        return None
    found = _peeled(_finite(numbers[np.ix_(own, usable)]), units, *best)
    # A class that lies along a line or two is not made of segments between many real rows.
    return found if np.sum(~found) >= _LEAST_ROWS else None


def _finite(X: Floats) -> Floats:
    """So that distances do not overflow."""
    return np.asarray(np.clip(np.nan_to_num(X), -_HUGE, _HUGE))


def _interpolated_columns(sample: Floats) -> list[Ints]:
    """The sets of columns to try. SMOTENC does not interpolate categories, which may look like numbers."""
    everything = np.ones(sample.shape[1], bool)
    many_valued = np.array([len(np.unique(column)) > FEW for column in sample.T])
    fractional = np.any(sample % 1 > 0, axis=0)
    sets = dict.fromkeys(tuple(np.flatnonzero(chosen)) for chosen in (everything, many_valued, fractional))
    return [np.array(columns) for columns in sets if len(columns) >= 2]


def _probe(numbers: Floats, own: Mask, usable: Ints, units: list[Floats]) -> _Probe:
    members: Ints = np.flatnonzero(own)
    if len(members) > _PROBED_ROWS:
        cell = one_cell(numbers, own, _PROBED_ROWS)
        members = spread_out(cell[own[cell]], _PROBED_ROWS)
    X = _finite(numbers[np.ix_(members, usable)])
    X = X[equal_rows(X)[0]]
    rows = spread_out(np.arange(len(X)), _PROBES)
    return _Probe(X, rows, [neighbors(X / unit, _NEIGHBOURS, of=rows)[1] for unit in units])


def _peeled(X: Floats, units: list[Floats], columns: Ints, limit: float) -> Mask:
    """Rows on segments crowd each other's neighbourhoods, so those that are found make way for the rest.

    The ends of a segment are never taken away, so what is left of it can still be found.
    """
    left, sets = equal_rows(X)
    grid = Grid.of(X[:, columns])
    rng = np.random.default_rng(0)
    k = _NEIGHBOURS
    for _ in range(_MOST_ROUNDS):
        before = len(left)
        for unit in units:
            chance = np.ones(len(left))
            for cell, _, near in neighbours_by_cell(X[left] / unit, k, _CELL_ROWS, rng):
                chance[cell] = grid.segments(left[cell], left[near])[0]
            left = left[chance >= limit]
        if len(left) > 0.99 * before and k == _FAR_NEIGHBOURS:
            break
        if len(left) > 0.8 * before:
            k = _FAR_NEIGHBOURS
    return ~np.isin(sets, sets[left])
