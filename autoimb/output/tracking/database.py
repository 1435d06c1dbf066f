"""What MLflow's client cannot do for a database: create it safely, leave it unmigrated, and follow a move."""

import os
import re
import shutil
import tempfile
import uuid
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import mlflow
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from autoimb.errors import RunError
from autoimb.history.database import missing_driver

_ARTIFACTS = "mlruns/autoimb"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
"""The tables and columns in which MLflow stores the full paths of artifacts."""


def artifact_root(file: Path) -> str:
    """MLflow refuses a file URI with a host, so the server of a UNC path goes into the path."""
    return re.sub("^file://(?!/)", "file:////", (file.parent / _ARTIFACTS).as_uri())


def uri_of(file: Path) -> str:
    """Leaves the escaping to SQLAlchemy, whose versions differ on it."""
    uri = sqlalchemy.URL.create("sqlite", database=str(file)).render_as_string()
    # Otherwise MLflow would make a second store, at the part of the path before the question mark.
    if sqlalchemy.make_url(uri).database != str(file):
        raise RunError(
            "Before version 2.1, SQLAlchemy cannot open a file with a ? in its path. Rename the folder, "
            "upgrade SQLAlchemy, or choose another store with --tracking-uri."
        )
    return uri


def create(file: Path) -> None:
    """Builds the store elsewhere and links it into place.

    Built in place, it breaks for good on an interruption, and crashes one of two first runs.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    beside = file.with_name(f"{file.name}.{uuid.uuid4().hex}.tmp")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        built = Path(folder, "mlflow.db")
        mlflow.MlflowClient(uri_of(built)).search_experiments(max_results=1)
        try:
            shutil.copyfile(built, beside)
            os.link(beside, file)
        except OSError:
            # Another run was first, or the file system has no links.
            if not file.exists():
                copied_whole = beside.exists() and beside.stat().st_size == built.stat().st_size
                if not copied_whole:
                    raise
                beside.rename(file)
        finally:
            beside.unlink(missing_ok=True)


def check_schema(uri: str) -> None:
    """Refuses another version's store, which opening a client could migrate for good without asking."""
    migrations = Path(mlflow.__file__).parent / "store" / "db_migrations"
    expected = ScriptDirectory(str(migrations)).get_heads()
    with _engine(uri).connect() as database:
        found = list(MigrationContext.configure(database).get_current_heads())
        if found == expected:
            return
        # A database without a version is either empty or one of the oldest stores.
        if found or sqlalchemy.inspect(database).has_table("experiments"):
            raise RunError(
                "The store belongs to another version of MLflow. Back it up and run `mlflow db upgrade` "
                "on it, or choose another store with --tracking-uri."
            )


def relocate(file: Path, locations: set[str]) -> None:
    """Points our artifacts, whose paths MLflow stores in full, at the folder where the store now lies."""
    here = artifact_root(file)
    for old in locations - {here}:
        is_ours = old.startswith("file:") and old.endswith(f"/{_ARTIFACTS}")
        if not is_ours:
            continue
        old_folder = Path(url2pathname(urlparse(old).path))
        left_behind = old_folder.exists() and not (file.parent / _ARTIFACTS).exists()
        if not left_behind:
            _replace_prefix(file, old, here)


def _replace_prefix(file: Path, old: str, new: str) -> None:
    with _engine(uri_of(file)).begin() as database:
        for table, column in _PATH_COLUMNS:
            update = (
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE instr({column}, :old) = 1"
            )
            database.execute(sqlalchemy.text(update), {"new": new, "old": old})


def _engine(uri: str) -> sqlalchemy.Engine:
    """Without a pool, so that no connection stays open after its use."""
    try:
        return sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    except ImportError:
        raise RunError(f"The store {missing_driver(sqlalchemy.make_url(uri))}.") from None
