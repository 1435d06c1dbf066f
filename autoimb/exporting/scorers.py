"""Converters for the classifiers that every format can hold: those that add up an effect per feature.

A converter gets all of a model's classifiers of its class at once, and gives a column of scores for each.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from autoimb.arrays import Floats
from autoimb.exporting.encoding import Encoded, Scaling
from autoimb.exporting.engine import Curve, Engine, Matrix
from autoimb.scorers.fitted import Additive, Committee, Linear, Points

Effects = tuple[list[tuple[Matrix, Curve]], dict[Any, Floats]]
"""Of one classifier: a curve for each number, and by column of places the sum of all that it settles."""


@dataclass(frozen=True)
class Job:
    scorer: Any
    encoded: Encoded


def scores(engine: Engine, jobs: Sequence[Job]) -> Matrix:
    by_class = defaultdict(list)
    for place, job in enumerate(jobs):
        by_class[type(job.scorer)].append(place)
    found = [engine.scorers[kind](engine, [jobs[i] for i in places]) for kind, places in by_class.items()]
    order = np.concatenate(list(by_class.values()))
    return engine.stack(found).take(order.argsort())


def _committees(engine: Engine, jobs: Sequence[Job]) -> Matrix:
    members = [Job(member, job.encoded) for job in jobs for member in job.scorer.members]
    sizes = [len(job.scorer.members) for job in jobs]
    return scores(engine, members).sums(sizes) / sizes


def _linear(engine: Engine, jobs: Sequence[Job]) -> Matrix:
    def without_curves(linear: Linear) -> Additive:
        none = np.empty(0, int)
        return Additive(
            columns=none, knots=[], heights=[], coefficients=linear.coefficients, bias=linear.bias
        )

    return _additive(engine, [Job(without_curves(job.scorer), job.encoded) for job in jobs])


def _additive(engine: Engine, jobs: Sequence[Job]) -> Matrix:
    """The encoder is folded into the effects, so a code with a million values is still one look-up."""
    effects = [_effects(job.scorer, job.encoded) for job in jobs]
    return _totals(engine, effects) + [job.scorer.bias for job in jobs]


def _totals(engine: Engine, effects: Sequence[Effects]) -> Matrix:
    curves = [pair for own, _ in effects for pair in own]
    tables = [pair for _, own in effects for pair in own.items()]
    curved = engine.curves(engine.stack(column for column, _ in curves), [curve for _, curve in curves])
    places = Matrix(engine, tuple(column for column, _ in tables))
    terms = engine.stack([curved, engine.look_up(places, [table for _, table in tables])])

    one_job = np.eye(len(effects))
    of_curves = np.repeat(one_job, [len(own) for own, _ in effects], axis=0)
    of_tables = np.repeat(one_job, [len(own) for _, own in effects], axis=0)
    return terms @ np.vstack([of_curves, of_tables])


@dataclass(frozen=True, kw_only=True)
class _Effect:
    """What one number adds to the score."""

    scaling: Scaling
    slope: float
    of_gap: float
    knots: Floats
    heights: Floats

    def __call__(self, values: Floats) -> Floats:
        scaled = self.scaling(values)
        curved = np.interp(scaled, self.knots, self.heights) if len(self.knots) else 0
        return np.asarray(scaled * self.slope + curved + np.isnan(values) * self.of_gap)

    def curve(self) -> Curve:
        knots = self.scaling.bends(self.knots)
        curve = Curve.through(knots, self(knots), gap=self(np.array([np.nan]))[0])
        # The outer knots lie a million deviations away, and a line drawn from there would lose digits.
        anchors = np.clip(self.scaling.fill, np.r_[-np.inf, knots], np.r_[knots, np.inf])
        return replace(curve, anchors=anchors, heights=self(anchors))


def _effects(model: Additive, encoded: Encoded) -> Effects:
    sizes = [len(encoded.numbers), len(encoded.indicated), *(len(kept) for _, kept in encoded.categories)]
    slopes, of_gaps, *of_levels, _ = np.split(model.coefficients.astype(float), np.cumsum(sizes))
    of_gap = dict(zip(encoded.indicated.tolist(), of_gaps, strict=True))
    bent = dict(zip(model.columns.tolist(), zip(model.knots, model.heights, strict=True), strict=True))

    curves = []
    tables: dict[Any, Any] = defaultdict(float)
    for place, (feature, scaling) in enumerate(zip(encoded.numbers, encoded.scalings, strict=True)):
        knots, heights = bent.get(place, (np.empty(0), np.empty(0)))
        effect = _Effect(
            scaling=scaling, slope=slopes[place], of_gap=of_gap.get(place, 0.0), knots=knots, heights=heights
        )
        if feature.table is None:
            curves.append((feature.column, effect.curve()))
        else:
            tables[feature.column.columns[0]] += effect(feature.table)
    for (feature, kept), weights in zip(encoded.categories, of_levels, strict=True):
        # A level without a column is at -1, where the 0 is.
        places = pd.Index(kept).get_indexer(feature.table.astype(int))
        tables[feature.column.columns[0]] += np.append(weights, 0)[places]
    return curves, tables


def _points(engine: Engine, jobs: Sequence[Job]) -> Matrix:
    totals = _totals(engine, [_bins(job.scorer, job.encoded) for job in jobs])
    return totals * [job.scorer.step for job in jobs] + [job.scorer.bias for job in jobs]


def _bins(card: Points, encoded: Encoded) -> Effects:
    """A frame has the numbers, held to their limits, and then the categories."""
    curves = []
    tables: dict[Any, Any] = defaultdict(float)
    for column, cuts, points in zip(card.columns.tolist(), card.cuts, card.points, strict=True):
        if column >= len(encoded.numbers):
            feature, kept = encoded.categories[column - len(encoded.numbers)]
            tables[feature.column.columns[0]] += points[pd.Index(kept).get_indexer(feature.table)]
            continue
        feature = encoded.numbers[column]
        scaling = encoded.scalings[column]
        # Without a table, the upper end of each bin stands for it.
        values = np.r_[cuts, np.inf] if feature.table is None else feature.table
        heights = points[cuts.searchsorted(values.clip(scaling.low, scaling.high))].astype(float)
        if feature.table is None:
            curves.append((feature.column, Curve.of_steps(cuts, heights, gap=float(points[-1]))))
        else:
            tables[feature.column.columns[0]] += heights
    return curves, tables


SCORERS: dict[type, Callable[..., Matrix]] = {
    Linear: _linear,
    Additive: _additive,
    Committee: _committees,
    Points: _points,
}
