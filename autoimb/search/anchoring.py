"""Putting the models of different times on one scale.

In time order the threshold is tuned on the folds' models, and then serves another that has seen more. Their
scores drift apart with the share of positives and with all else that the years change. So each is measured
against how it scores the newest rows that it trained on.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.search.fitting import FoldModel

_NEWEST, _FEWEST, _MOST = 0.1, 1500, 5000
"""The share of the rows that is looked at, within these numbers. Fewer would add too much noise."""
_QUANTILES, _LEAST_STEP = (0.6, 0.9, 0.97), 0.3
"""The middle quantile counts as 0, and the distance between the others as 1, once the least step is added:
a model that knows its rows by heart gives them all one score. They were chosen on earlier cuts of the
benchmark's logs than it reports, and on made-up tables with a cap on the flags."""


def anchored(model: FoldModel, X: Any, y: Ints, time: Floats, class_counts: Ints) -> FoldModel:
    """`X` is the model's matrix of its training rows, and `class_counts` are those before any sampling.

    The newest rows are weighted to those counts, so that a change in the share of positives moves nothing.
    Negatives alone would not do: a model that overfits more gives its own lower scores than new ones.
    """
    count = max(int(_NEWEST * len(y)), _FEWEST)
    rows = np.argsort(time, kind="stable")[-count:][:: 1 + count // _MOST]
    scores = model.matrix_scores(X.iloc[rows] if hasattr(X, "iloc") else X[rows])
    weight = class_counts[y[rows]] / np.bincount(y[rows])[y[rows]]
    low, middle, high = np.quantile(scores, _QUANTILES, axis=0, weights=weight, method="inverted_cdf")
    return replace(model, anchors=np.array([middle, high - low + _LEAST_STEP]))
