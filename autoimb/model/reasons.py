"""For each row, the columns that raised its score most, with their values."""

from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, slices
from autoimb.model.attribution import Attribution
from autoimb.model.cautious import Cautious, answering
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


class _Asked:
    """A part of a model. It asks one fold, and spends what the others would cost on more ordinary values."""

    def __init__(self, schema: Schema, folds: list[list[FoldModel]], decision: Decision) -> None:
        self._members = folds[-1]
        self._draws = min(len(folds), _MOST_DRAWS)
        self._attributions = [Attribution(member, schema.blank(1)) for member in self._members]
        self._scales = decision.weights[:, None] * decision.calibration[..., 0]

    def parts(self, rows: Rows, score: int) -> Floats:
        columns = {features: features.transform(rows) for features in {m.features for m in self._members}}
        each = zip(self._members, self._attributions, self._scales[:, score], strict=True)
        found = [scale * own.of(columns[member.features], score, self._draws) for member, own, scale in each]
        return np.asarray(np.sum(found, axis=0))


class Reasons:
    """A row's reasons come from the part of the model that answered for it."""

    def __init__(
        self, schema: Schema, folds: list[list[FoldModel]], decision: Decision, cautious: list[Cautious]
    ) -> None:
        self._schema = schema
        self._cautious = cautious
        self._parts = [*((part.folds, part.decision) for part in cautious), (folds, decision)]
        self._asked: dict[int, _Asked] = {}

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
        answers = answering(self._cautious, rows)
        for number, c in product(np.unique(answers), np.unique(score)):
            if (own := (answers == number) & (score == c)).any():
                if number not in self._asked:
                    self._asked[number] = _Asked(self._schema, *self._parts[number])
                found[own] = self._asked[number].parts(rows[own], c)
        return found

    def _leading(self, rows: Rows, score: Ints, count: int) -> Ints:
        """Rows by ranks: a column, or -1."""
        parts = np.pad(self.parts(rows, score), ((0, 0), (0, count)))
        order = np.argsort(-parts, axis=1, kind="stable")[:, :count]
        return np.where(np.take_along_axis(parts, order, axis=1) > _LEAST, order, -1)
