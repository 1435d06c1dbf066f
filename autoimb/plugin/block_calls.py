"""The host's side of the contract for features: call a block, and check what comes back."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from autoimb.errors import BlockError, InputError
from autoimb.plugin.block_storage import stored_fields
from autoimb.plugin.blocks import Block, Output, Training
from autoimb.schema.rows import KINDS, Rows


@dataclass(frozen=True)
class Values:
    """What one block gives for some rows."""

    dense: Any
    """A column for each output that is not `terms`."""
    terms: Any | None


def prepare(blocks: Iterable[Block], rows: Rows) -> Rows:
    """The rows with what the blocks prepare. Blocks of one name share it, and none does it twice."""
    prepared = dict(rows.prepared)
    for block in blocks:
        if block.name in prepared:
            continue
        with _blaming(block):
            by_column = dict(block.prepare(_read_only(rows)))
            for name, values in by_column.items():
                if name not in rows.names.places or values.shape[0] != len(rows):
                    raise _broken(block, "must prepare, by column, an array with a line for each row")
        prepared[block.name] = by_column
    return replace(rows, prepared=prepared)


def fit(block: Block, rows: Rows, training: Training) -> tuple[Block, Values] | None:
    """The fitted block and the training rows' values. None if it has no outputs for this table."""
    with _blaming(block):
        # On a copy, so that a block which changes itself cannot carry one fold's rows into another.
        fitted, returned = copy.deepcopy(block).fit_transform(_read_only(rows), training)
        outputs = list(fitted.outputs())
        if not outputs:
            return None
        _check_outputs(block, outputs, rows)
        # What cannot be saved should not wait for the end of the search to show.
        stored_fields(fitted)
        return fitted, _checked_values(block, returned, len(rows), *widths(outputs))


def transform(block: Block, rows: Rows, dense_width: int, terms_width: int | None) -> Values:
    with _blaming(block):
        return _checked_values(block, block.transform(rows), len(rows), dense_width, terms_width)


def widths(outputs: Sequence[Output]) -> tuple[int, int | None]:
    """Of a block's array, and of its sparse matrix if it has one."""
    terms = [output.width for output in outputs if output.kind == "terms"]
    return len(outputs) - len(terms), terms[0] if terms else None


def _read_only(rows: Rows) -> Rows:
    """The same rows serve every block."""
    views = {kind: getattr(rows, kind).view() for kind in KINDS}
    for view in views.values():
        view.flags.writeable = False
    return replace(rows, **views)


def _check_outputs(block: Block, outputs: Sequence[Output], rows: Rows) -> None:
    in_use = {*rows.names.places, *(rows.past.columns if rows.past else ())}
    for output in outputs:
        if not isinstance(output, Output):
            raise _broken(block, f"must list its outputs as autoimb.Output, not as {type(output).__name__}")
        for source in output.sources:
            if source not in in_use:
                raise _broken(block, f"makes {output.name!r} from {source!r}, which is no column in use")
    if sum(output.kind == "terms" for output in outputs) > 1:
        raise _broken(block, "may have only one output of the kind terms")


def _checked_values(block: Block, returned: Any, rows: int, width: int, terms_width: int | None) -> Values:
    terms = None
    if terms_width is not None:
        returned, terms = returned
        terms = sparse.csr_array(terms)
        if terms.shape != (rows, terms_width):
            raise _broken(block, f"gave terms of shape {terms.shape} for {rows} rows of width {terms_width}")
    dense = np.asarray(returned)
    if dense.shape != (rows, width):
        raise _broken(block, f"gave an array of shape {dense.shape} for {rows} rows and {width} outputs")
    if dense.dtype.kind not in "biuf":
        raise _broken(block, "gave values that are not numbers")
    if dense.dtype.kind == "f" and np.isinf(dense).any():
        # As in a table, where `inf` is a missing cell.
        dense = np.where(np.isinf(dense), np.nan, dense)
    return Values(dense, terms)


@contextmanager
def _blaming(block: Block) -> Iterator[None]:
    try:
        yield
    except (BlockError, InputError, MemoryError):
        raise
    except Exception as error:
        raise _broken(block, f"raised {type(error).__name__}: {error}") from error


def _broken(block: Block, problem: str) -> BlockError:
    return BlockError(f"The block {block.name} {problem}")
