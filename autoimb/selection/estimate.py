"""What the search's choice is worth on new rows (bootstrap bias-corrected cross-validation).

The best of many noisy scores is too high. So each bootstrap draw of the validation rows makes the selection
anew, and that recipe is scored on the rows that the draw left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.folds.sample import Validation
from autoimb.scoring.decision import Objective
from autoimb.scoring.metrics import recalls
from autoimb.search.trial import Trial, contenders, current, leaders, ranked
from autoimb.selection.draws import draws
from autoimb.selection.recipe import Recipe, Selection, select

_CANDIDATES = (10, 400)
_WORK = 1e8
"""Draws times scores times trials, about a second. The trials left out are too far behind to win a draw."""
_POOLED = 1e5
"""Draws times rows behind the report's curves; more would not show in a chart."""
_TAILS = (2.5, 97.5)

Bounds = tuple[float, float, float]
"""A value, and the ends of its 95% interval."""


@dataclass(frozen=True)
class Estimate:
    measures: dict[str, Bounds]
    recalls: list[Bounds]
    rates: Floats
    """Per true class, the share of its rows expected in each predicted class."""


@dataclass(frozen=True)
class _Judged:
    rates: Floats
    measures: dict[str, float]
    flagged: float
    """The share of all rows, and not only of those that it was judged on."""


