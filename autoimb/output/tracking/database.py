"""What an SQLite store needs beyond MLflow's client: safe creation, moving house, and quick inserts."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from autoimb.errors import RunError
from autoimb.output.tracking.entries import KIND_TAG, Entry

_ARTIFACTS = "mlruns/autoimb"
_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def artifact_root(file: Path) -> str:
    return (file.parent / _ARTIFACTS).as_uri()


def uri_of(file: Path) -> str:
    """Leaves the escaping to SQLAlchemy, whose versions differ on it."""
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(file)).render_as_string()


def create(file: Path) -> None:
    """Builds the store elsewhere and links it into place.

    Built in place, it breaks for good on an interruption, and crashes one of two first runs.
    """
    from mlflow import MlflowClient

    file.parent.mkdir(parents=True, exist_ok=True)
    beside = file.with_name(f"{file.name}.{uuid.uuid4().hex}.tmp")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        built = Path(folder, "mlflow.db")
        MlflowClient(uri_of(built)).search_experiments(max_results=1)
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


def check_schema(file: Path) -> None:
    """Refuses another version's store, which MLflow might migrate for good without asking."""
    from alembic.script import ScriptDirectory

    spec = find_spec("mlflow")
    assert spec
    assert spec.origin
    scripts = ScriptDirectory(str(Path(spec.origin).parent / "store" / "db_migrations"))
    with _connect(file) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
            return
        found = [version for (version,) in database.execute("SELECT version_num FROM alembic_version")]
    if found != scripts.get_heads():
        raise RunError(
            f"{file.name} belongs to another version of MLflow. Back it up and run `mlflow db upgrade` "
            "on it, or choose another store with --tracking-uri."
        )


def relocate(file: Path) -> None:
    """Points our artifacts, whose paths MLflow stores in full, at the folder where the store now lies."""
    here = artifact_root(file)
    with _connect(file) as database:
        query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for (old,) in database.execute(query, [f"file:%/{_ARTIFACTS}"]).fetchall():
            left_behind = Path(url2pathname(urlparse(old).path)).exists()
            if old == here or (left_behind and not (file.parent / _ARTIFACTS).exists()):
                continue
            for table, column in _LOCATIONS:
                database.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column}, :old) = 1",
                    {"here": here, "old": old},
                )


def latest_experiment(file: Path) -> str | None:
    """The experiment that holds our newest run."""
    query = """SELECT experiment_id FROM runs JOIN tags USING (run_uuid)
        WHERE key = ? AND lifecycle_stage = 'active' ORDER BY start_time DESC LIMIT 1"""
    with _connect(file) as database:
        row = database.execute(query, [KIND_TAG]).fetchone()
    return str(row[0]) if row else None


def insert(file: Path, parent_id: str, entries: Sequence[Entry]) -> None:
    """Writes finished runs beside their parent in one transaction, as the client would in six each."""
    with _connect(file) as database:
        parent = database.execute(
            "SELECT experiment_id, artifact_location, user_id FROM runs JOIN experiments USING "
            "(experiment_id) WHERE run_uuid = ? AND runs.lifecycle_stage = 'active'",
            [parent_id],
        ).fetchone()
        if parent is None:
            raise RunError("its parent run was deleted")
        for entry in entries:
            _insert(database, entry, *parent)


def _insert(database: sqlite3.Connection, entry: Entry, experiment: int, root: str, user: str) -> None:
    run = uuid.uuid4().hex
    artifacts = f"{root.rstrip('/')}/{run}/artifacts"
    database.execute(
        "INSERT INTO runs (run_uuid, name, user_id, status, start_time, end_time, artifact_uri, "
        "experiment_id, source_type, source_name, entry_point_name, source_version, lifecycle_stage) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'UNKNOWN', '', '', '', 'active')",
        [run, entry.name, user, entry.status, entry.start, entry.end, artifacts, experiment],
    )
    tags = {**entry.tags, "mlflow.runName": entry.name, "mlflow.user": user}
    for table, values in (("params", entry.params), ("tags", tags)):
        database.executemany(
            f"INSERT INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)",
            [(key, value, run) for key, value in values.items()],
        )
    for table in ("metrics", "latest_metrics"):
        database.executemany(
            f"INSERT INTO {table} (key, value, timestamp, run_uuid, step, is_nan) VALUES (?, ?, ?, ?, 0, 0)",
            [(key, value, entry.end, run) for key, value in entry.metrics.items()],
        )


@contextlib.contextmanager
def _connect(file: Path) -> Iterator[sqlite3.Connection]:
    database = sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True, timeout=20)
    with contextlib.closing(database), database:
        yield database
