"""Curves and column importances of the winner, from its out-of-fold scores, for the report."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from autoimb import metrics
from autoimb.arrays import Floats, Ints
from autoimb.data.features import Features
from autoimb.data.schema import Schema
from autoimb.model.decision import Decision
from autoimb.model.part import Part
from autoimb.model.threshold import confusions
from autoimb.search.sample import Sample, Validation

_POINTS = 60
_CALIBRATION_BINS = 8
_SHUFFLED_COLUMNS = 25
_SHUFFLED_ROWS = 600
_SHUFFLING_SECONDS = 0.6


def curves(
    decision: Decision, chances: Floats, rows: Validation, classes: Sequence[Any]
) -> list[dict[str, Any]]:
    """One entry for the positive class, or one for each of more than two classes against the rest."""
    labels = classes if len(classes) > 2 else classes[1:]
    truth = metrics.one_against_rest(rows.y, len(labels))
    return [
        {
            "label": label,
            "share": float(np.average(y, weights=rows.weight)),
            **_against_threshold(p, y, rows.weight, threshold),
            "calibration": _calibration(p, y, rows.weight),
        }
        for label, p, y, threshold in zip(labels, chances.T, truth.T, decision.thresholds, strict=True)
    ]


def _against_threshold(p: Floats, y: Ints, weight: Floats, chosen: float) -> dict[str, list[float]]:
    even = expit(np.linspace(logit(np.quantile(p, 0.02)), logit(p.max()), _POINTS))
    thresholds = np.unique(
        np.r_[even, np.quantile(p[y == 1], np.linspace(0, 1, _POINTS), method="lower"), chosen]
    )
    thresholds = thresholds[thresholds <= p.max()]
    found = metrics.Metric().measures(confusions(p, y, weight, thresholds))
    names = ("sensitivity", "specificity", "precision", "g_mean")
    return {"thresholds": thresholds.tolist()} | {name: found[name].round(4).tolist() for name in names}


def _calibration(p: Floats, y: Ints, weight: Floats) -> list[dict[str, float]]:
    """Bins hold equal shares of the expected positives; equal shares of the rows would all lie near 0."""
    ordered = np.argsort(p)
    expected = np.cumsum((weight * p)[ordered])
    edges = p[ordered][
        np.searchsorted(expected, expected[-1] * np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS)
    ]
    bins = np.searchsorted(edges, p, side="right")
    totals = zip(*(np.bincount(bins, weight * values) for values in (1, p, y)), strict=True)
    return [
        {"rows": rows, "predicted": said / rows, "observed": seen / rows}
        for rows, said, seen in totals
        if rows
    ]


def importance(parts: Sequence[Part], sample: Sample, schema: Schema, seed: int) -> list[dict[str, Any]]:
    """How far ROC-AUC falls when a column is shuffled among validation rows, largest fall first.

    The columns most related to the label on their own go first, and the rest wait for time to be left.
    """
    deadline, rng = time.monotonic() + _SHUFFLING_SECONDS, np.random.default_rng([seed, 3])
    validated = np.concatenate(sample.valid[: len(parts)])
    fold = np.repeat(np.arange(len(parts)), np.diff([0, *sample.validation.ends]))
    per_class = _SHUFFLED_ROWS // sample.n_classes
    picked = np.sort(
        np.concatenate(
            [
                rng.permutation(np.flatnonzero(sample.validation.y == c))[:per_class]
                for c in range(sample.n_classes)
            ]
        )
    )
    features, y, fold = sample.features[validated[picked]], sample.validation.y[picked], fold[picked]

    def area(features: Features) -> float:
        scores = [parts[f].scores(parts[f].encoder.transform(features[fold == f])) for f in np.unique(fold)]
        return float(metrics.rankings(np.concatenate(scores), y, np.ones(len(y)))["roc_auc"])

    whole, names, found = area(features), [*schema.numeric, *schema.categorical], []
    for column in np.argsort(-_relatedness(features, y), kind="stable")[:_SHUFFLED_COLUMNS]:
        found.append({"column": names[column], "drop": whole - area(_shuffled(features, column, rng))})
        if time.monotonic() > deadline and len(found) >= 3:
            break
    return sorted(found, key=lambda entry: -entry["drop"])


def _relatedness(features: Features, y: Ints) -> Floats:
    """Chi-squared per degree of freedom between the label and each column, numbers cut at their quartiles."""
    numbers = np.nan_to_num(features.numbers, nan=np.inf)
    quartiles = (
        numbers[None] > np.quantile(numbers, [0.25, 0.5, 0.75], axis=0, method="lower")[:, None]
    ).sum(0)
    related = []
    for column in [*quartiles.T, *features.codes.T]:
        levels, level = np.unique(column, return_inverse=True)
        table = np.bincount(level * (y.max() + 1) + y, minlength=len(levels) * (y.max() + 1)).reshape(
            len(levels), -1
        )
        expected = np.outer(table.sum(1), table.sum(0)) / len(y)
        related.append(((table - expected) ** 2 / expected).sum() / max(1, len(levels) - 1))
    return np.array(related)


def _shuffled(features: Features, column: int, rng: np.random.Generator) -> Features:
    numbers, codes = features.numbers.copy(), features.codes.copy()
    rng.shuffle(numbers[:, column] if column < numbers.shape[1] else codes[:, column - numbers.shape[1]])
    return Features(numbers, codes)
