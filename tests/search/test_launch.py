"""Where workers come from, and the work that they share with the coordinator."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import autoimb
from autoimb.workers import launch
from autoimb.workers.pool import helpers

forking = pytest.mark.skipif(not launch.FORKS, reason="only Linux forks")


@pytest.fixture
def seen_by_a_worker(blobs, search):
    def look(X, y, rng):
        if not Path("seen.json").exists():
            seen = {"parent": os.getppid(), "variable": os.environ.get("SEEN"), "draw": np.random.random()}
            Path("seen.json").write_text(json.dumps(seen | {"used": hasattr(np, "left_behind")}))
        np.left_behind = True
        return X, y

    def run():
        search(*blobs(), plugins=[autoimb.Sampler("look", look)], methods=("look",), jobs=1, trials=1)
        return json.loads(Path("seen.json").read_text())

    return run


def test_workers_outwait_the_default_timeout_of_the_program_s_sockets(blobs, search):
    launch.stop()
    socket.setdefaulttimeout(0.001)
    try:
        found = search(*blobs(), jobs=1, trials=2)
    finally:
        socket.setdefaulttimeout(None)
    assert [trial.state for trial in found.trials] == ["complete"] * len(found.trials)


@forking
def test_later_workers_share_the_imports_and_nothing_else(seen_by_a_worker, monkeypatch):
    launch.stop()
    monkeypatch.setenv("SEEN", "first")
    first = seen_by_a_worker()
    monkeypatch.delenv("SEEN")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    second = seen_by_a_worker()
    assert first["parent"] == second["parent"] != os.getpid()
    assert (first["variable"], second["variable"], second["used"]) == ("first", None, False)
    assert first["draw"] != second["draw"]
    assert not psutil.Process(first["parent"]).children()


@forking
def test_a_server_that_was_killed_is_replaced(seen_by_a_worker):
    server = psutil.Process(seen_by_a_worker()["parent"])
    server.kill()
    while server.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.01)
    Path("seen.json").unlink()
    assert seen_by_a_worker()["parent"] != server.pid


@forking
@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_the_server_ends_with_its_program_and_not_with_a_fork_of_it(ending):
    code = f"""if True:
        import os, sys, psutil
        from autoimb.workers import launch
        launch.get_ready()
        (server,) = psutil.Process().children()
        if not os.fork():
            sys.exit()
        os.wait()
        print(server.pid, server.status() != psutil.STATUS_ZOMBIE, flush=True)
        {ending}
    """
    # The server holds standard error open, so this returns only once it has ended.
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.stdout.split()[1], done.stderr) == ("True", "")


def test_idle_workers_take_shares_and_the_order_is_kept(two_cores):
    here = os.getpid()

    def work(item):
        Path(f"{os.getpid() == here}").touch()
        while not (Path("True").exists() and Path("False").exists()):
            time.sleep(0.01)
        return item, os.getpid()

    with helpers(2) as pool:
        items, processes = zip(*pool.mapped(work, range(9), 2), strict=True)
    assert (items, len(set(processes))) == (tuple(range(9)), 2)


@pytest.mark.parametrize("trouble", ["unpicklable", "crash"])
def test_what_a_worker_cannot_do_is_done_by_the_caller(two_cores, trouble):
    here, held = os.getpid(), threading.Lock() if trouble == "unpicklable" else None

    def work(item):
        if os.getpid() != here:
            os._exit(3)
        time.sleep(0.05)
        return item, held

    with helpers(2) as pool:
        pool.slots[0].start()
        assert list(pool.mapped(work, range(6), 1)) == [(item, held) for item in range(6)]


def test_the_estimate_is_the_same_whoever_draws_it(blobs, search, two_cores):
    alone, shared = (search(*blobs(), jobs=jobs, trials=6).result for jobs in (0, 2))
    for part in ("estimate", "resampling_gain", "leaderboard"):
        assert alone[part] == shared[part] is not None


def test_compare_fits_in_several_processes_with_the_same_figures(cli, examples, two_cores):
    Path("spy.py").write_text(
        "import os, time, pathlib, autoimb\n"
        "def spy(X, y, rng):\n"
        "    pathlib.Path(f'{os.getpid()}.pid').touch()\n"
        "    while len(list(pathlib.Path().glob('*.pid'))) < 2:\n"
        "        time.sleep(0.01)\n"
        "    return X, y\n"
        "@autoimb.hookimpl\n"
        "def autoimb_methods():\n"
        "    return [autoimb.Sampler('spy', spy)]\n"
    )
    options = (
        "--methods",
        "spy,smote",
        "--plugins",
        "spy.py",
        "--tune-threshold",
        "--repeats",
        2,
        "--no-tracking",
    )
    for jobs in (2, 1):
        assert cli("compare", examples / "haberman.csv", *options, "--jobs", jobs, "-o", jobs).exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv("1/comparison.csv"), pd.read_csv("2/comparison.csv"))
    assert len(list(Path().glob("*.pid"))) == 2
