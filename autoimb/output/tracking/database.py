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

_ARTIFACTS = "mlruns/autoimb"
_PATHS = "experiments.artifact_location runs.artifact_uri logged_models.artifact_location"
_PATHS += " model_versions.source model_versions.storage_location"


def artifact_root(file: Path) -> str:
    """MLflow refuses a file URI with a host, so the server of a UNC path goes into the path."""
    return re.sub("^file://(?!/)", "file:////", (file.parent / _ARTIFACTS).as_uri())


def uri_of(file: Path) -> str:
    """Leaves the escaping to SQLAlchemy, whose versions differ on it."""
    return sqlalchemy.URL.create("sqlite", database=str(file)).render_as_string()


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
                if not beside.exists() or beside.stat().st_size != built.stat().st_size:
                    raise
                beside.rename(file)
        finally:
            beside.unlink(missing_ok=True)


def check_schema(uri: str) -> None:
    """Refuses another version's store, which opening a client could migrate for good without asking."""
    ours = ScriptDirectory(str(Path(mlflow.__file__).parent / "store" / "db_migrations")).get_heads()
    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as database:
        found = list(MigrationContext.configure(database).get_current_heads())
        # The oldest stores have no version.
        if found != ours and (found or sqlalchemy.inspect(database).has_table("experiments")):
            raise RunError(
                "The store belongs to another version of MLflow. Back it up and run `mlflow db upgrade` "
                "on it, or choose another store with --tracking-uri."
            )


def relocate(file: Path, locations: set[str]) -> None:
    """Points our artifacts, whose paths MLflow stores in full, at the folder where the store now lies."""
    here, engine = artifact_root(file), sqlalchemy.create_engine(uri_of(file), poolclass=sqlalchemy.NullPool)
    for old in locations - {here}:
        stayed = Path(url2pathname(urlparse(old).path)).exists() and not (file.parent / _ARTIFACTS).exists()
        if old.startswith("file:") and old.endswith(f"/{_ARTIFACTS}") and not stayed:
            with engine.begin() as store:
                for table, path in (name.split(".") for name in _PATHS.split()):
                    moved = f"{path} = :here || substr({path}, length(:old)+1) WHERE instr({path}, :old) = 1"
                    store.execute(sqlalchemy.text(f"UPDATE {table} SET {moved}"), {"here": here, "old": old})
