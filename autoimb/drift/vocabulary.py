"""The usual words of a text column, so that another language or subject is noticed."""

from typing import Any

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints
from autoimb.blocks.terms import BUCKETS
from autoimb.schema.columns import UNSPACED
from autoimb.scoring.metrics import divide

_MOST_WORDS = 2000
_FEWEST_ROWS = 3
_LETTERS = 300
"""The start of a text is enough, and bounds the time."""


def usual_words(texts: Any) -> Ints:
    """The buckets of the words that most texts have. As in the model's terms, no word is in the clear."""
    row, bucket = _words(texts)
    once_per_text = np.unique(row * BUCKETS + bucket) % BUCKETS
    buckets, holders = np.unique(once_per_text, return_counts=True)
    commonest = np.argsort(-holders, kind="stable")[:_MOST_WORDS]
    return buckets[commonest[holders[commonest] >= _FEWEST_ROWS]].astype(np.int32)


def unusual_shares(texts: Any, usual: Ints) -> Floats:
    """Per text, the share of its words that are not among the usual ones; 0 if it has none."""
    row, bucket = _words(texts)
    unusual = np.bincount(row, ~np.isin(bucket, usual), minlength=len(texts))
    return divide(unusual, np.bincount(row, minlength=len(texts)))


def _words(texts: Any) -> tuple[Ints, Ints]:
    """Each word's row and bucket. In a script without spaces, a letter is a word."""
    starts = pc.utf8_slice_codeunits(pa.array(texts, pa.large_string()), 0, _LETTERS)
    plain = pc.utf8_lower(pc.utf8_normalize(starts, "NFKD"))
    spaced = pc.replace_substring_regex(plain, UNSPACED, r" \0 ")
    split = pc.split_pattern_regex(spaced, r"[^\pL\pM\pN]+")
    words = pc.list_flatten(split)
    filled = pc.not_equal(words, "")
    found = words.filter(filled).dictionary_encode()
    buckets = np.array([mmh3.hash(word) % BUCKETS for word in found.dictionary.to_pylist()], int)
    row = pc.list_parent_indices(split).filter(filled).to_numpy()
    return row, buckets[found.indices.to_numpy()]
