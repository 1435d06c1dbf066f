"""A model as one SELECT, tried in SQLite."""

import csv
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from autoimb.errors import InputError, RunError
from autoimb.exporting.answers import Answers
from autoimb.exporting.card_sql import CardStatement
from autoimb.exporting.source import Source, Tried
from autoimb.exporting.sql_query import Query, cell
from autoimb.exporting.sql_steps import Expression, select, slot
from autoimb.exporting.sql_text import identifier, label
from autoimb.read.spelling import shown


def as_sql(source: Source, table: str, keep: Sequence[str]) -> Tried:
    """`keep` are columns of the table to give back beside the answers."""
    path = _table_path(table)
    query = Query(source.model.schema.flags, source.gaps)
    statement = CardStatement(source, source.card, query) if source.card else _Statement(source, query)
    for name in keep:
        if not name or "\0" in name or name in statement.outputs:
            raise InputError(f"The query cannot keep a column named {shown(name)}; give another to --keep.")
    kept = {name: query.expression(cell(name)) for name in keep}

    # The kept columns and the schema exist only in the user's database.
    rows = _run(statement.text(identifier(path[-1]), {}), identifier(path[-1]), source.cells())
    probability, predictions, *others = zip(*rows, strict=True)
    return Tried(
        content=statement.text(".".join(map(identifier, path)), kept).encode(),
        check="in SQLite",
        probabilities=np.array(others if len(source.classes) > 2 else [probability], float).T,
        predictions=list(predictions),
        inputs=source.columns,
    )


class _Statement:
    """Of any model but a card."""

    def __init__(self, source: Source, query: Query):
        self.outputs = _outputs(source, query, source.recorded(query))

    def text(self, table: str, kept: Mapping[str, Expression]) -> str:
        return select({identifier(name): own for name, own in {**kept, **self.outputs}.items()}, table)


def _table_path(table: str) -> list[str]:
    """A dot ends the name of a schema, unless it stands within double quotes."""
    path = next(csv.reader([table], delimiter=".")) if table.isprintable() else []
    if not path or not all(path):
        raise InputError(f"{shown(table)} is no name of a table; give one such as loans or public.loans.")
    return path


def _outputs(source: Source, query: Query, answers: Answers) -> dict[str, Expression]:
    def by_class(results: list[str], *parts: Expression) -> Expression:
        cases = " ".join(f"WHEN {place} THEN {result}" for place, result in enumerate(results))
        return query.expression(f"CASE {slot(0)} {cases} END", *answers.class_index.columns, *parts)

    probabilities = answers.probabilities.columns
    outputs = {"probability": probabilities[0], "prediction": by_class(list(map(label, source.classes)))}
    if len(probabilities) > 1:
        outputs["probability"] = by_class([slot(1 + i) for i in range(len(probabilities))], *probabilities)
        outputs |= zip([f"probability_{name}" for name in source.model.labels], probabilities, strict=True)
    return {name: query.guarded(own) for name, own in outputs.items()}


def _run(sql: str, table: str, cells: dict[str, Any]) -> list[Any]:
    rows = zip(*(own.tolist() for own in cells.values()), strict=True)
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute(f"CREATE TEMP TABLE {table} ({', '.join(map(identifier, cells))})")
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(cells))})", rows)
            return database.execute(sql).fetchall()
    except sqlite3.Error as error:
        raise RunError(
            f"SQLite {sqlite3.sqlite_version} cannot check the query ({error}), so nothing was written; "
            "export to a .onnx file instead."
        ) from error
