"""Times the neighbour methods and EasyEnsemble beside imbalanced-learn, on one thread.

python benchmarks/kernels.py [--rows 50000] [--repeats 3]
"""

import argparse
import time
from functools import partial

import numpy as np
from imblearn.ensemble import EasyEnsembleClassifier
from imblearn.over_sampling import BorderlineSMOTE
from imblearn.under_sampling import EditedNearestNeighbours, TomekLinks
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from threadpoolctl import threadpool_limits

from autoimb.nearest import NeighborCache
from autoimb.plugin.registry import load_registry
from autoimb.plugin.space import defaults

PEERS = {
    "enn": EditedNearestNeighbours(n_neighbors=3, kind_sel="mode"),
    "tomek": TomekLinks(),
    "borderline_smote1": BorderlineSMOTE(k_neighbors=5, m_neighbors=10, random_state=0),
}


def table(rows, columns, minority):
    return make_classification(
        rows, columns, n_informative=columns // 2, weights=[1 - minority], random_state=0
    )


def seconds(call, repeats):
    """The least processor time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def at_defaults(method, X, y):
    return method.function(X, y, np.random.default_rng(0), **defaults(method.space))


def report(name, X, case, theirs, ours, target):
    met = "met" if theirs / ours >= target else "missed"
    cells = [f"`{name}`", f"{len(X):,} × {X.shape[1]}", case, f"{theirs * 1e3:,.0f}", f"{ours * 1e3:,.1f}"]
    print("|", " | ".join([*cells, f"{theirs / ours:,.1f}×", f"{target}×, {met}"]), "|", flush=True)


def time_sampler(method, peer, X, y, repeats):
    ours = partial(at_defaults, method, X, y)
    theirs = seconds(partial(peer.fit_resample, X, y), repeats)
    report(method.name, X, "cold", theirs, seconds(ours, repeats), 1)
    with NeighborCache(X).active():
        ours()
        report(method.name, X, "graph cached", theirs, seconds(ours, repeats), 20)


def time_easy_ensemble(method, X, y, repeats):
    params = defaults(method.space)
    peer = EasyEnsembleClassifier(
        params["n_subsets"], AdaBoostClassifier(n_estimators=params["n_rounds"]), random_state=0
    )
    theirs = seconds(lambda: peer.fit(X, y).predict_proba(X), repeats)
    ours = seconds(lambda: at_defaults(method, X, y).decision_function(X), repeats)
    report(method.name, X, "fit and score", theirs, ours, 5)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--rows", type=int, default=50_000, help="rows of the large table, 5%% of them minority"
    )
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    registry = load_registry()
    large = table(options.rows, 20, 0.05)
    print("| method | table | case | imbalanced-learn (ms) | autoimb (ms) | speed-up | target |")
    print("|---|---|---|--:|--:|--:|---|")
    with threadpool_limits(1):
        for name, peer in PEERS.items():
            time_sampler(registry.method(name), peer, *large, options.repeats)
        for X, y in table(1000, 40, 0.3), large:
            time_easy_ensemble(registry.method("easy_ensemble"), X, y, options.repeats)


if __name__ == "__main__":
    main()
