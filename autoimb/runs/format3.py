"""The migration of a format-3 model, whose features had no sketch. Its encoders give a rough one."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from autoimb.features.columns import ORDINARY
from autoimb.features.features import Features
from autoimb.model.model import Model
from autoimb.search.fitting import FoldModel

LACKING = ("profile", "amount", "alarm_cost", "limits", "sketch", "encoding", "missing", "sentinels")


def migrate(model: Model) -> Model:
    members = sorted((m for fold in model.folds for m in fold), key=lambda m: len(m.encoder.columns))
    widest = {member.features: member for member in members}
    sketched = {features: _sketched(model, member) for features, member in widest.items()}
    folds = [[replace(member, features=sketched[member.features]) for member in fold] for fold in model.folds]
    # It was the only code page of one byte per letter that was detected.
    schema = replace(model.schema, encoding="cp1252", missing=[], sentinels=[])
    return replace(model, folds=folds, schema=schema)


def _sketched(model: Model, member: FoldModel) -> Features:
    """Scaled numbers are taken as bell curves, and a column's categories as equally common."""
    encoder, like = member.encoder, member.features.transform(model.schema.blank(2 * ORDINARY))
    levels = np.r_[(np.arange(ORDINARY) + 0.5) / ORDINARY, np.linspace(1e-6, 1 - 1e-6, ORDINARY)]
    scaled = np.zeros((len(levels), len(encoder.columns) + len(encoder.indicated)))
    scaled[:, : len(encoder.columns)] = ndtri(levels)[:, None]
    sketch = replace(encoder, categories=[]).decode(scaled, like).flat()
    for slot, kept in enumerate(encoder.categories, like.numbers.shape[1] + like.learnt.shape[1]):
        sketch[:, slot] = kept[(levels * len(kept)).astype(int)] if len(kept) else 0
    return replace(member.features, sketch=sketch)
