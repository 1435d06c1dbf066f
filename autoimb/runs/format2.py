"""The migration of a format-2 model, which had no features beyond its columns, and equal weights."""

from dataclasses import replace

import numpy as np

from autoimb.features.features import Features
from autoimb.features.text import PlainWords
from autoimb.model.model import Model

LACKING = ("features", "weights")


def migrate(model: Model) -> Model:
    features, members = Features(terms=PlainWords() if model.schema.texts else None), len(model.folds[0])
    folds = [[replace(member, features=features) for member in fold] for fold in model.folds]
    return replace(
        model, folds=folds, decision=replace(model.decision, weights=np.full(members, 1 / members))
    )
