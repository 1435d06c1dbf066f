"""Free text as hashed terms. Counting fits nothing, so a table is counted once for all of its folds."""

import re
from dataclasses import replace
from typing import Any

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from autoimb.arrays import Floats, mixed
from autoimb.schema.columns import UNSPACED
from autoimb.schema.rows import Rows

BUCKETS = 2**20
"""Per text column. A model knows a term only by its bucket, so it holds no word in the clear."""
_STEM = 5
"""Letters. A word's first and last few stand in for the forms of it that training did not have."""
_BLOCK = 20_000
"""Rows that are split into words at once."""


def counted(rows: Rows) -> Rows:
    """The rows with their `words`."""
    if rows.words is not None or not rows.texts.shape[1]:
        return rows
    starts = range(0, max(1, len(rows)), _BLOCK)
    blocks = [[_counts(texts) for texts in rows.texts[start : start + _BLOCK].T] for start in starts]
    return replace(rows, words=sparse.block_array(blocks, format="csr"))


def _counts(texts: Any) -> Any:
    """Words, signs and pairs of them. In a script without spaces: letters, their pairs and their triples."""
    plain = pc.utf8_lower(pc.utf8_normalize(pa.array(texts, pa.large_string()), "NFKD"))
    split = pc.utf8_split_whitespace(
        pc.replace_substring_regex(plain, rf"{UNSPACED}|[^\pL\pM\pN\s]", r" \0 ")
    )
    tokens, row = pc.list_flatten(split), pc.list_parent_indices(split).to_numpy()
    filled = pc.not_equal(tokens, "")
    found, row = tokens.filter(filled).dictionary_encode(), row[np.asarray(filled)]
    token, known = found.indices.to_numpy(), found.dictionary.to_pylist()
    forms = np.array([[_hash(form) for form in _forms(word)] for word in known], np.uint64).reshape(-1, 3)

    word = forms[token, 0]
    letter = np.asarray(pc.match_substring_regex(found.dictionary, UNSPACED), bool)[token]
    pairs, paired = mixed(word[:-1], word[1:]), row[:-1] == row[1:]
    tripled = (row[:-2] == row[2:]) & letter[:-2] & letter[1:-1] & letter[2:]
    terms = [(row, word), (row[:-1][paired], pairs[paired])]
    terms.append((row[:-2][tripled], mixed(pairs[:-1][tripled], word[2:][tripled])))
    for form in forms.T[1:]:
        has = (form > 0)[token]
        terms.append((row[has], form[token[has]]))
    row, term = map(np.concatenate, zip(*terms, strict=True))
    places = row.astype(np.int32), (term % BUCKETS).astype(np.int32)
    return sparse.csr_array((np.ones(len(row), np.float32), places), (len(texts), BUCKETS))


def _forms(word: str) -> tuple[str, str, str]:
    """The word, and up to two forms that it shares with others."""
    if not word.isalpha() and (shape := re.sub(r"\d", "0", word)) != word:
        return word, f"# {shape}", ""
    if len(word) >= _STEM:
        return word, f"< {word[:_STEM]}", f"> {word[-_STEM + 1 :]}"
    return word, "", ""


def _hash(form: str) -> int:
    return mmh3.hash(form, signed=False) if form else 0


def lengths(words: Any) -> Floats:
    """Rows by text columns: the number of terms."""
    shape = words.shape[0], words.shape[1] // BUCKETS
    return np.asarray(
        sparse.csr_array((words.data, words.indices // BUCKETS, words.indptr), shape).toarray(), float
    )
