"""The migration of a format-2 model, which had no features beyond its columns, and equal weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from autoimb.blocks.dates import Dates
from autoimb.blocks.plain import Categories, Numbers
from autoimb.features.features import Features
from autoimb.model.model import Model
from autoimb.plugin.blocks import Block, Output
from autoimb.schema.rows import Names, Rows

LACKING = ("features", "weights")
_BUCKETS = 2**14


@dataclass(frozen=True)
class PlainWords(Block):
    """The words that a plugin's sparse classifier was given."""

    name = "words of format 2"
    columns: Sequence[str] = ()

    def outputs(self) -> list[Output]:
        return [Output("words", self.columns, kind="terms", width=_BUCKETS * len(self.columns), use="")]

    def transform(self, rows: Rows) -> Any:
        from sklearn.feature_extraction.text import HashingVectorizer

        counter = HashingVectorizer(n_features=_BUCKETS, alternate_sign=False)
        terms = sparse.hstack([counter.transform(rows.column(name)) for name in self.columns])
        return np.empty((len(rows), 0)), terms


def migrate(model: Model) -> Model:
    features = plain_features(model.schema.names)
    folds = [[replace(member, features=features) for member in fold] for fold in model.folds]
    members = len(model.folds[0])
    decision = replace(model.decision, weights=np.full(members, 1 / members))
    return replace(model, folds=folds, decision=decision)


def plain_features(names: Names) -> Features:
    blocks = [Numbers(names.numbers), Dates(columns=names.dates), Categories(names.categories)]
    if names.texts:
        blocks.append(PlainWords(names.texts))
    return Features([block for block in blocks if block.outputs()])
