"""From a sampler's output, which is values only, back to the rows that it was given."""

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, cumcount, equal_rows
from autoimb.features.columns import Columns
from autoimb.features.encoder import Encoder
from autoimb.nearest import neighbors


def trace(X: Floats, y: Ints, sampled: Floats, labels: Ints, rng: np.random.Generator) -> tuple[Ints, Mask]:
    """Per sampled row: the given row that it equals, or -1; and whether it is new, as a copy is too.

    Of n equal rows in and m out, min(n, m) count as kept. Which of them is drawn, since they may differ in
    columns that the sampler did not see.
    """
    # Rows are in one group if their values and their labels are equal.
    _, same_values = equal_rows(np.vstack([X, sampled]))
    groups = same_values * (y.max() + 1) + np.concatenate([y, labels])
    given, returned = np.split(groups, [len(y)])
    sizes = np.bincount(given, minlength=groups.max() + 1)
    starts = np.cumsum(sizes) - sizes

    # The given rows group by group, and within a group in random order.
    members = np.argsort(given, kind="stable")
    draws = rng.random(len(y))
    is_tied = sizes[given[members]] > 1
    tied = members[is_tied]
    members[is_tied] = tied[np.lexsort((draws[tied], given[tied]))]

    turn = cumcount(returned)
    known = sizes[returned] > 0
    group = returned[known]
    source = np.full(len(labels), -1)
    source[known] = members[starts[group] + turn[known] % sizes[group]]
    return source, turn >= sizes[returned]


def donors(X: Floats, y: Ints, sampled: Floats, labels: Ints, source: Ints) -> Ints:
    """Per sampled row, its source or else the nearest given row of its class.

    Words and codes cannot be interpolated, so a made-up row takes its donor's.
    """
    found = source.copy()
    for label in np.unique(labels[source < 0]):
        members = np.flatnonzero(y == label)
        made_up = (labels == label) & (source < 0)
        both = np.vstack([X[members], sampled[made_up]])
        is_real = np.arange(len(both)) < len(members)
        nearest = neighbors(both, 1, of=~is_real, among=is_real).rows
        found[made_up] = members[nearest[:, 0]]
    return found


def decoded(encoder: Encoder, sampled: Floats, source: Ints, like: Columns) -> Columns:
    """The sampled rows as columns, given those of their donors. A row with a source is exactly that row."""
    is_real = source >= 0
    flat = encoder.decode(sampled, like).flat()
    flat[is_real] = like.flat()[is_real]
    return like.from_flat(flat, like.terms)
