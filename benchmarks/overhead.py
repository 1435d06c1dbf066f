"""`python overhead.py TABLE...`: the shares of 15 s searches that went to other things than fitting.

It uses one core and one worker, and prints a line per table: the share of the time until the last trial's end
in a program's first search, the same in a later one, and the coordinator's share of that time on the core.
"""

import os
import sys
import time

import pandas as pd

from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings
from autoimb.tuning import tune
from autoimb.workers import launch


def shares(frame):
    started = time.monotonic()
    cpu = time.process_time()
    seen = []
    plan = make_plan(make_dataset(table_from(frame)), Settings(time=15, jobs=1), load_registry())
    tune(
        plan,
        started=started,
        on_trial=lambda t: seen.append((t.seconds, time.monotonic(), time.process_time())),
    )
    searched = seen[-1][1] - started
    return 1 - sum(seconds for seconds, _, _ in seen) / searched, (seen[-1][2] - cpu) / searched


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for frame in map(pd.read_csv, sys.argv[1:]):
        launch.stop()
        print(shares(frame)[0], *shares(frame), flush=True)
