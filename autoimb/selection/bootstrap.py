"""The selection made anew on each bootstrap draw of the validation rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.folds.validation import Validation
from autoimb.scoring.decision import Decision, Objective
from autoimb.scoring.intervals import TAILS, Bounds, bounds
from autoimb.search.draws import draws
from autoimb.search.policy import SelectionPolicy
from autoimb.search.trial import Trial, contenders, current, leaders, ranked
from autoimb.selection.evidence import Evidence, StoredRecipe
from autoimb.selection.judging import judged
from autoimb.selection.recipe import Recipe, Selection, Selector, select

_WORK = 1e8
"""Draws times scores times trials, about a second. The trials left out are too far behind to win a draw."""
_MIN_CANDIDATES = 10
_MAX_CANDIDATES = 400
_SLOW_PER_CLASS = 10
"""How much longer a search score takes, per class, for an area under a curve or more than two classes."""
_CANDIDATES_PER_SIDE = 3
"""The best trials that resample and the best that do not are ranked on every draw, however far behind."""


@dataclass(frozen=True)
class _Draw:
    counts: Floats
    """How often each validation row was drawn."""
    ranking: list[int]
    """The numbers of the candidates, best first on this draw."""


@dataclass(frozen=True)
class _NumberedRecipe:
    """A recipe that names its trials by number, so that a worker need not send their scores back."""

    numbers: list[int]
    decision: Decision

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls([trial.number for trial in recipe.members], recipe.decision)


@dataclass(frozen=True, kw_only=True)
class _DrawOutcome:
    saved: _NumberedRecipe
    single: _NumberedRecipe
    resampling_gain: float | None


@dataclass(frozen=True)
class _Sides:
    """The numbers of the trials that show what resampling gains."""

    resampling: set[int]
    plain: set[int]


@dataclass(frozen=True, kw_only=True)
class _Contest:
    """What it takes to select on a draw. It travels to the workers, so its trials have no models."""

    rows: Validation
    objective: Objective
    candidates: dict[int, Trial]
    standing: set[int]
    """The trials that may be saved: those that did not run again at a later stage."""
    sides: _Sides | None
    blend: bool | Mapping[Trial, float]
    policy: SelectionPolicy

    def outcome(self, draw: _Draw) -> _DrawOutcome:
        selection = select(
            self._best_first(self.standing, draw),
            self.rows,
            draw.counts,
            self.objective,
            self.blend,
            self.policy,
        )
        gain = None
        if self.sides:
            with_resampling = self._reached_by_best(self.sides.resampling, draw, selection.single)
            without = self._reached_by_best(self.sides.plain, draw, selection.single)
            gain = with_resampling - without
        return _DrawOutcome(
            saved=_NumberedRecipe.of(selection.saved),
            single=_NumberedRecipe.of(selection.single),
            resampling_gain=gain,
        )

    def _best_first(self, numbers: set[int], draw: _Draw) -> list[Trial]:
        return [self.candidates[number] for number in draw.ranking if number in numbers]

    def _reached_by_best(self, side: set[int], draw: _Draw, winner: Recipe) -> float:
        """The objective of a side's best trial, on the rows that the draw left out."""
        best = self._best_first(side, draw)[0]
        if best is winner.members[0]:
            recipe = winner
        else:
            recipe = Selector(self.rows, draw.counts, self.objective).alone(best)
        found = judged(self.objective, recipe.decision, recipe.probabilities, self.rows, draw.counts == 0)
        return found.measures[self.objective.metric.name]


