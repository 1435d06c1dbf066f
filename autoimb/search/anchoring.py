"""Putting the models of different times on one scale.

In time order the threshold is tuned on the folds' models, and then serves another that has seen more. Their
scores drift apart with the share of positives and with all else that the years change. So each is measured
against how it scores the newest ordinary rows that it trained on.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.scoring.metrics import one_against_rest
from autoimb.search.fitting import FoldModel

_NEWEST, _FEWEST, _MOST = 0.2, 2000, 4000
"""The share of the rows that is looked at, within these numbers. Fewer would add too much noise."""
_LEVEL, _LEAST_STEP = 0.75, 0.3
"""The quantile that counts as 0; and what is added to the spread, which is 0 where a model knows its rows
by heart. Both were chosen on earlier cuts of the benchmark's logs than it reports."""


def anchored(model: FoldModel, X: Any, y: Ints, time: Floats) -> FoldModel:
    """`X` is the model's matrix of its training rows."""
    count = max(int(_NEWEST * len(y)), _FEWEST)
    rows = np.argsort(time, kind="stable")[-count:][:: 1 + count // _MOST]
    scores = model.matrix_scores(X.iloc[rows] if hasattr(X, "iloc") else X[rows])
    ordinary = one_against_rest(y[rows], scores.shape[1]) == 0
    each = [score[own] if own.any() else score for score, own in zip(scores.T, ordinary.T, strict=True)]
    zeros = [np.quantile(score, _LEVEL) for score in each]
    steps = [score.std() + _LEAST_STEP for score in each]
    return replace(model, anchors=np.array([zeros, steps]))
