"""The selection made anew on each bootstrap draw of the validation rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.folds.sample import Validation
from autoimb.scoring.blending import LEAST_WEIGHT
from autoimb.scoring.decision import Decision, Objective
from autoimb.scoring.intervals import TAILS, Bounds, bounds
from autoimb.search.trial import Trial, contenders, current, leaders, ranked
from autoimb.selection.draws import draws
from autoimb.selection.estimate import judged
from autoimb.selection.evidence import Choice, Evidence
from autoimb.selection.recipe import Recipe, Selection, select

_CANDIDATES = (10, 400)
_WORK = 1e8
"""Draws times scores times trials, about a second. The trials left out are too far behind to win a draw."""
_Chosen = tuple[list[int], Decision]
"""A recipe with the numbers of its trials."""


@dataclass(frozen=True)
class _Contest:
    """What it takes to select on a draw. It travels to the workers, so its trials have no models."""

    rows: Validation
    objective: Objective
    trials: dict[int, Trial]
    standing: set[int]
    sides: tuple[set[int], ...]
    """Those that resample and those that do not, if they are to be compared."""
    weights: dict[int, float] | bool
    least: float

    def held(self, draw: tuple[list[int], Floats]) -> tuple[_Chosen, _Chosen, list[float]]:
        """On a draw's ranking and counts: what would be saved, the best trial, and what each side reaches."""
        (ranking, counts), weights = draw, self.weights
        blend = {self.trials[n]: w for n, w in weights.items()} if isinstance(weights, dict) else weights
        best_first = [self.trials[number] for number in ranking if number in self.standing]
        found, reached = select(best_first, self.rows, counts, self.objective, blend, self.least), []
        for side in self.sides:
            best, recipe = [next(self.trials[n] for n in ranking if n in side)], found.single
            if best != recipe.members:
                recipe = select(best, self.rows, counts, self.objective, False).single
            left_out = judged(self.objective, recipe.decision, recipe.probabilities, self.rows, counts == 0)
            reached.append(left_out.measures[self.objective.metric.name])
        return _chosen(found.saved), _chosen(found.single), reached


class Bootstrap:
    def __init__(
        self,
        trials: Sequence[Trial],
        rows: Validation,
        objective: Objective,
        seed: int,
        mapped: Callable[..., Any],
    ) -> None:
        """`mapped` is like `map`, and may share the work with other processes."""
        self._rows, self._objective, self._seed, self._mapped = rows, objective, seed, mapped
        self._counts = draws(rows, np.random.default_rng([seed, 2]))
        best_first = ranked(replace(trial, models={}, features={}) for trial in trials)
        self._trials, self._places = {trial.number: trial for trial in best_first}, dict[int, int]()
        self._scores = list[Floats]()
        # Like is compared with like: on the same training rows, and each resampler beside its control.
        first_level = [trial for trial in best_first if not trial.stage]
        plain = [trial for trial in first_level if not trial.resamples]
        setups = {trial.strategy.setup for trial in plain}
        resampling = [trial for trial in first_level if trial.resamples]
        fair = [t for t in resampling if t.strategy.setup in setups or not t.strategy.classifier]
        self._sides = (_numbers(fair), _numbers(plain)) if fair and plain else ()

        slow = 10 * (rows.y.max() + 1) if objective.metric.ranks or rows.y.max() > 1 else 1
        most = int(np.clip(_WORK / self._counts.size / slow, *_CANDIDATES))
        standing = current(best_first)
        by_method = leaders(standing, lambda trial: trial.strategy.method)
        candidates = ranked(
            {*standing[:most], *contenders(standing, True), *fair[:3], *plain[:3], *by_method}
        )
        on_draws = partial(
            _values, objective, rows.y, np.asfortranarray(self._counts * rows.weight), rows.amount
        )
        values = np.array(list(mapped(on_draws, [trial.scores for trial in candidates])))
        numbers = [trial.number for trial in candidates]
        self._rankings = [[numbers[i] for i in np.lexsort((numbers, -draw))] for draw in values.T]
        self._standing = _numbers(standing)
        self.score_bounds = dict(zip(numbers, np.percentile(values, TAILS, axis=1).T.tolist(), strict=True))

    def evidence(
        self, chosen: Selection, blend: bool | Mapping[Trial, float], least: float = LEAST_WEIGHT
    ) -> tuple[Evidence, Bounds | None]:
        """`chosen` is the selection on all rows. The evidence has no votes and no unseen values yet.

        With it comes the best strategy that resamples less the best that does not, if a search tried both.
        """
        given = {t.number: weight for t, weight in blend.items()} if isinstance(blend, Mapping) else blend
        sides = () if isinstance(given, dict) else self._sides
        trials = {
            n: self._trials[n] for n in [*self._rankings[0], *(given if isinstance(given, dict) else ())]
        }
        contest = _Contest(self._rows, self._objective, trials, self._standing, sides, given, least)
        held = list(self._mapped(contest.held, list(zip(self._rankings, self._counts, strict=True))))
        saved, single = [self._choice(chosen.saved)], [self._choice(chosen.single)]
        for blended, alone, _ in held:
            saved.append(self._placed(*blended))
            single.append(self._placed(*alone))
        counts = self._counts.astype(np.uint8)
        evidence = Evidence(
            rows=self._rows, scores=self._scores, counts=counts, saved=saved, single=single, seed=self._seed
        )
        gains = [reached[0] - reached[1] for _, _, reached in held if reached]
        return evidence, bounds(np.mean(gains), gains) if gains else None

    def _choice(self, recipe: Recipe) -> Choice:
        """Also adds its trials' scores to the evidence."""
        return self._placed(*_chosen(recipe))

    def _placed(self, numbers: list[int], decision: Decision) -> Choice:
        for number in numbers:
            if self._places.setdefault(number, len(self._scores)) == len(self._scores):
                self._scores.append(np.asarray(self._trials[number].scores))
        return Choice([self._places[number] for number in numbers], decision)


def _values(objective: Objective, y: Ints, weights: Floats, amount: Floats | None, scores: Floats) -> Floats:
    return objective.value(np.asarray(scores, float), y, weights, amount)


def _chosen(recipe: Recipe) -> _Chosen:
    return [trial.number for trial in recipe.members], recipe.decision


def _numbers(trials: Sequence[Trial]) -> set[int]:
    return {trial.number for trial in trials}
