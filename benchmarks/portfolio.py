"""Learns the search's portfolio from what library.py recorded, and scores it with each table left out.

Each step adds the strategy that most raises the blend's ROC AUC for its time, on the test rows and out of
fold alike. The blend's weights come from the out-of-fold scores, as in a search.
"""

import json
import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import click
import numpy as np
import pandas as pd
from library import CANDIDATES, RARE_CANDIDATES
from peers_report import markdown
from scipy.special import expit, logit

from autoimb.arrays import stratified_subsample
from autoimb.folds.sizes import SizePolicy
from autoimb.scoring.blending import Blending
from autoimb.scoring.calibration import platt
from autoimb.scoring.metrics import ranking
from autoimb.search.policy import SearchPolicy
from autoimb.search.space import PORTFOLIO

LENGTH = 9
_OVERHEAD = 0.25
"""Seconds that are added to a strategy's own, so that a cheap one must still bring something."""


class Replay:
    """One outer fold of one table."""

    def __init__(self, file):
        kept = pickle.loads(file.read_bytes())
        rows = kept["validation"]
        self.table = kept["table"]
        self.kind = "small" if kept["rows"] <= SizePolicy.small_portfolio_rows else "large"
        self.candidates = CANDIDATES
        if kept["thinned"]:
            self.kind = "rare"
            self.candidates = RARE_CANDIDATES
        self.present = [i for i, each in enumerate(self.candidates) if repr(each) in kept["trials"]]
        _, seconds, microseconds, scores, tests = zip(
            *(kept["trials"][repr(self.candidates[i])] for i in self.present), strict=True
        )
        self._microseconds = np.array(microseconds)
        self.seconds = dict(zip(self.present, seconds, strict=True))
        self._blending = Blending.of(scores, rows.y, rows.weight)
        lines = platt(np.array(scores, float)[..., 0], rows.y, rows.weight)
        picked, self._weight = stratified_subsample(kept["y"], np.ones(len(kept["y"])), 3000)
        self._y = kept["y"][picked]
        tests = np.array(tests)[:, :, picked, 0]
        self._p = expit(np.clip(tests * lines[:, :1, None] + lines[:, 1:, None], -30, 30))
        own, self._own_weight = stratified_subsample(rows.y, rows.weight, 3000)
        self._own_y = rows.y[own]
        self._own_p = expit(np.array(scores)[:, own, 0] * lines[:, :1] + lines[:, 1:])
        self.areas = cache(self.areas)
        self._areas = cache(self._areas)

    def areas(self, chosen):
        """The ROC AUC of their blend, on the test rows and out of fold."""
        among = np.array([self.present.index(i) for i in chosen if i in self.present])
        own = replace(
            self._blending,
            curvature=self._blending.curvature[np.ix_(among, among)],
            pull=self._blending.pull[among],
        )
        # The baseline comes first, and is no favourite.
        favourite = np.isin(np.arange(len(among)), range(1, 1 + SearchPolicy.favourites))
        places, weights = own.weights(self._microseconds[among], favourite)
        members = among[places]
        return self._areas(tuple(members), tuple(weights.round(3)))

    def _areas(self, members, weights):
        odds = logit(np.average(self._p[list(members)], axis=0, weights=weights)).mean(axis=0)
        own = np.average(self._own_p[list(members)], axis=0, weights=weights)
        return [
            ranking(*each)["roc_auc"]
            for each in ((odds, self._y, self._weight), (own, self._own_y, self._own_weight))
        ]


def learn(replays):
    """The first candidate is the baseline, which every search starts with."""
    chosen = [0]
    # One that was too slow for some table is no part of a portfolio. One that is left out there by itself is.
    seconds = pd.DataFrame([replay.seconds for replay in replays])
    usable = [i for i in seconds if seconds[i].notna().all() or replays[0].candidates[i][2] in ("svm", "knn")]
    while len(chosen) < LENGTH:
        now = _mean_areas(replays, chosen).mean()
        gains = {i: _mean_areas(replays, [*chosen, i]).mean() - now for i in usable if i not in chosen}
        # The root, since a first strong learner is worth waiting for.
        chosen.append(max(gains, key=lambda i: gains[i] / np.sqrt(seconds[i].mean() + _OVERHEAD)))
    return chosen


def _mean_areas(replays, chosen):
    return np.mean([replay.areas(tuple(chosen)) for replay in replays], axis=0)


@click.command(help=__doc__)
@click.argument("library", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--write", is_flag=True, help="Replace the portfolio in the package.")
def main(library, write):
    replays = [Replay(file) for file in sorted(library.glob("*.pickle"))]
    lists = json.loads(PORTFOLIO.read_text())
    scores = []
    for size in sorted({replay.kind for replay in replays}):
        own = [replay for replay in replays if replay.kind == size]
        candidates = own[0].candidates
        lists[size] = [candidates[i] for i in learn(own)[1:]]
        for table in sorted({replay.table for replay in own}):
            chosen = learn([r for r in own if r.table != table])
            left_out = [r for r in own if r.table == table]
            areas = {f"first {n}": _mean_areas(left_out, chosen[:n])[0] for n in (1, 2, 4, LENGTH)}
            scores.append({"tables": size, **areas, "all": _mean_areas(left_out, range(len(candidates)))[0]})
    click.echo(markdown(pd.DataFrame(scores).groupby("tables").mean().round(4).reset_index()))
    entries = {size: ",\n".join(f"    {json.dumps(entry)}" for entry in lists[size]) for size in lists}
    text = "{\n" + ",\n".join(f'  "{size}": [\n{lines}\n  ]' for size, lines in entries.items()) + "\n}\n"
    click.echo(text)
    if write:
        PORTFOLIO.write_text(text)


if __name__ == "__main__":
    main()
