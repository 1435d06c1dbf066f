"""Making the scores of a model that has seen the newest rows mean what the folds' scores meant.

In time order the calibration and the threshold are tuned on the folds' models, and then serve another. Its
scores lie elsewhere, with the share of positives and with all else that time changes. So they are moved until
the recent ordinary rows that it was not fitted to score as the folds' validation rows did.
"""

from dataclasses import replace

import numpy as np

from autoimb.arrays import Floats
from autoimb.fitting.fold_model import FoldModel
from autoimb.folds.validation import Validation
from autoimb.search.policy import AnchoringPolicy


def anchored(
    model: FoldModel,
    *,
    withheld_scores: Floats,
    ordinary_class: int,
    out_of_fold: Floats,
    rows: Validation,
    policy: AnchoringPolicy,
) -> FoldModel:
    """All withheld rows are of the `ordinary_class`. `out_of_fold` has the scores of the `rows`."""
    is_ordinary = rows.y == ordinary_class
    n_columns = withheld_scores.shape[1]
    classes = [1] if n_columns == 1 else range(n_columns)
    zeros = []
    steps = []
    for column, c in enumerate(classes):
        now = withheld_scores[:, column].astype(float)
        in_folds = out_of_fold[is_ordinary, column].astype(float)
        # What counts is the side of those rows that faces the other classes.
        quantiles = np.array(policy.quantiles)
        if c == ordinary_class:
            quantiles = 1 - quantiles
        found = np.quantile(now, quantiles, method="inverted_cdf")
        wanted = np.quantile(in_folds, quantiles, weights=rows.weight[is_ordinary], method="inverted_cdf")
        slack = policy.slack * in_folds.std() + 1e-9
        step = (np.ptp(found) + slack) / (np.ptp(wanted) + slack)
        zeros.append(found.mean() - step * wanted.mean())
        steps.append(step)
    return replace(model, anchors=np.array([zeros, steps]))
