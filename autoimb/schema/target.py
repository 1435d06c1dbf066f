"""The target: the column that the user names, or else the one that most likely holds the labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.read.layout import TARGET_NAMES
from autoimb.read.spelling import UNKNOWN, folded, label_key, listed, shown
from autoimb.read.table import Table
from autoimb.schema.labels import AFFIRMATIVE, GUESSED_CLASSES, Labels, read_labels
from autoimb.schema.naming import name_words
from autoimb.schema.roles import Roles, as_list, real_rows, side_column, vector

_OUTCOME = re.compile(
    "target|label|class|outcome|result|response|diagnosis|churn(ed)?|attrition|exited|fraud(ulent)?|default(ed)?"
    "|fail(ed|ure)|fault|defects?|anomaly|spam|died|death|survived|readmitted|relapsed?|stroke|converted"
)
_STATUS = re.compile("status|decision|verdict|disposition|approved|cancell?ed|returned|flag(ged)?")
"""Words that name a feature about as often as an outcome."""
_TRAIT = re.compile(
    "gender|sex|race|ethnicity|nationality|religion|language|marital|married|education|occupation"
    "|country|region|city|county|continent|department|channel|currency|weekday|season|year|month"
)
"""Words for what a case is or where it happens, which is hardly ever the thing to predict."""
_NAME_POINTS = 2
_RARE_OF_TWO_POINTS = 2
_RARE_OF_MORE_POINTS = 1
_MAX_POINTS = _NAME_POINTS + _RARE_OF_TWO_POINTS
_RARE = 0.7
"""A class is rare below this share of what it would have if all classes were equally common."""
_SAMPLE_ROWS = 2000
_MAX_COUNTED_VALUES = 200


@dataclass(frozen=True, kw_only=True)
class TargetColumn:
    name: str
    index: int | None
    """None if the labels came apart from the table."""
    labels: Labels


def read_target(
    table: Table, roles: Roles, aside: dict[int, str], rows: Ints, weight: Floats
) -> TargetColumn:
    """With the labels of the given rows. The columns `aside` have other roles."""
    taken = dict(aside)
    for flag, given in (("--order-by", roles.order_by), ("--miss-cost", roles.miss_cost)):
        if np.isscalar(given):
            taken[table.find(str(given))] = f"the {flag} column"
    if roles.target is None or np.isscalar(roles.target):
        index = _find_target(table, roles, taken)
        column = table.select([index])
        originals = None
    else:
        index = None
        column = side_column(table, roles.target, "y")
        originals = vector(table, roles.target, "y").iloc[rows].array
    if roles.weight is not None:
        _refuse_weightless_class(column, real_rows(table, roles), rows, as_list(roles.positive))
    labels = read_labels(
        column.take(rows),
        positive=as_list(roles.positive),
        weight=weight,
        fewest=roles.fewest,
        originals=originals,
    )
    return TargetColumn(name=column.names[0], index=index, labels=labels)


def _refuse_weightless_class(column: Table, real: Ints, weighed: Ints, positive: Sequence[Any]) -> None:
    """Otherwise the labels would be blamed for what the weights did."""
    if len(weighed) == len(real):
        return

    def labels_in(rows: Ints) -> dict[str, str]:
        texts = pc.unique(column.text(0).take(rows))[:_MAX_COUNTED_VALUES].to_pylist()
        return {label_key(text): text for text in texts if label_key(text) not in UNKNOWN}

    kept = labels_in(weighed)
    lost = {key: text for key, text in labels_in(real).items() if key not in kept}
    wanted = {label_key(str(value)) for value in positive}
    if lost and (len(kept) < 2 or wanted & lost.keys() or wanted == kept.keys()):
        raise InputError(
            f"Every row of the class {listed(map(shown, lost.values()))} in {shown(column.names[0])} has a "
            "weight of 0, so it cannot be learnt; give those rows weights above 0, or use no weights."
        )


def _find_target(table: Table, roles: Roles, taken: dict[int, str]) -> int:
    if roles.target is None:
        return _guess_target(table, [i for i in range(len(table.names)) if i not in taken])
    index = table.find(str(roles.target))
    if index in taken:
        raise InputError(f"The target {shown(table.names[index])} is also {taken[index]}; give it one role.")
    return index


def _guess_target(table: Table, candidates: Sequence[int]) -> int:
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
    if not candidates:
        raise _unclear(table, candidates)
    *others, last = candidates
    counts = _label_counts(table, last)
    if len(counts) > GUESSED_CLASSES:
        raise _unclear(table, candidates)
    if table.named and (rivals := _rivals_by_name(table, others, last, counts)):
        raise _unclear(table, [*rivals, last], contested=len(counts) > 1)
    to_beat = _points_of_last(table.names[last], counts)
    if table.named and to_beat < _MAX_POINTS:
        rivals = [i for i in others if _points(table.names[i], _label_counts(table, i)) > to_beat]
        if rivals:
            raise _unclear(table, [*rivals, last], contested=len(counts) > 1)
    return last


def _rivals_by_name(table: Table, others: Sequence[int], last: int, counts: Counter[str]) -> list[int]:
    """Beside a last column that is named as a trait, any that could hold labels. Beside one that shows no
    sign of being the label, those that are named as a status."""
    name = table.names[last]
    if _named_as_outcome(name):
        return []
    if _has_word(name, _TRAIT):
        rivals = list(others)
    elif _points_of_last(name, counts) < _RARE_OF_TWO_POINTS and not _has_word(name, _STATUS):
        statuses = [i for i in others if _has_word(table.names[i], _STATUS)]
        rivals = [i for i in statuses if not _has_word(table.names[i], _TRAIT)]
    else:
        return []
    return [i for i in rivals if 2 <= len(_label_counts(table, i)) <= GUESSED_CLASSES]


def _points_of_last(name: str, counts: Counter[str]) -> int:
    if len(counts) >= 2:
        return _points(name, counts, is_last=True)
    # Only a rival with an outcome's name is likelier than a label column that has one class.
    return _MAX_POINTS if _named_as_outcome(name) else _RARE_OF_TWO_POINTS


def _points(name: str, counts: Counter[str], *, is_last: bool = False) -> int:
    """How much a column looks like the target, by a name like an outcome's and by a rare class."""
    if not 2 <= len(counts) <= GUESSED_CLASSES:
        return 0
    named = _named_as_outcome(name)
    points = _NAME_POINTS if named else 0
    has_rare_class = min(counts.values()) < _RARE * counts.total() / len(counts)
    is_yes_or_no = len(counts) == 2 and bool(counts.keys() & AFFIRMATIVE)
    # Many features have a rare value too, so that counts only along with another sign.
    if has_rare_class and (is_last or named or is_yes_or_no):
        points += _RARE_OF_TWO_POINTS if len(counts) == 2 else _RARE_OF_MORE_POINTS
    return points


