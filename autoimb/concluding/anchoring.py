"""Making the scores of a model that has seen the newest rows mean what the folds' scores meant.

In time order the calibration and the threshold are tuned on the folds' models, and then serve another. Its
scores lie elsewhere, with the share of positives and with all else that time changes. So they are moved until
the recent ordinary rows that it was not fitted to score as the folds' validation rows did.
"""

from dataclasses import replace

import numpy as np

from autoimb.arrays import Floats
from autoimb.fitting.fold_model import FoldModel
from autoimb.folds.sample import Validation

_QUANTILES = np.array([0.6, 0.95])
"""They were chosen on earlier cuts of the benchmark's logs than it reports."""
_SLACK = 0.1
"""Standard deviations that are added to both spreads, since tied scores may have none."""


def anchored(
    model: FoldModel, withheld: Floats, out_of_fold: Floats, rows: Validation, ordinary: int
) -> FoldModel:
    """`withheld` has its scores of the withheld rows, which are of the class `ordinary`."""
    own = rows.y == ordinary
    classes = [1] if withheld.shape[1] == 1 else range(withheld.shape[1])
    anchors = []
    for c, now, usual in zip(
        classes, withheld.T.astype(float), out_of_fold[own].T.astype(float), strict=True
    ):
        # What counts is the side of those rows that faces the other classes.
        levels = 1 - _QUANTILES if c == ordinary else _QUANTILES
        found = np.quantile(now, levels, method="inverted_cdf")
        wanted = np.quantile(usual, levels, weights=rows.weight[own], method="inverted_cdf")
        slack = _SLACK * usual.std() + 1e-9
        step = (np.ptp(found) + slack) / (np.ptp(wanted) + slack)
        anchors.append((found.mean() - step * wanted.mean(), step))
    return replace(model, anchors=np.transpose(anchors))
