"""Rows as points, among which near copies lie close together. No model sees these."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from autoimb.arrays import Floats, Ints, hash_pair
from autoimb.relations.copies.cells import spread_out
from autoimb.schema.columns import UNSPACED
from autoimb.schema.rows import Rows

_MOST_COLUMNS = 100
_CATEGORY_AXES = 3
_TEXT_AXES = 192
_TEXT_START = 240
"""Characters. A template shows in its first few sentences."""
_WORD_BUCKETS = 4096


def plain_cells(rows: Rows, chosen: Ints) -> tuple[Floats, Floats]:
    """Of the chosen rows: the numbers and dates, and the categories. A wide table gives only some."""
    numbers, dates, categories = (
        kind[np.ix_(chosen, spread_out(np.arange(kind.shape[1]), _MOST_COLUMNS))]
        for kind in (rows.numbers, rows.dates, rows.categories)
    )
    return np.hstack([numbers, dates]), categories.astype(float)


def row_points(rows: Rows, chosen: Ints) -> Floats:
    return cell_points(*plain_cells(rows, chosen))


def cell_points(quantities: Floats, categories: Floats) -> Floats:
    """Each column counts about the same, whatever its unit and its outliers."""
    sample = quantities[:: 1 + len(quantities) // 1000]
    filled = ~np.isnan(sample)
    centre = np.where(filled, sample, 0).sum(axis=0) / np.maximum(filled.sum(axis=0), 1)
    low, high = np.quantile(np.where(filled, sample, centre), [0.01, 0.99], axis=0)
    width = np.where(high > low, high - low, np.inf)
    # Far values are drawn in but stay apart, as they would not if they were clipped.
    scaled = np.arcsinh((np.where(np.isnan(quantities), centre, quantities) - (low + high) / 2) / width)
    spread = scaled.std(axis=0)
    parts = [scaled / np.where(spread > 0, spread, 1)]
    rng = np.random.default_rng(0)
    for codes in categories.T.astype(int):
        directions = rng.normal(size=(np.ptp(codes) + 1, _CATEGORY_AXES))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        parts.append(directions[codes - codes.min()])
    return np.hstack(parts)


def text_points(texts: NDArray[np.object_], chosen: Ints) -> Floats:
    """A random projection of each text's words, of length 1. Texts that share most words lie close."""
    texts = texts[chosen]
    starts = pc.utf8_lower(pc.utf8_slice_codeunits(pa.array(texts, pa.large_string()), 0, _TEXT_START))
    if pc.all(pc.string_is_ascii(starts)).as_py() is False:
        starts = pc.replace_substring_regex(starts, UNSPACED, r" \0 ")
    split = pc.utf8_split_whitespace(starts)
    words = pc.list_flatten(split).dictionary_encode()
    word = words.indices.to_numpy()
    row = pc.list_parent_indices(split).to_numpy()
    # Words that most texts have say little. Nor do the rarest, such as names that were filled in.
    uses = np.bincount(word)
    weight = np.minimum(np.log1p(len(texts) / uses) / 3, 1) * np.where(uses > 1, 1, 0.5)
    bucket = hash_pair(np.arange(len(uses), dtype=np.uint64), np.ones(1, np.uint64)) % _WORD_BUCKETS
    counts = sparse.csr_array(
        (weight[word].astype(np.float32), (row, bucket[word].astype(int))), (len(texts), _WORD_BUCKETS)
    )
    signs = np.random.default_rng(0).integers(2, size=(_WORD_BUCKETS, _TEXT_AXES), dtype=np.int8) * 2 - 1
    points = counts @ signs.astype(np.float32)
    return np.asarray(points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9))
