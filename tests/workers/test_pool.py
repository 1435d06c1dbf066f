"""The work that workers share with the coordinator."""

import os
import shlex
import threading
import time
from pathlib import Path

import pandas as pd
import pytest

from autoimb.workers.pool import helper_pool

pytestmark = pytest.mark.slow

SPY = """
import os, time, pathlib, autoimb

def spy(X, y, rng):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    while len(list(pathlib.Path().glob("*.pid"))) < 2:
        time.sleep(0.01)
    return X, y

@autoimb.hookimpl
def autoimb_methods():
    return [autoimb.Sampler("spy", spy)]
"""


def test_idle_workers_take_shares_and_the_order_is_kept(two_cores):
    here = os.getpid()

    def work(item):
        Path(f"{os.getpid() == here}").touch()
        while not (Path("True").exists() and Path("False").exists()):
            time.sleep(0.01)
        return item, os.getpid()

    with helper_pool(2) as pool:
        items, processes = zip(*pool.mapped(work, range(9), 2), strict=True)
    assert items == tuple(range(9))
    assert len(set(processes)) == 2


@pytest.mark.parametrize("trouble", ["unpicklable", "crash"])
def test_what_a_worker_cannot_do_is_done_by_the_caller(two_cores, trouble):
    here = os.getpid()
    held = threading.Lock() if trouble == "unpicklable" else None

    def work(item):
        if os.getpid() != here:
            os._exit(3)
        time.sleep(0.05)
        return item, held

    with helper_pool(2) as pool:
        pool.slots[0].start()
        assert list(pool.mapped(work, range(6), 1)) == [(item, held) for item in range(6)]


def test_the_estimate_is_the_same_whoever_draws_it(blobs, search, two_cores):
    alone, shared = (search(*blobs(), jobs=jobs, trials=6).result for jobs in (0, 2))
    for part in ("estimate", "resampling_gain", "leaderboard"):
        assert alone[part] == shared[part] is not None


def test_compare_fits_in_several_processes_with_the_same_figures(cli, examples, two_cores):
    Path("spy.py").write_text(SPY)
    options = shlex.split("--methods spy,smote --plugins spy.py --tune-threshold --repeats 2 --no-tracking")
    for jobs in (2, 1):
        assert cli("compare", examples / "haberman.csv", *options, "--jobs", jobs, "-o", jobs).exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv("1/comparison.csv"), pd.read_csv("2/comparison.csv"))
    assert len(list(Path().glob("*.pid"))) == 2
