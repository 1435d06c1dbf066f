"""Runs a block of features through the contract on awkward tables."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import cloudpickle
import numpy as np
from scipy import sparse

from autoimb.arrays import Floats, Ints, cumcount
from autoimb.errors import BlockError, InputError
from autoimb.folds.relation import Relation
from autoimb.plugin import block_calls
from autoimb.plugin.block_calls import Values
from autoimb.plugin.block_storage import block_from, stored_fields
from autoimb.plugin.blocks import Block, Output, Training
from autoimb.schema.past import Past, Signal
from autoimb.schema.rows import UNSEEN, Names, Rows

_ROWS = 300
_LEAK_Z = 5.0
"""Standard errors of the correlation with labels that are pure noise."""


@dataclass(frozen=True)
class _Case:
    rows: Rows
    y: Ints
    time: Floats | None = None


@dataclass(frozen=True)
class _Fitted:
    block: Block
    values: Values
    """Of the training rows."""

    @property
    def outputs(self) -> list[Output]:
        """Those of the dense values."""
        return [output for output in self.block.outputs() if output.kind != "terms"]

    def transform(self, rows: Rows) -> Floats:
        """The dense values, and then the terms."""
        found = block_calls.transform(self.block, rows, *block_calls.widths(self.block.outputs()))
        terms = sparse.csr_array((len(rows), 0)) if found.terms is None else found.terms
        return np.hstack([found.dense, terms.toarray()], dtype=float)


def examine_block(block: Block) -> Iterator[tuple[str, str | None]]:
    """Each case and its problem. A table for which the block has no outputs passes."""
    has_outputs = False
    for name, table in _tables().items():
        yield name, _problem(block, partial(_repeats, block, table))
        fitted = _fit_quietly(block, table)
        if fitted and not has_outputs:
            has_outputs = True
            yield "each row by itself", _problem(block, partial(_is_by_row, fitted, table.rows))
            yield "declared sources", _problem(block, partial(_keeps_to_sources, fitted, table.rows))
            yield "declared directions", _problem(block, partial(_keeps_directions, fitted, table.rows))
            yield "labels of pure noise", _problem(block, partial(_does_not_leak, block, table))
            yield "saving and loading", _problem(block, partial(_survives_saving, fitted, table.rows))
    if not has_outputs:
        yield "any table", "it has no outputs for any test table, so nothing could be checked"
    yield "a worker process", _problem(block, partial(_can_travel, block))


def _problem(block: Block, check: Callable[[], str | None]) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return check()
    except (BlockError, InputError) as error:
        return str(error).removeprefix(f"The block {block.name} ")


def _fit(block: Block, table: _Case) -> _Fitted | None:
    relation = Relation(np.arange(len(table.y)))
    if table.time is not None:
        relation = replace(relation, time=table.time, span=float(np.ptp(table.time)))
    training = Training(y=table.y, weight=np.ones(len(table.y)), seed=0, relation=relation)
    found = block_calls.fit(block, block_calls.prepare([block], table.rows), training)
    return _Fitted(*found) if found else None


def _fit_quietly(block: Block, table: _Case) -> _Fitted | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _fit(block, table)
    except (BlockError, InputError):
        return None


def _repeats(block: Block, table: _Case) -> str | None:
    first = _fit(block, table)
    if not first:
        return None
    second = _fit(block, table)
    new = _unusual(table.rows)
    if not (second and _same(first.values.dense, second.values.dense)):
        return "gave two results for one seed; draw every random number from training.seed"
    if not _same(first.transform(new), second.transform(new)):
        return "gave two results for the same new rows"
    return None


def _is_by_row(fitted: _Fitted, rows: Rows) -> str | None:
    together = fitted.transform(rows)[:3]
    alone = np.vstack([fitted.transform(rows[i : i + 1]) for i in range(3)])
    if not _same(together, alone):
        return "gave a row other values beside other rows; work out all that rows share in fit"
    return None


def _keeps_to_sources(fitted: _Fitted, rows: Rows) -> str | None:
    rows = block_calls.prepare([fitted.block], rows)
    before = fitted.transform(rows)
    for column in rows.names.all:
        after = fitted.transform(rows.shuffled(column, np.roll(np.arange(len(rows)), 1)))
        for place, output in enumerate(fitted.outputs):
            if column not in output.sources and not _same(before[:, place], after[:, place]):
                return f"makes {output.name!r} from {column!r} too; add that to its sources"
    return None


def _keeps_directions(fitted: _Fitted, rows: Rows) -> str | None:
    """Constraints rest on this, for values far outside the training rows' too."""
    before = fitted.transform(rows)
    for column, spreads in product(rows.names.numbers + rows.names.dates, (1, 100, -100)):
        moved = rows.shuffled(column, np.arange(len(rows)))
        moved.column(column)[:] += spreads * np.nanstd(rows.column(column))
        with np.errstate(all="ignore"):
            after = fitted.transform(moved)
        change = np.sign(spreads) * (after - before)
        gaps_differ = np.any(np.isnan(after) != np.isnan(before), axis=0)
        for place, output in enumerate(fitted.outputs):
            if column in output.rises_with and np.any(change[:, place] < -1e-9):
                return f"says that {output.name!r} rises with {column!r}, but it can fall"
            if column in output.falls_with and np.any(change[:, place] > 1e-9):
                return f"says that {output.name!r} falls with {column!r}, but it can rise"
            if column in (*output.rises_with, *output.falls_with) and gaps_differ[place]:
                return (
                    f"says that {output.name!r} moves one way with {column!r}, but some values make it a gap"
                )
    return None


