"""Any sampler as an object with `fit_resample`."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.plugin.kinds import Method
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.read import limits
from autoimb.read.typed import as_pandas, is_frame
from autoimb.resampling.frames import resample_frame
from autoimb.resampling.rows import Resampled, as_sampler, resample_rows
from autoimb.schema.roles import check_index


class Resampler(BaseEstimator):
    """A sampler, by name, for an imbalanced-learn Pipeline: `Resampler("bmrm", sigma=0.1)`.

    Finite numbers are used as they come, so scale them in an earlier step. A table with text, dates or gaps
    is treated as `autoimb resample` treats a file. The rarer label is the minority.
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
        """The kept rows in their order, then the new ones. Frames and sparse matrices come back as such."""
        method = self.name if isinstance(self.name, Method) else load_registry(self.plugins).named(self.name)
        check_index(X, y, "y")
        dense = _dense(X)
        numbers = _numbers(dense)
        codes = _class_codes(y)
        sampler = as_sampler(method)
        rng = np.random.default_rng(self.random_state)
        if numbers is None:
            frame = dense if is_frame(X) else pd.DataFrame(dense)
            seed = self.random_state if isinstance(self.random_state, int) else int(rng.integers(2**31))
            resampled, new_rows = resample_frame(X, frame, codes, sampler, self._params, seed)
            rows = frame[resampled.kept]
            if len(new_rows):
                rows = pd.concat([rows, new_rows], ignore_index=True)
        else:
            check_consistent_length(numbers, codes)
            resampled = resample_rows(sampler, numbers, codes, rng, self._params)
            rows = _numeric_rows(dense, numbers, resampled)
        self.n_features_in_ = rows.shape[1]
        return _in_container_of(X, rows), _labels(y, codes, resampled)


def _dense(X: Any) -> Any:
    """Any frame becomes one of pandas."""
    if not issparse(X):
        return as_pandas(X) if is_frame(X) else X
    limits.check_size("The sparse matrix, which samplers need dense,", *X.shape)
    return X.toarray()


def _numbers(X: Any) -> Floats | None:
    """None unless all cells are finite numbers, and none is declared to be a category or a date."""
    if isinstance(X, pd.DataFrame) and not all(kind.kind in "biuf" for kind in X.infer_objects().dtypes):
        return None
    with suppress(TypeError, ValueError):
        return np.asarray(check_array(X, dtype=float))
    return None


def _in_container_of(X: Any, rows: Any) -> Any:
    """The rows, which are an array or a frame of pandas, in the type that the user gave X in."""
    if issparse(X):
        return type(X)(np.asarray(rows))
    if isinstance(X, pd.DataFrame) or not isinstance(rows, pd.DataFrame):
        return rows
    if not hasattr(X, "__arrow_c_stream__"):
        return rows if is_frame(X) else rows.to_numpy()
    table = pa.Table.from_pandas(rows, preserve_index=False)
    return table if type(X).__module__.startswith("pyarrow") else type(X)(table)


def _class_codes(y: Any) -> Ints:
    """Classes numbered by falling count. Of two equally common labels, the greater is the minority."""
    labels = column_or_1d(y)
    if pd.isna(labels).any():
        raise InputError("y has missing labels; leave those rows out.")
    check_classification_targets(labels)
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        raise InputError(f"y holds one class in its {len(labels)} rows; resampling needs at least two.")
    commonest_first = np.argsort(-counts, kind="stable")
    ranks = np.argsort(commonest_first)
    return ranks[codes]


def _labels(y: Any, codes: Ints, resampled: Resampled) -> Any:
    """A new row takes the label of its class's first row, so that the labels keep their type."""
    _, first_of_class = np.unique(codes, return_index=True)
    return _kept_and_repeated(y, resampled.kept, first_of_class[resampled.new.y])


def _kept_and_repeated(data: Any, kept: Mask, repeated: Ints) -> Any:
    """A pandas index stays, unless repeated rows would make it ambiguous."""
    rows = np.concatenate([np.flatnonzero(kept), repeated])
    if not isinstance(data, pd.DataFrame | pd.Series):
        return np.asarray(data)[rows]
    taken = data.iloc[rows]
    return taken.reset_index(drop=True) if len(repeated) else taken


def _numeric_rows(X: Any, numbers: Floats, resampled: Resampled) -> Any:
    """Copies keep the types of X. Made-up values are fractions, which an integer type would cut off."""
    new = resampled.new
    if new.is_copy.all():
        return _kept_and_repeated(X, resampled.kept, new.copied)
    rows = np.vstack([numbers[resampled.kept], new.X])
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(rows, columns=X.columns)
    return rows.astype(np.float32) if getattr(X, "dtype", None) == np.float32 else rows
