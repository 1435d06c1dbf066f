"""A converter for each built-in block. It gives a `Feature` for each of the block's outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from autoimb.blocks.codes import Codes, code_columns
from autoimb.blocks.dates import Dates
from autoimb.blocks.plain import Categories, Numbers
from autoimb.blocks.ratios import Ratios
from autoimb.exporting.calendar import SECONDS_PER_DAY
from autoimb.exporting.engine import Matrix
from autoimb.exporting.inputs import Inputs
from autoimb.schema.rows import UNSEEN_GAP


@dataclass(frozen=True)
class Feature:
    column: Matrix
    table: Any = None
    """With one, the column holds places, and the feature is the table's entry at each."""


def _numbers(block: Numbers, inputs: Inputs) -> list[Feature]:
    return _each(inputs.quantities(block.columns))


def _categories(block: Categories, inputs: Inputs) -> list[Feature]:
    found = [inputs.values([[name]]) for name in block.columns]
    return [Feature(values.place, np.arange(len(values.keys)) + UNSEEN_GAP) for values in found]


def _dates(block: Dates, inputs: Inputs) -> list[Feature]:
    parts = [inputs.date_part(name, part) for name, part in block.parts]
    first = inputs.quantities([pair[0] for pair in block.gaps])
    second = inputs.quantities([pair[1] for pair in block.gaps])
    gaps = ((first - second) * SECONDS_PER_DAY).apply("Round") / SECONDS_PER_DAY
    return _each(inputs.engine.stack([inputs.quantities(block.columns), *parts, gaps]))


def _ratios(block: Ratios, inputs: Inputs) -> list[Feature]:
    a = inputs.quantities([pair[0] for pair in block.pairs]) / 2
    b = inputs.quantities([pair[1] for pair in block.pairs]) / 2
    size = a.apply("Abs") + b.apply("Abs")
    return _each((a - b) / (size > 0).choose(size, 1))


def _codes(block: Codes, inputs: Inputs) -> list[Feature]:
    features = []
    for code in block.codes:
        values = inputs.values(code.variables)
        inputs.require_known(values, code.keys, code.name)
        levels = pd.Index(code.keys).get_indexer(values.keys)
        is_known = levels >= 0
        encodings = np.where(is_known[:, None], code.encodings[levels], 0)
        counts = None if code.counts is None else np.where(is_known, code.counts[levels], 0)
        tables = np.column_stack(code_columns(code, levels, encodings, counts))
        features += [Feature(values.place, table) for table in tables.T]
    return features


def _each(matrix: Matrix) -> list[Feature]:
    return [Feature(column) for column in matrix.split()]


BLOCKS: dict[type, Callable[[Any, Inputs], list[Feature]]] = {
    Numbers: _numbers,
    Categories: _categories,
    Dates: _dates,
    Ratios: _ratios,
    Codes: _codes,
}