def _does_not_leak(block: Block, table: _Case) -> str | None:
    noise = np.random.default_rng(1).permutation(table.y)
    fitted = _fit(block, replace(table, y=noise))
    if not fitted:
        return None
    for output, values in zip(fitted.outputs, fitted.values.dense.T, strict=True):
        if np.corrcoef(np.nan_to_num(values), noise)[0, 1] * np.sqrt(len(noise)) > _LEAK_Z:
            return f"lets a row's own label into {output.name!r}; use training.splits() in fit_transform"
    return None


def _survives_saving(fitted: _Fitted, rows: Rows) -> str | None:
    loaded = replace(fitted, block=block_from(type(fitted.block), stored_fields(fitted.block)))
    if not _same(loaded.transform(rows), fitted.transform(rows)):
        return "gives other values after saving and loading; keep all that it needs in its fields"
    return None


def _can_travel(block: Block) -> str | None:
    try:
        cloudpickle.dumps(block)
    except Exception as error:
        return f"cannot be pickled ({error}); open files and connections inside its methods"
    return None


def _same(first: Any, second: Any) -> bool:
    """To the precision of a network that computes in single precision."""
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-4, atol=1e-4, equal_nan=True)


def _tables() -> dict[str, _Case]:
    rng = np.random.default_rng(0)
    shop = rng.integers(80, size=_ROWS)
    income = rng.lognormal(8, 1, _ROWS).round()
    share_spent = rng.uniform(0.9, 1.02, _ROWS)
    y = ((share_spent > 1) | (shop % 16 == 0)).astype(int)
    day = np.sort(rng.uniform(19_000, 19_800, _ROWS))
    words = np.array(["late", "fine", "broken", "parcel", "good", "price", "never", "again"])
    remarks = [" ".join(rng.choice(words, 4)) + f" number {rng.integers(100)}" for _ in y]
    rows = Rows(
        names=Names(
            numbers=["income", "amount", "items"],
            dates=["ordered", "delivered"],
            categories=["channel", "shop"],
            texts=["remark"],
        ),
        numbers=np.column_stack([income, income * share_spent, rng.integers(6, size=_ROWS)]),
        dates=np.column_stack([day, day + rng.exponential(3, _ROWS)]),
        categories=np.column_stack([rng.integers(3, size=_ROWS), shop]),
        texts=np.array(remarks, object)[:, None],
        weight=np.ones(_ROWS),
    )
    gaps = rng.random((_ROWS, 1)) < 0.3
    with_gaps = replace(
        rows,
        numbers=np.where(gaps, np.nan, rows.numbers),
        dates=np.where(gaps, np.nan, rows.dates),
        texts=np.where(gaps, "", rows.texts),
    )
    rows_of_shop = Signal("rows", "shop")
    past = Past([rows_of_shop], cumcount(shop)[:, None].astype(float), np.zeros(_ROWS, int), "ordered")
    return {
        "an ordinary table": _Case(rows, y),
        "missing cells": _Case(with_gaps, y),
        "five positives": _Case(rows, (np.arange(_ROWS) % (_ROWS // 5) == 0).astype(int)),
        "three classes": _Case(rows, np.where(shop % 7 == 1, 2, y)),
        "time order": _Case(rows, y, day),
        "a log": _Case(replace(rows, past=past), y, day),
        "numbers only": _Case(rows.without(set(rows.names.all) - set(rows.names.numbers)), y),
        "no numbers": _Case(rows.without(rows.names.numbers), y),
    }


def _unusual(rows: Rows) -> Rows:
    """New rows: some as in training, and some with nothing that training had."""
    new = rows[np.arange(6)]
    new.numbers[3:] = np.array([[np.nan], [0], [-1e9]])
    new.dates[3:] = np.array([[np.nan], [0], [40_000]])
    new.categories[3:] = UNSEEN
    new.texts[3:] = np.array([[""], ["未知"], ["unheard of"]], object)
    return new
