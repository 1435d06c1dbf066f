"""Free text as counts of hashed terms. Saved models depend on how they are counted."""

import re
from typing import Any

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from autoimb.arrays import Ints, hash_pair, slices
from autoimb.schema.columns import UNSPACED

BUCKETS = 2**20
"""Per text column. A model knows a term only by its bucket, so it holds no word in the clear."""
_STEM = 5
"""Letters. A word's first and last few stand in for the forms of it that training did not have."""
_ROWS_AT_ONCE = 20_000


def term_counts(texts: Any) -> Any:
    """A sparse array of rows by buckets."""
    if len(texts) <= _ROWS_AT_ONCE:
        return _counts(texts)
    return sparse.vstack([_counts(texts[rows]) for rows in slices(len(texts), _ROWS_AT_ONCE)], format="csr")


def _counts(texts: Any) -> Any:
    """Words, signs and pairs of them. In a script without spaces: letters, their pairs and their triples."""
    rows, tokens = _tokens(texts)
    token = tokens.indices.to_numpy()
    vocabulary = tokens.dictionary
    forms = [[_hash(form) for form in _forms(word)] for word in vocabulary.to_pylist()]
    words, *shared_forms = np.array(forms, np.uint64).reshape(-1, 3).T

    word = words[token]
    pair = hash_pair(word[:-1], word[1:])
    is_pair = rows[:-1] == rows[1:]
    is_letter = np.asarray(pc.match_substring_regex(vocabulary, UNSPACED), bool)[token]
    is_triple = (rows[:-2] == rows[2:]) & is_letter[:-2] & is_letter[1:-1] & is_letter[2:]
    found = [
        (rows, word),
        (rows[:-1][is_pair], pair[is_pair]),
        (rows[:-2][is_triple], hash_pair(pair[:-1][is_triple], word[2:][is_triple])),
    ]
    for form in shared_forms:
        has_form = (form > 0)[token]
        found.append((rows[has_form], form[token[has_form]]))

    term_rows = np.concatenate([own_rows for own_rows, _ in found]).astype(np.int32)
    buckets = (np.concatenate([terms for _, terms in found]) % BUCKETS).astype(np.int32)
    ones = np.ones(len(buckets), np.float32)
    return sparse.csr_array((ones, (term_rows, buckets)), (len(texts), BUCKETS))


def _tokens(texts: Any) -> tuple[Ints, pa.DictionaryArray]:
    """All texts' words and signs one after another, and the row of each."""
    plain = pc.utf8_lower(pc.utf8_normalize(pa.array(texts, pa.large_string()), "NFKD"))
    spaced = pc.replace_substring_regex(plain, rf"{UNSPACED}|[^\pL\pM\pN\s]", r" \0 ")
    split = pc.utf8_split_whitespace(spaced)
    tokens = pc.list_flatten(split)
    filled = pc.not_equal(tokens, "")
    rows = pc.list_parent_indices(split).to_numpy()[np.asarray(filled)]
    return rows, tokens.filter(filled).dictionary_encode()


def _forms(word: str) -> tuple[str, str, str]:
    """The word, and up to two forms that it shares with others."""
    if not word.isalpha() and (shape := re.sub(r"\d", "0", word)) != word:
        return word, f"# {shape}", ""
    if len(word) >= _STEM:
        return word, f"< {word[:_STEM]}", f"> {word[-_STEM + 1 :]}"
    return word, "", ""


def _hash(form: str) -> int:
    return mmh3.hash(form, signed=False) if form else 0
