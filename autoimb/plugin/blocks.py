"""The contract for features. A block turns some of a table's columns into named outputs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from math import inf
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.errors import InputError
from autoimb.folds.inner import InnerFolds, inner_folds
from autoimb.folds.relation import Relation
from autoimb.schema.ranges import number
from autoimb.schema.rows import Rows
from autoimb.scoring.metrics import one_against_rest

OutputKind = Literal["number", "encoding", "category", "code", "terms"]


@dataclass(frozen=True)
class Output:
    """One column that a block gives, or with the kind `terms` a sparse matrix of them."""

    name: str
    sources: Sequence[str]
    """The table's columns that it is made from."""
    _: KW_ONLY
    kind: OutputKind = "number"
    """Every matrix has the numbers and categories. A sparse one also has the codes and terms, and in return
    lacks the encodings, which sum up what the labels say of those."""
    low: float = -inf
    high: float = inf
    """A number is held to this range."""
    within_training: bool = False
    """Also hold it to the training rows' range, lest a linear model carry a chance slope far beyond that."""
    marks_gaps: bool = True
    """A number's missing values get a 0/1 column. One whose gaps follow another output's needs none."""
    rises_with: Sequence[str] = ()
    falls_with: Sequence[str] = ()
    """The sources with which it moves only one way."""
    spelling: Callable[[float], str] | None = number
    """How a value is written for people. With None it would mean nothing to them, and is never shown."""
    sentence: Callable[[float], str] | None = None
    """How a value, or NaN, is given as a reason. With None that is `name=value`."""
    topic: str | None = None
    """Outputs with the same one say much the same. They are one reason, given by the one that adds most."""
    is_reason: bool = True
    """If false, its sources are named as the reason for a score, and not the output itself."""
    use: str | None = None
    """What the summary says beside its sources, if not its name."""
    width: int = 1
    """The columns of `terms`."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"An output needs a name that people can read, not {self.name!r}.")
        if isinstance(self.sources, str) or not len(self.sources):
            raise InputError(f"The sources of {self.name!r} must be a list with at least one column's name.")
        if self.kind not in get_args(OutputKind):
            raise InputError(f"The kind of {self.name!r} must be one of {', '.join(get_args(OutputKind))}.")

    @classmethod
    def of_column(cls, name: str, **options: Any) -> Self:
        """A column as the table has it."""
        return cls(name, [name], use="", **options)

    @property
    def is_column(self) -> bool:
        return list(self.sources) == [self.name]

    @property
    def is_readable(self) -> bool:
        """Whether it is worth showing beside the table's own columns."""
        return self.kind == "number" and self.spelling is not None and not self.is_column

    @property
    def is_own_reason(self) -> bool:
        return self.is_readable and self.is_reason


@dataclass(frozen=True, kw_only=True)
class Training:
    """What a block may know of a fold's training rows, besides their cells."""

    y: Ints
    """Each row's class. With two classes, 1 is the positive one."""
    weight: Floats
    """The user's weights, with a mean of 1 in each class."""
    seed: int
    relation: Relation
    measures: Collection[str] = ()
    """The columns that the user declared as numbers, which are never codes."""
    clocks: Collection[str] = ()
    """The columns that only follow the time. Later rows have values there that no training row has."""

    @cached_property
    def targets(self) -> Ints:
        """Rows by scores: the labels of two classes, or a 0/1 column for each of more classes."""
        classes = self.y.max() + 1
        return one_against_rest(self.y, 1 if classes == 2 else classes)

    @cached_property
    def rare(self) -> Floats:
        """1 for a row that is not of the largest class, and else 0."""
        return np.asarray(self.y != np.bincount(self.y).argmax(), float)

    def inner(self, periods: int) -> InnerFolds:
        """The `splits` as arrays, for a block that can add up its parts instead of fitting each."""
        return inner_folds(self.y, self.relation, self.seed, periods)

    def splits(self, periods: int = 5) -> Iterator[tuple[Mask, Mask]]:
        """Rows to learn from, and rows to apply that to. These stand to each other as new rows will to all.

        A row is applied to at most once, and never if all that it could learn from has one class. In time
        order, the past is cut into so many `periods`.
        """
        inner = self.inner(periods)
        for view in np.unique(inner.view):
            learn = inner.sees[view][inner.block]
            if len(np.unique(self.y[learn])) > 1:
                yield learn, inner.view == view


class Block:
    """A kind of feature. A subclass is a dataclass, and its fields are all that a saved model keeps of it.

    The hook gives a block that is not yet fitted. Each fold fits a copy to its own training rows.
    """

    name: ClassVar[str]
    source: ClassVar[str] = ""
    """The publication that describes it."""
    by_default: ClassVar[bool] = True
    """If false, it is used only when named in --features."""
    slow: ClassVar[bool] = False
    """If true, `prepare` runs before the search, outside its time limit. Otherwise each worker runs it."""
    stores: ClassVar[Sequence[type]] = ()
    """The dataclasses that its fields hold, besides plain values, arrays, lists and dicts."""

    def configured(self, value: str | None) -> Self:
        """The block as `--features NAME=VALUE` asks for it. The value is None without the `=`."""
        if value is not None:
            raise InputError(f"The block {self.name} takes no value; write --features {self.name}.")
        return self

    def prepare(self, rows: Rows) -> Mapping[str, Any]:
        """Work that sees no label, and that all folds share.

        By column, it gives an array with a line for each row, which depends on that one cell alone.
        """
        return {}

    def prepared(self, rows: Rows) -> Mapping[str, Any]:
        """What `prepare` gives for these rows. It has usually run already."""
        return rows.prepared[self.name] if self.name in rows.prepared else self.prepare(rows)

    def fit(self, rows: Rows, training: Training) -> Self:
        """The fitted block."""
        raise NotImplementedError("a block needs fit or fit_transform")

    def fit_transform(self, rows: Rows, training: Training) -> tuple[Self, Any]:
        """The fitted block, and the values of the training rows.

        A block whose values come from labels defines this instead of `fit`, so that no training row's own
        label goes into its values.
        """
        fitted = self.fit(rows, training)
        if not isinstance(fitted, type(self)):
            raise TypeError("fit must return the fitted block")
        return fitted, fitted.transform(rows) if fitted.outputs() else None

    def outputs(self) -> Sequence[Output]:
        """Of a fitted block. One that has none is left out."""
        raise NotImplementedError("a block needs outputs")

    def transform(self, rows: Rows) -> Any:
        """An array with a column for each output. With `terms`, a pair of that and their sparse matrix."""
        raise NotImplementedError("a block needs transform")

    def usual_terms(self) -> Floats | None:
        """The mean of the `terms` in training, which a row's reasons are measured against. None for zeros."""
        return None

    def term_shares(self, terms: Any, score: int) -> Floats | None:
        """Rows by the sources of the `terms`: how they share a reason. None for equal shares."""
        return None
