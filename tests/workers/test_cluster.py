"""A real Dask scheduler and two workers on loopback."""

import json
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from distributed import Client

from autoimb.errors import InputError
from autoimb.workers import launch

pytestmark = pytest.mark.slow

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PLUGIN = """
from pathlib import Path
import autoimb, psutil

def thin(X, y, rng, *, share):
    for parent in psutil.Process().parents()[:2]:
        Path(FOLDER, f"parent-{parent.pid}").touch()
    kept = (y == 1) | (rng.random(len(y)) < share)
    return X[kept], y[kept]

@autoimb.hookimpl
def autoimb_methods():
    return [autoimb.Sampler("thin", thin, {"share": autoimb.Float(0.3, 1, default=0.5)})]
"""


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("waited in vain")


@pytest.fixture
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    scheduler_file = home / "scheduler.json"
    meeting = ["--scheduler-file", scheduler_file]
    worker = [*DASK, "worker", *meeting, *LOOPBACK, "--nthreads", "1", "--no-nanny"]
    commands = [[*DASK, "scheduler", *meeting, *LOOPBACK, "--port", "0"], worker, worker]
    start = partial(subprocess.Popen, cwd=home, stderr=subprocess.DEVNULL)
    processes = list(map(start, commands))
    try:
        wait_for(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield SimpleNamespace(
            address=address, workers=processes[1:], add=lambda: processes.append(start(worker))
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_result_even_when_a_worker_is_killed(cluster, blobs, search, tmp_path):
    Path("thin.py").write_text(PLUGIN.replace("FOLDER", repr(str(tmp_path))))
    X, y = blobs(shift=1.5)
    settings = {"plugins": ["thin.py"], "methods": ("thin", "smote"), "trials": 40, "batch": 6}
    local = search(X, y, **settings)
    victim, survivor = cluster.workers
    killed_after = []

    def kill():
        wait_for(lambda: all((tmp_path / f"parent-{w.pid}").exists() for w in cluster.workers))
        victim.kill()
        killed_after.append(len((tmp_path / "second/trials.jsonl").read_text().splitlines()))

    first = search(X, y, dask=cluster.address, **settings)
    for mark in tmp_path.glob("parent-*"):
        mark.unlink()
    killer = threading.Thread(target=kill)
    killer.start()
    second = search(X, y, dask=cluster.address, out="second", **settings)
    killer.join()

    assert killed_after[0] < 40
    for run in (first, second):
        assert [(t.strategy, t.state, t.score) for t in run.trials] == [
            (t.strategy, t.state, t.score) for t in local.trials
        ]
        assert run.result["estimate"] == local.result["estimate"]
    fork_servers = 1 if launch.FORKS else 0
    wait_for(lambda: len(psutil.Process(survivor.pid).children(recursive=True)) == fork_servers)


def test_a_search_outlives_every_worker_that_had_the_table(cluster, blobs, search):
    def replace_them():
        wait_for(lambda: Path("run/trials.jsonl").exists() and Path("run/trials.jsonl").stat().st_size)
        for worker in cluster.workers:
            worker.kill()
        done_by_then.append(len(Path("run/trials.jsonl").read_text().splitlines()))
        cluster.add()

    done_by_then = []
    threading.Thread(target=replace_them).start()
    run = search(*blobs(), dask=cluster.address, out="run", trials=40)
    assert done_by_then[0] < 40
    assert len(run.trials) == 40
    assert [trial.error for trial in run.trials if trial.error] == []


def test_a_wrong_address_leaves_no_run(blobs, search):
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        search(*blobs(), dask="nonsense://127.0.0.1:1", out="run")
    assert not Path("run").exists()
