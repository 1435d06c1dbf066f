"""A search that is known to be possible, so that bad input fails before anything is written."""

import hashlib
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version

from autoimb.errors import InputError
from autoimb.features.featurizer import Featurizer
from autoimb.fitting.evaluator import Evaluator, facts_of
from autoimb.fitting.matrices import Matrices
from autoimb.fitting.strategy import Strategy
from autoimb.folds.sample import Folds, make_folds
from autoimb.plugin.block_calls import prepare
from autoimb.plugin.fingerprints import fingerprints
from autoimb.plugin.registry import Registry
from autoimb.plugin.space import Facts
from autoimb.relations.examine import examined
from autoimb.schema.dataset import Dataset
from autoimb.search.pruning import Pruner
from autoimb.search.settings import Settings
from autoimb.search.space import SearchSpace, make_space
from autoimb.search.trial import Trial
from autoimb.workers.pool import Pool, open_pools

_VALIDATED = 40_000
"""Rows per class that a large table is scored on. A rate's standard error is then at most 0.0025."""
_VALIDATED_FOR_PRECISION = 120_000  # Set by hand.
"""Measures that count false alarms against hits hinge on the rare highest-scoring majority rows."""


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    settings: Settings
    registry: Registry
    featurizer: Featurizer
    folds: Folds
    facts: Facts
    space: SearchSpace
    versions: dict[str, str]
    hashes: dict[str, str]
    """By name: a hash of a method's code, and of all else that its scores depend on."""

    @cached_property
    def pruner(self) -> Pruner:
        return Pruner(self.folds.validation, self.settings.objective)

    def prepared(self) -> "Plan":
        """With the work of its slow blocks done, so that no worker repeats it."""
        slow = [block for block in self.featurizer.blocks if block.slow]
        if not slow:
            return self
        return replace(self, folds=replace(self.folds, rows=prepare(slow, self.folds.rows)))

    def evaluator(self) -> Evaluator:
        return Evaluator(
            Matrices(self.folds, self.settings.seed, self.featurizer), self.registry.everything()
        )

    def pools(self) -> AbstractContextManager[tuple[Pool, Pool]]:
        """The pool for trials and the pool on this machine."""
        return open_pools(
            self.evaluator(),
            at_once=self.settings.batch * len(self.folds.scored),
            jobs=self.settings.jobs,
            fit_memory=self.settings.fit_memory,
            dask=self.settings.dask,
        )

    def code(self, strategy: Strategy) -> str:
        """A trial that records another was computed by other code, or on other folds."""
        return "-".join(self.hashes.get(name, "absent") for name in strategy.names)

    def seconds_per_fit(self, level: int) -> float:
        classes = len(self.dataset.labels.classes)
        width = max(self.facts.n_columns * (1 if classes == 2 else classes), len(self.dataset.numeric))
        return self.settings.seconds_per_fit(self.folds.size(level) * (width + self._letters))

    @cached_property
    def _letters(self) -> int:
        """In the texts of a usual row."""
        texts = self.folds.rows.texts[:: 1 + len(self.folds.rows) // 1000]
        return sum(map(len, texts.ravel())) // len(texts)

    def seconds_again(self, trial: Trial, level: int) -> float:
        """Per fit of a trial that has run before, and should not be lost to a busy moment."""
        return 5 * max(self.seconds_per_fit(level), trial.seconds)


def make_plan(dataset: Dataset, settings: Settings, registry: Registry) -> Plan:
    metric, classes = settings.objective.metric, len(dataset.labels.classes)
    if (dataset.rows.amount is None) != (settings.alarm_cost is None):
        raise InputError("--miss-cost COL and --alarm-cost C go together; give both.")
    if metric.needs_two_classes and classes > 2:
        name = "--miss-cost" if settings.alarm_cost else settings.metric
        raise InputError(f"{name} needs two classes; name the rare ones with --positive.")
    if dataset.rows.amount is not None and not dataset.rows.amount @ dataset.y:
        raise InputError(
            "Every positive row has an amount of 0, so no miss costs anything; check --miss-cost."
        )
    featurizer = Featurizer(registry.chosen_blocks(settings.features, settings.no_features))
    by_rates = metric.name in ("g_mean", "balanced_accuracy", "roc_auc")
    validated = _VALIDATED if by_rates else _VALIDATED_FOR_PRECISION
    dataset = examined(dataset, settings.folds, settings.seed)
    folds = make_folds(dataset, settings.folds, settings.seed, validated)
    if len(dataset.numeric) > featurizer.policy.encoding.wide:
        folds.notes.append("Wide table: each fold keeps the numeric columns that tell most.")
    facts = facts_of(folds)
    space = make_space(registry, settings, facts, folds.size(0))
    versions = {name: version(name) for name in ("autoimb", "scikit-learn", "numpy", "optuna")}
    shared = f"{dataset.digest} {versions['scikit-learn']} {versions['numpy']}".encode()
    codes = fingerprints(registry, featurizer.blocks).items()
    hashes = {name: hashlib.sha256(shared + code).hexdigest()[:12] for name, code in codes}
    return Plan(dataset, settings, registry, featurizer, folds, facts, space, versions, hashes)
