"""What the search's choice is worth on new rows (bootstrap bias-corrected cross-validation).

The best of many noisy scores is too high. So each bootstrap draw of the validation rows picks its own
winner, calibration and threshold, and those are scored on the rows that the draw left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.data.folds import strata
from autoimb.metrics import recalls
from autoimb.model.decision import Objective
from autoimb.search.choice import choose, family_leaders
from autoimb.search.sample import Validation
from autoimb.search.trial import Trial, ranked

_DRAWS = (40, 200)
_WORK_PER_FIT = 8e5
"""Draws times scores. Many rows need fewer draws, since their estimate varies little."""
_CANDIDATES = (10, 400)
_WORK_PER_RANKING = 1e8
"""Draws times scores times trials. The trials left out are too far behind to win a draw often."""
_TAILS = (2.5, 97.5)

Interval = dict[str, float]


@dataclass(frozen=True)
class Estimate:
    measures: dict[str, Interval]
    """Each has `value`, and `low` and `high` for a 95% interval."""
    recalls: list[Interval]
    rates: Floats
    """Per true class, the share of its rows expected in each predicted class."""


@dataclass(frozen=True)
class _Judged:
    matrix: Floats
    measures: dict[str, float]


class Bootstrap:
    def __init__(self, trials: Sequence[Trial], rows: Validation, objective: Objective, seed: int) -> None:
        self._rows, self._objective = rows, objective
        self._rng = np.random.default_rng([seed, 2])
        complete = ranked(trials)
        cells = _scores(complete[0]).size
        self._counts = _draws(rows, int(np.clip(_WORK_PER_FIT / cells, *_DRAWS)), self._rng)
        slow = objective.metric.ranks or cells > len(rows.y)
        candidates = _candidates(complete, cells * len(self._counts) * (10 if slow else 1))
        weights = np.asfortranarray(self._counts * rows.weight)
        values = np.array([objective.value(_scores(trial), rows.y, weights) for trial in candidates])
        numbers = [trial.number for trial in candidates]
        self._rankings = [[candidates[i] for i in np.lexsort((numbers, -draw))] for draw in values.T]
        self._judged = cache(self._judge)
        tails = zip(numbers, *np.percentile(values, _TAILS, axis=1).tolist(), strict=True)
        self.score_intervals = {number: {"low": low, "high": high} for number, low, high in tails}

    def estimate(self, blend: bool = False) -> Estimate:
        judged = [self._judged(b, tuple(choose(best, blend))) for b, best in enumerate(self._rankings)]
        rows, metric = self._rows, self._objective.metric
        matrices = np.array([j.matrix for j in judged])
        rates = matrices.sum(axis=0) / matrices.sum(axis=(0, 2))[:, None]
        totals: Floats = np.bincount(rows.y, rows.weight).astype(float)[:, None]
        # A handful of positives that were all found give draws that all agree. Counting alone says
        # how little that proves, so an interval is never narrower than the counts allow.
        seen = np.array([len(np.unique(rows.units[rows.y == c])) for c in range(len(rates))])
        prior = (1 + np.eye(len(rates)) * (len(rates) - 2)) / (2 * len(rates) - 2)
        plausible = totals * np.stack(
            [self._rng.dirichlet(a, 1000) for a in rates * seen[:, None] + prior], axis=1
        )
        values, counted = metric.measures(rates * totals), metric.measures(plausible)
        measures = {}
        for name in judged[0].measures:
            drawn = [j.measures[name] for j in judged]
            measures[name] = _interval(values.get(name, np.mean(drawn)), drawn, counted.get(name, drawn))
        by_class = zip(rates.diagonal(), recalls(matrices).T, recalls(plausible).T, strict=True)
        return Estimate(measures, [_interval(*spreads) for spreads in by_class], rates)

    def gain(self) -> Interval | None:
        """The best strategy that resamples less the best that does not, if both kinds were tried."""
        if len({trial.resamples for trial in self._rankings[0]}) < 2:
            return None
        gains, name = [], self._objective.metric.name
        for b, best in enumerate(self._rankings):
            leaders = (next(t for t in best if t.resamples == side) for side in (True, False))
            with_it, without = (self._judged(b, (trial,)).measures[name] for trial in leaders)
            gains.append(with_it - without)
        return _interval(np.mean(gains), gains)

    def _judge(self, draw: int, members: tuple[Trial, ...]) -> _Judged:
        rows, counts, objective = self._rows, self._counts[draw], self._objective
        drawn, left = counts > 0, counts == 0
        decision = objective.decide(
            [_scores(t)[drawn] for t in members], rows.y[drawn], (counts * rows.weight)[drawn]
        )
        # The rows left out are weighted to the table's class shares, on which precision and costs depend.
        y = rows.y[left]
        weight = (np.bincount(rows.y, rows.weight) / np.bincount(y))[y]
        return _Judged(*objective.judge(decision, [_scores(t)[left] for t in members], y, weight))


def _candidates(best_first: list[Trial], work_each: float) -> list[Trial]:
    """The leading trials, and the leaders of each method, family and side of the resampling question."""
    most = int(np.clip(_WORK_PER_RANKING / work_each, *_CANDIDATES))
    sides = [[t for t in best_first if t.resamples == side][:3] for side in (True, False)]
    by_method = {t.strategy.method: t for t in reversed(best_first)}
    return ranked(
        {*best_first[:most], *family_leaders(best_first), *sides[0], *sides[1], *by_method.values()}
    )


def _draws(rows: Validation, wanted: int, rng: np.random.Generator) -> Floats:
    """Draws by rows: how often each row is drawn. Whole units are drawn, and every class is on both sides."""
    stratum = strata(rows.y, rows.units)
    sizes = np.bincount(stratum)
    # A unit alone in its stratum could never be left out.
    stratum[sizes[stratum] == 1] = sizes.argmax()
    groups = [np.flatnonzero(stratum == c) for c in np.unique(stratum)]
    classes = np.eye(rows.y.max() + 1, dtype=np.float32)[rows.y]
    draws: list[Floats] = []
    for _ in range(50 * wanted):
        drawn = np.concatenate([_draw(units, rng) for units in groups])
        counts = np.bincount(drawn, minlength=len(stratum))[rows.units].astype(np.float32)
        if (counts @ classes).all() and ((counts == 0) @ classes).all():
            draws.append(counts)
        if len(draws) == wanted:
            break
    return np.array(draws)


def _draw(units: Ints, rng: np.random.Generator) -> Ints:
    """With replacement, and leaving at least one out."""
    while True:
        picks = rng.integers(len(units), size=len(units))
        if np.bincount(picks).max() > 1:
            return units[picks]


def _scores(trial: Trial) -> Floats:
    assert trial.scores is not None
    return trial.scores.astype(float)


def _interval(value: Any, *spreads: Any) -> Interval:
    ends = [float(value), *np.concatenate([np.percentile(spread, _TAILS) for spread in spreads]).tolist()]
    return {"value": float(value), "low": min(ends), "high": max(ends)}
