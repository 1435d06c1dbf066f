"""Fitting the blocks to a fold. Only its training rows have a say."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, relative_to_class_mean
from autoimb.errors import BlockError
from autoimb.features.ageing import AgeingPolicy
from autoimb.features.association import SURE, Association
from autoimb.features.columns import Columns
from autoimb.features.directions import unordered
from autoimb.features.encoder import EncodingPolicy
from autoimb.features.features import Features
from autoimb.folds.relation import Relation
from autoimb.plugin import block_calls
from autoimb.plugin.blocks import Block, Training
from autoimb.schema.constraints import Constraints
from autoimb.schema.rows import Rows

FOLLOWS_TIME = "it only follows the time"
_SCATTERED = "its values seldom repeat and tell nothing"


@dataclass(frozen=True, kw_only=True)
class FeaturePolicy:
    ageing: AgeingPolicy = field(default_factory=AgeingPolicy)
    encoding: EncodingPolicy = field(default_factory=EncodingPolicy)
    scattered_values: int = 30
    """A category with more values than these is left out if they seldom repeat, and tell nothing."""
    scattered_repeats: float = 0.5
    """The share of rows with a repeated value under which that is seldom."""


@dataclass(frozen=True)
class Featurizer:
    blocks: Sequence[Block]
    """Not yet fitted."""
    policy: FeaturePolicy = field(default_factory=FeaturePolicy)
    constraints: Constraints = field(default_factory=dict)

    def fit(
        self,
        rows: Rows,
        y: Ints,
        relation: Relation,
        seed: int,
        *,
        measures: Collection[int] = (),
        ignored: Collection[int] = (),
    ) -> tuple[Features, Columns]:
        """The features, and the training rows' columns.

        The `measures` are never codes, and no block sees the `ignored`. Both are places in `rows.names.all`.
        """
        names = rows.names.all
        scattered = self._scattered_noise(rows, Association.of(y, relation))
        rows = block_calls.prepare(self.blocks, rows.without({*scattered, *(names[i] for i in ignored)}))
        training = Training(
            y=y,
            # Weights that differ between the classes would only shift every rate alike.
            weight=relative_to_class_mean(y, rows.weight),
            seed=seed,
            relation=relation,
            measures={names[i] for i in measures},
            clocks=self.policy.ageing.clocks(rows, relation),
        )
        fitted = [found for block in self.blocks if (found := block_calls.fit(block, rows, training))]
        fitted = [(block, values) for block, values in fitted if not self._has_unordered_terms(block)]
        features = Features(
            blocks=[block for block, _ in fitted],
            remarks=dict.fromkeys(training.clocks, FOLLOWS_TIME) | dict.fromkeys(scattered, _SCATTERED),
        )
        columns = features.assembled([values for _, values in fitted], len(rows))
        _require_distinct_reasons(features, names)

        limits = self._limits(features, columns, training)
        if np.isfinite(limits).any():
            features = replace(features, limits=limits)
            columns = replace(columns, numbers=columns.numbers.clip(*limits))
        return replace(features, sketch=columns.sketch(y == 0)), columns

    def _has_unordered_terms(self, block: Block) -> bool:
        """An encoder can leave out any other output that would break a constraint, but takes terms whole."""
        if not self.constraints:
            return False
        return bool(
            unordered([output for output in block.outputs() if output.kind == "terms"], self.constraints)
        )

    def _scattered_noise(self, rows: Rows, association: Association) -> list[str]:
        """The categorical columns whose values seldom repeat, and tell nothing when they do.

        Their rates and counts would be nearly constant. Scaling would blow those up, and the few validation
        rows with a known value could not show the harm.
        """
        found = []
        for name, codes in zip(rows.names.categories, rows.categories.T, strict=True):
            if codes.max() < self.policy.scattered_values:
                continue
            levels = pd.factorize(codes)[0]
            repeats = np.bincount(levels)[levels] > 1
            if repeats.mean() >= self.policy.scattered_repeats:
                continue
            if max(association.z_score(levels), association.z_score_of_mask(repeats)) < SURE:
                found.append(name)
        return found

    def _limits(self, features: Features, columns: Columns, training: Training) -> Floats:
        outputs = [output for output in features.outputs if output.kind == "number"]
        limits = np.array([[output.low for output in outputs], [output.high for output in outputs]], float)
        bounded = np.flatnonzero([output.within_training for output in outputs])
        values = columns.numbers[:, bounded].clip(*limits[:, bounded])
        limits[:, bounded] = np.fmin.reduce(values), np.fmax.reduce(values)
        if rising := self.policy.ageing.rising(columns.numbers, training.relation):
            limits[:, rising] = self.policy.ageing.held_ranges(columns, rising, training)
        return limits


def _require_distinct_reasons(features: Features, columns: list[str]) -> None:
    """A reason is known by its name alone."""
    taken = set(columns)
    for output in features.outputs:
        if output.is_own_reason:
            if output.name in taken:
                raise BlockError(
                    f"A block's output {output.name!r} has the name of a column or another output"
                )
            taken.add(output.name)
