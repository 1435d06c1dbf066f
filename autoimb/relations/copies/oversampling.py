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

_CHANCES = np.geomspace(0.03, 3e-10, 17)
"""A row is on a segment if it would be so close to it by chance less often than one of these."""
_CELL_ROWS = 3_000
_HUGE = 1e30


@dataclass(frozen=True, kw_only=True)
class OversamplingPolicy:
    max_overshoot: float = 1.25
    """An oversampled class is at most so many times as large as the largest other. ADASYN passes 1."""
    min_share: float = 0.15
    """Of a class's rows that are on segments. Twice this share of its distinct rows must have copies."""
    min_rows: int = 6
    min_contrast: float = 5.0
    """How many times as common either must be as in the other class."""
    end_margin: float = 0.1
    """A near copy of a real row is at the end of any segment from it, so this share of an end is no sign."""
    probed_rows: int = 80
    sampled_rows: int = 8_000
    """Of a class, among which the probed rows look for their neighbours."""
    neighbours: int = 20
    far_neighbours: int = 48
    """Taken instead once the nearer ones turn up few more rows."""
    max_rounds: int = 12


def made_up(rows: Rows, y: Ints, policy: OversamplingPolicy) -> Mask:
    """Rows between two others of their class, and all but the first of each row that was copied."""
    found = np.zeros(len(y), bool)
    counts = np.bincount(y)
    for c in np.flatnonzero(counts >= 2 * policy.min_rows):
        others = [other for other in np.argsort(-counts, kind="stable") if other != c and counts[other]]
        if not others or counts[c] > policy.max_overshoot * counts[others[0]]:
            continue
        own = y == c
        # Of classes that were made equally large, any may be the one that was left alone.
        largest = counts[others[0]]
        controls = [y == other for other in others if policy.max_overshoot * counts[other] >= largest]
        if (interpolated := _interpolated(rows.numbers, own, controls, policy)) is not None:
            found[own] = interpolated | _repeats(rows[own].equal_rows())
        elif (copied := _copied(rows, own, controls, policy)) is not None:
            found[own] = copied
    return found


def _repeats(sets: Ints) -> Mask:
    return np.asarray(pd.Series(sets).duplicated())


def _copied(rows: Rows, own: Mask, controls: list[Mask], policy: OversamplingPolicy) -> Mask | None:
    # Copies are equal in any few columns, which is much quicker to rule out.
    members = np.flatnonzero(own)
    key = sum(np.nan_to_num(column[members]) * np.sin(i) for i, column in enumerate(rows.columns[:6], 1))
    if rows.columns and len(pd.unique(key)) > 0.9 * len(members):
        return None
    sets = rows[members].equal_rows()
    sizes = np.bincount(sets)
    # One row that occurs very often is a common case. Oversampling spreads its copies over the class.
    repeated = np.mean(sizes > 1)
    if repeated < 2 * policy.min_share or np.sum(sizes > 1) < policy.min_rows:
        return None
    surplus = _repeats(sets)
    if not _roomy(rows[spread_out(members[~surplus], 5000)]):
        return None
    for control in controls:
        usual = np.bincount(rows[control].equal_rows())
        if len(usual) > len(sizes) and policy.min_contrast * np.mean(usual > 1) < repeated:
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
class _SegmentProbe:
    """Some rows of a class, and their neighbours in it."""

    X: Floats
    rows: Ints
    near: list[Ints]
    """In each of the units that the other tool may have used."""
    end_margin: float

    def shares(self, columns: Ints, *, nudged: bool = False) -> Floats:
        """For each of the `_CHANCES`, the share of the rows that are on a segment."""
        grid = Grid.of(self.X[:, columns], self.end_margin)
        found = [grid.segments(self.rows, near, nudged=nudged)[0] for near in self.near]
        return np.asarray(np.mean(np.min(found, axis=0) < _CHANCES[:, None], axis=1))

    def parallel(self, columns: Ints, limit: float) -> bool:
        """Whether many segments have one direction, as in a log whose clock and age advance together."""
        X = self.X[:, columns]
        chance, directions = Grid.of(X, self.end_margin).segments(self.rows, self.near[-1])
        directions = directions[chance < limit] / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        alike = np.abs(directions @ directions.T) > 1 - 1e-6
        return bool(alike.sum(axis=1).max(initial=0) > max(2, len(directions) / 2))


