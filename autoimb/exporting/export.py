"""Makes an export, compares it with `predict`, and only then writes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from autoimb.blocks.codes import Codes
from autoimb.errors import InputError, RunError
from autoimb.exporting.source import Source, Tried
from autoimb.exporting.sql_file import as_sql
from autoimb.features.entities import id_columns
from autoimb.files import atomic
from autoimb.model.model import Model
from autoimb.model.privacy import holds_rows
from autoimb.read.spelling import listed, shown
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
    runtime: str
    """In which it was checked."""
    rows: int
    largest_difference: float
    """Between its probabilities and those of `predict`."""
    ties: int
    """Rows that are predicted otherwise because they lie on the threshold, where rounding decides."""
    warnings: list[str]
    """What the file gives away of the training table."""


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
        case ".sql":
            tried = as_sql(source, DEFAULT_TABLE if table is None else table, keep)
        case _:
            tried = _as_card(source)
    difference, ties = _compared(source, tried)
    with atomic(path) as temporary:
        temporary.write_bytes(tried.content)
    return Exported(
        path=path,
        inputs=tried.inputs,
        runtime=tried.runtime,
        rows=len(source.table),
        largest_difference=difference,
        ties=ties,
        warnings=_disclosures(source),
    )


def _as_card(source: Source) -> Tried:
    raise InputError(
        "A .csv file holds a scorecard, and this model is no scorecard; "
        "tune with --classifiers scorecard, or export to .onnx or .sql."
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
            f"In {tried.runtime} the export differs from predict on {is_wrong.sum():,} of {len(p):,} rows, "
            f"first on {source.table.place(int(is_wrong.argmax()))}, and by up to {differences.max():.1g} in "
            "a probability. Nothing was written; tune with other --classifiers."
        )
    return float(differences.max()), int(np.sum(~is_same))


def _disclosures(source: Source) -> list[str]:
    model = source.model
    entities = {part.column for part in model.cautious}
    codes = [code for block in model.blocks if isinstance(block, Codes) for code in block.codes]
    spelt_out = {*model.schema.categorical, *entities, *(name for code in codes for name in code.columns)}
    private = spelt_out & (id_columns(model.schema, []) | entities)
    warnings = []
    if names := [shown(name) for name in source.columns if name in private]:
        warnings.append(
            f"The file holds the values of {listed(names)} in the clear, with the risk of each. "
            "Guard it like the table, or tune with --drop."
        )
    if holds_rows(model):
        warnings.append(
            "The file holds training rows, as knn, svm and kernel_ridge need. "
            "Guard it like the table, or tune with other --classifiers."
        )
    return warnings
