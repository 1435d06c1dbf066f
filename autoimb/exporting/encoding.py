"""The export's side of `Features` and `Encoder`."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.exporting.blocks import BLOCKS, Feature
from autoimb.exporting.engine import Curve, Engine, Matrix
from autoimb.exporting.inputs import Inputs
from autoimb.exporting.support import blocks_in_use
from autoimb.features.encoder import SCALED_LIMIT, SQUARABLE, Encoder, level_kinds, numeric_kinds
from autoimb.fitting.fold_model import FoldModel


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """How one number is held to its limits, filled and scaled."""

    low: float
    high: float
    fill: float
    knots: Floats | None
    """Under quantile scaling: rising values, and their normal scores."""
    center: float
    spread: float

    def __call__(self, values: Floats) -> Floats:
        filled = np.where(np.isnan(values), self.fill, values.clip(self.low, self.high))
        warped = filled if self.knots is None else np.interp(filled, *self.knots)
        return np.clip((warped - self.center) / self.spread, -SCALED_LIMIT, SCALED_LIMIT)

    def bends(self, scaled: Floats) -> Floats:
        """The values at which the scaling bends, and those that it turns into `scaled`."""
        warped = np.r_[scaled, -SCALED_LIMIT, SCALED_LIMIT] * self.spread + self.center
        values = warped if self.knots is None else np.r_[self.knots[0], np.interp(warped, *self.knots[::-1])]
        return np.unique(values.clip(self.low, self.high))


@dataclass(frozen=True, eq=False, kw_only=True)
class Encoded:
    """What an encoder's matrix is made of. A linear model needs only that, and not the matrix itself."""

    engine: Engine
    numbers: list[Feature]
    scalings: list[Scaling]
    indicated: Ints
    categories: list[tuple[Feature, Ints]]
    """Each with the levels that get a column."""

    @classmethod
    def of(cls, member: FoldModel, inputs: Inputs) -> Self:
        encoder = member.encoder
        if not encoder.width:
            return cls._constant(inputs)
        by_kind = defaultdict(list)
        for block in blocks_in_use(member):
            for output, feature in zip(block.outputs(), BLOCKS[type(block)](block, inputs), strict=True):
                by_kind[output.kind].append(feature)
        numbers = [feature for kind in numeric_kinds(encoder.matrix) for feature in by_kind[kind]]
        levels = [feature for kind in level_kinds(encoder.matrix) for feature in by_kind[kind]]

        limits = np.tile([-SQUARABLE, SQUARABLE], (len(numbers), 1))
        if member.features.limits is not None:
            limits[: len(by_kind["number"])] = member.features.limits.T.clip(-SQUARABLE, SQUARABLE)
        # A date that was empty throughout a fold has no limits, and is a gap to that fold ever after.
        for place in np.flatnonzero(np.isnan(limits).any(axis=1)):
            numbers[place] = Feature(numbers[place].column * np.nan)
            limits[place] = 0
        return cls(
            engine=inputs.engine,
            numbers=[numbers[place] for place in encoder.columns],
            scalings=_scalings(encoder, limits[encoder.columns]),
            indicated=encoder.indicated,
            categories=list(zip(levels, encoder.categories, strict=True)),
        )

    @classmethod
    def _constant(cls, inputs: Inputs) -> Self:
        """What a classifier gets where all columns have been left out."""
        return cls(
            engine=inputs.engine,
            numbers=[Feature(inputs.zeros())],
            scalings=[Scaling(low=0, high=0, fill=0, knots=None, center=0, spread=1)],
            indicated=np.empty(0, int),
            categories=[],
        )

    @cached_property
    def dense(self) -> Matrix:
        """It rounds as `Encoder.transform` does, so that a row at a tree's threshold goes the same way."""
        numbers = self._looked_up(self.numbers)
        is_gap = numbers.apply("IsNaN")
        indicators = is_gap.take(self.indicated).choose(1, 0)
        flags = [
            Feature(feature.column, feature.table == level)
            for feature, kept in self.categories
            for level in kept
        ]
        return self.engine.stack([self._scaled(numbers, is_gap), indicators, self._looked_up(flags)])

    def _scaled(self, numbers: Matrix, is_gap: Matrix) -> Matrix:
        def each(field: str) -> Floats:
            return np.array([getattr(scaling, field) for scaling in self.scalings])

        values = is_gap.choose(each("fill"), numbers.apply("Max", each("low")).apply("Min", each("high")))
        warps = [
            Curve.through(own.knots[0], own.knots[1], np.nan)
            for own in self.scalings
            if own.knots is not None
        ]
        if warps:
            values = self.engine.curves(values, warps)
        return ((values - each("center")) / each("spread")).apply("Clip", -SCALED_LIMIT, SCALED_LIMIT)

    def _looked_up(self, features: list[Feature]) -> Matrix:
        tabled = [feature for feature in features if feature.table is not None]
        places = self.engine.stack(feature.column for feature in tabled)
        found = iter(self.engine.look_up(places, [feature.table for feature in tabled]).split())
        return self.engine.stack(own.column if own.table is None else next(found) for own in features)


def _scalings(encoder: Encoder, limits: Floats) -> list[Scaling]:
    fills = encoder.fill.clip(-SQUARABLE, SQUARABLE)
    return [
        Scaling(
            low=low,
            high=high,
            fill=fills[place],
            knots=encoder.knots[place] if len(encoder.knots) else None,
            center=encoder.center[place],
            spread=encoder.spread[place],
        )
        for place, (low, high) in enumerate(limits)
    ]
