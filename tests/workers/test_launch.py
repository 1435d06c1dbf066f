"""Where workers come from."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import autoimb
from autoimb.workers import launch

pytestmark = pytest.mark.slow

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
    assert first["variable"] == "first"
    assert second["variable"] is None
    assert not second["used"]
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
        launch.warm_up()
        (server,) = psutil.Process().children()
        if not os.fork():
            sys.exit()
        os.wait()
        print(server.pid, server.status() != psutil.STATUS_ZOMBIE, flush=True)
        {ending}
    """
    # The server holds standard error open, so this returns only once it has ended.
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.stdout.split()[1] == "True"
    assert done.stderr == ""
