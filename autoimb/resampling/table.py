"""Resampling a table as the user holds it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from autoimb.arrays import Floats, Ints, Mask
from autoimb.data.dataset import ORIGIN, Dataset
from autoimb.data.encode import Encoder
from autoimb.data.spelling import folded
from autoimb.data.table import Table
from autoimb.data.write import with_columns
from autoimb.methods import bmrm
from autoimb.methods.boundary import boundary
from autoimb.output.pictures import Change
from autoimb.plugin import calls, values
from autoimb.plugin.kinds import Sampler
from autoimb.plugin.space import Facts
from autoimb.resampling.decode import as_cells, decode, unscaled
from autoimb.resampling.rows import Outcome, resample_rows


@dataclass(frozen=True)
class Resampling:
    """A sampler's work on a dataset, in the encoded columns."""

    dataset: Dataset
    method: Sampler
    params: calls.Params
    seed: int
    encoder: Encoder
    X: Floats
    outcome: Outcome

    def counts(self) -> tuple[Ints, Ints, Ints]:
        """Per class: the rows before, those removed and those added."""
        y, size = self.dataset.y, len(self.dataset.classes)
        removed, added = y[~self.outcome.kept], self.outcome.new.y
        return np.bincount(y), np.bincount(removed, minlength=size), np.bincount(added, minlength=size)

    def applied_to(self, table: Table) -> Table:
        """The table less the removed rows, then the new rows, with a column that tells them apart."""
        new, stays = self.outcome.new, _is_real(table)
        stays[self.dataset.rows[~self.outcome.kept]] = False
        rng = np.random.default_rng([self.seed, 1])
        made = decode(table.take(self.dataset.rows), self.dataset, self.encoder, self.X, new, rng)
        names = tuple(name for name in table.names if name != ORIGIN)
        columns = tuple(
            pa.chunked_array([*as_cells(table, name).filter(stays).chunks, *made[name].chunks], pa.string())
            for name in names
        )
        origin = ["original"] * int(stays.sum()) + ["synthetic"] * len(new)
        whole = replace(table, names=names, columns=columns, lines=np.arange(len(origin)) + 2)
        return with_columns(whole, {ORIGIN: origin})

    def change(self) -> Change:
        """What to draw."""
        schema, new = self.dataset.schema, self.outcome.new
        rows = np.vstack([self.X, new.X])
        if self.X.shape[1] == len(schema.numeric) <= 2:
            points, axes = unscaled(self.encoder, rows), schema.numeric
        else:
            centre = self.X.mean(axis=0)
            _, lengths, directions = np.linalg.svd(self.X - centre, full_matrices=False)
            points, shares = (rows - centre) @ directions[:2].T, lengths**2 / np.sum(lengths**2)
            axes = [f"principal component {i} ({s:.0%} of variance)" for i, s in enumerate(shares[:2], 1)]
        return Change(
            method=self.method.name,
            classes=[str(label) for label in self.dataset.classes],
            axes=axes,
            points=points,
            y=np.r_[self.dataset.y, new.y],
            kept=self.outcome.kept,
            boundary=self._boundary(),
        )

    def _boundary(self) -> Mask | None:
        if self.method.function not in (bmrm.bmrm, bmrm.ru_smote):
            return None
        smallest = (self.dataset.y == len(self.dataset.classes) - 1).astype(int)
        params = values.settle(self.method, self.params, Facts.of(self.X, smallest))
        return boundary(self.X, params["k"], params["sigma"])


def resample_dataset(dataset: Dataset, method: Sampler, params: calls.Params, seed: int = 0) -> Resampling:
    encoder = Encoder.fit(dataset.features)
    X = encoder.transform(dataset.features)
    outcome = resample_rows(method, X, dataset.y, np.random.default_rng(seed), params)
    return Resampling(dataset, method, params, seed, encoder, X, outcome)


def _is_real(table: Table) -> Mask:
    """False for the rows that an earlier resampling made."""
    if ORIGIN not in table.names:
        return np.ones(len(table), dtype=bool)
    return np.array([folded(text) != "synthetic" for text in as_cells(table, ORIGIN).to_pylist()])
