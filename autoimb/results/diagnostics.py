"""Curves and column importances for the report."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from autoimb.arrays import Floats, Ints, cumcount
from autoimb.fitting.fold_model import FoldModel, fold_scores
from autoimb.plugin.block_calls import prepare
from autoimb.runs.diagnostics import Curves, Importance, Label
from autoimb.schema.past import Past
from autoimb.schema.rows import Rows
from autoimb.scoring import metrics
from autoimb.scoring.goal import Metric
from autoimb.scoring.tally import bin_edges
from autoimb.scoring.threshold import confusions

if TYPE_CHECKING:
    from autoimb.search.plan import Plan

FLAGGED = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
"""Shares of the rows at which a curve has a point."""
_CURVE_POINTS = 60
_SHUFFLED_ROWS = 600
_MIN_SHUFFLED_COLUMNS = 3
_MAX_SHUFFLED_COLUMNS = 25
_SHUFFLING_SECONDS = 0.6


def curves(p: Floats, y: Ints, weight: Floats, chosen: list[float], classes: list[Label]) -> list[Curves]:
    """For the positive class, or for each of more than two classes against the rest.

    `chosen` has the run's threshold for each, at which its curves get a point.
    """
    labels = classes if len(classes) > 2 else classes[1:]
    truth = metrics.one_against_rest(y, len(labels))
    return [_curves(label, p[:, i], truth[:, i], weight, chosen[i]) for i, label in enumerate(labels)]


def _curves(label: Label, p: Floats, y: Ints, weight: Floats, chosen: float) -> Curves:
    thresholds = _curve_thresholds(p, y, weight, chosen)
    measures = Metric().measures(confusions(p, y, weight, thresholds))
    lines = {name: values.round(7).tolist() for name, values in measures.items()}
    return Curves(
        label=label,
        share=float(np.average(y, weights=weight)),
        thresholds=thresholds.tolist(),
        sensitivity=lines["sensitivity"],
        specificity=lines["specificity"],
        precision=lines["precision"],
        g_mean=lines["g_mean"],
        calibration=_calibration(p, y, weight),
    )


def _curve_thresholds(p: Floats, y: Ints, weight: Floats, chosen: float) -> Floats:
    """Each of them flags at least one row."""
    even_in_log_odds = expit(np.linspace(logit(np.quantile(p, 0.02)), logit(p.max()), _CURVE_POINTS))
    even_in_recall = np.quantile(p[y == 1], np.linspace(0, 1, _CURVE_POINTS), method="lower")
    at_round_shares = np.quantile(p, 1 - np.array(FLAGGED), weights=weight, method="inverted_cdf")
    thresholds = np.unique(np.concatenate([even_in_log_odds, even_in_recall, at_round_shares, [chosen]]))
    return np.asarray(thresholds[thresholds <= p.max()])


def _calibration(p: Floats, y: Ints, weight: Floats) -> list[Any]:
    bins = np.searchsorted(bin_edges(p, weight), p, side="right")
    rows = np.bincount(bins, weight).tolist()
    predicted = np.bincount(bins, weight * p).tolist()
    observed = np.bincount(bins, weight * y).tolist()
    return [
        {"rows": rows[i], "predicted": predicted[i] / rows[i], "observed": observed[i] / rows[i]}
        for i in np.flatnonzero(rows)
    ]


def importance(models: Sequence[FoldModel], plan: "Plan") -> list[Importance]:
    """How far ROC-AUC falls when a column is shuffled among validation rows, largest fall first.

    In a log, the history that is made from a column is shuffled with it, and entities are always measured.
    Texts and the columns most related to the label on their own go next, and the rest if time is left.
    """
    deadline = time.monotonic() + _SHUFFLING_SECONDS
    rng = np.random.default_rng([plan.settings.seed, 3])
    validation = plan.folds.validation
    per_class = _SHUFFLED_ROWS // (validation.y.max() + 1)
    order = rng.permutation(len(validation.y))
    picked = np.sort(order[cumcount(validation.y[order]) < per_class])
    y, weight, _ = validation.cases(picked)
    fold = validation.fold[picked]
    blocks = [block for model in models for block in model.features.blocks]
    rows = prepare(blocks, plan.folds.rows[validation.rows[picked]])

    def roc_auc(rows: Rows) -> float:
        scores = np.concatenate([fold_scores([models[f]], rows[fold == f])[0] for f in np.unique(fold)])
        return float(metrics.rankings(scores, y, weight)["roc_auc"])

    unshuffled = roc_auc(rows)
    always = sorted(rows.past.entities) if rows.past else []
    others = [name for name in _by_priority(rows, y) if name not in always]
    found = []
    for name in [*always, *others[:_MAX_SHUFFLED_COLUMNS]]:
        shuffled = _shuffled(rows, name, rng.permutation(len(rows)))
        found.append(Importance(name, drop=unshuffled - roc_auc(shuffled)))
        if time.monotonic() > deadline and len(found) >= len(always) + _MIN_SHUFFLED_COLUMNS:
            break
    return sorted(found, key=lambda entry: -entry.drop)


def _by_priority(rows: Rows, y: Ints) -> list[str]:
    """The features, and the columns that only history is made from."""
    related = dict.fromkeys(rows.names.all, np.inf)
    related |= zip(rows.names.all, (_relatedness(values, y) for values in rows.columns), strict=False)
    if rows.past:
        for name in sorted(rows.past.columns):
            for place in _made_from(rows.past, name):
                related[name] = max(related.get(name, 0), _relatedness(rows.past.values[:, place], y))
    names = list(related)
    return [names[place] for place in np.argsort(-np.array(list(related.values())))]


def _shuffled(rows: Rows, name: str, order: Ints) -> Rows:
    if name in rows.names.places:
        rows = rows.shuffled(name, order)
    if not rows.past:
        return rows
    own = _made_from(rows.past, name)
    values = rows.past.values.copy()
    values[:, own] = values[:, own][order]
    return replace(rows, past=replace(rows.past, values=values))


def _made_from(past: Past, name: str) -> list[int]:
    """The places of a column's signals. Those of the whole log count as the time's."""
    return [place for place, own in enumerate(past.signals) if name in (own.columns or [past.time_column])]


def _relatedness(values: Any, y: Ints) -> float:
    """Chi-squared per degree of freedom between the label and a column, numbers cut at their quartiles."""
    if values.dtype.kind == "f":
        quartiles = np.sort(values)[len(y) * np.arange(1, 4) // 4]
        values = np.searchsorted(quartiles, values)
    _, codes = np.unique(values, return_inverse=True)
    n_values = codes.max() + 1
    n_classes = y.max() + 1
    observed = np.bincount(codes * n_classes + y, minlength=n_values * n_classes).reshape(-1, n_classes)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(y)
    chi_squared = ((observed - expected) ** 2 / expected).sum()
    return float(chi_squared / max(1, n_values - 1))
