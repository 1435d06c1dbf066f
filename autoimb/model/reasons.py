"""For each row, the columns that raised its score most, with their values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, slices
from autoimb.model.attribution import Attribution
from autoimb.read.table import Table, end_to_end
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema
from autoimb.scoring.decision import Decision
from autoimb.search.fitting import FoldModel
from autoimb.threads import mapped

_BLOCK, _BLOCK_CELLS = 8000, 2_000_000
_MOST_DRAWS = 3
_LEAST = 0.02
"""In log-odds. A column that adds less is no reason."""
_LETTERS = 80


class Reasons:
    """It asks one of the model's folds, and spends what the others would cost on more ordinary values."""

    def __init__(self, schema: Schema, folds: list[list[FoldModel]], decision: Decision) -> None:
        self._schema, self._members, self._draws = schema, folds[-1], min(len(folds), _MOST_DRAWS)
        self._attributions = [Attribution(member, schema.blank(1)) for member in self._members]
        self._scales = decision.weights[:, None] * decision.calibration[..., 0]

    def named(self, table: Table, rows: Rows, score: Ints, count: int) -> dict[str, pa.Array]:
        """`reason_1` and on, as `column=value` or empty. `score` is each row's score column."""
        names, cells = self._schema.described + self._schema.texts, self._schema.cells(table)
        step = int(np.clip(_BLOCK_CELLS / len(names), 100, _BLOCK))
        blocks = slices(len(rows), step)
        found = mapped(lambda block: self._leading(rows[block], score[block], count), blocks)
        leading = np.vstack([np.empty((0, count), int), *found])
        used = np.unique(leading[leading >= 0])
        every = end_to_end(cells[names[i]].text(0) for i in used)
        titles, columns = pa.array([cells[name].names[0] if table.named else name for name in names]), {}
        for number, column in enumerate(leading.T, 1):
            places = pa.array(used.searchsorted(column) * len(rows) + np.arange(len(rows)), mask=column < 0)
            values = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(every.take(places)), 0, _LETTERS)
            values = pc.if_else(pc.equal(values, ""), "(empty)", values)
            joined = pc.binary_join_element_wise(titles.take(np.maximum(column, 0)), values, "=")
            columns[f"reason_{number}"] = joined.fill_null("")
        return columns

    def parts(self, rows: Rows, score: Ints) -> Floats:
        """Rows by columns, in log-odds."""
        found = np.zeros((len(rows), len(rows.columns) + rows.texts.shape[1]))
        for c in np.unique(score):
            own = rows[score == c]
            columns = {features: features.transform(own) for features in {m.features for m in self._members}}
            for member, attribution, scale in zip(
                self._members, self._attributions, self._scales, strict=True
            ):
                found[score == c] += scale[c] * attribution.of(columns[member.features], c, self._draws)
        return found

    def _leading(self, rows: Rows, score: Ints, count: int) -> Ints:
        """Rows by ranks: a column, or -1."""
        parts = np.pad(self.parts(rows, score), ((0, 0), (0, count)))
        order = np.argsort(-parts, axis=1, kind="stable")[:, :count]
        return np.where(np.take_along_axis(parts, order, axis=1) > _LEAST, order, -1)
