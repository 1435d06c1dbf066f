"""What the estimators share: scikit-learn's conventions around a `Model`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from autoimb.arrays import Floats
from autoimb.errors import InputError
from autoimb.read.table import Table
from autoimb.read.typed import as_pandas, is_frame, table_from
from autoimb.schema.roles import check_index, several


class ModelClassifier(ClassifierMixin, BaseEstimator):
    model_: Any
    random_state: Any
    missing: Any

    @property
    def threshold_(self) -> Any:
        check_is_fitted(self)
        return self.model_.threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        check_is_fitted(self)
        self.model_ = self.model_.with_threshold(threshold)

    def predict(self, X: Any) -> Any:
        """At `threshold_`."""
        check_is_fitted(self)
        return self.model_.predict(self._checked(X, reset=False))

    def predict_proba(self, X: Any) -> Floats:
        """In the order of `classes_`."""
        check_is_fitted(self)
        return self.model_.predict_proba(self._checked(X, reset=False))[:, self._class_order()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _class_order(self) -> Any:
        """scikit-learn expects sorted labels, where the model has the rare one last."""
        classes = self.model_.classes
        mixed = len({isinstance(label, str) for label in classes}) > 1
        return sorted(range(len(classes)), key=lambda i: str(classes[i]) if mixed else classes[i])

    def _checked(self, X: Any, *, reset: bool) -> Any:
        if not is_frame(X):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                return validate_data(
                    self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
                )
        # At prediction the model finds its columns by name, whatever their order.
        return validate_data(self, as_pandas(X), skip_check_array=True) if reset else X

    def _given(self, X: Any, y: Any, **sides: Any) -> tuple[Any, Any]:
        """X and y for fitting. `sides` are other arrays that run beside X."""
        for role, values in {"y": y, **sides}.items():
            check_index(X, values, role)
        return self._checked(X, reset=True), _checked_labels(y)

    def _table(self, X: Any) -> Table:
        return replace(table_from(X), missing=tuple(map(str, several(self.missing))))

    def _keep(self, model: Any) -> None:
        self.model_ = model
        self.classes_ = pd.Index(model.classes).to_numpy()[self._class_order()]

    def _seed(self) -> int:
        seed = self.random_state
        return int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31))


def _checked_labels(y: Any) -> Any:
    if isinstance(y, pd.Series):
        return y
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        check_classification_targets(y[~np.isnan(y)])
    return y


def block_names(given: Any) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else given or ()
    if not np.iterable(names) or not all(isinstance(name, str) for name in names):
        raise InputError("features and no_features take the names of blocks; give your own in `plugins`.")
    return tuple(names)
