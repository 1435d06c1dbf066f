"""From a sampler's output, which is values only, back to the rows that it was given."""

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, equal_rows, turns
from autoimb.features.encoder import Encoder
from autoimb.schema.rows import Rows


def trace(X: Floats, y: Ints, sampled: Floats, labels: Ints, rng: np.random.Generator) -> tuple[Ints, Mask]:
    """Per sampled row: the given row that it equals, or -1; and whether it is new, as a copy is too.

    Of n equal rows in and m out, min(n, m) count as kept. Which of them is drawn, since they may differ in
    columns that the sampler did not see.
    """
    group = equal_rows(np.column_stack([np.vstack([X, sampled]), np.r_[y, labels]]))[1]
    given, returned = group[: len(y)], group[len(y) :]
    size = np.bincount(given, minlength=group.max() + 1)
    members = np.lexsort((rng.random(len(y)), given))
    turn, known = turns(returned), size[returned] > 0
    source = np.full(len(labels), -1)
    source[known] = members[(np.cumsum(size) - size)[returned[known]] + turn[known] % size[returned[known]]]
    return source, turn >= size[returned]


def typed(encoder: Encoder, rows: Rows, sampled: Floats, source: Ints) -> Rows:
    """The sampled rows with their kinds. One that has a source has all of its cells, texts included."""
    decoded = encoder.decode(sampled, rows)
    for made, real in zip(vars(decoded).values(), vars(rows).values(), strict=True):
        made[source >= 0] = real[source[source >= 0]]
    return decoded
