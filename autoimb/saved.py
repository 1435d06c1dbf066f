"""A model with its run behind it: what `load` gives, and all that can be done after training."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from autoimb.drift.watch import Watch
from autoimb.errors import InputError
from autoimb.files import require_file_place, require_outside_run
from autoimb.history.memory import STORE_VARIABLE
from autoimb.model.model import Model
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.results.operating import Finished, watch_of
from autoimb.results.trade_off import require_two_classes, trade_off
from autoimb.runs.folder import HISTORY, MODEL, RunFolder
from autoimb.runs.model_file import load_model
from autoimb.runs.records import Result
from autoimb.schema.roles import check_index
from autoimb.scoring.goal import Metric
from autoimb.selection.evidence import Evidence

if TYPE_CHECKING:
    from autoimb.exporting.export import Exported


@dataclass(frozen=True, repr=False, kw_only=True)
class SavedModel(Model):
    result: Result
    folder: Path | None = None
    evidence: Evidence | None = None
    """None while it is only in the folder."""

    @classmethod
    def of(cls, model: Model, result: Result, folder: Path | None, evidence: Evidence | None = None) -> Self:
        parts = {field.name: getattr(model, field.name) for field in fields(Model)}
        folder = folder.absolute() if folder else None
        saved = cls(**parts, result=result, folder=folder, evidence=evidence)
        if not folder or (model.live and model.live.memory.place):
            return saved
        return saved.with_store(os.environ.get(STORE_VARIABLE) or folder / HISTORY)

    @classmethod
    def of_finished(cls, finished: Finished, folder: Path | None) -> Self:
        return cls.of(finished.model, finished.result, folder, finished.evidence)

    @property
    def estimate(self) -> dict[str, dict[str, float]]:
        """What to expect on new rows: `value`, `low` and `high` by measure."""
        return {name: asdict(interval) for name, interval in self.result.estimate.items()}

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Any = None,
        audit: Any = None,
        sample_weight: Any = None,
        history: Any = None,
        entity: Any = None,
        period: Any = None,
        top: int | None = None,
        review_again: bool = False,
        join: Any = None,
    ) -> dict[str, Any]:
        """What `autoimb evaluate --json` prints. `y`, `by`, `entity` and weights are columns or arrays."""
        from autoimb.evaluating.auditing import as_columns
        from autoimb.evaluating.entities import Counting
        from autoimb.evaluating.evaluate import evaluate

        _check_indexes(X, y=y, by=by, sample_weight=sample_weight, entity=entity)
        for column in as_columns(audit):
            check_index(X, column, "audit")
        model = self.with_join(join)
        evaluation = evaluate(
            model,
            self.result,
            model.schema.table(X),
            y=y,
            by=by,
            audit=audit,
            weight=sample_weight,
            earlier=model.earlier(history),
            counting=Counting(entity=entity, period=period, top=top, review_again=review_again),
        )
        return asdict(evaluation)

    def drift(self, X: Any, *, join: Any = None) -> list[str]:
        """A sentence for each way in which these rows are clearly unlike the training rows."""
        return self.with_join(join)._watching(X).warnings()

    def psi(self, X: Any, *, join: Any = None) -> dict[str, float]:
        """Each column's population stability index against the training rows, the largest first."""
        return self.with_join(join)._watching(X).stability()

    def thresholds(self) -> pd.DataFrame:
        """The table that `autoimb threshold` prints."""
        return pd.DataFrame(trade_off(self.result))

    def choose_threshold(self, metric: str, *, save: bool = False) -> Self:
        """The model at the threshold that is best for `metric`, with a new estimate. `save` stores it."""
        goal = Metric.parse(metric)
        require_two_classes(self.result)
        moved = self._moved_and_saved(goal) if save else self._moved(goal)
        return self.of_finished(moved, self.folder)

    def export(
        self,
        X: Any,
        path: str | Path,
        *,
        table: str | None = None,
        keep: str | Sequence[str] = (),
        join: Any = None,
    ) -> "Exported":
        """Writes what `autoimb export` does. X is the training table, and the rest is about SQL."""
        from autoimb.exporting.export import export

        path = Path(path)
        require_file_place(path, [])
        if self.folder:
            require_outside_run(path, self.folder)
        model = self.with_join(join)
        exported = export(
            model, model.schema.table(X), path, table, [keep] if isinstance(keep, str) else keep
        )
        for warning in exported.warnings:
            warnings.warn(warning, stacklevel=2)
        return exported

    def refit(
        self,
        X: Any,
        y: Any = None,
        *,
        out: str | Path | None = None,
        groups: Any = None,
        order_by: Any = None,
        sample_weight: Any = None,
        plugins: Plugins = (),
        n_jobs: int | None = None,
        join: Any = None,
    ) -> Self:
        """A new model of the same recipe on these rows, with its own estimate. `out` keeps its run."""
        from autoimb.refitting import dataset_like, plan_refit, roles_like
        from autoimb.tuning import Destination, tune

        _check_indexes(X, y=y, groups=groups, order_by=order_by, sample_weight=sample_weight)
        model = self.with_join(join)
        table = model.schema.table(X)
        roles = roles_like(
            self, self.result, table, target=y, group=groups, order_by=order_by, weight=sample_weight
        )
        dataset = dataset_like(model, self.result, table, roles)
        jobs = None if n_jobs == -1 else n_jobs
        plan, refit = plan_refit(self, self.result, table, dataset, load_registry(plugins), jobs=jobs)
        destination = Destination(Path(out)) if out else None
        run = tune(plan, destination, refit=refit)
        return self.of_finished(run.finished, run.folder)

    def _watching(self, X: Any) -> Watch:
        scored = self.scored(X)
        watch = watch_of(self, self.result)
        watch.add(scored.rows, scored.classes)
        return watch

    def _moved(self, goal: Metric) -> Finished:
        evidence = self.evidence
        if not evidence and self.folder:
            evidence = self._stored_evidence(RunFolder(self.folder))
        return Finished(self, evidence, self.result).moved(goal)

    def _moved_and_saved(self, goal: Metric) -> Finished:
        """It starts from the folder's files, which may have changed since this model was loaded."""
        from autoimb.output.outcome import save_outcome

        if not self.folder:
            raise InputError("This model has no run folder to save to; fit it with `out`.")
        folder = RunFolder(self.folder)
        with folder.locked():
            moved = Finished(self, self._stored_evidence(folder), folder.finished()).moved(goal)
            save_outcome(folder, moved)
        return moved

    def _stored_evidence(self, folder: RunFolder) -> Evidence:
        evidence = folder.evidence()
        if not np.array_equal(evidence.saved[0].decision.calibration, self.decision.calibration):
            raise InputError(f"The model in {folder.path} has changed since it was loaded; load it again.")
        return evidence


def load(
    run_dir: str | Path, plugins: Plugins = (), *, store: str | None = None, join: Any = None
) -> SavedModel:
    """The model of a run. `plugins` is needed only if the model holds a class from a drop-in plugin.

    `store` is the URL of a database for the history of a log, in place of the file in the run folder.
    `join` gives newer versions of its side tables.
    """
    folder = RunFolder(Path(run_dir))
    result = folder.finished()
    model = load_model(folder.path / MODEL, plugins).with_store(store).with_join(join)
    return SavedModel.of(model, result, folder.path)


def _check_indexes(X: Any, **arrays: Any) -> None:
    """Refuses an array whose pandas index disagrees with that of X. The keywords name them in the error."""
    for role, values in arrays.items():
        check_index(X, values, role)
