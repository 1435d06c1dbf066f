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
from autoimb.folds.sample import unsplit
from autoimb.model.model import Model
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.read.typed import is_frame
from autoimb.schema.dataset import make_dataset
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
    features: Sequence[str] = ()
    no_features: Sequence[str] = ()
    plugins: Plugins = ()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` is a column of X or an array with a value per row."""
        self._check_types()
        registry, (X, y) = load_registry(self.plugins), self._given(X, y, sample_weight=sample_weight)
        method, classifier = registry.method(self.method), registry.classifier(self.classifier or "logistic")
        roles = Roles(
            y, self.positive, self.drop, self.categorical, self.numeric, text=self.text, weight=sample_weight
        )
        dataset = make_dataset(
            self._table(X), replace(roles, scored=False, fewest=1), plain_array=not is_frame(X)
        )
        featurizer = Featurizer(
            registry.chosen_blocks(block_names(self.features), block_names(self.no_features))
        )
        folds = unsplit(dataset)
        given = self.params or {}, classifier, self.classifier_params or {}
        strategy = replace(settled(method, *given, facts_of(folds)), scaling=self.scaling)
        evaluator = Evaluator(Matrices(folds, self._seed(), featurizer), registry.everything())
        if (found := evaluator.run(Task(0, 0, strategy, wanted="model"))).error:
            raise RunError(found.error)
        fitted = replace(pickle.loads(found.model), features=pickle.loads(found.features))
        columns, labels = len(fitted.signs), dataset.labels
        as_it_is = Decision(np.tile([1.0, 0.0], (1, columns, 1)), np.full(columns, 0.5), np.ones(1))
        self._keep(Model(dataset.schema, labels.classes, labels.texts, [[fitted]], as_it_is))
        self.strategy_ = strategy
        return self

    def _check_types(self) -> None:
        if not (isinstance(self.method, str) and isinstance(self.classifier, str | None)):
            raise InputError(
                "method and classifier take names that `autoimb methods` lists; give your own in `plugins`."
            )
        if not all(isinstance(each, Mapping | None) for each in (self.params, self.classifier_params)):
            raise InputError('params and classifier_params are dicts, such as {"k": 5}.')
        if self.scaling not in SCALINGS:
            raise InputError(f"scaling is {' or '.join(SCALINGS)}, not {self.scaling!r}.")
