"""The target column's classes, and which of them is positive."""

import re
from collections.abc import Collection, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.read.numbers import is_numeric
from autoimb.read.spelling import UNKNOWN, label_key, listed, shown, tidy
from autoimb.read.table import Table, distinct

MIN_CLASS_ROWS = 3
MAX_CLASSES = 50
GUESSED_CLASSES = 10
"""A column with more values is the target only if the user, its name or the file says so."""
AFFIRMATIVE = {"1", "yes", "y", "t", "positive", "pos"}
_MAX_SPELLINGS = 10_000
_NO_LABEL = -1
_UNKNOWN_LABEL = -2


@dataclass(frozen=True, kw_only=True)
class Labels:
    y: Ints
    """-1 for a row without a label."""
    classes: list[Any]
    """[negative, positive], or more than two by falling count. Each equals the user's own value."""
    texts: list[str]
    """The same as they are written."""
    members: list[list[str]]
    """Per class, the labels that it stands for. An empty list stands for every other label."""


@dataclass(frozen=True, kw_only=True)
class _Label:
    key: str
    """What all of its spellings have in common."""
    value: Any
    text: str
    count: int
    weight: float = 0.0


def rare_rows(y: Ints) -> Mask:
    """The rows that are not of the largest class."""
    return np.asarray(y != np.bincount(y).argmax())


def read_labels(
    column: Table,
    *,
    positive: Sequence[Any],
    weight: Floats,
    fewest: int,
    originals: Sequence[Any] | None = None,
) -> Labels:
    """`column` is a table of one column. `originals` are its Python values, if it came from an array."""
    labels, label_of_row = _gather(column, originals)
    _check_kind(column, labels, merging=bool(positive))
    has_label = label_of_row != _NO_LABEL
    totals = np.bincount(label_of_row[has_label], weight[has_label])
    labels = [replace(label, weight=total) for label, total in zip(labels, totals, strict=True)]

    classes = _merged(column, labels, positive) if positive else [[label] for label in _ranked(labels)]
    class_of_key = {label.key: code for code, members in enumerate(classes) for label in members}
    class_of_label = np.array([class_of_key[label.key] for label in labels])
    named = [_as_one_label(classes, code) for code in range(len(classes))]
    spellings = [[label.text for label in members] for members in classes]
    if len(classes[0]) > 1:
        # A merged negative class also takes any label that only new rows have.
        spellings[0] = []
    result = Labels(
        y=np.where(has_label, class_of_label[label_of_row], _NO_LABEL),
        classes=[value for value, _ in named],
        texts=[text for _, text in named],
        members=spellings,
    )
    _check_counts(column, result, fewest)
    return result


def match_labels(column: Table, members: Sequence[Sequence[str]]) -> Ints:
    """Each new row's class among a run's `Labels.members`, or -1 for a row without a label."""
    class_of_key = dict.fromkeys(_gaps(column), _NO_LABEL)
    for code, spellings in enumerate(members):
        for text in spellings:
            class_of_key[label_key(text)] = code
    otherwise = _UNKNOWN_LABEL if members[0] else 0
    texts, rows = distinct(column.columns[0])
    codes = np.array([class_of_key.get(label_key(text), otherwise) for text in texts.to_pylist()], int)
    y = codes[rows]
    unknown = y == _UNKNOWN_LABEL
    if unknown.any():
        known = listed(shown(text) for spellings in members for text in spellings)
        raise InputError(
            f"{column.cite(0, int(unknown.argmax()))}, but the model knows only the labels {known}; "
            "correct or empty it."
        )
    return y


def present_labels(column: Table, members: Sequence[Sequence[str]]) -> list[str]:
    """The column's labels that belong to the positive class of a run's `Labels.members`."""
    found = pc.unique(column.text(0).filter(match_labels(column, members) == 1)).to_pylist()
    return found or list(members[1])


def _gaps(column: Table) -> frozenset[str]:
    return UNKNOWN | set(map(label_key, column.missing))


def _gaps_among(column: Table, keys: Set[str]) -> Collection[str]:
    """The keys that mean no label. A word such as NA is a label if one class would be left without it."""
    for gaps in (_gaps(column), UNKNOWN):
        if len(keys - gaps) >= 2:
            return gaps
    return {""}