def _interpolated(
    numbers: Floats, own: Mask, controls: list[Mask], policy: OversamplingPolicy
) -> Mask | None:
    sample = np.clip(numbers[spread_out(np.flatnonzero(own), 500)], -_HUGE, _HUGE)
    usable = np.flatnonzero(np.ptp(sample, axis=0) > 0)  # This also leaves out the columns with gaps.
    if len(usable) < 2:
        return None
    usable = np.sort(usable[np.argsort(-sample[:, usable].std(axis=0), kind="stable")[:MOST_COLUMNS]])
    sample = sample[:, usable]
    units = [np.ones(len(usable)), sample.std(axis=0)]
    probe = _probe(numbers, own, usable, units, policy)
    least = max(policy.min_rows / len(probe.rows), policy.min_share)
    usual: list[_SegmentProbe] = []
    best = None
    most = 0.0
    for columns in _interpolated_columns(sample):
        if 2 * len(equal_rows(probe.X[:, columns])[0]) < len(probe.X):
            continue  # A few rows that line up by chance would count many times over.
        shares = probe.shares(columns)
        if shares.max() < least:
            continue
        usual = usual or [_probe(numbers, control, usable, units, policy) for control in controls]
        # A class with fewer distinct rows would have fewer on segments by chance too.
        fair = [other.shares(columns) for other in usual if 2 * len(other.X) >= len(probe.X)]
        if not fair:
            return None
        chance = np.maximum(np.min(fair, axis=0), probe.shares(columns, nudged=True))
        stands_out = shares >= np.maximum(least, policy.min_contrast * chance)
        gains = np.where(stands_out, shares - 2 * chance, 0)
        # The middle one of the best limits leaves room on both sides for the rows that were not probed.
        tied = _CHANCES[gains == gains.max()]
        limit = tied[len(tied) // 2]
        if gains.max() > most and not probe.parallel(columns, limit):
            best = columns, limit
            most = gains.max()
    if best is None:
        return None
    columns, limit = best
    found = _peeled(_finite(numbers[np.ix_(own, usable)]), units, columns, limit, policy)
    # A class that lies along a line or two is not made of segments between many real rows.
    return found if np.sum(~found) >= policy.min_rows else None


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


def _probe(
    numbers: Floats, own: Mask, usable: Ints, units: list[Floats], policy: OversamplingPolicy
) -> _SegmentProbe:
    members: Ints = np.flatnonzero(own)
    if len(members) > policy.sampled_rows:
        cell = one_cell(numbers, own, policy.sampled_rows)
        members = spread_out(cell[own[cell]], policy.sampled_rows)
    X = _finite(numbers[np.ix_(members, usable)])
    X = X[equal_rows(X)[0]]
    rows = spread_out(np.arange(len(X)), policy.probed_rows)
    near = [neighbors(X / unit, policy.neighbours, of=rows)[1] for unit in units]
    return _SegmentProbe(X=X, rows=rows, near=near, end_margin=policy.end_margin)


def _peeled(X: Floats, units: list[Floats], columns: Ints, limit: float, policy: OversamplingPolicy) -> Mask:
    """Rows on segments crowd each other's neighbourhoods, so those that are found make way for the rest.

    The ends of a segment are never taken away, so what is left of it can still be found.
    """
    left, sets = equal_rows(X)
    grid = Grid.of(X[:, columns])
    rng = np.random.default_rng(0)
    k = policy.neighbours
    for _ in range(policy.max_rounds):
        before = len(left)
        for unit in units:
            chance = np.ones(len(left))
            for cell, _, near in neighbours_by_cell(X[left] / unit, k, _CELL_ROWS, rng):
                chance[cell] = grid.segments(left[cell], left[near])[0]
            left = left[chance >= limit]
        if len(left) > 0.99 * before and k == policy.far_neighbours:
            break
        if len(left) > 0.8 * before:
            k = policy.far_neighbours
    return ~np.isin(sets, sets[left])
