"""How well a search on TABLE uses a second worker, and the coordinator's ceiling in trials a second."""

import time
from pathlib import Path

import click
from distributed import LocalCluster

from autoimb import Classifier, Float
from autoimb.plugin.registry import load_registry
from autoimb.read.files import read_table
from autoimb.schema.dataset import make_dataset
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings
from autoimb.tuning import tune


class Instant:
    """Takes no time to fit, so that what is left is the coordinator's."""

    def fit(self, X, y):
        return self

    def decision_function(self, X):
        return X[:, 0]


def timed(dataset, plugins=(), **settings):
    """Seconds in all, and trials per second from the first trial's end to the last's."""
    start = time.monotonic()
    trials = tune(make_plan(dataset, Settings(**settings), load_registry(plugins))).trials
    ends = [trial.finished for trial in trials]
    return time.monotonic() - start, (len(ends) - 1) / (max(ends) - min(ends))


@click.command(help=__doc__)
@click.argument("table", type=click.Path(exists=True, path_type=Path))
def main(table):
    dataset = make_dataset(read_table(table))
    (one, _), (two, _) = (timed(dataset, trials=300, jobs=jobs) for jobs in (1, 2))
    click.echo(f"300 trials: {one:.1f} s with one worker, {two:.1f} s with two: {one / two:.2f}×")

    instant = Classifier("instant", lambda X, y, rng, a: Instant(), {"a": Float(0, 1, default=0)})
    idle = {
        "plugins": [instant],
        "methods": ("none", "random_under"),
        "classifiers": ("instant",),
        "batch": 32,
    }
    for trials in (300, 1000):
        click.echo(
            f"Ceiling over {trials} trials, local: {timed(dataset, trials=trials, **idle)[1]:.0f} a second"
        )
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        rate = timed(dataset, trials=300, dask=cluster.scheduler_address, **idle)[1]
    click.echo(f"Ceiling over 300 trials, Dask: {rate:.0f} a second")


if __name__ == "__main__":
    main()
