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

from autoimb.errors import InputError
from autoimb.estimators.base import ModelClassifier, block_names
from autoimb.fitting.strategy import Strategy
from autoimb.output.phrases import chance_verdict
from autoimb.output.tracking.tracker import Tracker
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.read.quoting import for_terminal
from autoimb.read.typed import is_frame
from autoimb.runs.records import dumps
from autoimb.saved import SavedModel
from autoimb.schema.dataset import Dataset, make_dataset
from autoimb.schema.roles import Roles
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings
from autoimb.search.study import as_one_study
from autoimb.tuning import Destination, tune
from autoimb.workers.launch import get_ready


@dataclass(eq=False, repr=False)
class AutoImbClassifier(ModelClassifier):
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
    features: Sequence[str] = ()
    no_features: Sequence[str] = ()
    fixed_threshold: bool = False
    blend: bool = True
    folds: int = 5
    no_order: bool = False
    label_delay: Any = None
    positive: Any = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()
    missing: Sequence[Any] = ()
    miss_cost: str | None = None
    alarm_cost: float | None = None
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

    def fit(
        self, X: Any, y: Any, *, groups: Any = None, order_by: Any = None, sample_weight: Any = None
    ) -> Self:
        """`groups`, `order_by` and `sample_weight` are each a column of X, or an array beside it."""
        settings, registry = self._settings(), load_registry(self.plugins)
        if settings.jobs != 0:
            get_ready()
        X, y = self._given(X, y, groups=groups, order_by=order_by, sample_weight=sample_weight)
        if not isinstance(self.miss_cost, str | int | None):
            raise InputError("miss_cost names a column of X, since new rows need their amounts too.")
        roles = Roles(
            target=y,
            positive=self.positive,
            drop=self.drop,
            categorical=self.categorical,
            numeric=self.numeric,
            text=self.text,
            group=groups,
            order_by=order_by,
            weight=sample_weight,
            miss_cost=self.miss_cost,
            no_order=self.no_order,
            label_delay=self.label_delay,
        )

        def read(**changes: Any) -> Dataset:
            return make_dataset(self._table(X), replace(roles, **changes), plain_array=not is_frame(X))

        plan, tracking = make_plan(read(), settings, registry), self.track or self.tracking_uri
        _warn(*registry.problems, *map(for_terminal, plan.dataset.notes))
        if self.resume and self.out is None:
            raise InputError("resume=True needs to know the run; give its folder as `out`.")
        uri, out = self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI"), self.out and Path(self.out)
        with Tracker(uri, self.experiment, self.upload_rows) if tracking else nullcontext() as tracker:
            run = tune(plan, Destination(out or None, self.resume, tracker, read) if out or tracker else None)
        result = run.finished.result
        _warn(chance_verdict(result), run.logged.problem, run.logged.note)

        self._keep(SavedModel.of(run.finished.model, result, run.folder, run.finished.evidence))
        self.result_ = json.loads(dumps(result))
        self.best_strategy_ = Strategy(*(getattr(result.best, f.name) for f in fields(Strategy)))
        self.estimate_ = self.result_["estimate"]
        self.leaderboard_ = pd.DataFrame(self.result_["leaderboard"]).drop(columns="metrics")
        self.study_ = as_one_study(plan.space, run.trials)
        if result.interrupted:
            # The best so far is kept, but a loop around `fit` should stop too.
            raise KeyboardInterrupt
        return self

    def _settings(self) -> Settings:
        jobs = 1 if self.n_jobs is None else self.n_jobs
        jobs = max(1, joblib.cpu_count() + 1 + jobs) if isinstance(jobs, int) and jobs < 0 else jobs
        limits = {"time": self.time_budget, "trials": self.n_trials}
        given: dict[str, Any] = vars(self) | limits | {"jobs": jobs, "seed": self._seed()}
        given |= {name: _names(given[name], name) for name in ("methods", "classifiers")}
        given |= {name: block_names(given[name]) for name in ("features", "no_features")}
        return Settings(**{field.name: given[field.name] for field in fields(Settings)})


def _names(names: Any, what: str) -> tuple[str, ...]:
    names = names.split(",") if isinstance(names, str) else () if names is None else names
    if not np.iterable(names) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{what} takes names, as `autoimb methods` lists them; give your own in `plugins`.")
    return tuple(name.strip() for name in names)


def _warn(*notes: str | None) -> None:
    for note in filter(None, notes):
        warnings.warn(note, stacklevel=3)
