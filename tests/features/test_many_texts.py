"""Memory follows the words, not the number of text columns."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest
from autoimb.features.text import Terms
from autoimb.features.words import counted

from autoimb.schema.rows import Rows


def rows_of(count, columns, seed):
    words = np.random.default_rng(seed).choice(["red", "tan", "blue", "pink", "grey"], (count, columns))
    none = np.empty((count, 0))
    return counted(Rows(none, none, none.astype(int), words.astype(object), np.ones(count)))


def test_150_text_columns_take_little_memory():
    tracemalloc.start()
    try:
        rows = rows_of(50, 150, seed=0)
        Terms.fit(rows.words).transform(rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * 2**20


@pytest.mark.parametrize("columns", [2, 150, 2100])
def test_terms_are_weighted_alike_however_many_columns_there_are(columns):
    training = rows_of(14, columns, seed=0)
    new = rows_of(5, columns, seed=1)
    found = Terms.fit(training.words).transform(new)
    counts = Counter(term for row in training.texts for term in enumerate(row))
    for row, weights in zip(new.texts, found.toarray(), strict=True):
        idf = np.array([1 + np.log(14 / counts[term]) for term in enumerate(row) if counts[term] >= 3])
        np.testing.assert_allclose(weights[weights > 0], idf / np.linalg.norm(idf), rtol=1e-6)
