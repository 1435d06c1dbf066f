"""Columns whose values name something, such as a shop or a postcode, and pairs of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.blocks.dates import Dates, useful_parts
from autoimb.blocks.target_encoding import Code, target_encodings, values_of
from autoimb.features.association import SURE, Association, joint_levels, repeating_levels
from autoimb.features.keys import keys_of
from autoimb.plugin.blocks import Block, Output, Training
from autoimb.schema.rows import Rows

Variable = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Codes(Block):
    """The rate and the count of each value, for categories, numbers that are codes, and telling pairs."""

    name = "codes"
    source = "Micci-Barreca 2001"
    stores = (Code,)
    holds_rows = False

    prior_rows: float = 20.0
    """A value's rate is drawn toward the table's as if by this many more rows. From 3 to 40 scored alike."""
    periods: int = 16
    """In time order, how finely the past is cut."""
    few_categories: int = 8
    """So few values get no rates, since their 0/1 columns do as well."""
    few_numbers: int = 12
    """So few different numbers are no code, since trees and curves tell them all apart anyway."""
    many_values: int = 30
    """With more, a value's count is a feature too, and a strong pair needs no test."""
    min_returning: float = 0.15
    """In time order, the share of rows whose number must have come up two periods earlier."""
    min_z: float = SURE
    min_pair_z: float = 5.0
    strong_z: float = 15.0
    paired_columns: int = 10
    tested_pairs: int = 3
    """More pairs did worse on the benchmark's tables, on other outer folds than it reports."""

    codes: Sequence[Code] = ()

    def fit_transform(self, rows: Rows, training: Training) -> tuple[Self, Floats | None]:
        chosen = self._chosen(rows, training)
        if not chosen:
            return self, None
        inner = training.inner(self.periods)
        codes = []
        columns = []
        for variables in chosen:
            levels, keys = pd.factorize(keys_of([values_of(variable, rows) for variable in variables]))
            by_level, by_row = target_encodings(levels, training, inner, self.prior_rows)
            # In time order, a count says more of when a row came than of its value.
            is_counted = len(keys) > self.many_values and training.relation.time is None
            code = Code(
                variables=variables,
                keys=keys,
                encodings=by_level,
                counts=np.bincount(levels).astype(np.int32) if is_counted else None,
                one_hot=_needs_one_hot(variables, rows, training),
            )
            codes.append(code)
            # A training row counts the other rows with its value, as a new row does.
            others = None if code.counts is None else code.counts[levels] - 1
            columns += code_columns(code, levels, by_row, others)
        return replace(self, codes=codes), np.column_stack(columns)

    def outputs(self) -> list[Output]:
        outputs = []
        for code in self.codes:
            shared: dict[str, Any] = {"sources": code.columns, "spelling": None, "use": "rates of values"}
            scores = code.encodings.shape[1]
            for score in range(scores):
                of_class = f" for class {score + 1}" if scores > 1 else ""
                outputs.append(Output(f"rate of {code.name}{of_class}", kind="encoding", **shared))
            if code.counts is not None:
                outputs.append(Output(f"count of {code.name}", within_training=True, **shared))
            if code.one_hot:
                outputs.append(Output(f"value of {code.name}", kind="code", **shared))
        return outputs

    def transform(self, rows: Rows) -> Floats:
        columns = []
        for code in self.codes:
            levels = code.levels(rows)
            is_known = levels >= 0
            encodings = np.where(is_known[:, None], code.encodings[levels], 0)
            counts = None if code.counts is None else np.where(is_known, code.counts[levels], 0)
            columns += code_columns(code, levels, encodings, counts)
        return np.column_stack(columns)

    def _chosen(self, rows: Rows, training: Training) -> list[list[Variable]]:
        """The variables and pairs of them that get rates."""
        association = Association.of(training.y, training.relation)
        coded_numbers = [
            name
            for name in rows.names.numbers
            if name not in training.measures and self._is_code(rows.column(name), association)
        ]
        columns: list[Variable] = [(name,) for name in coded_numbers + rows.names.categories]
        parts: list[Variable] = list(useful_parts(rows, training, Dates.min_cycles))
        levels = {
            variable: pd.factorize(values_of(variable, rows), use_na_sentinel=False)[0]
            for variable in columns + parts
        }
        z_scores = {variable: association.z_score(own) for variable, own in levels.items()}
        singles = [column for column in columns if levels[column].max() + 1 > self.few_categories]
        singles += [part for part in parts if z_scores[part] > self.min_z]
        return [[variable] for variable in singles] + self._pairs(levels, z_scores, association)

    def _is_code(self, values: Floats, association: Association) -> bool:
        """Whether equal numbers share a risk that their order does not explain."""
        levels = repeating_levels(values, self.few_numbers)
        if levels is None:
            return False
        if association.in_time:
            # A value that only stays a while, as a rolling mean does, is no use to later rows.
            period = pd.Series(association.units)
            age = period - period.groupby(levels).transform("min")
            if np.mean(age >= 2) <= self.min_returning:
                return False
        return association.z_score_beyond_trend(levels) > self.min_z

    def _pairs(
        self, levels: dict[Variable, Ints], z_scores: dict[Variable, float], association: Association
    ) -> list[list[Variable]]:
        """Those of the most telling variables whose combinations tell more than the two do apart."""
        telling = [variable for variable, z in z_scores.items() if z > self.min_z]
        leading = sorted(telling, key=lambda variable: -z_scores[variable])[: self.paired_columns]
        untested = []
        interactions = {}
        for a, b in combinations(leading, 2):
            smaller, larger = sorted([levels[a].max(), levels[b].max()])
            if joint_levels(levels[a], levels[b]).max() <= 1.2 * larger:
                # One all but settles the other.
                continue
            if smaller >= self.many_values and z_scores[b] > self.strong_z:
                # With many levels, the two variables' own effects would take up what their pair has to show.
                untested.append([a, b])
            else:
                interactions[a, b] = association.z_score_of_interaction(levels[a], levels[b])
        best = sorted(interactions, key=lambda pair: -interactions[pair])[: self.tested_pairs]
        return untested + [list(pair) for pair in best if interactions[pair] > self.min_pair_z]


def _needs_one_hot(variables: list[Variable], rows: Rows, training: Training) -> bool:
    """A category has its 0/1 columns already, and one that follows the time must have none."""
    categories = [variable[0] for variable in variables if variable[0] in rows.names.categories]
    if len(variables) == 1:
        return not categories
    return not any(name in training.clocks for name in categories)


def code_columns(code: Code, levels: Ints, encodings: Floats, counts: Ints | None) -> list[Any]:
    """In the order of the code's outputs."""
    columns: list[Any] = [encodings.astype(float)]
    if counts is not None:
        columns.append(np.log1p(counts))
    if code.one_hot:
        columns.append(levels)
    return columns
