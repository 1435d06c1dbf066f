"""Cells to the codes of a training column's categories, which a model holds only as hashes."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Ints
from autoimb.read.spelling import UNKNOWN, category_key, label_key
from autoimb.read.table import Cells, distinct
from autoimb.schema.rows import UNSEEN, UNSEEN_GAP

# As `label_key` spells them, which makes 1 of true and 0 of false.
YES_KEYS = ["yes", "y", "t", "1"]
NO_KEYS = ["no", "n", "f", "0"]

_YES_WORDS = ["yes", "true"]
_NO_WORDS = ["no", "false"]


def hashed(column: str, texts: list[str]) -> Ints:
    """Per text, a hash of its exact spelling, and a loose one of what pandas or a spreadsheet makes of it.

    A model compares these, so that it holds no name or ID in the clear.
    """
    exact = _hashes(column, map(category_key, texts))
    loose = _hashes(column, map(_loose_key, texts))
    return np.column_stack([exact, loose])


def category_codes(column: str, cells: Cells, categories: Ints) -> Ints:
    """Each cell's place among the `hashed` categories: by its exact spelling, loosely, or as a yes or no."""
    texts, rows = distinct(cells)
    exact = _hashes(column, map(category_key, texts.to_pylist()))
    codes = np.array(pc.index_in(exact, value_set=pa.array(categories[:, 0])).fill_null(UNSEEN))
    for lookup in (_loose_codes, _truth_codes):
        unseen = codes == UNSEEN
        if unseen.any():
            codes[unseen] = lookup(column, texts.filter(unseen).to_pylist(), categories)
    return codes[rows]


def _loose_codes(column: str, texts: list[str], categories: Ints) -> Ints:
    loose = _hashes(column, map(_loose_key, texts))
    is_gap = loose == _hashes(column, [""])[0]
    if_unseen = np.where(is_gap, UNSEEN_GAP, UNSEEN).astype(np.int32)
    return np.asarray(pc.coalesce(pc.index_in(loose, value_set=pa.array(categories[:, 1])), if_unseen))


def _truth_codes(column: str, texts: list[str], categories: Ints) -> Ints:
    """Per text, the code of the training column's yes or no if it is another spelling of that."""
    exact, loose = categories.T

    def codes_of(keys: list[str], among: Ints) -> Ints:
        return np.flatnonzero(np.isin(among, _hashes(column, keys)))

    yes = codes_of(YES_KEYS, loose)
    no = codes_of(NO_KEYS, loose)
    gap = codes_of([""], loose)
    if len(yes) + len(no) + len(gap) == len(categories):
        # In a tick box, no is an empty cell.
        meanings = _meanings(YES_KEYS, yes, NO_KEYS, no if len(no) else gap)
        keys = map(label_key, texts)
    else:
        # Beside other categories, a letter or a digit may mean anything.
        meanings = _meanings(_YES_WORDS, codes_of(_YES_WORDS, exact), _NO_WORDS, codes_of(_NO_WORDS, exact))
        keys = map(category_key, texts)
    return np.array([meanings.get(key, UNSEEN) for key in keys])


def _meanings(yes_keys: list[str], yes_codes: Ints, no_keys: list[str], no_codes: Ints) -> dict[str, int]:
    """The code of each spelling, if training had both a yes and a no."""
    if not len(yes_codes) or not len(no_codes):
        return {}
    return dict.fromkeys(yes_keys, int(yes_codes[0])) | dict.fromkeys(no_keys, int(no_codes[0]))


def _hashes(column: str, keys: Iterable[str]) -> Ints:
    digests = (blake2b(f"{column}\0{key}".encode(errors="replace"), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<i8")


def _loose_key(text: str) -> str:
    """pandas and spreadsheets turn 01 into 1 and None into a gap."""
    key = label_key(text)
    return "" if key in UNKNOWN or key == "none" else key