class Bootstrap:
    def __init__(
        self, trials: Sequence[Trial], rows: Validation, objective: Objective, seed: int, blend: bool
    ) -> None:
        self._rows, self._objective, self._rng = rows, objective, np.random.default_rng([seed, 2])
        self._counts, best_first = draws(rows, self._rng), ranked(trials)
        # Like is compared with like: on the same training rows, and each resampler beside its control.
        first_level = [trial for trial in best_first if not trial.level]
        plain = [trial for trial in first_level if not trial.resamples]
        setups = {trial.strategy.setup for trial in plain}
        resampling = [trial for trial in first_level if trial.resamples]
        fair = [t for t in resampling if t.strategy.setup in setups or not t.strategy.classifier]
        self._sides = set(fair), set(plain)

        slow = 10 * (rows.y.max() + 1) if objective.metric.ranks or rows.y.max() > 1 else 1
        most = int(np.clip(_WORK / self._counts.size / slow, *_CANDIDATES))
        by_method = leaders(first_level, lambda trial: trial.strategy.method)
        standing = current(best_first)
        candidates = ranked(
            {*standing[:most], *contenders(standing, True), *fair[:3], *plain[:3], *by_method}
        )
        weights = np.asfortranarray(self._counts * rows.weight)
        values = np.array([objective.value(np.asarray(t.scores, float), rows.y, weights) for t in candidates])
        numbers = [trial.number for trial in candidates]
        self._rankings = [[candidates[i] for i in np.lexsort((numbers, -draw))] for draw in values.T]
        may_win, self._pooled = set(standing), int(np.clip(_POOLED / len(rows.y), 3, 40))
        self._singles: dict[tuple[int, Trial], _Judged] = {}
        self._judged: dict[bool, list[_Judged]] = {False: [], True: []}
        self._left_out: list[Floats] = []
        for draw, (ranking, counts) in enumerate(zip(self._rankings, self._counts, strict=True)):
            self._add(draw, select([t for t in ranking if t in may_win], rows, counts, objective, blend))
        self.score_bounds = dict(zip(numbers, np.percentile(values, _TAILS, axis=1).T.tolist(), strict=True))

    def estimate(self, saved: Recipe, blend: bool, more_flagged: float = 0.0) -> Estimate:
        """Of the model made from `saved`, which flags a share `more_flagged` more than its fold models do."""
        rows = self._rows
        judged = self._judged[blend]
        change = np.zeros((len(judged), *judged[0].rates.shape))
        if saved.probabilities.shape[1] == 1:
            # The draws' thresholds scatter, and the saved model has just one. So each draw is moved along the
            # curve to the share of rows that the saved model flags. No label takes part in that.
            order = np.argsort(-saved.probabilities[:, 0])
            p, weight = saved.probabilities[order, 0], rows.weight[order]
            shares = np.append(0, weight.cumsum() / weight.sum())
            ends = [_flagged(saved, rows) + more_flagged, *(j.flagged for j in judged)]
            for c, expected in enumerate([weight * (1 - p), weight * p]):
                reached = np.interp(ends, shares, np.append(0, expected.cumsum() / expected.sum()))
                change[:, c] = np.outer(reached[0] - reached[1:], [-1, 1])
        return self._summed_up(judged, change, rows)

    def unseen(self, recipe: Recipe, rows: Validation, usual: Recipe, estimate: Estimate) -> Estimate:
        """The `estimate`, less what one recipe loses on other folds: `usual` on ours, `recipe` on those."""
        flattery = self._score(usual, self._rows, np.ones(len(self._rows.y), bool)).rates - estimate.rates
        judged = [self._score(recipe, rows, counts == 0) for counts in draws(rows, self._rng)]
        return self._summed_up(judged, -flattery, rows)

    def left_out(self) -> tuple[Floats, Ints, Floats]:
        """Probabilities, labels and weights of the rows that some draws left out, by those draws' recipes."""
        y = self._rows.y[np.nonzero(self._counts[: self._pooled] == 0)[1]]
        return np.vstack(self._left_out), y, _weights(self._rows, y)

    def gain(self) -> Bounds | None:
        """The best strategy that resamples less the best that does not, if both kinds were tried."""
        if not all(self._sides):
            return None
        name, gains = self._objective.metric.name, []
        for draw, ranking in enumerate(self._rankings):
            with_it, without = (self._alone(draw, next(t for t in ranking if t in s)) for s in self._sides)
            gains.append(with_it.measures[name] - without.measures[name])
        return _bounds(np.mean(gains), gains)

    def _add(self, draw: int, found: Selection) -> None:
        left = self._counts[draw] == 0
        alone = self._singles[draw, found.single.members[0]] = self._score(found.single, self._rows, left)
        self._judged[False].append(alone)
        self._judged[True].append(
            alone if found.saved is found.single else self._score(found.saved, self._rows, left)
        )
        self._left_out += [found.saved.probabilities[left]] * (draw < self._pooled)

    def _alone(self, draw: int, trial: Trial) -> _Judged:
        if (draw, trial) not in self._singles:
            recipe = select([trial], self._rows, self._counts[draw], self._objective, False).single
            self._singles[draw, trial] = self._score(recipe, self._rows, self._counts[draw] == 0)
        return self._singles[draw, trial]

    def _score(self, recipe: Recipe, rows: Validation, left: Any) -> _Judged:
        p, y = recipe.probabilities[left], rows.y[left]
        matrix, measures = self._objective.judge(recipe.decision, p, y, _weights(rows, y))
        return _Judged(_rates(matrix), measures, _flagged(recipe, rows))

    def _summed_up(self, judged: list[_Judged], change: Floats, rows: Validation) -> Estimate:
        drawn = np.array([j.rates for j in judged])
        rates, moved = _rates((drawn + change).mean(axis=0)), _rates(drawn + change)
        # A handful of positives that were all found give draws that all agree. Counting alone says
        # how little that proves, so an interval is never narrower than the counts allow.
        seen = np.array([len(np.unique(rows.units[rows.y == c])) for c in range(len(rates))])
        prior = (1 + np.eye(len(rates)) * (len(rates) - 2)) / (2 * len(rates) - 2)
        counted = np.stack([self._rng.dirichlet(a, 1000) for a in rates * seen[:, None] + prior], axis=1)
        totals, stacks = np.bincount(rows.y, rows.weight)[:, None], (rates, moved, counted, drawn)
        found = [self._objective.metric.measures(stack * totals) for stack in stacks]
        measures = {name: _bounds(*(each[name] for each in found)) for name in found[0]}
        for name in ("roc_auc", "pr_auc"):
            areas = [j.measures[name] for j in judged]
            measures[name] = _bounds(np.mean(areas), areas)
        by_class = zip(*(recalls(stack).T for stack in stacks), strict=True)
        return Estimate(measures, [_bounds(*spreads) for spreads in by_class], rates)


def _weights(rows: Validation, y: Ints) -> Floats:
    """Rows left out are weighted to the table's class shares, on which precision and costs depend."""
    return np.asarray(np.bincount(rows.y, rows.weight) / np.bincount(y))[y]


def _flagged(recipe: Recipe, rows: Validation) -> float:
    return float(np.average(recipe.decision.classes(recipe.probabilities) > 0, weights=rows.weight))


def _rates(matrix: Floats) -> Floats:
    matrix = np.maximum(matrix, 0)
    return np.asarray(matrix / matrix.sum(axis=-1, keepdims=True))


def _bounds(value: Any, *spreads: Any) -> Bounds:
    ends = [float(value), *np.concatenate([np.percentile(spread, _TAILS) for spread in spreads]).tolist()]
    return float(value), min(ends), max(ends)
