"""Each fold's features and matrices, made once and kept while there is room."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from autoimb.arrays import Ints, Mask
from autoimb.blocks.raw import raw_outputs
from autoimb.features.columns import Columns
from autoimb.features.directions import directions_of, unordered
from autoimb.features.encoder import Encoder
from autoimb.features.features import Features
from autoimb.features.featurizer import Featurizer
from autoimb.folds.folds import Folds, Stage, Variant
from autoimb.folds.inner import stopping_split
from autoimb.nearest import NeighborCache
from autoimb.plugin.block_calls import prepare
from autoimb.schema.constraints import Constraints
from autoimb.schema.rows import Rows

_CACHE_BYTES = 300 * 2**20
"""For the features, and as much again for the matrices. Beside a large table it is up to half less."""


@dataclass(frozen=True)
class Featured:
    features: Features
    train: Columns
    valid: Columns

    @property
    def size(self) -> int:
        return sum(map(_bytes, vars(self.train).values()))


@dataclass(frozen=True)
class Encoded:
    """A fold's rows as one kind of matrix."""

    encoder: Encoder
    train: Any
    valid: Any
    graphs: NeighborCache
    directions: Ints | None = None
    """Under constraints, the way in which the risk may move with each column of the matrix, or 0."""

    @property
    def size(self) -> int:
        return _bytes(self.train) + _bytes(self.valid)


@dataclass(frozen=True)
class _Prepared:
    """What the blocks prepared for some of the table's rows."""

    places: Ints
    by_block: Mapping[str, Mapping[str, Any]]

    def at(self, places: Ints) -> dict[str, dict[str, Any]]:
        lines = self.places.searchsorted(places)
        return {
            block: {column: values[lines] for column, values in by_column.items()}
            for block, by_column in self.by_block.items()
        }


@dataclass
class Matrices:
    """What it keeps changes no answer."""

    folds: Folds
    seed: int
    featurizer: Featurizer
    _prepared: dict[int, _Prepared] = field(default_factory=dict)
    """By a stage's number of rows, since stages with the same rows share it."""
    _featured: OrderedDict[object, Featured] = field(default_factory=OrderedDict)
    _encoded: OrderedDict[object, Encoded] = field(default_factory=OrderedDict)

    def featured(self, stage: int, fold: int) -> Featured:
        key = self.folds.features_key(stage, fold)
        return self._cached(self._featured, key, lambda: self._fit_features(stage, fold))

    def encoded(self, stage: int, fold: int, scaling: str, matrix: str, constrained: bool = True) -> Encoded:
        constraints = self.featurizer.constraints if constrained else {}
        key = (self.folds.features_key(stage, fold), scaling, matrix, bool(constraints))
        return self._cached(
            self._encoded, key, lambda: self._encode(stage, fold, scaling, matrix, constraints)
        )

    def stopping(self, stage: int, fold: int) -> tuple[Mask, Mask] | None:
        """Of a fold's training rows: those to train on and those to stop on, if it matters which."""
        folds = self.folds
        train = folds.train(stage, fold)
        return stopping_split(folds.y[train], folds.variant(fold).relation[train], self.seed)

    def _fit_features(self, stage: int, fold: int) -> Featured:
        folds = self.folds
        train = folds.feature_rows(stage, fold)
        variant = folds.variant(fold)
        features, columns = self.featurizer.fit(
            self._rows(folds.stage(stage), train, variant),
            folds.y[train],
            variant.relation[train],
            self.seed,
            measures=folds.measures,
            ignored=variant.ignored,
        )
        withheld = folds.withheld(stage, fold)
        if withheld is not None:
            # As training rows, they have target encodings from labels as old as a new row's will be.
            return Featured(features, train=columns[~withheld], valid=columns[withheld])
        valid = self._rows(folds.stage(stage), folds.splits[fold].valid, variant)
        return Featured(features, train=columns, valid=features.transform(valid))

    def _encode(self, stage: int, fold: int, scaling: str, matrix: str, constraints: Constraints) -> Encoded:
        featured = self.featured(stage, fold)
        outputs = featured.features.outputs
        left_out = set(unordered(outputs, constraints))
        if matrix == "raw":
            left_out |= set(range(len(outputs))) - raw_outputs(featured.features).keys()
        encoder = Encoder.fit(
            featured.train,
            scaling=scaling,
            matrix="frame" if matrix == "raw" else matrix,
            y=self.folds.y[self.folds.train(stage, fold)],
            weight=self.folds.train_weight(stage, fold),
            unmarked=featured.features.unmarked,
            left_out=sorted(left_out),
            policy=self.featurizer.policy.encoding,
        )
        train = encoder.transform(featured.train)
        valid = encoder.transform(featured.valid)
        directions = None
        if constraints:
            # Every matrix begins with the numeric outputs. Which cells are missing depends on no value.
            numeric = directions_of(outputs, constraints)[encoder.numeric_places(featured.train)]
            directions = np.pad(numeric, (0, train.shape[1] - len(numeric)))
        if matrix != "dense":
            # Only methods search for neighbours, and they see the dense matrix.
            return Encoded(encoder, train, valid, NeighborCache(np.empty((0, 0))), directions)
        # Trials share these, so none may change them.
        train.flags.writeable = False
        valid.flags.writeable = False
        return Encoded(encoder, train, valid, NeighborCache(train), directions)

    def _rows(self, stage: Stage, places: Ints, variant: Variant) -> Rows:
        """With what the blocks prepare."""
        if stage.n_rows not in self._prepared:
            self._prepared[stage.n_rows] = self._prepare(stage)
        past = self.folds.rows.past if variant.has_history else None
        rows = replace(self.folds.rows, prepared={}, past=past)[places]
        return replace(rows, prepared=self._prepared[stage.n_rows].at(places))

    def _prepare(self, stage: Stage) -> _Prepared:
        """Once for all rows that train at the stage, or that validate."""
        used = stage.rows.copy()
        for split in self.folds.splits:
            used[split.valid] = True
        rows = self.folds.rows if used.all() else replace(self.folds.rows, past=None)[used]
        return _Prepared(np.flatnonzero(used), prepare(self.featurizer.blocks, rows).prepared)

    def _cached(self, cache: OrderedDict[object, Any], key: object, make: Callable[[], Any]) -> Any:
        if key not in cache:
            self._make_room(cache)
            cache[key] = make()
        cache.move_to_end(key)
        return cache[key]

    def _make_room(self, cache: OrderedDict[object, Any]) -> None:
        """Drops the entries that have gone unused the longest."""
        room = max(_CACHE_BYTES - self.folds.rows.numbers.nbytes, _CACHE_BYTES // 2)
        while cache:
            sizes = [kept.size for kept in cache.values()]
            # The new entry is likely to be as large as the largest.
            if sum(sizes) + max(sizes) <= room:
                return
            cache.popitem(last=False)


def _bytes(matrix: Any) -> int:
    # A sparse matrix stores an index beside each value.
    per_value = 12 if issparse(matrix) else 8
    return int(matrix.size * per_value)
