"""The migration of a format-3 model, whose features had no sketch. Its encoders give a rough one."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from autoimb.features.columns import SKETCH_LINES
from autoimb.features.features import Features
from autoimb.fitting.fold_model import FoldModel
from autoimb.model.model import Model

LACKING = ("profile", "amount", "alarm_cost", "limits", "sketch", "encoding", "missing", "sentinels")


def migrate(model: Model) -> Model:
    members = [member for fold in model.folds for member in fold]
    narrowest_first = sorted(members, key=lambda member: len(member.encoder.columns))
    widest = {member.features: member for member in narrowest_first}
    sketched = {features: _sketched(model, member) for features, member in widest.items()}
    folds = [[replace(member, features=sketched[member.features]) for member in fold] for fold in model.folds]
    # It was the only code page of one byte per letter that was detected.
    schema = replace(model.schema, encoding="cp1252", missing=[], sentinels=[])
    return replace(model, folds=folds, schema=schema)


def _sketched(model: Model, member: FoldModel) -> Features:
    """Scaled numbers are taken as bell curves, and a column's categories as equally common."""
    encoder = member.encoder
    ordinary = (np.arange(SKETCH_LINES) + 0.5) / SKETCH_LINES
    shares = np.concatenate([ordinary, np.linspace(1e-6, 1 - 1e-6, SKETCH_LINES)])
    like = member.features.transform(model.schema.blank(len(shares)))
    scaled = np.zeros((len(shares), len(encoder.columns) + len(encoder.indicated)))
    scaled[:, : len(encoder.columns)] = ndtri(shares)[:, None]
    sketch = replace(encoder, categories=[]).decode(scaled, like).flat()
    for place, kept in encoder.one_hot_places(like).items():
        sketch[:, place] = kept[(shares * len(kept)).astype(int)]
    return replace(member.features, sketch=sketch)