class Bootstrap:
    """Ranks the trials on every draw as it is made. `evidence` then selects on each."""

    score_bounds: dict[int, list[float]]
    """By trial number, the 95% interval of the search score. Trials that are far behind have none."""

    def __init__(
        self,
        trials: Sequence[Trial],
        rows: Validation,
        objective: Objective,
        seed: int,
        mapped: Callable[..., Any],
        policy: SelectionPolicy = SelectionPolicy(),
    ) -> None:
        """`mapped` is like `map`, and may share the work with other processes."""
        self._rows = rows
        self._objective = objective
        self._seed = seed
        self._mapped = mapped
        self._policy = policy
        self._counts = draws(rows, np.random.default_rng([seed, 2]), policy)

        best_first = ranked(replace(trial, models={}, features={}) for trial in trials)
        standing = current(best_first)
        resampling, plain = _comparable(best_first)
        self._trials = {trial.number: trial for trial in best_first}
        self._standing = _numbers(standing)
        self._sides = _Sides(_numbers(resampling), _numbers(plain)) if resampling and plain else None
        self._candidates = ranked(
            {
                *standing[: self._affordable_candidates()],
                *contenders(standing, True, policy.contenders),
                *leaders(standing, lambda trial: trial.strategy.method),
                *resampling[:_CANDIDATES_PER_SIDE],
                *plain[:_CANDIDATES_PER_SIDE],
            }
        )

        values = self._search_scores()
        numbers = [trial.number for trial in self._candidates]
        self.score_bounds = dict(zip(numbers, np.percentile(values, TAILS, axis=1).T.tolist(), strict=True))
        self._draws = []
        for counts, on_draw in zip(self._counts, values.T, strict=True):
            # Of equals, the earlier trial leads.
            order = np.lexsort((numbers, -on_draw))
            self._draws.append(_Draw(counts, ranking=[numbers[i] for i in order]))

    def evidence(
        self, chosen: Selection, blend: bool | Mapping[Trial, float]
    ) -> tuple[Evidence, Bounds | None]:
        """`chosen` is what `select` gave on all rows. The evidence has no votes and no unseen values yet.

        With it comes the gain from resampling, if a search tried both: the best strategy that resamples
        less the best that does not.
        """
        outcomes = list(self._mapped(self._contest(blend).outcome, self._draws))

        places: dict[int, int] = {}
        saved = [_choice(_NumberedRecipe.of(chosen.saved), places)]
        single = [_choice(_NumberedRecipe.of(chosen.single), places)]
        for outcome in outcomes:
            saved.append(_choice(outcome.saved, places))
            single.append(_choice(outcome.single, places))
        evidence = Evidence(
            rows=self._rows,
            scores=[np.asarray(self._trials[number].scores) for number in places],
            counts=self._counts.astype(np.uint8),
            saved=saved,
            single=single,
            seed=self._seed,
        )

        gains = [outcome.resampling_gain for outcome in outcomes if outcome.resampling_gain is not None]
        if not gains:
            return evidence, None
        return evidence, bounds(np.mean(gains), gains)

    def _affordable_candidates(self) -> int:
        affordable = _WORK / self._counts.size
        n_classes = self._rows.y.max() + 1
        if self._objective.metric.ranks or n_classes > 2:
            affordable /= _SLOW_PER_CLASS * n_classes
        return int(np.clip(affordable, _MIN_CANDIDATES, _MAX_CANDIDATES))

    def _search_scores(self) -> Floats:
        """Candidates by draws."""
        weights = np.asfortranarray(self._counts * self._rows.weight)
        on_draws = partial(_values, self._objective, self._rows.y, weights, self._rows.amount)
        return np.array(list(self._mapped(on_draws, [trial.scores for trial in self._candidates])))

    def _contest(self, blend: bool | Mapping[Trial, float]) -> _Contest:
        sides = self._sides
        if isinstance(blend, Mapping):
            # A refit searched nothing, so it has no sides to compare. Its trials travel without their models.
            sides = None
            blend = {self._trials[trial.number]: weight for trial, weight in blend.items()}
        return _Contest(
            rows=self._rows,
            objective=self._objective,
            candidates={trial.number: trial for trial in self._candidates},
            standing=self._standing,
            sides=sides,
            blend=blend,
            policy=self._policy,
        )


def _comparable(best_first: list[Trial]) -> tuple[list[Trial], list[Trial]]:
    """The trials that resample and those that do not, as far as resampling is all that sets them apart.

    All of them are of the first stage, and so had the same training rows. One that resamples counts only if
    its classifier also ran without, set up in the same way.
    """
    first_stage = [trial for trial in best_first if not trial.stage]
    plain = [trial for trial in first_stage if not trial.resamples]
    controls = {trial.strategy.setup for trial in plain}

    def is_fair(trial: Trial) -> bool:
        return trial.strategy.setup in controls or not trial.strategy.classifier

    return [trial for trial in first_stage if trial.resamples and is_fair(trial)], plain


def _choice(recipe: _NumberedRecipe, places: dict[int, int]) -> StoredRecipe:
    """`places` has each trial's place in `Evidence.scores`, by number. A new trial is added at its end."""
    members = [places.setdefault(number, len(places)) for number in recipe.numbers]
    return StoredRecipe(members, recipe.decision)


def _values(objective: Objective, y: Ints, weights: Floats, amount: Floats | None, scores: Floats) -> Floats:
    return objective.value(np.asarray(scores, float), y, weights, amount)


def _numbers(trials: Iterable[Trial]) -> set[int]:
    return {trial.number for trial in trials}
