"""The spellings that an export knows. It can only compare texts, where `predict` tidies and hashes them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Ints
from autoimb.read.numbers import MISSING
from autoimb.read.spelling import UNKNOWN, label_key, tidy
from autoimb.read.table import Cells, Table
from autoimb.schema.categories import NO_KEYS, YES_KEYS, category_codes
from autoimb.schema.gaps import blanked
from autoimb.schema.rows import UNSEEN

_MOST_RESPELT = 1000
"""More values are codes that a program writes, and their variants would only swell the file."""


def category_spellings(
    name: str, column: Table, categories: Ints, values: Iterable[str] = ()
) -> dict[str, int]:
    """The code that `predict` gives to the column's texts, to these `values`, and to their usual variants."""
    written = [*pc.unique(texts_of(column)).to_pylist(), *values]
    plain = [*written, *map(tidy, written)]
    whole_numbers = [key for key in map(label_key, written) if key.removeprefix("-").isdecimal()]
    candidates = plain + whole_numbers
    if len(categories) <= _MOST_RESPELT:
        candidates += in_each_case(plain) + [f"{number}.0" for number in whole_numbers]
    candidates += in_each_case([*UNKNOWN, "none", *YES_KEYS, *NO_KEYS, "true", "false", *column.missing])

    texts = sorted(set(candidates))
    cells = replace(column, columns=(pa.chunked_array([texts], pa.string()),), lines=np.arange(len(texts)))
    codes = category_codes(name, blanked(cells).columns[0], categories)
    return {text: code for text, code in zip(texts, codes.tolist(), strict=True) if code != UNSEEN}


def gap_words(missing: Iterable[str]) -> list[str]:
    """What stands for a gap among numbers or dates, in lower case. `missing` is from `--missing`."""
    return sorted({*MISSING, *(word.strip().lower() for word in missing)})


def in_each_case(texts: Iterable[str]) -> list[str]:
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    return sorted({case(text) for text in texts for case in cases} | {"NaN", "NaT"})


def texts_of(column: Table) -> Cells:
    """Without the character 0, which `predict` ignores and SQL cannot hold."""
    return pc.replace_substring(column.text(0), "\0", "")
