"""One fixed strategy as a scikit-learn classifier."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from autoimb.errors import InputError, RunError
from autoimb.estimators.base import ModelClassifier, block_names
from autoimb.features.encoder import SCALINGS
from autoimb.features.featurizer import Featurizer
from autoimb.fitting.evaluator import Evaluator, Task, facts_of
from autoimb.fitting.matrices import Matrices
from autoimb.fitting.strategy import settled
from autoimb.folds.making import unsplit
from autoimb.joining.training import joined
from autoimb.model.as_card import ready_for_card
from autoimb.model.model import Model
from autoimb.plugin.kinds import can_obey
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.read.typed import is_frame
from autoimb.schema.roles import Roles
from autoimb.scoring.decision import Decision


@dataclass(eq=False, repr=False)
class StrategyClassifier(ModelClassifier):
    """autoimb's features, one method and one classifier, fitted once to all rows, with no search.

    It takes the fields of a `best_strategy_`. A parameter that is not given has its default, and an ensemble
    with its own classifier ignores `classifier`. It has the classifier's own probabilities and threshold.
    """

    method: str = "none"
    classifier: str | None = "logistic"
    params: Mapping[str, Any] | None = None
    classifier_params: Mapping[str, Any] | None = None
    scaling: str = "standard"
    _: KW_ONLY
    random_state: Any = 0
    positive: Any = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()
    missing: Sequence[Any] = ()
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    join: Any = None
    features: Sequence[str] = ()
    no_features: Sequence[str] = ()
    plugins: Plugins = ()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` is a column of X or an array with a value per row."""
        self._check_types()
        registry = load_registry(self.plugins)
        X, y = self._checked_for_fit(X, y, sample_weight=sample_weight)
        method = registry.method(self.method)
        classifier = registry.classifier(self.classifier or "logistic")
        roles = self._roles(y, sample_weight)
        dataset = joined(self._table(X), self._sides(), roles, plain_array=not is_frame(X)).dataset
        blocks = registry.chosen_blocks(block_names(self.features), block_names(self.no_features))
        folds = unsplit(dataset)
        strategy = settled(
            method, self.params or {}, classifier, self.classifier_params or {}, facts_of(folds)
        )
        strategy = replace(strategy, scaling=self.scaling)

        for name in strategy.names:
            if dataset.constraints and not can_obey(registry.everything()[name]):
                raise InputError(f"{name} cannot obey increasing or decreasing; choose another.")

        featurizer = Featurizer(blocks, constraints=dataset.constraints)
        evaluator = Evaluator(Matrices(folds, self._seed(), featurizer), registry.everything())
        result = evaluator.run(Task(0, 0, strategy, wanted="model"))
        if result.error:
            raise RunError(result.error)
        fitted = replace(pickle.loads(result.model), features=pickle.loads(result.features))
        model = Model(
            schema=dataset.schema,
            classes=dataset.labels.classes,
            labels=dataset.labels.texts,
            folds=[[fitted]],
            decision=_uncalibrated(len(fitted.signs)),
        )
        self._set_model(ready_for_card(model, dataset))
        self.strategy_ = strategy
        return self

    def _roles(self, y: Any, sample_weight: Any) -> Roles:
        """Nothing is validated, so one row of each class is enough."""
        return Roles(
            target=y,
            positive=self.positive,
            drop=self.drop,
            categorical=self.categorical,
            numeric=self.numeric,
            text=self.text,
            weight=sample_weight,
            increasing=self.increasing,
            decreasing=self.decreasing,
            scored=False,
            fewest=1,
        )

    def _check_types(self) -> None:
        if not (isinstance(self.method, str) and isinstance(self.classifier, str | None)):
            raise InputError(
                "method and classifier take names that `autoimb methods` lists; give your own in `plugins`."
            )
        if not all(isinstance(each, Mapping | None) for each in (self.params, self.classifier_params)):
            raise InputError('params and classifier_params are dicts, such as {"k": 5}.')
        if self.scaling not in SCALINGS:
            raise InputError(f"scaling is {' or '.join(SCALINGS)}, not {self.scaling!r}.")


def _uncalibrated(n_scores: int) -> Decision:
    """Leaves one classifier's probabilities as they are, with a threshold of one half."""
    slope_and_intercept = [1.0, 0.0]
    return Decision(
        calibration=np.tile(slope_and_intercept, (1, n_scores, 1)),
        thresholds=np.full(n_scores, 0.5),
        weights=np.ones(1),
    )
