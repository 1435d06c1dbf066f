"""A search that is known to be possible, so that bad input fails before anything is written."""

import hashlib
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Self

import numpy as np

from autoimb.blocks.history import HistorySignals
from autoimb.errors import InputError
from autoimb.features.featurizer import Featurizer
from autoimb.fitting.evaluator import Evaluator, facts_of
from autoimb.fitting.matrices import Matrices
from autoimb.fitting.strategy import Strategy
from autoimb.folds.folds import Folds, Stage
from autoimb.folds.making import make_folds
from autoimb.folds.sizes import Sizing
from autoimb.folds.staging import staged
from autoimb.history.history import History
from autoimb.plugin.block_calls import prepare
from autoimb.plugin.fingerprints import fingerprints
from autoimb.plugin.registry import Registry
from autoimb.plugin.space import Facts
from autoimb.read.spelling import shown
from autoimb.relations.examine import examined_with_history
from autoimb.relations.history.finding import HistoryFinding
from autoimb.schema.dataset import Dataset
from autoimb.search.card import card_blocks, card_folds, wants_card
from autoimb.search.level_field import LevelField
from autoimb.search.policy import Policy
from autoimb.search.pruning import Pruner
from autoimb.search.settings import Settings
from autoimb.search.space import SearchSpace, load_portfolio, make_space
from autoimb.workers.pool import Pool, open_pools

