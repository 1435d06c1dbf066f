"""Which column holds the labels, if the user does not say."""

import re
from collections import Counter
from collections.abc import Sequence

import pyarrow.compute as pc

from autoimb.errors import InputError
from autoimb.read.layout import TARGET_NAMES
from autoimb.read.spelling import UNKNOWN, folded, label_key, listed, shown
from autoimb.read.table import Table
from autoimb.schema.columns import name_words
from autoimb.schema.labels import AFFIRMATIVE, GUESSED_CLASSES

_OUTCOME = re.compile(
    "target|label|class|outcome|result|response|diagnosis|churn(ed)?|attrition|exited|fraud(ulent)?|default(ed)?"
    "|fail(ed|ure)|fault|defects?|anomaly|spam|died|death|survived|readmitted|relapsed?|stroke|converted"
)
_SURE = 4
_RARE = 0.7
"""A class is rare below this share of what it would have if all classes were equally common."""


def choose_target(table: Table, candidates: Sequence[int]) -> int:
    """The declared column, the one named as labels are, or else the last, unless another is likelier."""
    if declared := [i for i in candidates if table.names[i] in table.outputs]:
        if len(declared) > 1:
            raise _unclear(table, declared)
        return declared[0]
    named = [i for i in candidates if folded(table.names[i]) in TARGET_NAMES]
    if len(named) == 1:
        return named[0]
    # Nothing but notes may stand in the last columns, if those have no names.
    while len(candidates) > 1 and table.is_margin(candidates[-1]):
        candidates = candidates[:-1]
    if not candidates or len(last := _labels(table, candidates[-1])) > GUESSED_CLASSES:
        raise _unclear(table, candidates)
    lead = _evidence(table.names[candidates[-1]], last, is_last=True)
    if len(last) < 2:
        # Only a rival with an outcome's name is likelier than a label column that has one class.
        lead = _SURE if _named_as_outcome(table.names[candidates[-1]]) else _SURE // 2
    others = candidates[:-1] if table.named and lead < _SURE else ()
    if rivals := [i for i in others if _evidence(table.names[i], _labels(table, i), is_last=False) > lead]:
        raise _unclear(table, [*rivals, candidates[-1]], several=len(last) > 1)
    return candidates[-1]


def _evidence(name: str, labels: Counter[str], is_last: bool) -> int:
    """Two points for a name like an outcome's, and up to two for a rare class.

    A column that is not the last gets the latter only for a yes and a no, or along with the name.
    """
    if not 2 <= len(labels) <= GUESSED_CLASSES:
        return 0
    named = _named_as_outcome(name)
    rare = min(labels.values()) < _RARE * labels.total() / len(labels)
    counted = is_last or named or (len(labels) == 2 and bool(labels.keys() & AFFIRMATIVE))
    return 2 * named + rare * counted * (2 if len(labels) == 2 else 1)


def _named_as_outcome(name: str) -> bool:
    return any(map(_OUTCOME.fullmatch, name_words(name)))


def _labels(table: Table, column: int) -> Counter[str]:
    """Of a column with many values, only some."""
    found: Counter[str] = Counter()
    cells = table.text(column)
    cells = cells[:2000] if len(pc.unique(cells[:2000])) > 200 else cells
    for pair in pc.value_counts(cells)[:201].to_pylist():
        found[label_key(pair["values"])] += pair["counts"]
    return Counter({label: count for label, count in found.items() if label not in UNKNOWN})


def _unclear(table: Table, columns: Sequence[int], several: bool = False) -> InputError:
    counts = {i: len(_labels(table, i)) for i in columns}
    likely = sorted((i for i in columns if 2 <= counts[i] <= GUESSED_CLASSES), key=counts.__getitem__)
    hint = listed((f"{shown(table.names[i])} ({counts[i]} values)" for i in likely), 8)
    lead = "several columns could be it:" if several else "likely columns are"
    hint = f"{lead} {hint}" if likely else f"no column has 2 to {GUESSED_CLASSES} values"
    return InputError(f"Name the label column of {table.name} with --target; {hint}.")
