"""The store under kills, several writers and damage, and what it gives away."""

import copy
import multiprocessing
import os
import pickle
import shutil
import signal
import socket
import sqlite3
import tempfile
import zipfile
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy

import autoimb
from autoimb.history import memory, store

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

PASSWORD = "tr0ub4dor"


def in_processes(*jobs):
    """Their exit codes."""
    processes = [multiprocessing.get_context("fork").Process(target=job, daemon=True) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


def unknown(model, rows):
    """How many of the rows and of their labels it lacks. It is told nothing."""
    events = model.live.events([rows])
    layers = model.live.memory.layers()
    known = np.concatenate([layer.rows.ids for layer in layers])
    labelled = np.concatenate([layer.labelled.ids for layer in layers])
    return int(np.sum(~np.isin(events.ids, known))), int(np.sum(~np.isin(events.ids, labelled)))


def with_password(url):
    return url.replace("team@", f"team:{PASSWORD}@")


@forks
@pytest.mark.parametrize("earlier", [0, 100])
def test_a_kill_at_any_write_leaves_all_or_nothing(model, log, tmp_path, monkeypatch, earlier):
    """The file has enough rows for several pieces, and for the store to be condensed."""
    monkeypatch.setattr(store, "_PIECE_BYTES", 25_000)
    rows = log.month.iloc[earlier:]
    outcomes = set()
    for fatal in count():
        file = tmp_path / f"{fatal}.sqlite"
        model.with_store(file).remember(log.month.iloc[:earlier])

        def remember(file=file, fatal=fatal):
            steps = count()

            def step(connection, cursor=None, statement="COMMIT", *args):
                if not statement.startswith(("SELECT", "PRAGMA")) and next(steps) == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)

            for event in ("after_cursor_execute", "commit"):
                sqlalchemy.event.listen(sqlalchemy.Engine, event, step)
            model.with_store(file).remember(rows)

        (code,) = in_processes(remember)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        survivor = model.with_store(file)
        assert unknown(survivor, log.month.iloc[:earlier]) == (0, 0)
        outcomes.add(unknown(survivor, rows))
        survivor.remember(rows)
        assert unknown(model.with_store(file), log.month) == (0, 0)
    assert outcomes == {(0, 0), (len(rows), len(rows))}


@forks
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_two_processes_remember_at_once(run, model, log, request, monkeypatch, database):
    """One brings rows and the other labels, they overlap, and both create and condense the store."""
    monkeypatch.setattr(memory, "_FEWEST_CONDENSED", 100)
    url = request.getfixturevalue("postgres") if database == "postgres" else None
    rows = log.month.iloc[:900]
    labelled = rows.iloc[300:]
    unlabelled = rows.iloc[:600].drop(columns="fraud")
    start = multiprocessing.get_context("fork").Barrier(2)
    # As in a server that forks its workers, it has a connection by then.
    server = autoimb.load(run, store=url)
    server.predict_frame(rows.iloc[:1])

    def remember(own):
        start.wait(60)
        for piece in range(20):
            server.remember(own.iloc[piece::20])

    assert in_processes(lambda: remember(labelled), lambda: remember(unlabelled)) == [0, 0]
    following = log.month.iloc[900:]
    expected = model.scored(following, [unlabelled, labelled]).rows.past.values
    for each in (server, autoimb.load(run, store=url)):
        np.testing.assert_array_equal(each.scored(following).rows.past.values, expected)
    assert (run / "history.sqlite").exists() == (url is None)


def test_servers_share_one_postgres(postgres, cli, run, undelayed, log, saved, monkeypatch):
    url = with_password(postgres)
    rows = log.month
    first = autoimb.load(run, store=url)
    monkeypatch.setenv(memory.STORE_VARIABLE, url)
    second = autoimb.load(run)
    assert unknown(second, rows.iloc[:10]) == (10, 10)
    first.predict_frame(rows.iloc[:10].drop(columns="fraud"), remember=True)
    assert unknown(second, rows.iloc[:10]) == (0, 10)

    with sqlalchemy.create_engine(postgres, poolclass=sqlalchemy.NullPool).connect() as database:
        others = "SELECT pid FROM pg_stat_activity WHERE usename = 'team' AND pid <> pg_backend_pid()"
        database.exec_driver_sql(
            f"SELECT pg_terminate_backend(pid) FROM ({others} AND datname > '') AS others"
        )
    done = cli("remember", run, saved(rows))
    assert unknown(first, rows) == (0, 0)
    assert unknown(autoimb.load(undelayed.folder), rows)[0] == len(rows)

    pickled = pickle.dumps(first)
    pickle.loads(pickled).remember(log.later.iloc[-1:])
    assert unknown(second, log.later.iloc[-1:]) == (0, 0)
    for data in [pickled, done.output.encode(), *contents(run).values()]:
        assert PASSWORD.encode() not in data


def contents(folder):
    found = {}
    for file in filter(Path.is_file, folder.rglob("*")):
        found[file.name] = file.read_bytes()
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                found |= {f"{file.name}/{name}": archive.read(name) for name in archive.namelist()}
    return found


