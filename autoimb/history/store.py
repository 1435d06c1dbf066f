"""The events that a model has been told since training, in a database that several processes may share.

The store is a list of batches, each with a rising version. A writer first raises the version in the history's
own line of `heads`. That locks it until the batch is committed, so a reader that has seen one version has
seen all before it.
"""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sql

from autoimb.errors import RunError
from autoimb.history.database import name_of, open_engine
from autoimb.read.address import Address

_PIECE_BYTES = 2**26
"""A batch is stored in pieces, since a database limits the size of a value."""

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
    sql.Column("piece", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("checksum", sql.BigInteger, nullable=False),
    sql.Column("is_condensed", sql.Boolean, nullable=False),
    sql.Column("events", sql.LargeBinary, nullable=False),
)
_IS_NEWER = (_BATCHES.c.history == _HEADS.c.history) & (_BATCHES.c.version > sql.bindparam("seen"))
_NEWER = (
    sql.select(_HEADS.c.version, _BATCHES.c.checksum, _BATCHES.c.is_condensed, _BATCHES.c.events)
    .select_from(_HEADS.outerjoin(_BATCHES, _IS_NEWER))
    .where(_HEADS.c.history == sql.bindparam("own"))
    .order_by(_BATCHES.c.version, _BATCHES.c.piece)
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
    """The newest in the store. It falls only if that was emptied, or restored from a backup."""
    events: bytes
    """Of all batches end to end, the oldest first."""
    condensed_share: float | None = None
    """If the store was written anew, these are all its batches, and this share of the events is from then."""


class Store:
    """One history's part of a database."""

    def __init__(self, place: Path | str, history: str) -> None:
        """`place` is an SQLite file or a database URL, and `history` the digest of the model's history."""
        self._history = history
        self._engine = open_engine(place)
        self._name = name_of(self._engine.url)
        self._process = os.getpid()
        self._has_tables = False
        self._has_head = False

    def since(self, version: int) -> Batches:
        with self._in_use(), self._engine.connect() as connection:
            self._has_tables = self._has_tables or sql.inspect(connection).has_table(_BATCHES.name)
            return self._since(connection, version) if self._has_tables else Batches(0, b"")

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
            return Batches(0, b"")
        pieces = [row for row in rows if row.events is not None]
        if any(not isinstance(row.events, bytes) or zlib.crc32(row.events) != row.checksum for row in pieces):
            raise RunError(
                f"Cannot use the history in {self._name}: it is damaged; "
                "restore it, or remove it and remember the recent rows again."
            )
        events = b"".join(row.events for row in pieces)
        condensed = sum(len(row.events) for row in pieces if row.is_condensed)
        return Batches(rows[0].version, events, condensed / len(events) if condensed else None)

    def _insert(self, connection: sql.Connection, version: int, events: bytes, *, is_condensed: bool) -> None:
        batch = {"history": self._history, "version": version, "is_condensed": is_condensed}
        for number, start in enumerate(range(0, len(events), _PIECE_BYTES)):
            piece = events[start : start + _PIECE_BYTES]
            connection.execute(
                _BATCHES.insert(), batch | {"piece": number, "checksum": zlib.crc32(piece), "events": piece}
            )

    @contextmanager
    def _writing(self) -> Iterator[tuple[sql.Connection, int]]:
        """A transaction that has the history to itself, and the version to write."""
        with self._in_use():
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
    def _in_use(self) -> Iterator[None]:
        if self._process != os.getpid():
            # After a fork, the open connections are the parent's.
            self._engine.dispose(close=False)
            self._process = os.getpid()
        try:
            yield
        except sql.exc.DBAPIError as error:
            cause = Address(self._engine.url).without_secrets(" ".join(str(error.orig).split()))
            raise RunError(f"Cannot use the history in {self._name}: {cause}") from None