def _named_as_outcome(name: str) -> bool:
    return _has_word(name, _OUTCOME)


def _has_word(name: str, words: re.Pattern[str]) -> bool:
    return any(map(words.fullmatch, name_words(name)))


def _label_counts(table: Table, column: int) -> Counter[str]:
    """Of a column with many values, only some are counted."""
    cells = table.text(column)
    if len(pc.unique(cells[:_SAMPLE_ROWS])) > _MAX_COUNTED_VALUES:
        cells = cells[:_SAMPLE_ROWS]
    counts: Counter[str] = Counter()
    for pair in pc.value_counts(cells)[: _MAX_COUNTED_VALUES + 1].to_pylist():
        key = label_key(pair["values"])
        if key not in UNKNOWN:
            counts[key] += pair["counts"]
    return counts


def _unclear(table: Table, columns: Sequence[int], *, contested: bool = False) -> InputError:
    classes = {i: len(_label_counts(table, i)) for i in columns}
    likely = [i for i in columns if 2 <= classes[i] <= GUESSED_CLASSES]
    likely.sort(key=lambda i: classes[i])
    names = listed((f"{shown(table.names[i])} ({classes[i]} values)" for i in likely), 8)
    if not likely:
        hint = f"no column has 2 to {GUESSED_CLASSES} values"
    elif contested:
        hint = f"several columns could be it: {names}"
    else:
        hint = f"likely columns are {names}"
    return InputError(f"Name the label column of {table.name} with --target; {hint}.")
