"""Which trials make the saved model. The estimate applies the same choice to each bootstrap draw."""

from collections.abc import Sequence

from autoimb.search.trial import Trial

_BLENDED = 5


def choose(best_first: Sequence[Trial], blend: bool) -> list[Trial]:
    return family_leaders(best_first)[:_BLENDED] if blend else list(best_first[:1])


def family_leaders(best_first: Sequence[Trial]) -> list[Trial]:
    leaders: dict[str, Trial] = {}
    for trial in best_first:
        leaders.setdefault(trial.family, trial)
    return list(leaders.values())
