"""Resampling a table as the user holds it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, Mask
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
from autoimb.read.inferring import without_empty
from autoimb.read.table import Cells, Table
from autoimb.resampling.decode import as_cells, decode
from autoimb.resampling.rows import resample_rows
from autoimb.schema.dataset import Dataset
from autoimb.schema.roles import KEPT, ORIGIN, Roles, is_thinned, real_rows


class Resampling:
    """A sampler's work on a dataset, in the encoded columns."""

    def __init__(self, dataset: Dataset, method: Sampler, params: calls.Params, seed: int = 0) -> None:
        self.dataset = dataset
        self.method = method
        self.params = params
        relation = Relation(originals(dataset.rows, dataset.y))
        self.features, self.columns = Featurizer(without_ratios()).fit(
            dataset.rows, dataset.y, relation, seed, measures=dataset.measures
        )
        self.encoder = Encoder.fit(self.columns)
        self.X = self.encoder.transform(self.columns)
        self.resampled = resample_rows(method, self.X, dataset.y, np.random.default_rng(seed), params)

    def counts(self) -> tuple[Ints, Ints, Ints]:
        """Per class: the rows before, those removed and those added."""
        before = np.bincount(self.dataset.y)
        removed = np.bincount(self.dataset.y[~self.resampled.kept], minlength=len(before))
        added = np.bincount(self.resampled.new.y, minlength=len(before))
        return before, removed, added

    def new_cells(self, table: Table) -> dict[str, Cells]:
        """The new rows' cells, as text."""
        new = self.resampled.new
        donor_rows = donors(self.X, self.dataset.y, new.X, new.y, new.copied)
        columns = self.encoder.decode(new.X, self.columns[donor_rows])
        return decode(table.take(self.dataset.places), self.dataset, self.features, columns, new, donor_rows)

    def applied_to(self, table: Table) -> Table:
        """The table less the removed rows, then the new rows, with a column that tells them apart."""
        stays = np.isin(np.arange(len(table)), real_rows(table, Roles(scored=False)))
        stays[self.dataset.places[~self.resampled.kept]] = False
        new_cells = self.new_cells(table)
        names = tuple(name for name in table.names if name != ORIGIN)
        columns = []
        for name in names:
            old_cells = as_cells(table, name).filter(stays)
            columns.append(pa.chunked_array([*old_cells.chunks, *new_cells[name].chunks], pa.string()))

        n_new = len(self.resampled.new)
        thinned = is_thinned(table) or not self.resampled.kept.all()
        real_origin = KEPT if thinned and n_new else "original"
        origins = [real_origin] * int(stays.sum()) + ["synthetic"] * n_new
        # Line 1 is the header.
        lines = np.arange(len(origins)) + 2
        whole = replace(table, names=names, columns=tuple(columns), lines=lines, stretches=())
        return with_columns(whole, {ORIGIN: np.array(origins, object)})

    def change(self) -> Change:
        """What to draw."""
        new = self.resampled.new
        points, axes = self._projected(np.vstack([self.X, new.X]))
        return Change(
            method=self.method.name,
            classes=self.dataset.labels.texts,
            axes=axes,
            points=points,
            y=np.concatenate([self.dataset.y, new.y]),
            kept=self.resampled.kept,
            boundary=self._boundary(),
        )

    def _projected(self, rows: Floats) -> tuple[Floats, list[str]]:
        """Encoded rows as points in at most two dimensions, and the names of the axes."""
        names = [output.name for output in self.features.outputs]
        only_numbers = names == self.dataset.schema.numeric and len(names) == self.X.shape[1]
        if only_numbers and len(names) <= 2:
            # Numbers take nothing from a donor, so any row will do for one.
            any_donors = self.columns[np.zeros(len(rows), int)]
            return self.encoder.decode(rows, any_donors).flat(), names

        centre = self.X.mean(axis=0)
        _, singular_values, components = np.linalg.svd(self.X - centre, full_matrices=False)
        shares = singular_values**2 / np.sum(singular_values**2)
        axes = [f"principal component {i} ({share:.0%} of variance)" for i, share in enumerate(shares[:2], 1)]
        return (rows - centre) @ components[:2].T, axes

    def _boundary(self) -> Mask | None:
        if not self.method.boundary:
            return None
        smallest = (self.dataset.y == np.bincount(self.dataset.y).argmin()).astype(int)
        params = values.settle(self.method, self.params, Facts.of(self.X, smallest))
        return np.asarray(self.method.boundary(self.X, smallest, **params), bool)


def typed_like(resampled: Table, table: Table) -> Table:
    """The text of `applied_to`, back in the types that the table's own columns have."""
    types = {name: cells.type for name, cells in zip(table.names, table.columns, strict=True)}
    columns = []
    for name, cells in zip(resampled.names, resampled.columns, strict=True):
        if types.get(name, pa.string()) != pa.string():
            text = pc.replace_substring(without_empty(cells), ",", ".")
            # If a new value does not fit, the column is better left as text than rounded.
            with suppress(pa.ArrowInvalid):
                cells = text.cast(types[name])
        columns.append(cells)
    return replace(resampled, columns=tuple(columns))
