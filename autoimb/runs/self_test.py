"""A few made-up rows that are saved with a model. One that loads but behaves differently shows there."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats
from autoimb.model.model import Model, fold_probabilities
from autoimb.plugin.block_calls import prepare
from autoimb.schema.rows import Rows

_ROWS = 8


@dataclass(frozen=True)
class SelfTest:
    probabilities: Floats
    prepared: list[list[Any]]
    """A block, a column and its array, for all that slow blocks prepare. Loading should not wait for those,
    and a network's last digits differ between processors."""

    @classmethod
    def of(cls, model: Model) -> Self:
        rows = prepare([block for block in model.blocks if block.slow], _made_up_rows(model))
        prepared = [
            [block, column, values]
            for block, by_column in rows.prepared.items()
            if all(isinstance(values, np.ndarray) for values in by_column.values())
            for column, values in by_column.items()
        ]
        return cls(_probabilities(model, rows), prepared)

    def passed(self, model: Model) -> Model:
        prepared: dict[str, dict[str, Any]] = {}
        for block, column, values in self.prepared:
            prepared.setdefault(block, {})[column] = values
        rows = replace(_made_up_rows(model), prepared=prepared)
        if not np.allclose(_probabilities(model, rows), self.probabilities, atol=1e-6):
            raise ValueError("its scores have changed")
        return model


def waves(width: int) -> Floats:
    """Rows of numbers from -1 to 1 that need no random generator, since those may change."""
    return np.sin(np.arange(_ROWS * width) * 1.7).reshape(_ROWS, width)


def _made_up_rows(model: Model) -> Rows:
    """Saved models depend on them. Numbers and dates lie around their medians."""
    member = model.folds[0][0]
    encoder = member.encoder
    rows = model.schema.blank(_ROWS)
    rows.categories[:] = np.arange(_ROWS)[:, None] % 3
    rows.texts[:] = "a few words"
    # The numeric outputs come first, so the encoder counts them as the features do.
    values = encoder.fill + waves(len(encoder.columns)) * encoder.spread
    for place, own in zip(encoder.columns, values.T, strict=True):
        if (output := member.features.outputs[place]).is_column:
            rows.column(output.name)[:] = own
    return rows


def _probabilities(model: Model, rows: Rows) -> Floats:
    return np.concatenate([fold_probabilities(part.folds, part.decision, rows) for part in model.parts])
