"""Misbehaving methods, in real worker processes."""

import os
import time

import numpy as np
import psutil
import pytest

import autoimb
from autoimb.workers import launch

pytestmark = pytest.mark.slow


def misfits():
    def hang(X, y, rng):
        time.sleep(600)

    def crash(X, y, rng):
        os._exit(7)

    def swell(X, y, rng):
        hoard = np.ones(2**27)
        time.sleep(600)
        return hoard

    def chatter(X, y, rng):
        print("hello", os.environ["OMP_NUM_THREADS"])
        return X, y

    return [autoimb.Sampler(f.__name__, f) for f in (hang, crash, swell, chatter)]


@pytest.mark.parametrize("forks", sorted({launch.FORKS, False}))
def test_a_hang_or_a_crash_costs_one_trial(blobs, search, capfd, monkeypatch, forks):
    launch.stop()
    monkeypatch.setattr(launch, "FORKS", forks)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    before = set(psutil.Process().children(recursive=True))
    methods = ("none", "hang", "crash", "chatter")
    run = search(*blobs(), plugins=misfits(), methods=methods, jobs=1, fit_time=2, trials=6, folds=2)
    errors = {trial.strategy.method: trial.error for trial in run.trials}
    assert "took too long" in errors["hang"]
    assert "crashed its process (exit code 7)" in errors["crash"]
    assert errors["none"] is errors["chatter"] is None
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "hello 1" in printed.err
    left_running = set(psutil.Process().children(recursive=True)) - before
    assert len(left_running) == (1 if forks else 0)


def test_a_worker_that_outgrows_its_memory_is_stopped(blobs, search):
    run = search(
        *blobs(), plugins=misfits(), methods=("none", "swell"), jobs=1, fit_memory=0.7, trials=3, folds=2
    )
    assert "ran out of memory" in next(t.error for t in run.trials if t.strategy.method == "swell")
    assert run.result["best"]["method"] == "none"


@pytest.mark.parametrize("slow", ["classifier", "method"])
def test_it_is_the_slow_part_that_is_dropped(blobs, search, slow):
    def pause_if_slow(part, a):
        # Each is quick at its default, so that having worked once does not clear it.
        if part == slow and a > 0:
            time.sleep(60)

    def sample(X, y, rng, a):
        pause_if_slow("method", a)
        return X, y

    class Model:
        def __init__(self, a):
            self.a = a

        def fit(self, X, y):
            pause_if_slow("classifier", self.a)

        def decision_function(self, X):
            return X[:, 0]

    space = {"a": autoimb.Float(0, 1, default=0)}
    plugins = [
        autoimb.Sampler("method", sample, space),
        autoimb.Classifier("classifier", lambda X, y, rng, a: Model(a), space),
    ]
    names = {"methods": ("method",), "classifiers": ("classifier",)}
    run = search(*blobs(), plugins=plugins, **names, jobs=1, fit_time=1, trials=6, folds=2, batch=1)
    assert {trial.culprit for trial in run.trials if trial.error} == {slow}
    assert [name for name, why in run.result["skipped"].items() if "kept failing" in why] == [slow]
