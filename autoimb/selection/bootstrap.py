"""The selection made anew on each bootstrap draw of the validation rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from autoimb.arrays import Floats
from autoimb.folds.sample import Validation
from autoimb.scoring.decision import Objective
from autoimb.scoring.intervals import TAILS, Bounds, bounds
from autoimb.search.trial import Trial, contenders, current, leaders, ranked
from autoimb.selection.draws import draws
from autoimb.selection.estimate import judged
from autoimb.selection.evidence import Choice, Evidence
from autoimb.selection.recipe import Recipe, Selection, select

_CANDIDATES = (10, 400)
_WORK = 1e8
"""Draws times scores times trials, about a second. The trials left out are too far behind to win a draw."""


class Bootstrap:
    def __init__(self, trials: Sequence[Trial], rows: Validation, objective: Objective, seed: int) -> None:
        self._rows, self._objective, self._seed = rows, objective, seed
        self._counts, best_first = draws(rows, np.random.default_rng([seed, 2])), ranked(trials)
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
        cases = rows.y, np.asfortranarray(self._counts * rows.weight), rows.amount
        values = np.array([objective.value(np.asarray(t.scores, float), *cases) for t in candidates])
        numbers = [trial.number for trial in candidates]
        self._rankings = [[candidates[i] for i in np.lexsort((numbers, -draw))] for draw in values.T]
        self._may_win, self._places, self._scores = set(standing), dict[Trial, int](), list[Floats]()
        self.score_bounds = dict(zip(numbers, np.percentile(values, TAILS, axis=1).T.tolist(), strict=True))

    def evidence(self, chosen: Selection, blend: bool | Mapping[Trial, float]) -> Evidence:
        """`chosen` is the selection on all rows. The evidence has no votes and no unseen values yet."""
        saved, single = [self.choice(chosen.saved)], [self.choice(chosen.single)]
        for ranking, counts in zip(self._rankings, self._counts, strict=True):
            best_first = [trial for trial in ranking if trial in self._may_win]
            found = select(best_first, self._rows, counts, self._objective, blend)
            saved.append(self.choice(found.saved))
            single.append(self.choice(found.single))
        return Evidence(
            self._rows, self._scores, self._counts.astype(np.uint8), saved, single, None, [], self._seed
        )

    def choice(self, recipe: Recipe) -> Choice:
        """Also adds its trials' scores to the evidence."""
        for trial in recipe.members:
            if self._places.setdefault(trial, len(self._scores)) == len(self._scores):
                self._scores.append(np.asarray(trial.scores))
        return Choice([self._places[trial] for trial in recipe.members], recipe.decision)

    def gain(self) -> Bounds | None:
        """The best strategy that resamples less the best that does not, if both kinds were tried."""
        if not all(self._sides):
            return None

        def reached(ranking: list[Trial], counts: Floats, side: set[Trial]) -> float:
            best = [next(trial for trial in ranking if trial in side)]
            recipe = select(best, self._rows, counts, self._objective, False).single
            found = judged(self._objective, recipe.decision, recipe.probabilities, self._rows, counts == 0)
            return found.measures[self._objective.metric.name]

        each = zip(self._rankings, self._counts, strict=True)
        gains = [reached(*draw, self._sides[0]) - reached(*draw, self._sides[1]) for draw in each]
        return bounds(np.mean(gains), gains)
