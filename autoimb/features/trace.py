"""From a sampler's output, which is values only, back to the rows that it was given."""

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, equal_rows, turns
from autoimb.features.columns import Columns
from autoimb.features.encoder import Encoder
from autoimb.nearest import neighbors


def trace(X: Floats, y: Ints, sampled: Floats, labels: Ints, rng: np.random.Generator) -> tuple[Ints, Mask]:
    """Per sampled row: the given row that it equals, or -1; and whether it is new, as a copy is too.

    Of n equal rows in and m out, min(n, m) count as kept. Which of them is drawn, since they may differ in
    columns that the sampler did not see.
    """
    group = equal_rows(np.vstack([X, sampled]))[1] * (y.max() + 1) + np.r_[y, labels]
    given, returned = group[: len(y)], group[len(y) :]
    size = np.bincount(given, minlength=group.max() + 1)
    members, draws = np.argsort(given, kind="stable"), rng.random(len(y))
    tied = members[is_tied := size[given[members]] > 1]
    members[is_tied] = tied[np.lexsort((draws[tied], given[tied]))]
    turn, known = turns(returned), size[returned] > 0
    source = np.full(len(labels), -1)
    source[known] = members[(np.cumsum(size) - size)[returned[known]] + turn[known] % size[returned[known]]]
    return source, turn >= size[returned]


def donors(X: Floats, y: Ints, sampled: Floats, labels: Ints, source: Ints) -> Ints:
    """Per sampled row, its source or else the nearest given row of its class.

    Words and codes cannot be interpolated, so a made-up row takes its donor's.
    """
    found = source.copy()
    for c in np.unique(labels[source < 0]):
        members, made = np.flatnonzero(y == c), (labels == c) & (source < 0)
        is_real = np.arange(len(members) + made.sum()) < len(members)
        nearest = neighbors(np.vstack([X[members], sampled[made]]), 1, of=~is_real, among=is_real)[1]
        found[made] = members[nearest[:, 0]]
    return found


def decoded(encoder: Encoder, sampled: Floats, source: Ints, like: Columns) -> Columns:
    """The sampled rows with their kinds, given their donors' columns. One with a source is exactly that."""
    found, real = encoder.decode(sampled, like), source >= 0
    for kind in ("numbers", "learnt", "categories"):
        getattr(found, kind)[real] = getattr(like, kind)[real]
    return found
