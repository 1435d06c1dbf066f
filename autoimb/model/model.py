"""The model that a run saves."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints, slices
from autoimb.drift.profile import Profile
from autoimb.errors import InputError
from autoimb.fitting.fold_model import FoldModel, fold_scores
from autoimb.history.events import Events
from autoimb.history.history import History
from autoimb.history.memory import Memory
from autoimb.joining.newer import join_warnings, with_sides
from autoimb.joining.sides import sides_of
from autoimb.model.cautious import Cautious, answering
from autoimb.model.live import Live, LogPart, Remembered
from autoimb.model.reasons import Reasons
from autoimb.plugin.block_calls import prepare
from autoimb.plugin.blocks import Block
from autoimb.read.table import Table
from autoimb.read.typed import is_frame
from autoimb.schema.joins import matches_of
from autoimb.schema.past import Coverage
from autoimb.schema.roles import check_index
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema
from autoimb.scoring.decision import Decision, pooled
from autoimb.threads import mapped

_FEW_ROWS = 1000
"""So few are scored without threads."""
_MOST_AT_ONCE = 10_000
_CELLS_AT_ONCE = 2_000_000
_MOST_REASONS = 100


@dataclass(frozen=True)
class Scored:
    table: Table
    rows: Rows
    probabilities: Floats
    """Rows by score columns."""
    classes: Ints

    @property
    def coverage(self) -> Counter[int]:
        """How many rows have each `Coverage` of their history."""
        if self.rows.past is None:
            return Counter()
        return Counter(dict(enumerate(np.bincount(self.rows.past.coverage).tolist())))


@dataclass(frozen=True, repr=False)
class Model:
    """The folds' calibrated probabilities, `pooled`, and a threshold on the result."""

    schema: Schema
    classes: list[Any]
    """With two, the positive one is last."""
    labels: list[str]
    """The classes as the training table writes them."""
    folds: list[list[FoldModel]]
    """Per fold, a model for each member of the recipe."""
    decision: Decision
    profile: Profile | None = None
    cautious: list[Cautious] = field(default_factory=list)
    """These answer instead for entities that the training table did not have, and where history has holes."""
    history: History | None = None
    card_values: Sequence[tuple[str, int, str]] = ()
    """If it is a scorecard: the column, the code and the spelling of each category that the card lists."""
    live: Live | None = None
    """With a history, all that it has seen. A model file does not hold what it was told after training."""

    def __post_init__(self) -> None:
        if self.history and not self.live:
            object.__setattr__(self, "live", Live(self.schema, Memory(self.history)))

    def __repr__(self) -> str:
        return f"<autoimb model of {self.classes}>"

    @property
    def threshold(self) -> float | dict[Any, float] | None:
        """The probability from which a row is flagged: one per class for more than two, and None by costs."""
        if self.decision.alarm_cost:
            return None
        thresholds = self.decision.thresholds.tolist()
        return thresholds[0] if len(thresholds) == 1 else dict(zip(self.classes, thresholds, strict=True))

    @property
    def parts(self) -> "list[Model | Cautious]":
        """Each has its own `folds` and `decision`."""
        return [self, *self.cautious]

    @cached_property
    def blocks(self) -> list[Block]:
        """The fitted blocks of all its parts and folds."""
        return [block for part in self.parts for block in _blocks(part.folds)]

    def with_threshold(self, threshold: float) -> Self:
        if len(self.classes) > 2:
            raise InputError("A threshold needs a model of two classes; tune with --positive to get one.")
        if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
            raise InputError(f"The threshold is a probability, not {threshold!r}; give one from 0 to 1.")
        return replace(
            self, decision=replace(self.decision, thresholds=np.array([threshold]), alarm_cost=None)
        )

    def with_store(self, place: Path | str | None) -> Self:
        """A model that keeps what it is told in an SQLite file or at a database URL."""
        if not self.history:
            return self
        return replace(self, live=Live(self.schema, Memory(self.history, place)))

    def with_join(self, join: Any) -> Self:
        """A model with newer versions of its side tables, if `join` names any."""
        sides = sides_of(join)
        return self.with_schema(with_sides(self.schema, sides)) if sides else self

    def with_schema(self, schema: Schema) -> Self:
        """For one that differs only in the rows of its side tables."""
        return replace(self, schema=schema, live=replace(self.live, schema=schema) if self.live else None)

    def require_history(self) -> Live:
        if not self.live:
            raise InputError("This model uses no history, so it has no use for earlier rows.")
        return self.live

    def remember(self, data: Any, y: Any = None, *, join: Any = None) -> Remembered:
        """Adds rows to the history, with the labels in `y` or in their own column. Twice is as once."""
        check_index(data, y, "y")
        return self.with_join(join).require_history().remember([data], y)

    def predict(
        self, data: Any, threshold: float | None = None, *, history: Any = None, join: Any = None
    ) -> Any:
        """Like the other methods it takes a frame, an array or a table, whose columns the schema finds.

        In a log, rows look back on what is remembered, on each other, and on the table or tables `history`.
        `join` gives newer versions of its side tables.
        """
        scored = self._at(threshold).with_join(join).scored(data, history)
        _warn(self.history_warnings(scored))
        return self._labelled(scored)

    def predict_proba(self, data: Any, *, history: Any = None, join: Any = None) -> Floats:
        """One column per class, in the order of `classes`."""
        scored = self.with_join(join).scored(data, history)
        _warn(self.history_warnings(scored))
        return _per_class(scored.probabilities)

    def predict_frame(
        self,
        data: Any,
        threshold: float | None = None,
        reasons: int = 0,
        *,
        history: Any = None,
        remember: bool = False,
        join: Any = None,
    ) -> pd.DataFrame:
        """`prediction` and `probability`, or with more than two classes a `probability_<label>` for each.

        A model of costs adds `expected_loss`, and `reasons` adds so many columns from `reason_1` on.
        A model of a log adds `history`, which says whether that was complete, and can `remember` the rows.
        """
        _require_count(reasons)
        scored = self._at(threshold).with_join(join).scored(data, history, remember=remember)
        _warn(self._join_warnings(scored))
        frame = self.frame(scored, reasons)
        return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame

    def scored(self, data: Any, history: Any = None, *, remember: bool = False) -> Scored:
        if isinstance(data, LogPart):
            return self.answered(data.table, self.require_history().replayed(data))
        table = self.schema.table(data)
        rows = self.schema.rows(table)
        if self.live or remember or history is not None:
            rows = self.require_history().with_past(table, rows, self.earlier(history), remember=remember)
        return self.answered(table, rows)

    def answered(self, table: Table, rows: Rows) -> Scored:
        """For the table's rows once they are read, and in a log have their past."""
        # Once, for all folds and for the reasons.
        rows = prepare(self.blocks, rows)
        found = self._probabilities(rows)
        return Scored(
            table=table, rows=rows, probabilities=found, classes=self.decision.classes(found, rows.amount)
        )

    def earlier(self, history: Any) -> list[Events]:
        """The events of None, of one table, or of a list of frames."""
        if history is None:
            return []
        is_several = isinstance(history, list | tuple) and all(map(is_frame, history))
        return [self.require_history().earlier([table]) for table in (history if is_several else [history])]

    def replaying(self, tables: Sequence[Events]) -> Self:
        """A model whose rows all look back on these tables, in whatever pieces they are scored."""
        return replace(self, live=self.require_history().replaying(tables))

    def history_warnings(self, scored: Scored) -> list[str]:
        """Of all that the rows lacked: earlier rows of their log, or rows of a side table."""
        of_log = self.live.warnings(scored.coverage) if self.live else []
        return of_log + self._join_warnings(scored)

    def frame(self, scored: Scored, reasons: int = 0) -> pd.DataFrame:
        columns = {"prediction": self._labelled(scored)}
        if len(self.classes) == 2:
            columns["probability"] = scored.probabilities[:, 0]
            explained = np.zeros_like(scored.classes)
        else:
            names = [f"probability_{label}" for label in self.labels]
            columns |= zip(names, _per_class(scored.probabilities).T, strict=True)
            explained = scored.classes
        if scored.rows.amount is not None:
            columns["expected_loss"] = scored.probabilities[:, 0] * scored.rows.amount
        if scored.rows.past:
            columns["history"] = np.array([each.text for each in Coverage], object)[scored.rows.past.coverage]
        if reasons:
            named = self._reasons.named(scored.table, scored.rows, explained, reasons)
            columns |= {name: cells.to_pandas() for name, cells in named.items()}
        return pd.DataFrame(columns)

    def urgency(self, scored: Scored) -> Floats:
        """What ranks the rows: the expected loss, or else the probability of not being the largest class."""
        p = scored.probabilities
        risk = p[:, 0] if p.shape[1] == 1 else 1 - _per_class(p)[:, 0]
        return risk * np.asarray(scored.rows.amount) if self.decision.alarm_cost else risk

    def by_fold(self, rows: Rows) -> Floats:
        """Of the part for known entities: probabilities, as folds by rows by score columns."""
        return fold_probabilities(self.folds, self.decision, rows)

    def _join_warnings(self, scored: Scored) -> list[str]:
        return join_warnings(self.schema.joins, matches_of(scored.table))

    def _at(self, threshold: float | None) -> Self:
        return self if threshold is None else self.with_threshold(threshold)

    def _probabilities(self, rows: Rows) -> Floats:
        answers = answering(self.cautious, rows)
        if answers.max(initial=-1) < 0:
            return pooled(self.by_fold(rows))
        found = np.empty((len(rows), len(self.decision.thresholds)))
        for number in np.unique(answers):
            part = self.cautious[number] if number >= 0 else self
            own = answers == number
            found[own] = pooled(fold_probabilities(part.folds, part.decision, rows[own]))
        return found

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self.schema, self.folds, self.decision, self.cautious)

    def _labelled(self, scored: Scored) -> Any:
        return pd.Index(self.classes).to_numpy()[scored.classes]


