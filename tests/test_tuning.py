"""The steps of a run around its search."""

import time
from dataclasses import dataclass
from pathlib import Path

from autoimb import tuning
from autoimb.plugin.blocks import Block
from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings

PREPARING_SECONDS = 0.2


def plan_for(X, y, plugins=()):
    settings = Settings(jobs=0, trials=1, methods=("none",), classifiers=("logistic",))
    return make_plan(make_dataset(table_from(X), Roles(y)), settings, load_registry(plugins))


def test_a_slow_block_is_announced_first_and_costs_no_search_time(blobs, monkeypatch):
    events = []

    @dataclass
    class Lookup(Block):
        name = "lookup"
        slow = True

        def prepare(self, rows):
            events.append("prepared")
            time.sleep(PREPARING_SECONDS)
            return {}

        def fit(self, rows, training):
            return self

        def outputs(self):
            return []

    class TimedSearch(tuning.Search):
        def __init__(self, plan, pool, trials, on_trial, started):
            events.append(started)
            super().__init__(plan, pool, trials, on_trial, started)

    monkeypatch.setattr(tuning, "Search", TimedSearch)
    plan = plan_for(*blobs(), plugins=[Lookup()])
    started = time.monotonic()
    tuning.tune(plan, tuning.Destination(Path("run"), say=events.append), started=started)

    assert events[0] == "Preparing lookup for 300 rows. This does not count toward the time limit."
    assert events[1] == "prepared"
    assert events[-1] >= started + PREPARING_SECONDS


def test_without_a_slow_block_only_the_folder_is_announced(blobs):
    said = []
    tuning.tune(plan_for(*blobs()), tuning.Destination(Path("run"), say=said.append))
    assert said == ["Run folder: run"]
