"""Opening the database of a history store. Its password goes into no message and no file."""

from pathlib import Path

import sqlalchemy as sql

from autoimb.errors import InputError
from autoimb.read.address import Address, with_timeout

_WAIT_SECONDS = 60
"""For another process that is writing."""
_PSYCOPG_PACKAGES = {"psycopg": "psycopg[binary]", "psycopg2": "psycopg2-binary"}


def open_engine(place: Path | str) -> sql.Engine:
    """`place` is an SQLite file or a database URL."""
    url = Address(_url(place)).with_driver
    try:
        if url.get_backend_name() == "sqlite":
            return sql.create_engine(url, connect_args={"timeout": _WAIT_SECONDS})
        # A server lives for months, and its database may be restarted meanwhile.
        return sql.create_engine(with_timeout(url), pool_pre_ping=True)
    except (sql.exc.ArgumentError, ValueError):
        raise _not_a_url() from None
    except ImportError:
        raise InputError(f"The history store {missing_driver(url)}.") from None


def missing_driver(url: sql.URL) -> str:
    """The end of a sentence. Behind `postgresql://` is psycopg2 in SQLAlchemy 2.0, and psycopg from 2.1."""
    driver = url.get_driver_name()
    if driver not in _PSYCOPG_PACKAGES:
        return f"needs the driver {driver}; install it"
    (other,) = _PSYCOPG_PACKAGES.keys() - {driver}
    return (
        f'needs the driver {driver}; run `pip install "{_PSYCOPG_PACKAGES[driver]}"`, or if you have '
        f"{other}, start the URL with postgresql+{other}://"
    )


def name_of(url: sql.URL) -> str:
    """For messages."""
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    return Address(url).public


def without_password(text: str) -> str:
    """To connect with again. Unlike a URL that is shown, it keeps options such as the schema to use."""
    url = _url(text)
    query = {name: value for name, value in url.query.items() if "password" not in name}
    return sql.URL.create(
        url.drivername, url.username, None, url.host, url.port, url.database, query
    ).render_as_string()


def _url(place: Path | str) -> sql.URL:
    if isinstance(place, Path):
        return Address.of_file(place).url
    try:
        url = sql.make_url(place)
    except (sql.exc.ArgumentError, ValueError):
        raise _not_a_url() from None
    if url.get_backend_name() == "sqlite":
        if url.database in (None, "", ":memory:"):
            raise InputError("An SQLite history store needs a file, as in sqlite:///history.sqlite.")
    elif url.get_backend_name() != "postgresql":
        raise InputError("The history store must be SQLite or PostgreSQL, as in postgresql://user@host/db.")
    elif "@" in f"{url.host}{url.database}":
        # The rest of the password would pass for the host, and be shown.
        raise InputError("In the URL of the history store, write an @ in the password as %40.")
    return url


def _not_a_url() -> InputError:
    """The text is not repeated, since it may hold a password."""
    return InputError("The history store must be a URL such as postgresql://user@host/db.")
