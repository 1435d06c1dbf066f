"""Resampling a table as the user holds it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from autoimb.arrays import Ints, Mask
from autoimb.blocks.built_in import without_ratios
from autoimb.features.encoder import Encoder
from autoimb.features.featurizer import Featurizer
from autoimb.features.trace import donors
from autoimb.folds.copies import originals
from autoimb.folds.relation import Relation
from autoimb.output.csv import with_columns
from autoimb.output.pictures import Change
from autoimb.plugin import calls, values
from autoimb.plugin.kinds import Sampler
from autoimb.plugin.space import Facts
from autoimb.read.table import Cells, Table
from autoimb.resampling.decode import as_cells, decode
from autoimb.resampling.rows import resample_rows
from autoimb.schema.dataset import Dataset
from autoimb.schema.roles import KEPT, ORIGIN, Roles, is_thinned, real_rows


class Resampling:
    """A sampler's work on a dataset, in the encoded columns."""

    def __init__(self, dataset: Dataset, method: Sampler, params: calls.Params, seed: int = 0) -> None:
        self.dataset, self.method, self.params, self.seed = dataset, method, params, seed
        given = dataset.rows, dataset.y, Relation(originals(dataset.rows, dataset.y))
        self.features, self.columns = Featurizer(without_ratios()).fit(
            *given, seed, measures=dataset.measures
        )
        self.encoder = Encoder.fit(self.columns)
        self.X = self.encoder.transform(self.columns)
        self.done = resample_rows(method, self.X, dataset.y, np.random.default_rng(seed), params)

    def counts(self) -> tuple[Ints, Ints, Ints]:
        """Per class: the rows before, those removed and those added."""
        y, size = self.dataset.y, self.dataset.y.max() + 1
        removed, added = y[~self.done.kept], self.done.new.y
        return np.bincount(y), np.bincount(removed, minlength=size), np.bincount(added, minlength=size)

    def made(self, table: Table) -> dict[str, Cells]:
        """The new rows' cells, as text."""
        new = self.done.new
        like = donors(self.X, self.dataset.y, new.X, new.y, new.copied)
        columns = self.encoder.decode(new.X, self.columns[like])
        return decode(table.take(self.dataset.places), self.dataset, self.features, columns, new, like)

    def applied_to(self, table: Table) -> Table:
        """The table less the removed rows, then the new rows, with a column that tells them apart."""
        new, stays = self.done.new, np.isin(np.arange(len(table)), real_rows(table, Roles(scored=False)))
        stays[self.dataset.places[~self.done.kept]] = False
        made = self.made(table)
        names = tuple(name for name in table.names if name != ORIGIN)
        pieces = ([*as_cells(table, name).filter(stays).chunks, *made[name].chunks] for name in names)
        cells = tuple(pa.chunked_array(chunks, pa.string()) for chunks in pieces)
        thinned = is_thinned(table) or not self.done.kept.all()
        real = KEPT if thinned and len(new) else "original"
        origin = [real] * int(stays.sum()) + ["synthetic"] * len(new)
        whole = replace(table, names=names, columns=cells, lines=np.arange(len(origin)) + 2)
        return with_columns(whole, {ORIGIN: origin})

    def change(self) -> Change:
        """What to draw."""
        schema, new = self.dataset.schema, self.done.new
        rows = np.vstack([self.X, new.X])
        if [output.name for output in self.features.outputs] == schema.numeric and self.X.shape[1] == len(
            schema.numeric
        ) <= 2:
            points, axes = (
                self.encoder.decode(rows, self.columns[np.zeros(len(rows), int)]).numbers,
                schema.numeric,
            )
        else:
            centre = self.X.mean(axis=0)
            _, lengths, directions = np.linalg.svd(self.X - centre, full_matrices=False)
            points, shares = (rows - centre) @ directions[:2].T, lengths**2 / np.sum(lengths**2)
            axes = [f"principal component {i} ({s:.0%} of variance)" for i, s in enumerate(shares[:2], 1)]
        y, classes = np.r_[self.dataset.y, new.y], self.dataset.labels.texts
        return Change(self.method.name, classes, axes, points, y, self.done.kept, self._boundary())

    def _boundary(self) -> Mask | None:
        if not self.method.boundary:
            return None
        smallest = (self.dataset.y == np.bincount(self.dataset.y).argmin()).astype(int)
        params = values.settle(self.method, self.params, Facts.of(self.X, smallest))
        return np.asarray(self.method.boundary(self.X, smallest, **params), bool)
