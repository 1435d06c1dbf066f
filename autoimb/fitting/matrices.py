"""Each fold's features and matrices, made once and kept while there is room."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from autoimb.arrays import Ints, Mask
from autoimb.features.columns import Columns
from autoimb.features.encoder import Encoder
from autoimb.features.features import Features
from autoimb.features.featurizer import Featurizer
from autoimb.folds.inner import stopping_split
from autoimb.folds.sample import Folds
from autoimb.nearest import NeighborCache
from autoimb.plugin.block_calls import prepare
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
    _featured: OrderedDict[object, Featured] = field(default_factory=OrderedDict)
    _encoded: OrderedDict[object, Encoded] = field(default_factory=OrderedDict)

    def featured(self, level: int, fold: int) -> Featured:
        def make() -> Featured:
            folds, train = self.folds, self.folds.given(level, fold)
            variant = folds.variant(fold)
            features, columns = self.featurizer.fit(
                self._rows(level, train),
                folds.y[train],
                variant.relation[train],
                self.seed,
                measures=folds.measures,
                ignored=variant.ignored,
            )
            if (withheld := folds.withheld(level, fold)) is not None:
                # Their rates are then as old as a new row's.
                return Featured(features, columns[~withheld], columns[withheld])
            return Featured(
                features, columns, features.transform(self._rows(level, folds.splits[fold].valid))
            )

        return self._cached(self._featured, self.folds.rows_key(level, fold), make)

    def encoded(self, level: int, fold: int, scaling: str, matrix: str) -> Encoded:
        def make() -> Encoded:
            found = self.featured(level, fold)
            y, weight = self.folds.y[self.folds.train(level, fold)], self.folds.train_weight(level, fold)
            encoder = Encoder.fit(
                found.train,
                scaling=scaling,
                matrix=matrix,
                y=y,
                weight=weight,
                policy=self.featurizer.policy.encoding,
            )
            train, valid = encoder.transform(found.train), encoder.transform(found.valid)
            if matrix == "dense":
                train.flags.writeable = valid.flags.writeable = False
            return Encoded(
                encoder, train, valid, NeighborCache(train if matrix == "dense" else np.empty((0, 0)))
            )

        return self._cached(self._encoded, (self.folds.rows_key(level, fold), scaling, matrix), make)

    def stopping(self, level: int, fold: int) -> tuple[Mask, Mask] | None:
        """Of a fold's training rows: those to train on and those to stop on, if it matters which."""
        folds = self.folds
        train = folds.train(level, fold)
        return stopping_split(folds.y[train], folds.variant(fold).relation[train], self.seed)

    def _rows(self, level: int, places: Ints) -> Rows:
        """With what the blocks prepare. They do that once for all rows that train at a level or validate."""
        table = self.folds.rows
        level = self.folds.rows_key(level, 0)[0]
        if level not in self._prepared:
            used = self.folds.levels <= level
            used[np.concatenate([split.valid for split in self.folds.splits])] = True
            prepared = prepare(self.featurizer.blocks, table if used.all() else table[used]).prepared
            self._prepared[level] = _Prepared(np.flatnonzero(used), prepared)
        return replace(replace(table, prepared={})[places], prepared=self._prepared[level].at(places))

    def _cached(self, cache: OrderedDict[object, Any], key: object, make: Callable[[], Any]) -> Any:
        if key not in cache:
            room = max(_CACHE_BYTES - self.folds.rows.numbers.nbytes, _CACHE_BYTES // 2)
            # The new entry is likely to be as large as the largest.
            while cache and sum(sizes := [kept.size for kept in cache.values()]) + max(sizes) > room:
                cache.popitem(last=False)
            cache[key] = make()
        cache.move_to_end(key)
        return cache[key]


def _bytes(matrix: Any) -> int:
    return int(matrix.size * (12 if issparse(matrix) else 8))
