"""Checking that a plan can continue a stored run: same table, same scoring, and all plugins present."""

from collections.abc import Callable, Mapping
from pathlib import Path

from autoimb.errors import InputError
from autoimb.plugin.registry import Registry
from autoimb.read.spelling import folded, listed, shown
from autoimb.runs.migrations.digests import is_same_table
from autoimb.runs.records import Header, Provider
from autoimb.schema.constraints import OPTIONS, with_direction
from autoimb.schema.dataset import Dataset
from autoimb.search.plan import Plan
from autoimb.search.trial import Trial, ranked

SCORING_SETTINGS = ("seed", "folds", "metric", "alarm_cost", "fixed_threshold")
"""Trials can be compared only if these settings are the same."""


def require_same_run(
    plan: Plan, earlier: Header, trials: list[Trial], *, folder: Path, reread: Callable[..., Dataset] | None
) -> None:
    """`reread` reads the table again, with the given fields of its `Roles` changed."""
    run = f"The run in {folder}"
    # First, since a constraint can change how its column is read.
    _require_same_constraints(plan, earlier, run)
    if not _has_same_table(plan, earlier, reread):
        sides = ", or a side table" if earlier.data.joins else ""
        raise InputError(
            f"The table has changed since the run in {folder} (its rows, columns or target{sides}); "
            "give the original one, or start anew with another --out."
        )
    _require_same_scoring(plan, earlier, run)
    require_blocks(plan.registry, earlier.blocks, run)
    _require_winners_plugins(plan.registry, earlier, trials, run)


def require_blocks(registry: Registry, blocks: Mapping[str, Provider], run: str) -> None:
    """`run` is what the message calls the run that used these blocks."""
    for name, origin in blocks.items():
        if name not in registry.blocks:
            raise InputError(
                f"{run} needs the block {name} from {origin['provider']}; install it or give --plugins."
            )


def _has_same_table(plan: Plan, earlier: Header, reread: Callable[..., Dataset] | None) -> bool:
    if plan.dataset.digest == earlier.data.digest:
        return True
    other_release = earlier.versions["autoimb"] != plan.versions["autoimb"]
    return other_release and reread is not None and is_same_table(earlier.data, reread)


def _require_same_constraints(plan: Plan, earlier: Header, run: str) -> None:
    for direction, stored in ((1, earlier.data.increasing), (-1, earlier.data.decreasing)):
        if set(map(folded, stored)) != set(map(folded, with_direction(plan.dataset.constraints, direction))):
            option = OPTIONS[direction]
            had = f"{option} {listed(map(shown, stored))}" if stored else f"no {option}"
            raise InputError(f"{run} had {had}; keep that, or search anew with another --out.")


def _require_same_scoring(plan: Plan, earlier: Header, run: str) -> None:
    for name in SCORING_SETTINGS:
        stored = earlier.settings[name]
        if stored != getattr(plan.settings, name):
            option = "--" + name.replace("_", "-")
            raise InputError(f"{run} had {option} {stored}; keep that, or search anew with another --out.")


def _require_winners_plugins(registry: Registry, earlier: Header, trials: list[Trial], run: str) -> None:
    ranking = ranked(trials)
    if not ranking:
        return
    installed = registry.everything()
    for name in ranking[0].strategy.names:
        if name not in installed:
            provider = earlier.providers[name]["provider"]
            raise InputError(f"{run} needs {name} from {provider}; install it or give --plugins.")
