"""The events that a model has been told since training, in a database that several processes may share.

The store is a list of batches, each with a rising version. A writer first raises the version in the history's
own line of `heads`. That locks it until the batch is committed, so a reader that has seen one version has
seen all before it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sql

from autoimb.errors import InputError, RunError

_WAIT_SECONDS = 60
"""For another process that is writing."""

_METADATA = sql.MetaData()
_HEADS = sql.Table(
    "autoimb_history_heads",
    _METADATA,
    sql.Column("history", sql.String(32), primary_key=True),
    sql.Column("version", sql.BigInteger, nullable=False),
)
_BATCHES = sql.Table(
    "autoimb_history_batches",
    _METADATA,
    sql.Column("history", sql.String(32), primary_key=True),
    sql.Column("version", sql.BigInteger, primary_key=True, autoincrement=False),
    sql.Column("is_condensed", sql.Boolean, nullable=False),
    sql.Column("events", sql.LargeBinary, nullable=False),
)
_NEWER = (
    sql.select(_BATCHES.c.version, _BATCHES.c.is_condensed, _BATCHES.c.events)
    .where(_BATCHES.c.history == sql.bindparam("own"), _BATCHES.c.version > sql.bindparam("seen"))
    .order_by(_BATCHES.c.version)
)
_NEXT_VERSION = (
    sql.update(_HEADS)
    .where(_HEADS.c.history == sql.bindparam("own"))
    .values(version=_HEADS.c.version + 1)
    .returning(_HEADS.c.version)
)


@dataclass(frozen=True)
class Batches:
    version: int
    events: bytes
    """Of all batches end to end, the oldest first."""
    condensed_share: float | None = None
    """If the store was written anew, these are all its batches, and this share of the events is from then."""


class Store:
    """One history's part of a database."""

    def __init__(self, place: Path | str, history: str) -> None:
        """`place` is an SQLite file or a database URL, and `history` the digest of the model's history."""
        self._history = history
        try:
            url = (
                sql.URL.create("sqlite", database=str(place))
                if isinstance(place, Path)
                else sql.make_url(place)
            )
            self._name = url.database if url.get_backend_name() == "sqlite" else _without_secrets(url)
            self._engine = _engine(url)
        except (sql.exc.ArgumentError, ValueError):
            # The text is not repeated, since it may hold a password.
            raise InputError("The history store must be a URL such as postgresql://user@host/db.") from None
        except ImportError as error:
            raise InputError(f"The history store needs the package {error.name}; install it.") from None
        self._has_tables = False
        self._has_head = False

    def since(self, version: int) -> Batches:
        with self._reporting(), self._engine.connect() as connection:
            self._has_tables = self._has_tables or sql.inspect(connection).has_table(_BATCHES.name)
            return self._since(connection, version) if self._has_tables else Batches(version, b"")

    def append(self, events: bytes) -> None:
        with self._writing() as (connection, version):
            self._insert(connection, version, events, is_condensed=False)

    def rewrite(self, condensed: Callable[[bytes], bytes]) -> None:
        """Replaces all batches by one, which is made from them."""
        with self._writing() as (connection, version):
            events = condensed(self._since(connection, 0).events)
            connection.execute(sql.delete(_BATCHES).where(_BATCHES.c.history == self._history))
            self._insert(connection, version, events, is_condensed=True)

    def _since(self, connection: sql.Connection, version: int) -> Batches:
        rows = connection.execute(_NEWER, {"own": self._history, "seen": version}).all()
        if not rows:
            return Batches(version, b"")
        events = b"".join(row.events for row in rows)
        share = len(rows[0].events) / max(len(events), 1) if rows[0].is_condensed else None
        return Batches(rows[-1].version, events, share)

    def _insert(self, connection: sql.Connection, version: int, events: bytes, *, is_condensed: bool) -> None:
        batch = {"history": self._history, "version": version, "is_condensed": is_condensed, "events": events}
        connection.execute(_BATCHES.insert(), batch)

    @contextmanager
    def _writing(self) -> Iterator[tuple[sql.Connection, int]]:
        """A transaction that has the history to itself, and the version to write."""
        with self._reporting():
            if not self._has_head:
                self._create()
            with self._engine.begin() as connection:
                yield connection, connection.execute(_NEXT_VERSION, {"own": self._history}).scalar_one()

    def _create(self) -> None:
        """Another process may be doing the same, so each step may find its work done."""
        for table in (_HEADS, _BATCHES):
            try:
                table.create(self._engine, checkfirst=True)
            except sql.exc.DBAPIError:
                if not sql.inspect(self._engine).has_table(table.name):
                    raise
        with suppress(sql.exc.IntegrityError), self._engine.begin() as connection:
            connection.execute(_HEADS.insert(), {"history": self._history, "version": 0})
        self._has_head = True

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sql.exc.DBAPIError as error:
            cause = " ".join(str(error.orig).split())
            raise RunError(f"Cannot use the history in {self._name}: {cause}") from None


def _engine(url: sql.URL) -> sql.Engine:
    if url.get_backend_name() == "sqlite":
        return sql.create_engine(url, connect_args={"timeout": _WAIT_SECONDS})
    # A server lives for months, and its database may be restarted meanwhile.
    return sql.create_engine(url, pool_pre_ping=True)


def _without_secrets(url: sql.URL) -> str:
    return url.set(query={}).render_as_string(hide_password=True)
