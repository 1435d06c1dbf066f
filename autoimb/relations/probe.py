"""Measuring how far random folds would flatter a model, against a stricter split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, turns
from autoimb.features.encoder import Encoder
from autoimb.features.features import fit_features
from autoimb.folds.relation import Relation
from autoimb.methods.gradient import fit_boosting
from autoimb.schema.dataset import Dataset
from autoimb.scoring.metrics import ranking

HELD = 0.4
"""The share of the rows that the stricter split holds out."""
_ROWS = 5000
"""Of the largest class, and of the others together."""
_FEWEST = 8
"""Of either, on either side."""
_BOOSTER: dict[str, Any] = {
    "rounds": 60,
    "rate": 0.2,
    "leaves": 16,
    "min_leaf": 10,
    "columns": 0.6,
    "penalty": 5.0,
    "splits": "best",
}
_LEAST_AREA, _LEAST_LOSS = 0.01, 0.02
"""A smaller gain in ROC AUC, or as a share of the log-loss of guessing, makes no difference."""


@dataclass(frozen=True)
class Flattery:
    """One cheap model on the same held-out rows, trained on as many rows from either side of a split."""

    strict: float
    random: float
    """ROC AUC."""
    loss_gain: float
    """How much lower the log-loss is at random, as a share of that of guessing."""
    sureness: float
    """That gain in standard errors."""

    def matters(self, sureness: float) -> bool:
        large = self.random - self.strict > _LEAST_AREA or self.loss_gain > _LEAST_LOSS
        return large and self.sureness > sureness


def flattery(
    dataset: Dataset, relation: Relation, held: Mask, seed: int, ignored: Sequence[int] = ()
) -> Flattery | None:
    """`held` are the rows that the stricter split validates on. None if a side has too few rows to tell."""
    rng = np.random.default_rng([seed, 8])
    rare = (dataset.y != np.bincount(dataset.y).argmax()).astype(int)
    order = rng.permutation(len(rare))
    sample = np.sort(order[turns(rare[order]) < _ROWS])
    rows, y, held = dataset.rows[sample], rare[sample], held[sample]
    relation = relation[sample]
    if np.bincount(2 * y + held, minlength=4).min() < _FEWEST:
        return None

    def scores(train: Ints, valid: Mask, relation: Relation) -> Floats:
        given = rows[train], y[train], relation[train], seed
        features, columns = fit_features(
            *given, measures=dataset.measures, ignored=ignored, with_ratios=False
        )
        encoder = Encoder.fit(columns, y=y[train])
        model = fit_boosting(encoder.transform(columns), y[train], np.ones(len(train)), rng, **_BOOSTER)
        return model.decision_function(encoder.transform(features.transform(rows[valid])))

    strict = scores(np.flatnonzero(~held), held, relation)
    random = np.empty(len(y))
    draws = rng.random((2, relation.units.max() + 1))[:, relation.units]
    for half in (held & (draws[0] < 0.5), held & (draws[0] >= 0.5)):
        others = np.flatnonzero(~half)
        train = np.sort(others[np.argsort(draws[1, others], kind="stable")[: np.sum(~held)]])
        if not half.any() or len(np.unique(y[train])) < 2:
            return None
        # Here the model may learn when things happened, as one that knows nothing of time would.
        random[half] = scores(train, half, replace(relation, clock=None))
    return _compared(strict, random[held], y[held])


def _compared(strict: Floats, random: Floats, y: Ints) -> Flattery:
    sign = 1 - 2 * y
    gains = np.logaddexp(0, sign * strict) - np.logaddexp(0, sign * random)
    guessing = -np.mean(np.log(np.where(y, y.mean(), 1 - y.mean())))
    return Flattery(
        strict=float(ranking(strict, y, np.ones(len(y)))["roc_auc"]),
        random=float(ranking(random, y, np.ones(len(y)))["roc_auc"]),
        loss_gain=float(gains.mean() / guessing),
        sureness=float(gains.mean() / (gains.std() / np.sqrt(len(y)) + 1e-12)),
    )
