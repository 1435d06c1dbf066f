"""Curves and column importances for the report."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from autoimb.arrays import Floats, Ints, turns
from autoimb.fitting.fold_model import FoldModel, fold_scores
from autoimb.plugin.block_calls import prepare
from autoimb.runs.records import Curves, Importance, Label
from autoimb.schema.rows import Rows
from autoimb.scoring import metrics
from autoimb.scoring.goal import Metric
from autoimb.scoring.threshold import confusions
from autoimb.search.plan import Plan

FLAGGED = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
"""Shares of the rows at which a curve has a point."""
_POINTS, _CALIBRATION_BINS = 60, 8
_SHUFFLED_COLUMNS, _SHUFFLED_ROWS, _SHUFFLING_SECONDS = 25, 600, 0.6


def curves(p: Floats, y: Ints, weight: Floats, chosen: list[float], classes: list[Label]) -> list[Curves]:
    """For the positive class, or for each of more than two classes against the rest."""
    labels = classes if len(classes) > 2 else classes[1:]
    return list(
        map(partial(_curves, weight), labels, p.T, metrics.one_against_rest(y, len(labels)).T, chosen)
    )


def _curves(weight: Floats, label: Label, p: Floats, y: Ints, chosen: float) -> Curves:
    even = expit(np.linspace(logit(np.quantile(p, 0.02)), logit(p.max()), _POINTS))
    steps = np.quantile(p[y == 1], np.linspace(0, 1, _POINTS), method="lower")
    flagged = np.quantile(p, 1 - np.array(FLAGGED), weights=weight, method="inverted_cdf")
    thresholds = np.unique([each for each in (*even, *steps, *flagged, chosen) if each <= p.max()])
    found = Metric().measures(confusions(p, y, weight, thresholds))
    lines = {n: found[n].round(7).tolist() for n in ("sensitivity", "specificity", "precision", "g_mean")}
    share = float(np.average(y, weights=weight))
    return Curves(label, share, thresholds.tolist(), **lines, calibration=_calibration(p, y, weight))


def _calibration(p: Floats, y: Ints, weight: Floats) -> list[Any]:
    """Bins hold equal shares of the expected positives; equal shares of the rows would all lie near 0."""
    levels = np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS
    bins = np.searchsorted(np.quantile(p, levels, weights=weight * p, method="inverted_cdf"), p, side="right")
    totals = zip(*(np.bincount(bins, weight * values).tolist() for values in (1, p, y)), strict=True)
    return [{"rows": n, "predicted": said / n, "observed": seen / n} for n, said, seen in totals if n]


def importance(models: Sequence[FoldModel], plan: Plan) -> list[Importance]:
    """How far ROC-AUC falls when a column is shuffled among validation rows, largest fall first.

    Texts and the columns most related to the label on their own go first, and the rest if time is left.
    """
    deadline, rng = time.monotonic() + _SHUFFLING_SECONDS, np.random.default_rng([plan.settings.seed, 3])
    valid = plan.folds.validation
    order = rng.permutation(len(valid.y))
    picked = np.sort(order[turns(valid.y[order]) < _SHUFFLED_ROWS // (valid.y.max() + 1)])
    rows, y, fold = plan.folds.rows[valid.rows[picked]], valid.y[picked], valid.fold[picked]

    rows = prepare([block for model in models for block in model.features.blocks], rows)

    def area(rows: Rows) -> float:
        scores = np.concatenate([fold_scores([models[f]], rows[fold == f])[0] for f in np.unique(fold)])
        return float(metrics.rankings(scores, y, valid.weight[picked])["roc_auc"])

    whole, found = area(rows), []
    names = plan.dataset.schema.described + plan.dataset.schema.texts
    related = [*(_relatedness(values, y) for values in rows.columns), *[np.inf] * rows.texts.shape[1]]
    for column in np.argsort(np.negative(related))[:_SHUFFLED_COLUMNS]:
        shuffled = rows.shuffled(names[column], rng.permutation(len(rows)))
        found.append(Importance(names[column], whole - area(shuffled)))
        if time.monotonic() > deadline and len(found) >= 3:
            break
    return sorted(found, key=lambda entry: -entry.drop)


def _relatedness(values: Any, y: Ints) -> float:
    """Chi-squared per degree of freedom between the label and a column, numbers cut at their quartiles."""
    if values.dtype.kind == "f":
        values = np.searchsorted(np.sort(values)[len(y) * np.arange(1, 4) // 4], values)
    level, classes = np.unique(values, return_inverse=True)[1], y.max() + 1
    table = np.bincount(level * classes + y, minlength=(level.max() + 1) * classes).reshape(-1, classes)
    expected = np.outer(table.sum(1), table.sum(0)) / len(y)
    return float(((table - expected) ** 2 / expected).sum() / max(1, level.max()))
