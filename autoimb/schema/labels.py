"""The target column's classes, and which of them is positive."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.read.numbers import is_numeric
from autoimb.read.spelling import UNKNOWN, label_key, listed, shown, tidy
from autoimb.read.table import Table, distinct

MIN_CLASS_ROWS = 3
MAX_CLASSES = 50
GUESSED_CLASSES = 10
_MAX_SPELLINGS = 10_000
AFFIRMATIVE = {"1", "yes", "y", "t", "positive", "pos"}


@dataclass(frozen=True)
class Labels:
    y: Ints
    """-1 for a row without a label."""
    classes: list[Any]
    """[negative, positive], or more than two by falling count. Each equals the user's own value."""
    texts: list[str]
    """The same as they are written."""
    members: list[list[str]]
    """Per class, the labels that it stands for. An empty list stands for every other label."""


@dataclass(frozen=True)
class _Label:
    key: str
    value: Any
    text: str
    count: int
    weight: float = 0.0


def read_labels(
    column: Table,
    positive: Sequence[Any],
    weight: Floats,
    fewest: int,
    originals: Sequence[Any] | None = None,
) -> Labels:
    """`column` is a table of one column. `originals` are its Python values, if it came from an array."""
    labels, found = _gather(column, originals)
    _check_kind(column, labels, merging=bool(positive))
    totals = np.bincount(found + 1, weight)[1:]
    labels = [replace(label, weight=total) for label, total in zip(labels, totals, strict=True)]
    members = _merged(column, labels, positive) if positive else _ranked(labels)
    classes = _classes([[labels[i] for i in group] for group in members])
    # The extra last entry is where -1, no label, lands.
    codes = np.full(len(labels) + 1, -1)
    for code, group in enumerate(members):
        codes[group] = code
    named = [
        [labels[i].text for i in group] if c or len(group) == 1 else [] for c, group in enumerate(members)
    ]
    result = Labels(codes[found], [value for value, _ in classes], [text for _, text in classes], named)
    _check_counts(column, result, fewest)
    return result


def match_labels(column: Table, members: Sequence[Sequence[str]]) -> Ints:
    """Each new row's class among a run's `Labels.members`, or -1 for a row without a label."""
    known = dict.fromkeys(_gaps(column), -1) | {
        label_key(t): c for c, texts in enumerate(members) for t in texts
    }
    texts, rows = distinct(column.columns[0])
    y = np.array([known.get(label_key(text), -2 if members[0] else 0) for text in texts.to_pylist()], int)[
        rows
    ]
    if (y == -2).any():
        raise InputError(
            f"{column.cite(0, int(y.argmin()))}, but the model knows only the labels "
            f"{listed(shown(text) for texts in members for text in texts)}; correct or empty it."
        )
    return y


def present_labels(column: Table, members: Sequence[Sequence[str]]) -> list[str]:
    """The column's labels that belong to the positive class of a run's `Labels.members`."""
    found = pc.unique(column.text(0).filter(match_labels(column, members) == 1)).to_pylist()
    return found or list(members[1])


def _gaps(column: Table) -> frozenset[str]:
    return UNKNOWN | set(map(label_key, column.missing))


def _gather(column: Table, originals: Sequence[Any] | None) -> tuple[list[_Label], Ints]:
    """Each label in its commonest spelling, and each row's index among them."""
    unique, rows = distinct(column.columns[0])
    if len(unique) > _MAX_SPELLINGS:
        raise _measurement(column, len(unique))
    texts = unique.to_pylist()
    _, first, counts = np.unique(rows, return_index=True, return_counts=True)
    spellings: dict[str, list[int]] = {}
    for i, text in enumerate(texts):
        spellings.setdefault(label_key(text), []).append(i)
    gaps = next((each for each in (_gaps(column), UNKNOWN) if len(spellings.keys() - each) >= 2), {""})
    labels: list[_Label] = []
    index = np.full(len(texts), -1)
    for key, same in spellings.items():
        if key not in gaps:
            usual = max(same, key=counts.__getitem__)
            value = text = tidy(texts[usual])
            if originals is not None:
                value = originals[first[usual]]
                value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
                text = str(value)
            elif column.typed and is_numeric(column.columns[0]):
                value = column.columns[0][first[usual]].as_py()
            index[same] = len(labels)
            labels.append(_Label(key, value, text, int(counts[same].sum())))
    return labels if column.typed else _typed(labels), index[rows]


def _typed(labels: list[_Label]) -> list[_Label]:
    """With the values that pandas reads, if every label is a number or every one a truth value."""
    for convert in (int, float, lambda text: {"true": True, "false": False}[text.lower()]):
        with suppress(ValueError, KeyError):
            values = [convert(label.text) for label in labels]
            if np.isfinite(np.array(values, float)).all() and all("_" not in x.text for x in labels):
                return [replace(label, value=value) for label, value in zip(labels, values, strict=True)]
    return labels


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
    return f"{count:,} row{'' if count == 1 else 's'}"


def _ranked(labels: list[_Label]) -> list[list[int]]:
    """By falling weight, which puts the rarer of two last. Ties do not depend on the order of the rows."""
    ranks = [(-label.weight, label.key in AFFIRMATIVE, label.key) for label in labels]
    return [[i] for i in sorted(range(len(labels)), key=ranks.__getitem__)]


def _merged(column: Table, labels: list[_Label], positive: Sequence[Any]) -> list[list[int]]:
    index = {label.key: i for i, label in enumerate(labels)}
    for value in positive:
        if label_key(str(value)) not in index:
            raise InputError(
                f"The target {shown(column.names[0])} has no label {shown(value)}; "
                f"give --positive one of {_counted(labels)}."
            )
    chosen = {index[label_key(str(value))] for value in positive}
    if len(chosen) == len(labels):
        raise InputError("--positive names every label, which leaves one class; leave at least one out.")
    ranked = [i for (i,) in _ranked(labels)]
    return [[i for i in ranked if i not in chosen], [i for i in ranked if i in chosen]]


def _classes(members: list[list[_Label]]) -> list[tuple[Any, str]]:
    """Each class's value and text. One that merges labels has a text for its value."""
    positive = " or ".join(label.text for label in members[1])
    taken = any(label.key == "other" for labels in members for label in labels)
    merged = [f"not {positive}" if taken else "other", positive]
    return [(m[0].value, m[0].text) if len(m) == 1 else (merged[i], merged[i]) for i, m in enumerate(members)]


def _check_counts(column: Table, labels: Labels, fewest: int) -> None:
    counts = np.bincount(labels.y[labels.y >= 0])
    small = counts < fewest
    if not small.any():
        return

    def describe(code: int) -> str:
        place = f", {column.place(int(np.argmax(labels.y == code)))}" if counts[code] == 1 else ""
        return f"{shown(labels.texts[code])} ({_rows(counts[code])}{place})"

    few = listed(describe(int(code)) for code in np.flatnonzero(small))
    rest = listed(describe(int(code)) for code in np.flatnonzero(~small))
    merge = "correct or remove those rows, or set labels against the rest with --positive LABEL"
    way = merge if len(counts) > 2 else "add rows or choose another --target"
    raise InputError(
        f"Each class needs at least {fewest} rows, but {shown(column.names[0])} has {few}"
        f"{f' beside {rest}' if rest else ''}; {way}."
    )
