"""The cases that have a target. Each yields a name, autoimb's figure, the baseline's and a unit."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import joblib
import numpy as np
import pandas as pd
from speed_tables import draw, save
from timing import command, python, script, seconds

import autoimb
from autoimb.read.files import read_table
from autoimb.runs.folder import RunFolder


def side_by_side(ours, theirs, times=5):
    """Medians, taken in turns."""
    return tuple(map(median, zip(*((ours(), theirs()) for _ in range(times)), strict=True)))


def _predicting(rows, columns):
    file = save(draw(rows, columns), Path("table.csv"))
    command("tune", file, "--out", "run", "--no-tracking")
    script("fit", file)
    ours = command("predict", "run", file, "-o", "out.csv")
    theirs = script("predict", file)
    yield f"`predict`, {rows:,} × {columns:,}", ours.seconds, theirs.seconds, "s"


def predict_tall():
    yield from _predicting(1_000_000, 30)


def predict_wide():
    yield from _predicting(2_000, 5_000)


def _few_rows(mixed):
    import skrub

    table = draw(5_000, 15, mixed=mixed)
    kind = "with categories and text" if mixed else "numbers only"
    command("tune", save(table, Path("table.csv")), "--out", "run", "--no-tracking")
    X = table.drop(columns="label")
    ten = save(table[:10], Path("ten.csv"))
    model = autoimb.load("run")
    peer = skrub.tabular_pipeline("classifier").fit(X, table.label)
    ours, theirs = side_by_side(
        lambda: seconds(model.predict_proba, X[:1]), lambda: seconds(peer.predict_proba, X[:1]), times=200
    )
    yield f"One row in Python, {kind}", 1000 * ours, 1000 * theirs, "ms"

    from plain import encoder
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline

    joblib.dump(
        make_pipeline(encoder(X), HistGradientBoostingClassifier()).fit(X, table.label), "pipeline.joblib"
    )
    whole = side_by_side(lambda: command("predict", "run", ten).seconds, lambda: script("load").seconds)
    yield f"`predict` on ten rows, {kind}", *whole, "s"
    big = save(draw(100_000, 15, mixed=mixed, seed=1), Path("big.csv"))
    script("fit", "table.csv")
    many = command("predict", "run", big, "-o", "out.csv").seconds, script("predict", big).seconds
    yield f"`predict` of 100,000 rows by that model, {kind}", *many, "s"


def few_numbers():
    yield from _few_rows(mixed=False)


def few_mixed():
    yield from _few_rows(mixed=True)


def _first_trial(executable, file):
    with tempfile.TemporaryDirectory() as folder:
        trials = Path(folder, "run", "trials.jsonl")
        begun = time.perf_counter()
        call = [executable, "-m", "autoimb", "tune", file, "--trials", "8", "--out", "run"]
        with subprocess.Popen(
            call, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            while process.poll() is None and not (trials.exists() and trials.stat().st_size):
                time.sleep(0.01)
            found = time.perf_counter() - begun
            process.kill()
        time.sleep(1)
    return found


def first_trial(before):
    file = save(draw(5_000, 15), Path("table.csv")).absolute()
    found = side_by_side(lambda: _first_trial(sys.executable, file), lambda: _first_trial(before, file))
    yield "`tune` until its first trial has ended", *found, "s"


def outside_fitting():
    here = Path(__file__).absolute().parent
    tables = [file for file in sorted(here.parent.glob("examples/*.csv")) if "payments" not in file.name]
    lines = python(here / "overhead.py", *tables).printed.splitlines()
    names = "a program's first search", "a later search", "the coordinator's share of the core"
    for name, shares in zip(names, 100 * np.array([line.split() for line in lines], float).T, strict=True):
        yield (
            f"Outside fitting, one worker: {name} ({min(shares):.0f} to {max(shares):.0f})",
            shares.mean(),
            None,
            "%",
        )

    file = save(draw(5_000, 15), Path("table.csv"))
    whole = command("tune", file, "--time", 15, "--jobs", 2, "--no-tracking", "--out", "run").seconds
    fitting = sum(record.seconds for record in RunFolder(Path("run")).records())
    yield "Outside finished trials, two workers, the whole command", 100 - 50 * fitting / whole, None, "%"


def resample():
    file = save(draw(50_000, 20), Path("table.csv"))
    theirs = median(script("resample", file, "enn").seconds for _ in range(3))
    for method in ("enn", "bmrm"):
        call = "resample", file, "--method", method, "-o", "out.csv"
        idle = sorted((command(*call) for _ in range(3)), key=lambda timing: timing.seconds)[1]
        yield f"`resample` with {method}, 50,000 × 20", idle.seconds, theirs, "s"
        hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
        try:
            yield f"{method} on a busy machine, against an idle one", command(*call).cpu, idle.cpu, "CPU s"
        finally:
            for hog in hogs:
                hog.kill()
                hog.wait()


def resample_large():
    file = save(draw(500_000, 20), Path("table.csv"))
    for method in ("enn", "bmrm"):
        found = command("resample", file, "--method", method, "-o", "out.csv")
        yield f"`resample` with {method}, 500,000 × 20", found.seconds, None, "s"
        yield f"Cores that {method} kept busy", found.cpu / found.seconds, None, ""
        yield f"Lines in which {method} told the time left", found.said.count(" left"), None, ""


def xlsx():
    draw(100_000, 15, mixed=True).to_excel("table.xlsx", index=False)
    theirs = lambda: seconds(pd.read_excel, "table.xlsx", engine="calamine")  # noqa: E731
    yield (
        "Reading a 100,000-row xlsx",
        *side_by_side(lambda: seconds(read_table, "table.xlsx"), theirs, 3),
        "s",
    )


def tune_large():
    file = save(draw(1_000_000, 30, mixed=True, shops=50_000), Path("table.csv"))
    found = command("tune", file, "--out", "run", memory=True)
    yield "`tune`, 1,000,000 × 30 with 50,000 shops and a text", found.seconds, None, "s"
    yield "Its peak memory, in all processes", found.gib, None, "GiB"
    yield "The same with shared pages counted in each process", found.resident_gib, None, "GiB"


class Instant:
    """Takes no time to fit, so that what is left is the coordinator's."""

    def fit(self, X, y):
        return self

    def decision_function(self, X):
        return X[:, 0]


def dask():
    import cloudpickle
    from distributed import LocalCluster

    def rate(**where):
        space = {"a": autoimb.Float(0, 1, default=0)}
        plugins = [autoimb.Classifier("instant", lambda X, y, rng, a: Instant(), space)]
        idle = {
            "methods": ["none", "random_under"],
            "classifiers": ["instant"],
            "batch": 32,
            "plugins": plugins,
        }
        out = tempfile.mkdtemp(dir=".")
        autoimb.AutoImbClassifier(n_trials=300, out=out, **idle, **where).fit(X, y)
        ends = [record.finished for record in RunFolder(Path(out)).records()]
        return (len(ends) - 1) / (max(ends) - min(ends))

    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    X = draw(3_000, 15)
    y = X.pop("label")
    local = rate()
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield (
            "Trials a second through Dask, against local workers",
            rate(dask=cluster.scheduler_address),
            local,
            "",
        )


TARGETS = [
    predict_tall,
    predict_wide,
    few_numbers,
    few_mixed,
    outside_fitting,
    resample,
    resample_large,
    xlsx,
    tune_large,
    dask,
]
