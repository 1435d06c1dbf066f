"""Which trials make the saved model. The estimate applies the same choice to each bootstrap draw."""

from collections.abc import Iterable, Sequence

from autoimb.search.settings import Settings
from autoimb.search.trial import Trial, ranked

_BLENDED = 3
"""Weaker families dilute a blend more than they steady it."""


def choose(best_first: Sequence[Trial], blend: bool) -> list[Trial]:
    return family_leaders(best_first)[:_BLENDED] if blend else list(best_first[:1])


def family_leaders(best_first: Sequence[Trial]) -> list[Trial]:
    leaders: dict[str, Trial] = {}
    for trial in best_first:
        leaders.setdefault(trial.family, trial)
    return list(leaders.values())


def refit_reserve(trials: Iterable[Trial], settings: Settings, at_once: float) -> float:
    """The seconds that fitting the chosen trials again would take, beyond what may follow the time limit."""
    seconds = sum(trial.seconds for trial in choose(ranked(trials), settings.blend)) / at_once
    return max(0.0, seconds - 0.05 * settings.time_limit)