def files_with_ids(folder, cards):
    forms = [str(card).encode() for card in cards]
    forms += [np.array(card, kind).tobytes() for card in cards for kind in ("<i8", "<f8")]
    return [name for name, data in contents(folder).items() if any(form in data for form in forms)]


@pytest.mark.parametrize("which", ["tuned", "undelayed"])
def test_no_id_is_stored_in_the_clear(cli, log, saved, request, tmp_path, which):
    run = shutil.copytree(request.getfixturevalue(which).folder, tmp_path / "run")
    cli("remember", run, saved(log.month))
    cards = log.month.card_id.dropna().unique().tolist()
    assert "history.sqlite" in contents(run)
    assert files_with_ids(tmp_path, cards) == ["rows.csv"]


@pytest.fixture
def closed_port():
    """It is bound here, and nothing listens on it."""
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        yield own.getsockname()[1]


@pytest.mark.parametrize(
    ("url", "code", "message"),
    [
        ("postgresql+psycopg2://team:{password}@127.0.0.1:{port}/db", 1, "Cannot use the history in"),
        (
            "postgresql+psycopg2://team@127.0.0.1:{port}/db?password={password}",
            1,
            "Cannot use the history in",
        ),
        ("postgresql+psycopg2://team:x@{password}@127.0.0.1:{port}/db", 2, "%40"),
        ("postgresql+psycopg2://team:{password}@127.0.0.1:port/db", 2, "must be a URL"),
        ("team:{password}@127.0.0.1:{port}", 2, "must be a URL"),
        ("unheard://team:{password}@127.0.0.1:{port}/db", 2, "SQLite or PostgreSQL"),
        ("sqlite://", 2, "file"),
        ("sqlite:///no/such/folder.sqlite", 1, "Cannot use the history in no/such/folder.sqlite"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(cli, run, log, closed_port, url, code, message):
    url = url.format(password=PASSWORD, port=closed_port)
    for command in ("remember", "predict"):
        done = cli(command, run, log.file, "--store", url)
        assert (done.exit_code, done.stdout) == (code, "")
        assert message in done.stderr
        assert PASSWORD not in done.stderr


def test_only_a_pickle_loses_the_password(model, closed_port, monkeypatch):
    url = f"postgresql://team:{PASSWORD}@127.0.0.1:{closed_port}/db?password={PASSWORD}&sslmode=require"
    own = model.with_store(url).live.memory
    pickled = pickle.dumps(own)
    assert pickle.loads(pickled).place == f"postgresql://team@127.0.0.1:{closed_port}/db?sslmode=require"
    assert copy.deepcopy(own).place == url
    monkeypatch.setenv(memory.STORE_VARIABLE, url)
    assert pickle.loads(pickled).place == url


def overwritten(file):
    file.write_bytes(b"no database " * 500)


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-5000])


def one_bit_flipped(file):
    with closing(sqlite3.connect(file)) as database:
        (events,) = database.execute("SELECT events FROM autoimb_history_batches").fetchone()
    data = bytearray(file.read_bytes())
    data[data.index(events[-40:])] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize("damage", [overwritten, cut_short, one_bit_flipped])
def test_a_damaged_file_is_refused_and_left_alone(cli, run, log, saved, damage):
    file = run / "history.sqlite"
    autoimb.load(run).remember(log.month.iloc[:800])
    damage(file)
    before = file.read_bytes()
    for command in ("remember", "predict"):
        done = cli(command, run, saved(log.month))
        assert (done.exit_code, done.stdout) == (1, "")
        assert f"Cannot use the history in {file}" in done.stderr
    assert file.read_bytes() == before


@pytest.mark.parametrize("has_backup", [True, False])
def test_a_model_goes_on_when_its_store_is_restored_or_deleted(run, log, has_backup):
    file = run / "history.sqlite"
    told = autoimb.load(run)
    told.remember(log.month.iloc[:10])
    backup = file.read_bytes()
    for start in (10, 20, 30):
        told.remember(log.month.iloc[start : start + 10])
    if has_backup:
        file.write_bytes(backup)
    else:
        file.unlink()
    told.remember(log.month.iloc[:50])
    for each in (told, autoimb.load(run)):
        assert unknown(each, log.month.iloc[:50]) == (0, 0)


@contextmanager
def read_only(folder):
    """Root may write anywhere, so it becomes another user for a while."""
    for file in folder.iterdir():
        file.chmod(0o444)
    folder.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


@pytest.mark.skipif(not hasattr(os, "seteuid"), reason="needs the permissions of POSIX")
@pytest.mark.parametrize("earlier", [0, 100])
def test_a_read_only_folder_can_predict_but_not_remember(model, log, earlier):
    rows = log.month.iloc[earlier : earlier + 50]
    expected = model.predict_proba(rows, history=log.month.iloc[:earlier])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "history.sqlite"
        model.with_store(file).remember(log.month.iloc[:earlier])
        with read_only(file.parent):
            told = model.with_store(file)
            with pytest.raises(autoimb.RunError, match=r"Cannot use the history in .*history\.sqlite"):
                told.remember(rows)
            np.testing.assert_array_equal(told.predict_proba(rows), expected)
            assert unknown(told, rows) == (50, 50)
