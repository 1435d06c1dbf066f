"""Any sampler as an object with `fit_resample`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from autoimb.arrays import Floats, Ints
from autoimb.errors import InputError
from autoimb.plugin.kinds import Method
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.resampling.rows import NewRows, as_sampler, resample_rows
from autoimb.schema.roles import check_index


class Resampler(BaseEstimator):
    """A sampler, by name, for an imbalanced-learn Pipeline: `Resampler("bmrm", sigma=0.1)`.

    X is used as it comes, so impute, encode and scale it in earlier steps. The rarer label is the minority.
    """

    def __init__(
        self, name: str | Method = "smote", *, random_state: Any = 0, plugins: Plugins = (), **params: Any
    ) -> None:
        self.name = name
        self.random_state = random_state
        self.plugins = plugins
        self._params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"name": self.name, "random_state": self.random_state, "plugins": self.plugins, **self._params}

    def set_params(self, **params: Any) -> Self:
        """Names are checked by `fit_resample`, since they depend on the method, which may change too."""
        for name, value in params.items():
            if name in ("name", "random_state", "plugins"):
                setattr(self, name, value)
            else:
                self._params = {**self._params, name: value}
        return self

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The kept rows in their order, then the new ones. pandas objects come back as such."""
        named = self.name if isinstance(self.name, Method) else load_registry(self.plugins).named(self.name)
        check_index(X, y, "y")
        numbers, codes = _numbers(X), _codes(y)
        check_consistent_length(numbers, codes)
        rng = np.random.default_rng(self.random_state)
        done = resample_rows(as_sampler(named), numbers, codes, rng, self._params)
        self.n_features_in_ = numbers.shape[1]
        kept, new = np.flatnonzero(done.kept), done.new
        example_of = np.unique(codes, return_index=True)[1]
        labels = _take(y, np.r_[kept, example_of[new.y]], renumber=len(new) > 0)
        if (new.copied >= 0).all():
            return _take(X, np.r_[kept, new.copied], renumber=len(new) > 0), labels
        return _as_floats(X, numbers[kept], new), labels


def _numbers(X: Any) -> Floats:
    try:
        return np.asarray(check_array(X, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Resampler needs a dense table of finite numbers ({str(error).splitlines()[0].rstrip('.:')}); "
            "impute and encode in an earlier step, or use `autoimb resample`, which does both."
        ) from error


def _codes(y: Any) -> Ints:
    """Classes numbered by falling count. Of two equally common labels, the greater is the minority."""
    labels = column_or_1d(y)
    if pd.isna(labels).any():
        raise InputError("y has missing labels; leave those rows out.")
    check_classification_targets(labels)
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        raise InputError(f"y holds one class in its {len(labels)} rows; resampling needs at least two.")
    return np.argsort(np.argsort(-counts, kind="stable"))[codes]


def _take(data: Any, rows: Ints, renumber: bool) -> Any:
    if not isinstance(data, pd.DataFrame | pd.Series):
        return np.asarray(data)[rows]
    return data.iloc[rows].reset_index(drop=True) if renumber else data.iloc[rows]


def _as_floats(X: Any, kept: Floats, new: NewRows) -> Any:
    """Made-up values are fractions, which an integer type would cut off."""
    rows = np.vstack([kept, new.X])
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(rows, columns=X.columns)
    return rows.astype(np.float32) if getattr(X, "dtype", None) == np.float32 else rows
