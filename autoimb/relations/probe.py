"""One cheap model on a sample of the rows, which shows what a way of splitting them would do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import logit

from autoimb.arrays import Floats, Ints, Mask, cumcount
from autoimb.blocks.built_in import without_ratios
from autoimb.features.encoder import Encoder
from autoimb.features.featurizer import Featurizer
from autoimb.folds.relation import Relation
from autoimb.methods.gradient import fit_boosting
from autoimb.schema.dataset import Dataset
from autoimb.schema.rows import Rows
from autoimb.scoring.calibration import platt
from autoimb.scoring.metrics import ranking

_BOOSTER: dict[str, Any] = {
    "rounds": 60,
    "rate": 0.2,
    "leaves": 16,
    "min_leaf": 10,
    "columns": 0.6,
    "penalty": 5.0,
    "splits": "best",
}


@dataclass(frozen=True, kw_only=True)
class ProbePolicy:
    held_out_share: float = 0.4
    """Of the rows, in the stricter split."""
    max_rows: int = 5000
    """Of the largest class, and of the others together."""
    min_rows: int = 8
    """Of either, on either side of a split."""
    likely_auc_gain: float = 0.005
    """A smaller gain in ROC AUC makes no difference."""
    likely_loss_gain: float = 0.01
    """Nor does a smaller one in log-loss, as a share of that of guessing."""
    likely_z: float = 1.5
    sure_auc_gain: float = 0.01
    sure_z: float = 4.0


@dataclass(frozen=True)
class Gain:
    """How much better one cheap model is than another, on the same held-out rows."""

    area_gain: float
    """In ROC AUC."""
    loss_gain: float
    """In log-loss, as a share of that of guessing."""
    sureness: float
    """That gain in standard errors."""
    ranking_sureness: float
    """The same once both models are calibrated, so that only their ranking of the rows counts."""

    def is_likely(self, policy: ProbePolicy) -> bool:
        """Enough for a relation that is to be expected."""
        matters = self.area_gain > policy.likely_auc_gain or self.loss_gain > policy.likely_loss_gain
        return matters and self.sureness > policy.likely_z

    def is_sure(self, policy: ProbePolicy) -> bool:
        """Enough for one that may well be none."""
        return self.area_gain > policy.sure_auc_gain and self.ranking_sureness > policy.sure_z


@dataclass(frozen=True, kw_only=True)
class Probe:
    """Its arrays and masks are of the sample."""

    sample: Ints
    rows: Rows
    y: Ints
    """1 for a row that is not of the largest class."""
    relation: Relation
    measures: list[int]
    seed: int
    policy: ProbePolicy
    booster: Mapping[str, Any] = field(default_factory=_BOOSTER.copy)

    @classmethod
    def of(cls, dataset: Dataset, relation: Relation, seed: int, policy: ProbePolicy) -> Self:
        rare = dataset.rare.astype(int)
        order = np.random.default_rng([seed, 8]).permutation(len(rare))
        sample = np.sort(order[cumcount(rare[order]) < policy.max_rows])
        return cls(
            sample=sample,
            rows=dataset.rows[sample],
            y=rare[sample],
            relation=relation[sample],
            measures=dataset.measures,
            seed=seed,
            policy=policy,
        )

    def has_enough(self, *sides: Mask) -> bool:
        return all(np.bincount(self.y[rows], minlength=2).min() >= self.policy.min_rows for rows in sides)

    def scores(self, train: Ints, valid: Mask, ignored: Sequence[int] = ()) -> Floats:
        """In log-odds."""
        y = self.y[train]
        features, columns = Featurizer(without_ratios()).fit(
            self.rows[train],
            y,
            self.relation[train],
            self.seed,
            measures=self.measures,
            ignored=ignored,
        )
        encoder = Encoder.fit(columns, y=y, unmarked=features.unmarked)
        rng = np.random.default_rng([self.seed, 9])
        model = fit_boosting(encoder.transform(columns), y, np.ones(len(y)), rng, **self.booster)
        return model.decision_function(encoder.transform(features.transform(self.rows[valid])))

    def area(self, scores: Floats, valid: Mask) -> float:
        return float(ranking(scores, self.y[valid], np.ones(len(scores)))["roc_auc"])

    def flattery(self, held_out: Mask, ignored: Sequence[int] = ()) -> Gain | None:
        """What a random split gains over a stricter one, which validates on the table's `held_out` rows.

        Both train on as many rows. It is None if too few rows tell.
        """
        held = held_out[self.sample]
        units = self.relation.units
        side, turn = np.random.default_rng([self.seed, 10]).random((2, units.max() + 1))[:, units]
        halves = held & (side < 0.5), held & (side >= 0.5)
        if not self.has_enough(held, ~held) or not all(half.any() for half in halves):
            return None
        strict = self.scores(np.flatnonzero(~held), held, ignored)
        # At random the model may learn when things happened, as one that knows nothing of time would.
        naive = replace(self, relation=replace(self.relation, clock=None))
        random = np.empty(len(held))
        for half in halves:
            others = np.flatnonzero(~half)
            train = np.sort(others[np.argsort(turn[others], kind="stable")[: np.sum(~held)]])
            if len(np.unique(self.y[train])) < 2:
                return None
            random[half] = naive.scores(train, half, ignored)
        return self.gain(strict, random[held], held)

    def gain(self, before: Floats, after: Floats, held: Mask) -> Gain:
        """Between two sets of scores of the `held` rows."""
        y = self.y[held]
        gains = _losses(before, y) - _losses(after, y)
        calibrated = _losses(_calibrated(before, y), y) - _losses(_calibrated(after, y), y)
        guessing = _losses(np.full(len(y), logit(y.mean())), y).mean()
        return Gain(
            area_gain=self.area(after, held) - self.area(before, held),
            loss_gain=float(gains.mean() / guessing),
            sureness=_standard_errors(gains),
            ranking_sureness=_standard_errors(calibrated),
        )


def _losses(log_odds: Floats, y: Ints) -> Floats:
    return np.asarray(np.logaddexp(0, (1 - 2 * y) * log_odds))


def _calibrated(scores: Floats, y: Ints) -> Floats:
    slope, intercept = platt(scores, y, np.ones(len(y)))
    return np.asarray(slope * scores + intercept)


def _standard_errors(values: Floats) -> float:
    return float(values.mean() / (values.std() / np.sqrt(len(values)) + 1e-12))
