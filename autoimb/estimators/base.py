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
from autoimb.joining.sides import Side, sides_of
from autoimb.read.layout import Dialect
from autoimb.read.table import Table
from autoimb.read.typed import as_pandas, is_frame, table_from
from autoimb.schema.roles import as_list, check_index


class ModelClassifier(ClassifierMixin, BaseEstimator):
    model_: Any
    random_state: Any
    missing: Any
    join: Any

    @property
    def threshold_(self) -> Any:
        check_is_fitted(self)
        return self.model_.threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        check_is_fitted(self)
        self.model_ = self.model_.with_threshold(threshold)

    def predict(self, X: Any, *, join: Any = None) -> Any:
        """At `threshold_`. `join` gives newer versions of the side tables."""
        check_is_fitted(self)
        return self.model_.predict(self._checked(X, reset=False), join=join)

    def predict_proba(self, X: Any, *, join: Any = None) -> Floats:
        """In the order of `classes_`."""
        check_is_fitted(self)
        return self.model_.predict_proba(self._checked(X, reset=False), join=join)[:, self._class_order()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _class_order(self) -> Any:
        """scikit-learn expects sorted labels, where the model has the rare one last."""
        classes = self.model_.classes
        if len({isinstance(label, str) for label in classes}) > 1:
            # Texts and numbers cannot be compared with each other.
            classes = [str(label) for label in classes]
        return sorted(range(len(classes)), key=lambda place: classes[place])

    def _checked(self, X: Any, *, reset: bool) -> Any:
        if not is_frame(X):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                return validate_data(
                    self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
                )
        if reset:
            return validate_data(self, as_pandas(X), skip_check_array=True)
        # At prediction the model finds its columns by name, whatever their order.
        return X

    def _checked_for_fit(self, X: Any, y: Any, **sides: Any) -> tuple[Any, Any]:
        """X and y. `sides` are the other arrays that have a value for each row of X."""
        for role, values in {"y": y, **sides}.items():
            check_index(X, values, role)
        return self._checked(X, reset=True), _checked_labels(y)

    def _table(self, X: Any) -> Table:
        return replace(table_from(X), missing=tuple(map(str, as_list(self.missing))))

    def _sides(self) -> list[Side]:
        return sides_of(self.join, Dialect(missing=tuple(map(str, as_list(self.missing)))))

    def _set_model(self, model: Any) -> None:
        self.model_ = model
        self.classes_ = pd.Index(model.classes).to_numpy()[self._class_order()]

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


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
    """From one name or several. A comma is no separator, since it may be part of a block's value."""
    names = [given] if isinstance(given, str) else (given or ())
    if not _are_names(names):
        raise InputError("features and no_features take the names of blocks; give your own in `plugins`.")
    return tuple(names)


def method_names(given: Any, parameter: str) -> tuple[str, ...]:
    """From several names of methods or classifiers, or from one text with commas between them."""
    if given is None:
        return ()
    names = given.split(",") if isinstance(given, str) else given
    if not _are_names(names):
        raise InputError(
            f"{parameter} takes names, as `autoimb methods` lists them; give your own in `plugins`."
        )
    return tuple(name.strip() for name in names)


def _are_names(names: Any) -> bool:
    return np.iterable(names) and all(isinstance(name, str) for name in names)