def _gather(column: Table, originals: Sequence[Any] | None) -> tuple[list[_Label], Ints]:
    """Each label in its commonest spelling, and each row's index among them."""
    unique, rows = distinct(column.columns[0])
    if len(unique) > _MAX_SPELLINGS:
        raise _measurement(column, len(unique))
    texts = unique.to_pylist()
    _, first_row, counts = np.unique(rows, return_index=True, return_counts=True)
    spellings: dict[str, list[int]] = {}
    for i, text in enumerate(texts):
        spellings.setdefault(label_key(text), []).append(i)
    gaps = _gaps_among(column, spellings.keys())

    labels: list[_Label] = []
    label_of_text = np.full(len(texts), _NO_LABEL)
    for key, same in spellings.items():
        if key in gaps:
            continue
        usual = max(same, key=lambda i: counts[i])
        text = tidy(texts[usual])
        if originals is not None:
            value = _python_value(originals[first_row[usual]])
            text = str(value)
        elif column.typed and is_numeric(column.columns[0]):
            value = column.columns[0][first_row[usual]].as_py()
        else:
            value = text
        label_of_text[same] = len(labels)
        labels.append(_Label(key=key, value=value, text=text, count=int(counts[same].sum())))
    if not column.typed:
        labels = _typed(labels)
    return labels, label_of_text[rows]


def _python_value(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _typed(labels: list[_Label]) -> list[_Label]:
    """With the values that pandas reads, if every label is a number or every one a truth value."""
    # Python reads 1_000 as a number, and pandas does not.
    if any("_" in label.text for label in labels):
        return labels
    for convert in (int, float, _truth_value):
        with suppress(ValueError, KeyError):
            values = [convert(label.text) for label in labels]
            if np.isfinite(np.array(values, float)).all():
                return [replace(label, value=value) for label, value in zip(labels, values, strict=True)]
    return labels


def _truth_value(text: str) -> bool:
    return {"true": True, "false": False}[text.lower()]


def _measurement(column: Table, count: int) -> InputError:
    return InputError(
        f"The target {shown(column.names[0])} has {count:,} different values, like an ID or a continuous "
        "measurement; name a column of class labels with --target."
    )


def _check_kind(column: Table, labels: list[_Label], merging: bool) -> None:
    name = shown(column.names[0])
    if not labels:
        raise InputError(f"None of the {len(column):,} rows has a label in {name}; choose another --target.")
    if len(labels) == 1:
        raise InputError(f"The target {name} has only one class, {_counted(labels)}; change --target.")
    fractions = any(re.fullmatch(r"-?\d+\.\d+", label.key) for label in labels)
    if (fractions and len(labels) > GUESSED_CLASSES) or (len(labels) > MAX_CLASSES and not merging):
        raise _measurement(column, len(labels))


def _counted(labels: list[_Label]) -> str:
    return listed(f"{shown(label.text)} ({_rows(label.count)})" for label in labels)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _ranked(labels: list[_Label]) -> list[_Label]:
    """By falling weight, which puts the rarer of two last. Ties do not depend on the order of the rows."""
    return sorted(labels, key=lambda label: (-label.weight, label.key in AFFIRMATIVE, label.key))


def _merged(column: Table, labels: list[_Label], positive: Sequence[Any]) -> list[list[_Label]]:
    """The labels of the negative class, and those of the positive one."""
    keys = {label.key for label in labels}
    chosen = set()
    for value in positive:
        key = label_key(str(value))
        if key not in keys:
            raise InputError(
                f"The target {shown(column.names[0])} has no label {shown(value)}; "
                f"give --positive one of {_counted(labels)}."
            )
        chosen.add(key)
    if chosen == keys:
        raise InputError("--positive names every label, which leaves one class; leave at least one out.")
    ranked = _ranked(labels)
    negatives = [label for label in ranked if label.key not in chosen]
    positives = [label for label in ranked if label.key in chosen]
    return [negatives, positives]


def _as_one_label(classes: list[list[_Label]], code: int) -> tuple[Any, str]:
    """A class's value and text. One that merges labels has a text for its value."""
    members = classes[code]
    if len(members) == 1:
        return members[0].value, members[0].text
    positive = " or ".join(label.text for label in classes[1])
    if code == 1:
        text = positive
    elif any(label.key == "other" for label in classes[0] + classes[1]):
        text = f"not {positive}"
    else:
        text = "other"
    return text, text


def _check_counts(column: Table, labels: Labels, fewest: int) -> None:
    counts = np.bincount(labels.y[labels.y != _NO_LABEL])
    small = counts < fewest
    if not small.any():
        return

    def describe(code: int) -> str:
        size = _rows(counts[code])
        if counts[code] == 1:
            row = int(np.argmax(labels.y == code))
            size += f", {column.place(row)}"
        return f"{shown(labels.texts[code])} ({size})"

    found = listed(map(describe, np.flatnonzero(small).tolist()))
    if not small.all():
        found += f" beside {listed(map(describe, np.flatnonzero(~small).tolist()))}"
    if len(counts) > 2:
        advice = "correct or remove those rows, or set labels against the rest with --positive LABEL"
    else:
        advice = "add rows or choose another --target"
    raise InputError(
        f"Each class needs at least {fewest} rows, but {shown(column.names[0])} has {found}; {advice}."
    )
