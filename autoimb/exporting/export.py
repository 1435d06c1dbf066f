"""Makes an export, compares it with `predict`, and only then writes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from autoimb.errors import InputError, RunError
from autoimb.exporting.card_csv import as_csv
from autoimb.exporting.notices import conversions, disclosures
from autoimb.exporting.source import Source, Tried
from autoimb.exporting.sql_file import as_sql
from autoimb.files import atomic
from autoimb.model.model import Model
from autoimb.read.table import Table

DEFAULT_TABLE = "data"
_SUFFIXES = (".onnx", ".sql", ".csv")
_TOLERANCE = 1e-5
"""Of a probability. ONNX gives the sum of trees in single precision."""


@dataclass(frozen=True, kw_only=True)
class Exported:
    path: Path
    inputs: list[str]
    """The columns that the export reads."""
    check: str
    """How it was checked, such as `in SQLite`."""
    rows: int
    largest_difference: float
    """Between its probabilities and those of `predict`."""
    ties: int
    """Rows that are predicted otherwise because they lie on the threshold, where rounding decides."""
    warnings: list[str]
    """Which columns must be converted for it, and what it gives away of the training table."""


def check_request(path: Path, table: str | None, keep: Sequence[str]) -> None:
    """All that can be refused before a model or a table is read."""
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"The name {path.name} does not tell the format; end it in .onnx, .sql or .csv.")
    if suffix != ".sql" and (table is not None or keep):
        raise InputError("--table and --keep are about a query; leave them out, or export to a .sql file.")
    if suffix == ".onnx" and not (find_spec("onnx") and find_spec("onnxruntime")):
        raise InputError("An export to ONNX needs two more packages: pip install 'autoimb[onnx]'.")


def export(model: Model, rows: Table, path: Path, table: str | None, keep: Sequence[str]) -> Exported:
    """`rows` is the training table, and `table` its name in a database."""
    check_request(path, table, keep)
    if not len(rows):
        raise InputError("The table has no rows to check the export on; give the training table.")
    source = Source(model, model.schema.table(rows))
    match path.suffix.lower():
        case ".onnx":
            from autoimb.exporting.onnx_file import as_onnx

            tried = as_onnx(source)
            to_convert = conversions(source, reads_yes_and_no=False)
        case ".sql":
            tried = as_sql(source, DEFAULT_TABLE if table is None else table, keep)
            to_convert = conversions(source, reads_yes_and_no=True)
        case _:
            tried = as_csv(source)
            to_convert = []
    difference, ties = _compared(source, tried)
    with atomic(path) as temporary:
        temporary.write_bytes(tried.content)
    return Exported(
        path=path,
        inputs=tried.inputs,
        check=tried.check,
        rows=len(source.table),
        largest_difference=difference,
        ties=ties,
        warnings=to_convert + disclosures(source),
    )


def _compared(source: Source, tried: Tried) -> tuple[float, int]:
    """The largest difference in a probability, and the number of ties. Any other difference is an error."""
    scored = source.model.scored(source.table)
    p = scored.probabilities
    expected = p if p.shape[1] == 1 else p / p.sum(axis=1, keepdims=True)
    differences = np.abs(tried.probabilities - expected).max(axis=1)

    labels = np.array(source.classes, object)
    said = np.array(tried.predictions, object)
    is_same = said == labels[scored.classes]
    is_explained = is_same.copy()
    for nudge in np.vstack([np.eye(p.shape[1]), -np.eye(p.shape[1])]) * _TOLERANCE:
        is_explained |= said == labels[source.model.decision.classes(p + nudge, scored.rows.amount)]

    is_wrong = ~(is_explained & (differences <= _TOLERANCE))
    if is_wrong.any():
        raise RunError(
            f"Checked {tried.check}, the export differs from predict on {is_wrong.sum():,} of {len(p):,} "
            f"rows, first on {source.table.place(int(is_wrong.argmax()))}, and by up to "
            f"{differences.max():.1g} in a probability. Nothing was written; tune with other --classifiers."
        )
    return float(differences.max()), int(np.sum(~is_same))
