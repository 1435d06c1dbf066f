"""A team's database, on a real PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import sqlalchemy

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]


@pytest.fixture
def postgres():
    found = shutil.which("pg_ctl") or next(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), None)
    if not found:
        pytest.skip("PostgreSQL is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*args):
            subprocess.run([found, "-s", "-D", f"{folder}/data", *args], user=user, cwd=folder, check=True)

        control("init", "-o", "-U team -A trust -N -E UTF8")
        control("start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F")
        try:
            yield f"postgresql+psycopg2://team@127.0.0.1:{port}/postgres"
        finally:
            control("stop", "-m", "immediate")


def test_an_older_schema_is_left_alone_and_a_current_one_is_used(postgres, cli, run_copy, examples):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    engine = sqlalchemy.create_engine(postgres)
    config = _get_alembic_config(postgres)
    Base.metadata.create_all(engine)
    command.upgrade(config, "acf3f17fdcc7")
    before = sqlalchemy.inspect(engine).get_table_names()
    compare = ("compare", examples / "thyroid.csv", "--methods", "none", "--repeats", 1)
    for arguments in [("log", run_copy), ("ui",), compare]:
        assert "mlflow db upgrade" in cli(*arguments, "--tracking-uri", postgres).stderr
    assert sqlalchemy.inspect(engine).get_table_names() == before

    command.upgrade(config, "heads")
    assert cli("log", run_copy, "--tracking-uri", postgres).exit_code == 0
    with engine.connect() as database:
        assert database.scalar(sqlalchemy.text("SELECT count(*) FROM runs")) == 9