def fold_probabilities(folds: list[list[FoldModel]], decision: Decision, rows: Rows) -> Floats:
    """Folds by rows by score columns."""
    rows = prepare(_blocks(folds), rows)
    found = np.empty((len(folds), len(rows), len(decision.thresholds)))
    at_once = int(np.clip(_CELLS_AT_ONCE / len(rows.names.all), _FEW_ROWS, _MOST_AT_ONCE))

    def fill(job: tuple[int, slice]) -> None:
        fold, some = job
        found[fold, some] = decision.probabilities(fold_scores(folds[fold], rows[some]))

    jobs = product(range(len(folds)), slices(len(rows), at_once))
    list(mapped(fill, jobs, threaded=len(rows) > _FEW_ROWS))
    return found


def _warn(sentences: list[str]) -> None:
    """Of what the answers have no column to say."""
    for sentence in sentences:
        warnings.warn(sentence, stacklevel=3)


def _require_count(reasons: Any) -> None:
    if not (isinstance(reasons, Integral) and 0 <= int(reasons) <= _MOST_REASONS):
        raise InputError(f"The number of reasons is a whole number up to {_MOST_REASONS}, not {reasons!r}.")


def _blocks(folds: list[list[FoldModel]]) -> list[Block]:
    shared = dict.fromkeys(member.features for fold in folds for member in fold)
    return [block for features in shared for block in features.blocks]


def _per_class(probabilities: Floats) -> Floats:
    if probabilities.shape[1] == 1:
        return np.hstack([1 - probabilities, probabilities])
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))
