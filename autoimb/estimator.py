"""The search as a scikit-learn classifier."""

import json
import os
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from autoimb.arrays import Floats
from autoimb.errors import InputError
from autoimb.output.phrases import chance_verdict
from autoimb.output.tracking.tracker import Tracker
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.read.typed import as_pandas, is_frame, table_from
from autoimb.runs.records import dumps
from autoimb.schema.dataset import Dataset, make_dataset
from autoimb.schema.roles import Roles, check_index
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings
from autoimb.search.strategy import Strategy
from autoimb.search.study import as_one_study
from autoimb.tuning import Destination, tune


@dataclass(eq=False, repr=False)
class AutoImbClassifier(ClassifierMixin, BaseEstimator):
    """Searches for the best way to handle a rare class, as `autoimb tune` does.

    The limits are `time_budget`, in seconds, and `n_trials`; with neither, 60 s or 300 trials. `n_jobs=0`
    runs the trials in this process. The other parameters are the options of `autoimb tune`, except that
    nothing is written without `out`, and nothing logged without `track` or `tracking_uri`.

    After `fit`, `estimate_` says what to expect on new rows, and `best_strategy_` and `leaderboard_` what
    won. `threshold_` is the probability from which a row is flagged, and can be set.
    """

    time_budget: float | None = None
    n_trials: int | None = None
    _: KW_ONLY
    n_jobs: int | None = -1
    random_state: Any = 0
    metric: str = "g-mean"
    methods: Sequence[str] | None = None
    classifiers: Sequence[str] | None = None
    fixed_threshold: bool = False
    blend: bool = True
    folds: int = 5
    positive: Any = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()
    plugins: Plugins = ()
    batch: int = 8
    fit_time: float | None = None
    fit_memory: float | None = None
    dask: str | None = None
    out: str | Path | None = None
    resume: bool = False
    track: bool = False
    tracking_uri: str | None = None
    experiment: str = "autoimb"
    upload_rows: bool = False

    def fit(self, X: Any, y: Any, *, groups: Any = None, order_by: Any = None) -> Self:
        """`groups` and `order_by` are each a column of X or an array with a value per row."""
        settings, registry = self._settings(), load_registry(self.plugins)
        for role, values in {"y": y, "groups": groups, "order_by": order_by}.items():
            check_index(X, values, role)
        X, y = self._checked(X, reset=True), _checked_labels(y)
        roles = Roles(
            y, self.positive, self.drop, self.categorical, self.numeric, groups, order_by, self.text
        )

        def read(**changes: Any) -> Dataset:
            return make_dataset(table_from(X), replace(roles, **changes), plain_array=not is_frame(X))

        plan, tracking = make_plan(read(), settings, registry), self.track or self.tracking_uri
        _warn(*registry.problems, *plan.dataset.notes)
        if self.resume and self.out is None:
            raise InputError("resume=True needs to know the run; give its folder as `out`.")
        uri, out = self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI"), self.out and Path(self.out)
        with Tracker(uri, self.experiment, self.upload_rows) if tracking else nullcontext() as tracker:
            run = tune(plan, Destination(out or None, self.resume, tracker, read) if out or tracker else None)
        _warn(chance_verdict(run.result), run.logged.problem, run.logged.note)

        self.model_, self.result_ = run.model, json.loads(dumps(run.result))
        self.classes_ = pd.Index(run.model.classes).to_numpy()[self._class_order()]
        self.best_strategy_ = Strategy(*(getattr(run.result.best, f.name) for f in fields(Strategy)))
        self.estimate_ = self.result_["estimate"]
        self.leaderboard_ = pd.DataFrame(self.result_["leaderboard"]).drop(columns="metrics")
        self.study_ = as_one_study(plan.space, run.trials)
        if run.result.interrupted:
            # The best so far is kept, but a loop around `fit` should stop too.
            raise KeyboardInterrupt
        return self

    @property
    def threshold_(self) -> Any:
        check_is_fitted(self)
        return self.model_.threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        check_is_fitted(self)
        self.model_ = self.model_.with_threshold(threshold)

    def predict(self, X: Any) -> Any:
        """At the tuned threshold, which for a rare class usually lies far below a probability of 0.5."""
        check_is_fitted(self)
        return self.model_.predict(self._checked(X, reset=False))

    def predict_proba(self, X: Any) -> Floats:
        """Calibrated probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        return self.model_.predict_proba(self._checked(X, reset=False))[:, self._class_order()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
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
                return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        # At prediction the model finds its columns by name, whatever their order.
        return validate_data(self, as_pandas(X), skip_check_array=True) if reset else X

    def _settings(self) -> Settings:
        seed, jobs = self.random_state, 1 if self.n_jobs is None else self.n_jobs
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        jobs = max(1, joblib.cpu_count() + 1 + jobs) if isinstance(jobs, int) and jobs < 0 else jobs
        limits = {"time": self.time_budget, "trials": self.n_trials}
        given: dict[str, Any] = vars(self) | limits | {"jobs": jobs, "seed": int(seed)}
        given |= {name: _names(given[name], name) for name in ("methods", "classifiers")}
        return Settings(**{field.name: given[field.name] for field in fields(Settings)})


def _checked_labels(y: Any) -> Any:
    if isinstance(y, pd.Series):
        return y
    if y is None:
        raise InputError("AutoImbClassifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        check_classification_targets(y[~np.isnan(y)])
    return y


def _names(names: Any, what: str) -> tuple[str, ...]:
    names = names.split(",") if isinstance(names, str) else () if names is None else names
    if not np.iterable(names) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{what} takes names, as `autoimb methods` lists them; give your own in `plugins`.")
    return tuple(name.strip() for name in names)


def _warn(*notes: str | None) -> None:
    for note in filter(None, notes):
        warnings.warn(note, stacklevel=3)
