"""A team's database, on a real PostgreSQL server."""

import pytest
import sqlalchemy

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]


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