_METRICS_OF_RATES = ("g_mean", "balanced_accuracy", "roc_auc")
"""These need only each class's own rate of errors. The others count false alarms against hits."""
_PATIENCE = 5
"""A strategy that is known to work gets so many times as long, so that it is not lost to a busy moment."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    dataset: Dataset
    finding: HistoryFinding | None
    """None for a table that is no log of entities."""
    settings: Settings
    policy: Policy
    registry: Registry
    featurizer: Featurizer
    folds: Folds
    sizing: Sizing
    facts: Facts
    space: SearchSpace
    versions: dict[str, str]
    hashes: dict[str, str]
    """By name: a hash of a method's code, and of all else that its scores depend on."""

    @property
    def stages(self) -> list[Stage]:
        return self.folds.stages

    @property
    def history(self) -> History | None:
        return self.finding.history if self.finding else None

    @cached_property
    def pruner(self) -> Pruner:
        return Pruner(self.folds.validation, self.settings.objective, self.policy.pruning)

    @cached_property
    def level_field(self) -> LevelField:
        """The early folds if they have enough rare rows. Methods that the user has named get all folds."""
        has_enough = self.pruner.rare_rows >= self.policy.pruning.enough_rare_rows
        n_folds = (
            self.pruner.early_folds if has_enough and not self.settings.methods else len(self.folds.scored)
        )
        settings = self.settings
        return LevelField(
            self.folds.validation, n_folds, settings.objective, settings.seed, self.policy.survey
        )

    def prepared(self) -> Self:
        """With the work of its slow blocks done, so that no worker repeats it."""
        slow = [block for block in self.featurizer.blocks if block.slow]
        if not slow:
            return self
        return replace(self, folds=replace(self.folds, rows=prepare(slow, self.folds.rows)))

    def evaluator(self) -> Evaluator:
        matrices = Matrices(self.folds, self.settings.seed, self.featurizer)
        return Evaluator(matrices, self.registry.everything())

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

    def too_slow(self, strategy: Strategy, stage: int) -> bool:
        """Whether a stage has more rows than the method or the classifier declares that it can take."""
        rows = self.folds.size(stage)
        return any(part.too_slow(rows) for part in self.space.parts(strategy))

    def seconds_per_fit(self, stage: int) -> float:
        """The time limit of a candidate's fit."""
        classes = len(self.dataset.labels.classes)
        score_columns = 1 if classes == 2 else classes
        width = max(self.facts.n_columns * score_columns, len(self.dataset.numeric))
        if self.history:
            width += len(self.history.signals)
        cells = self.folds.size(stage) * (width + self._letters_per_row)
        return self.settings.seconds_per_fit(cells)

    def seconds_per_refit(self, stage: int, took: float = 0.0) -> float:
        """The same for a strategy that has run before, in a trial that `took` so many seconds."""
        return _PATIENCE * max(self.seconds_per_fit(stage), took)

    @cached_property
    def _letters_per_row(self) -> int:
        texts = self.folds.rows.texts[:: 1 + len(self.folds.rows) // 1000]
        return sum(map(len, texts.ravel())) // len(texts)


def make_plan(dataset: Dataset, settings: Settings, registry: Registry, policy: Policy = Policy()) -> Plan:
    _require_objective_fits(dataset, settings)
    blocks = registry.chosen_blocks(settings.features, settings.no_features)
    is_card = wants_card(dataset, settings)
    if is_card:
        blocks = card_blocks(blocks)
        settings = replace(settings, blend=False)
    featurizer = Featurizer(blocks, policy.features, dataset.constraints)
    if not any(isinstance(block, HistorySignals) for block in featurizer.blocks):
        if dataset.log and dataset.log.entities:
            option = "--classifiers scorecard" if is_card else "--no-features"
            raise InputError(f"--entity asks for history, and {option} rules it out; give only one of them.")
        dataset = replace(dataset, log=None)
    dataset, finding = examined_with_history(
        dataset, settings.folds, settings.seed, policy.relations, policy.splits, policy.forward
    )
    dataset = _keeping_constraints(dataset)
    if dataset.rows.past:
        policy = replace(policy, selection=policy.selection_with_history)
    folds, sizing = _search_folds(dataset, settings, policy)
    if is_card:
        folds = card_folds(folds)
    facts = facts_of(folds)

    fold_rows = folds.size(0)
    by_size = policy.sizes.portfolio_for(np.bincount(dataset.y), fold_rows)
    portfolio = load_portfolio("history" if dataset.rows.past else by_size)
    space = make_space(
        registry,
        settings,
        facts,
        fold_rows,
        portfolio=portfolio,
        policy=policy.search,
        constrained=bool(dataset.constraints),
    )

    versions = {name: version(name) for name in ("autoimb", "scikit-learn", "numpy", "optuna")}
    shared = f"{dataset.digest} {versions['scikit-learn']} {versions['numpy']} {policy!r}".encode()
    shared += repr(sorted(dataset.constraints.items())).encode()
    if finding and finding.history:
        # Rows without a label, which the table's digest leaves out, change the others' past.
        shared += f"{finding.history.digest} {finding.entities} {finding.history.events.ids.sum()}".encode()
    codes = fingerprints(registry, featurizer.blocks)
    return Plan(
        dataset=dataset,
        finding=finding,
        settings=settings,
        policy=policy,
        registry=registry,
        featurizer=featurizer,
        folds=folds,
        sizing=sizing,
        facts=facts,
        space=space,
        versions=versions,
        hashes={name: hashlib.sha256(shared + code).hexdigest()[:12] for name, code in codes.items()},
    )


def _require_objective_fits(dataset: Dataset, settings: Settings) -> None:
    amount = dataset.rows.amount
    if (amount is None) != (settings.alarm_cost is None):
        raise InputError("--miss-cost COL and --alarm-cost C go together; give both.")
    if settings.objective.metric.needs_two_classes and len(dataset.labels.classes) > 2:
        name = "--miss-cost" if settings.alarm_cost else settings.metric
        raise InputError(f"{name} needs two classes; name the rare ones with --positive.")
    if amount is not None and amount @ dataset.y == 0:
        raise InputError(
            "Every positive row has an amount of 0, so no miss costs anything; check --miss-cost."
        )


def _keeping_constraints(dataset: Dataset) -> Dataset:
    """A constrained column may have no say in which part of a model answers for a row."""
    past = dataset.rows.past
    if past and past.time_column in dataset.constraints:
        raise InputError(
            f"{shown(past.time_column)} is the time of the log, and a row's history changes with it in any "
            "direction; leave it unconstrained, or give --no-history."
        )
    names = dataset.schema.described
    return replace(dataset, entities=[i for i in dataset.entities if names[i] not in dataset.constraints])


def _search_folds(dataset: Dataset, settings: Settings, policy: Policy) -> tuple[Folds, Sizing]:
    plain = make_folds(dataset, settings.folds, settings.seed, policy=policy.splits, forward=policy.forward)
    folds, sizing = staged(
        plain,
        dataset,
        settings.seed,
        sizes=policy.sizes,
        policy=policy.splits,
        needs_precision=settings.objective.metric.name not in _METRICS_OF_RATES,
    )
    if len(dataset.numeric) > policy.features.encoding.wide:
        folds.notes.append("Wide table: each fold keeps the numeric columns that tell most.")
    return folds, sizing
