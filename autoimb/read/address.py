"""The URL of a database. Only the driver gets its password."""

import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Self

import sqlalchemy as sql

from autoimb.errors import InputError
from autoimb.read.secrets import masked

_CONNECT_SECONDS = 10
_HARMLESS_OPTIONS = frozenset(
    ["host", "port", "user", "dbname", "sslmode", "charset", "driver", "schema", "warehouse", "service_name"]
)
"""A secret may have any name in a URL's query, so only these are ever shown."""


@dataclass(frozen=True)
class Address:
    url: sql.URL = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        """No error repeats the text."""
        # The rest of such a password would pass for the host, and be shown.
        if not text.startswith("sqlite:///") and re.search(r"@.*@|\?.*=.*@", text, re.DOTALL):
            raise InputError("In a database URL, write an @ that is part of a name or a password as %40.")
        try:
            url = sql.make_url(re.sub(r"^postgres://", "postgresql://", text))
            url.get_dialect()
        except (sql.exc.ArgumentError, ValueError):
            raise InputError(
                "This is not the URL of a database that SQLAlchemy knows; write it as "
                "postgresql://user@host/db or sqlite:///file.db. A file on the web must be downloaded first."
            ) from None
        return cls(url)

    @classmethod
    def of_file(cls, path: Path) -> Self:
        return cls(sql.URL.create("sqlite", database=str(path)))

    @property
    def file(self) -> Path | None:
        """Of an SQLite database."""
        if self.url.get_backend_name() != "sqlite":
            return None
        return Path((self.url.database or "").removeprefix("file:"))

    @property
    def name(self) -> str:
        """For messages and the name of a run's folder."""
        return PurePath(self.url.database or "").name or self.url.get_backend_name()

    @property
    def public(self) -> str:
        """What to type to reach it again, if the password comes from elsewhere."""
        url = self.url
        query = {name: value for name, value in url.query.items() if name.lower() in _HARMLESS_OPTIONS}
        # Some services take a token in the place of the user.
        username = url.username if url.password or len(url.username or "") < 32 else None
        public = sql.URL.create(url.drivername, username, None, url.host, url.port, url.database, query)
        return public.render_as_string()

    @property
    def with_driver(self) -> sql.URL:
        """SQLAlchemy's default for PostgreSQL changed in 2.1, and either driver will do."""
        if self.url.drivername != "postgresql":
            return self.url
        return self.url.set(
            drivername="postgresql+psycopg" if find_spec("psycopg") else "postgresql+psycopg2"
        )

    def without_secrets(self, text: str) -> str:
        """For a driver's message, which may quote what it was given."""
        secrets = [str(self.url.password or "")]
        for name, values in self.url.normalized_query.items():
            if name.lower() not in _HARMLESS_OPTIONS:
                # One value may be a whole connection string.
                secrets += [piece for value in values for piece in (value, *re.findall(r"=([^;]+)", value))]
        return masked(text, secrets)


def with_timeout(url: sql.URL) -> sql.URL:
    """PostgreSQL's drivers would wait for minutes on a server that does not answer."""
    if not url.get_driver_name().startswith("psycopg"):
        return url
    return url.set(query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})
