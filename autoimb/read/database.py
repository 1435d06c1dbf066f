"""The rows of a query, from a database that it cannot change."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.address import Address, with_timeout
from autoimb.read.spelling import listed, shown
from autoimb.read.table import Table, column_names
from autoimb.read.typed import batch_rows, cells_of_objects, typed_table

_FIRST_ROWS = 100
"""The first part is small, so that a table of huge cells is refused in little memory."""
_TITLES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
_READ_ONLY = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
}
_QUOTE_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|--\s[^\r\n]*|/\*(?:(?!/\*).)*?\*/""", re.DOTALL)
_OTHER_QUOTING = re.compile(r"[$`#\[]|--|/\*")
"""What starts a string or a comment in some databases only."""
_SELECTS = re.compile(r"(?is)(?:[\s(]|--[^\n]*+|/\*.*?\*/)*+(select|with|values|table)\b")


def read_query(address: Address, query: str | None, name: str) -> Iterator[Table]:
    """Without a query, the rows of the database's only table."""
    with _connected(address, name) as connection:
        statement = _statement(connection, query, name)
        streaming = connection.execution_options(stream_results=True, no_parameters=True)
        with streaming.exec_driver_sql(statement) as result:
            names = column_names(result.keys())
            detected = _TITLES.get(connection.dialect.name, connection.dialect.name)
            rows_read = 0
            rows = result.fetchmany(_FIRST_ROWS)
            while rows or not rows_read:
                # zip would make an iterator for each row, and keep the garbage collector busy.
                values = list(chain.from_iterable(rows))
                by_column = (values[place :: len(names)] for place in range(len(names)))
                yield typed_table(name, detected, names, list(map(cells_of_objects, by_column)), rows_read)
                if not rows:
                    return
                rows_read += len(rows)
                rows = result.fetchmany(batch_rows(len(names)))


def count_rows(address: Address, query: str | None, name: str) -> int:
    """Up to just past the limit, by the database itself. It is 0 where the query cannot be nested."""
    with _connected(address, name) as connection, suppress(sql.exc.DBAPIError):
        inner = _statement(connection, query, name)
        counting = f"SELECT count(*) FROM (SELECT 1 FROM ({inner}\n) a LIMIT {limits.MAX_ROWS + 1}) b"
        return int(connection.execution_options(no_parameters=True).exec_driver_sql(counting).scalar_one())
    return 0


def _statement(connection: sql.Connection, query: str | None, name: str) -> str:
    if query is not None:
        return _one_select(query)
    tables = sql.inspect(connection).get_table_names()
    if len(tables) != 1:
        held = listed(map(shown, tables)) or "no table"
        raise InputError(f'{name} holds {held}; choose the rows with --query "SELECT * FROM ...".')
    quoted = connection.dialect.identifier_preparer.quote_identifier(tables[0])
    return f"SELECT * FROM {quoted}"


def _one_select(query: str) -> str:
    """Without its final semicolon. A second statement could end the transaction that is read-only."""
    bare = _QUOTE_OR_COMMENT.sub(lambda found: _masked(found[0]), query).rstrip("; \t\r\n")
    query = query[: len(bare)]
    # Where it is in doubt what the database takes for quoted, any semicolon may end a statement.
    in_doubt = "\\" in query or _OTHER_QUOTING.search(bare)
    if ";" in (query if in_doubt else bare):
        raise InputError("--query takes one statement; remove the semicolon inside it.")
    if not _SELECTS.match(query):
        raise InputError("--query only reads; give a statement that starts with SELECT or WITH.")
    return query


def _masked(text: str) -> str:
    filler = "x" if text.startswith(("'", '"')) else " "
    return filler * len(text)


@contextmanager
def _connected(address: Address, name: str) -> Iterator[sql.Connection]:
    """In a transaction that is never committed, and read-only if the database has those."""
    try:
        with _engine(address).connect() as connection:
            if read_only := _READ_ONLY.get(connection.dialect.name):
                connection.exec_driver_sql(read_only)
            yield connection
        return
    except InputError:
        raise
    except ImportError as error:
        package = "'autoimb[postgres]'" if "psycopg" in str(error.name) else error.name
        message = f"Reading {name} needs a driver; install it with: pip install {package}"
    except (sql.exc.SQLAlchemyError, ValueError, TypeError) as error:
        cause = address.without_secrets(str(getattr(error, "orig", None) or error))
        message = (
            f"Cannot read {name}: {' '.join(cause.split()).rstrip('.')}; check the database and the query."
        )
    # Out here, the error has no link to the driver's, which may hold the password.
    raise InputError(message)


def _engine(address: Address) -> sql.Engine:
    options: dict[str, Any] = {"poolclass": sql.NullPool}
    if file := address.file:
        if not file.is_file():
            raise InputError(f"There is no file {file}; check the path.")
        return sql.create_engine("sqlite://", creator=lambda: _read_only_sqlite(file), **options)
    return sql.create_engine(with_timeout(address.with_driver), **options)


def _read_only_sqlite(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)
