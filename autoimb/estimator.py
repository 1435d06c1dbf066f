"""The search as a scikit-learn classifier."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from autoimb.data.dataset import dataset_from_arrays
from autoimb.errors import InputError
from autoimb.model.strategy import Strategy
from autoimb.output.tracking import Tracker
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.search.run import make_plan
from autoimb.search.settings import Settings
from autoimb.search.study import Study
from autoimb.tuning import Destination, tune


class AutoImbClassifier(ClassifierMixin, BaseEstimator):
    """Searches for the best way to handle a rare class, as `autoimb tune` does.

    Parameters
    ----------
    time_budget, n_trials : the limits, in seconds and trials. With neither, 60 s or 300 trials.
    n_jobs : worker processes. -1 is all cores; 0 runs the trials in this process.
    random_state : the seed.
    metric, methods, classifiers, fixed_threshold, blend, folds, positive, drop, batch, fit_time, fit_memory,
    dask : as the options of `autoimb tune`.
    plugins : plugin files, folders or methods, besides the installed ones.
    out, resume : a run folder to write, and whether to continue the run in it. By default there is none.
    track, tracking_uri, experiment : whether and where to log to MLflow, which needs a run folder.

    Attributes
    ----------
    best_strategy_ : the winner's method, classifier, parameters and scaling.
    estimate_ : per measure, the `value` to expect on new rows, with `low` and `high`.
    leaderboard_ : a DataFrame with the best trial of each method. Its scores are for ranking only.
    threshold_ : the probability of the rare class from which a row is flagged.
    study_ : the Optuna study.
    result_ : the contents of result.json.
    model_ : the fitted model, as `autoimb.load` would give it.
    """

    def __init__(
        self,
        time_budget: float | None = None,
        n_trials: int | None = None,
        *,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        metric: str = "g-mean",
        methods: Sequence[str] | None = None,
        classifiers: Sequence[str] | None = None,
        fixed_threshold: bool = False,
        blend: bool = False,
        folds: int = 5,
        positive: Any = None,
        drop: Sequence[str] = (),
        plugins: Plugins = (),
        batch: int = 8,
        fit_time: float | None = None,
        fit_memory: float | None = None,
        dask: str | None = None,
        out: str | Path | None = None,
        resume: bool = False,
        track: bool = False,
        tracking_uri: str | None = None,
        experiment: str = "autoimb",
    ) -> None:
        self.time_budget = time_budget
        self.n_trials = n_trials
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.metric = metric
        self.methods = methods
        self.classifiers = classifiers
        self.fixed_threshold = fixed_threshold
        self.blend = blend
        self.folds = folds
        self.positive = positive
        self.drop = drop
        self.plugins = plugins
        self.batch = batch
        self.fit_time = fit_time
        self.fit_memory = fit_memory
        self.dask = dask
        self.out = out
        self.resume = resume
        self.track = track
        self.tracking_uri = tracking_uri
        self.experiment = experiment

    def fit(self, X: Any, y: Any, *, groups: Any = None, order_by: Any = None) -> Self:
        """`groups` and `order_by` are each a column of X or an array with a value per row."""
        settings = self._settings()
        X = self._checked(X, reset=True)
        dataset = dataset_from_arrays(
            X, _checked_labels(y), positive=self.positive, drop=self.drop, group=groups, order_by=order_by
        )
        registry = load_registry(self.plugins)
        for note in (*registry.problems, *dataset.notes):
            warnings.warn(note, stacklevel=2)
        plan = make_plan(dataset, settings, registry)
        with self._destination() as destination:
            run = tune(plan, destination)
        if run.logged and run.logged.problem:
            warnings.warn(run.logged.problem, stacklevel=2)

        self.model_, self.result_ = run.model, run.result
        self.classes_ = pd.Index(run.model.classes).to_numpy()[self._class_order()]
        self.best_strategy_ = Strategy.from_json(run.result["best"])
        self.threshold_ = run.model.threshold
        self.estimate_ = run.result["estimate"]
        self.leaderboard_ = pd.DataFrame(run.result["leaderboard"]).drop(columns="metrics")
        self.study_ = Study(plan.space, settings.seed, run.trials).optuna
        if run.result["interrupted"]:
            # The best so far is kept, but a loop around `fit` should stop too.
            raise KeyboardInterrupt
        return self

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
        if not isinstance(X, pd.DataFrame):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        # At prediction the model finds its columns by name, whatever their order.
        return validate_data(self, X, skip_check_array=True) if reset else X

    def _settings(self) -> Settings:
        seed, jobs = self.random_state, 1 if self.n_jobs is None else self.n_jobs
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        return Settings(
            time=self.time_budget,
            trials=self.n_trials,
            jobs=max(1, joblib.cpu_count() + 1 + jobs) if jobs < 0 else jobs,
            seed=int(seed),
            folds=self.folds,
            methods=_names(self.methods),
            classifiers=_names(self.classifiers),
            metric=self.metric,
            fixed_threshold=self.fixed_threshold,
            blend=self.blend,
            batch=self.batch,
            fit_time=self.fit_time,
            fit_memory=self.fit_memory,
            dask=self.dask,
        )

    @contextmanager
    def _destination(self) -> Iterator[Destination | None]:
        if self.resume and self.out is None:
            raise InputError("resume=True needs to know the run; give its folder as `out`.")
        folder = None if self.out is None else Path(self.out)
        if self.track or self.tracking_uri:
            uri = self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
            with Tracker(None, uri, self.experiment) as tracker:
                yield Destination(folder, self.resume, tracker)
        else:
            yield Destination(folder, self.resume) if folder else None


def _checked_labels(y: Any) -> Any:
    if isinstance(y, pd.Series):
        return y
    if y is None:
        raise InputError("AutoImbClassifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        check_classification_targets(y[~np.isnan(y)])
    return y


def _names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in (names.split(",") if isinstance(names, str) else names or ()))
