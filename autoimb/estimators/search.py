"""The search as a scikit-learn classifier."""

import json
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import joblib
import pandas as pd

from autoimb.errors import InputError
from autoimb.estimators.base import ModelClassifier, block_names, method_names
from autoimb.joining.newer import stale_warning
from autoimb.joining.training import joined
from autoimb.output.phrases import chance_verdict
from autoimb.output.tracking.tracker import Tracker
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.read.quoting import for_terminal
from autoimb.read.typed import is_frame
from autoimb.runs.records import dumps
from autoimb.saved import SavedModel
from autoimb.schema.dataset import Dataset
from autoimb.schema.roles import Roles
from autoimb.search.plan import Plan, make_plan
from autoimb.search.settings import Settings
from autoimb.search.study import as_one_study
from autoimb.tuning import Destination, Run, tune
from autoimb.workers.launch import warm_up


@dataclass(eq=False, repr=False)
class AutoImbClassifier(ModelClassifier):
    """Searches for the best way to handle a rare class, as `autoimb tune` does.

    The limits are `time_budget`, in seconds, and `n_trials`; with neither, it ends by itself. `n_jobs=0`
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
    entity: Sequence[str] = ()
    no_history: bool = False
    join: Any = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    audit: Sequence[str] = ()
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
        settings = self._settings()
        registry = load_registry(self.plugins)
        if settings.jobs != 0:
            warm_up()
        X, y = self._checked_for_fit(X, y, groups=groups, order_by=order_by, sample_weight=sample_weight)
        roles = self._roles(y, groups=groups, order_by=order_by, sample_weight=sample_weight)
        sides = self._sides()

        def read(**changes: Any) -> Dataset:
            return joined(
                self._table(X), sides, replace(roles, **changes), plain_array=not is_frame(X)
            ).dataset

        plan = make_plan(read(), settings, registry)
        stale = [
            stale_warning(join.name, join.training.stale)
            for join in plan.dataset.schema.joins
            if join.training.stale
        ]
        _warn(*registry.problems, *stale, *map(for_terminal, plan.dataset.notes))
        if self.resume and self.out is None:
            raise InputError("resume=True needs to know the run; give its folder as `out`.")
        with self._tracker() as tracker:
            run = tune(plan, self._destination(tracker, read))
        _warn(chance_verdict(run.finished.result), run.logged.problem, run.logged.note)

        self._set_attributes(plan, run)
        if run.finished.result.interrupted:
            # The best so far is kept, but a loop around `fit` should stop too.
            raise KeyboardInterrupt
        return self

    def _roles(self, y: Any, *, groups: Any, order_by: Any, sample_weight: Any) -> Roles:
        if not isinstance(self.miss_cost, str | int | None):
            raise InputError("miss_cost names a column of X, since new rows need their amounts too.")
        return Roles(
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
            entity=self.entity,
            no_history=self.no_history,
            increasing=self.increasing,
            decreasing=self.decreasing,
            audit=self.audit,
        )

    def _settings(self) -> Settings:
        """A setting is the parameter of the same name, unless it is listed here."""
        given: dict[str, Any] = vars(self) | {
            "time": self.time_budget,
            "trials": self.n_trials,
            "jobs": self._jobs(),
            "seed": self._seed(),
            "methods": method_names(self.methods, "methods"),
            "classifiers": method_names(self.classifiers, "classifiers"),
            "features": block_names(self.features),
            "no_features": block_names(self.no_features),
        }
        return Settings(**{field.name: given[field.name] for field in fields(Settings)})

    def _jobs(self) -> int:
        """As in scikit-learn: None is one worker, -1 is one per core, and -2 one fewer."""
        if self.n_jobs is None:
            return 1
        if isinstance(self.n_jobs, int) and self.n_jobs < 0:
            return max(1, int(joblib.cpu_count()) + 1 + self.n_jobs)
        return self.n_jobs

    def _tracker(self) -> AbstractContextManager[Tracker | None]:
        if not (self.track or self.tracking_uri):
            return nullcontext()
        uri = self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        return Tracker(uri, self.experiment, self.upload_rows)

    def _destination(self, tracker: Tracker | None, reread: Callable[..., Dataset]) -> Destination | None:
        """MLflow is fed from a run folder, so tracking needs one even without `out`."""
        if not (self.out or tracker):
            return None
        folder = Path(self.out) if self.out else None
        return Destination(folder, resume=self.resume, tracker=tracker, reread=reread)

    def _set_attributes(self, plan: Plan, run: Run) -> None:
        result = run.finished.result
        self._set_model(SavedModel.of_finished(run.finished, run.folder))
        self.result_ = json.loads(dumps(result))
        self.best_strategy_ = result.best.bare()
        self.estimate_ = self.result_["estimate"]
        self.leaderboard_ = pd.DataFrame(self.result_["leaderboard"]).drop(columns="metrics")
        self.study_ = as_one_study(plan.space, run.trials)


def _warn(*notes: str | None) -> None:
    for note in filter(None, notes):
        warnings.warn(note, stacklevel=3)
