"""Deciding what to try next. It sees trials in number order only, so timing cannot change its choices."""

from collections import Counter, deque
from collections.abc import Iterable

from autoimb.fitting.strategy import Strategy
from autoimb.plugin.kinds import Ensemble, Method
from autoimb.search.plan import Plan
from autoimb.search.study import Study
from autoimb.search.survey import Key, Proposal, Survey, candidates_by_key, key_of
from autoimb.search.trial import Trial, dropped, ranked


class Proposer:
    """The survey first, and then Optuna."""

    def __init__(self, plan: Plan, trials: Iterable[Trial]) -> None:
        # What failed under other code may have been mended.
        valid = [trial for trial in trials if not (trial.stale and trial.error)]
        self._told = sorted(valid, key=lambda trial: trial.number)
        self._candidates = candidates_by_key(self._told)
        self._untold: set[Key] = set()
        self._uses = Counter(trial.strategy.classifier for trial in self._told)
        self._seed = plan.settings.seed
        self._policy = plan.policy
        self._pruner = plan.pruner
        self._rounds = Survey(plan, self._candidates).rounds()
        self._round = deque[Proposal]()
        self._is_surveying = True
        self._planned: set[Key] = set()
        self.space = plan.space.without(dropped(self._told))
        self._is_early = True
        self._study = self._new_study()

    def tell(self, trial: Trial) -> None:
        self._told.append(trial)
        self._candidates[key_of(trial)] = trial
        self._untold.discard(key_of(trial))
        self._study.tell(trial)
        if not trial.error:
            return
        reasons = dropped(self._told)
        if any(name not in self.space.skipped for name in reasons):
            # Optuna cannot take a choice away from a study.
            self.space = self.space.without(reasons)
            self._study = self._new_study()

    def retract(self, number: int, proposal: Proposal) -> None:
        """It was not run to its end, and comes first if the search goes on."""
        self._study.forget(number)
        self._untold.discard(key_of(proposal))
        self._round.appendleft(proposal)

    @property
    def last_planned(self) -> int:
        """The number of the survey's last trial."""
        return max(
            (self._candidates[key].number for key in self._planned & self._candidates.keys()), default=-1
        )

    def is_surveying(self) -> bool:
        self._move_to_next_planned()
        return self._is_surveying

    def waits(self) -> bool:
        """Whether it must be told of all that it has proposed before it can go on."""
        return self.is_surveying() and not self._round

    def ask(self, number: int) -> Proposal | None:
        """None when nothing is left to try."""
        self._move_to_next_planned()
        proposal = self._round.popleft() if self._round else self._unplanned(number)
        if proposal:
            self._untold.add(key_of(proposal))
            self._uses[proposal.strategy.classifier] += 1
        return proposal

    def _move_to_next_planned(self) -> None:
        while True:
            while self._round and not self._is_new(self._round[0]):
                self._round.popleft()
            if self._round or self._untold or not self._is_surveying:
                return
            following = next(self._rounds, None)
            self._is_surveying = following is not None
            self._round.extend(following or [])
            self._planned.update(map(key_of, self._round))

    def _is_new(self, proposal: Proposal) -> bool:
        key = key_of(proposal)
        return (
            self.space.allows(proposal.strategy) and key not in self._candidates and key not in self._untold
        )

    def _unplanned(self, number: int) -> Proposal | None:
        best_first = ranked(trial for trial in self._told if trial.stage == 0)
        if control := next(filter(self._is_new, map(Proposal, self._controls(best_first))), None):
            return control
        drawn = self._draw_untried(number)
        return Proposal(drawn, self._pruner.cutoff(best_first)) if drawn else None

    def _controls(self, best_first: list[Trial]) -> list[Strategy]:
        """The best resampler's classifier without it, so that the classifier's merit is not taken for its."""
        best = next((trial for trial in best_first if trial.resamples), None)
        return self.space.controls(best.strategy) if best else []

    def _new_study(self) -> Study:
        return Study(self.space.without_slow() if self._is_early else self.space, self._seed, self._told)

    def _draw_untried(self, number: int) -> Strategy | None:
        policy = self._policy.search
        if self._is_early and number >= policy.early_trials:
            self._is_early = False
            self._study = self._new_study()
        if not self._study.space.methods:
            return None
        for attempt in range(policy.max_draws):
            # Left alone, TPE could spend nearly all the time on one slow classifier.
            cheap = number % 2 == 1 and attempt < policy.max_cheap_draws
            strategy = self._draw(number, cheap)
            if strategy and self._is_new(Proposal(strategy)):
                return strategy
            self._study.forget(number)
        return None

    def _draw(self, number: int, cheap: bool) -> Strategy | None:
        """None if it should be `cheap` and TPE draws an ensemble, which never is."""
        method, scaling = self._study.ask_method(number)
        if not cheap:
            return self._study.ask(number, method, scaling)
        if isinstance(method, Ensemble):
            return None
        return self._study.ask(number, method, scaling, self._classifier_with_least_time(method))

    def _classifier_with_least_time(self, method: Method) -> str | None:
        """Counting the coming trial. Declared costs stand in for time, which would differ from run to run."""

        def time_spent(name: str) -> float:
            return (self._uses[name] + 1) * self.space.classifiers[name].cost

        return min(self._study.space.partners(method), key=time_spent, default=None)
