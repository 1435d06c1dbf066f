"""Memory follows the words, not the number of text columns."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest

from autoimb.blocks.words import Words
from autoimb.folds.relation import Relation
from autoimb.plugin.blocks import Training
from autoimb.schema.rows import Names, Rows

pytestmark = pytest.mark.slow


def rows_of(count, columns, seed):
    words = np.random.default_rng(seed).choice(["red", "tan", "blue", "pink", "grey"], (count, columns))
    none = np.empty((count, 0))
    return Rows(
        names=Names(texts=[f"text {i}" for i in range(columns)]),
        numbers=none,
        dates=none,
        categories=none.astype(int),
        texts=words.astype(object),
        weight=np.ones(count),
    )


def terms(training_rows, new_rows):
    each = np.arange(len(training_rows))
    training = Training(y=each % 2, weight=training_rows.weight, seed=0, relation=Relation(each))
    fitted, _ = Words().fit_transform(training_rows, training)
    return fitted.transform(new_rows)[1]


def test_150_text_columns_take_little_memory():
    # So that what it imports is not counted.
    terms(rows_of(10, 1, seed=0), rows_of(10, 1, seed=0))
    tracemalloc.start()
    try:
        rows = rows_of(50, 150, seed=0)
        terms(rows, rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * 2**20


@pytest.mark.parametrize("columns", [2, 150, 2100])
def test_terms_are_weighted_alike_however_many_columns_there_are(columns):
    training = rows_of(14, columns, seed=0)
    new = rows_of(5, columns, seed=1)
    found = terms(training, new)
    counts = Counter(term for row in training.texts for term in enumerate(row))
    for row, weights in zip(new.texts, found.toarray(), strict=True):
        idf = np.array([1 + np.log(14 / counts[term]) for term in enumerate(row) if counts[term] >= 3])
        np.testing.assert_allclose(weights[weights > 0], idf / np.linalg.norm(idf), rtol=1e-6)
