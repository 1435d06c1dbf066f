"""A hash of each row as a whole. Saved models depend on it."""

from typing import Any

import mmh3
import numpy as np

from autoimb.arrays import Floats, Ints, hash_pair, slices
from autoimb.schema.rows import Rows

_BLOCK_CELLS = 1_000_000


def row_hashes(rows: Rows) -> Ints:
    """It overlooks the last digits, which a trip through a file may change."""
    width = len(rows.columns) + rows.texts.shape[1]
    factors = hash_pair(np.arange(1, width + 1, dtype=np.uint64), np.zeros(1, np.uint64))
    sums = np.zeros(len(rows), np.uint64)
    for block in slices(len(rows), _BLOCK_CELLS // max(1, width)):
        cells = [
            _number_bits(rows.numbers[block]),
            _whole_seconds(rows.dates[block]),
            rows.categories[block],
            _text_hashes(rows.texts[block]),
        ]
        sums[block] = np.hstack(cells).astype(np.uint64) @ factors
    return hash_pair(sums, np.ones(1, np.uint64))


def _number_bits(numbers: Floats) -> Ints:
    with np.errstate(over="ignore"):
        # Adding 0 turns -0 into 0.
        rounded = numbers.astype(np.float32) + np.float32(0)
    # NaN has many patterns of bits, and infinity has one.
    rounded[np.isnan(rounded)] = np.inf
    return rounded.view(np.int32)


def _whole_seconds(days: Floats) -> Ints:
    return np.nan_to_num(np.rint(days * 86400), nan=2.0**62).astype(np.int64)


def _text_hashes(texts: Any) -> Ints:
    return np.asarray(np.vectorize(lambda text: mmh3.hash(text.strip()), otypes=[np.int64])(texts))
