"""For each row, what raised its score most, with the values."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, slices
from autoimb.fitting.fold_model import FoldModel
from autoimb.model.attribution import Attribution
from autoimb.model.cautious import Cautious, answering
from autoimb.plugin.blocks import Output
from autoimb.read.table import Table, end_to_end
from autoimb.schema.ranges import EMPTY
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema
from autoimb.scoring.decision import Decision
from autoimb.threads import mapped

_FEWEST_AT_ONCE = 100
_MOST_AT_ONCE = 8000
_CELLS_AT_ONCE = 2_000_000
_MOST_DRAWS = 3
_LEAST_PART = 0.02
"""In log-odds. What adds less is no reason."""
_MOST_LETTERS = 80


@dataclass(frozen=True)
class _Explained:
    parts: Floats
    """Rows by reasons, in log-odds."""
    values: Floats
    """Rows by the reasons that are outputs, and no columns of the table."""


class _Explainer:
    """For a part of a model. It asks one fold, and spends what others would cost on more ordinary values."""

    def __init__(self, schema: Schema, folds: list[list[FoldModel]], decision: Decision, names: list[str]):
        self._members = folds[-1]
        self._draws = min(len(folds), _MOST_DRAWS)
        self._attributions = [Attribution(member, schema.blank(1), names) for member in self._members]
        self._scales = decision.weights[:, None] * decision.calibration[..., 0]
        self._output_names = names[len(schema.names.all) :]

    def explained(self, rows: Rows, score: int) -> _Explained:
        columns = {features: features.transform(rows) for features in {m.features for m in self._members}}
        each = zip(self._members, self._attributions, self._scales[:, score], strict=True)
        parts = [scale * own.of(columns[member.features], score, self._draws) for member, own, scale in each]
        values = np.full((len(rows), len(self._output_names)), np.nan)
        for features, own in columns.items():
            places = [place for place, output in enumerate(features.outputs) if output.is_own_reason]
            if places:
                named = [self._output_names.index(features.outputs[place].name) for place in places]
                values[:, named] = own.flat()[:, places]
        return _Explained(np.sum(parts, axis=0), values)


class Reasons:
    """A row's reasons come from the part of the model that answered for it."""

    def __init__(
        self, schema: Schema, folds: list[list[FoldModel]], decision: Decision, cautious: list[Cautious]
    ) -> None:
        self._schema = schema
        self._cautious = cautious
        # In the numbering of `answering`, where the main part is -1.
        self._parts = [*((part.folds, part.decision) for part in cautious), (folds, decision)]
        self._explainers: dict[int, _Explainer] = {}
        asked = [member for own_folds, _ in self._parts for member in own_folds[-1]]
        self._outputs = {
            output.name: output
            for member in asked
            for output in member.features.outputs
            if output.is_own_reason
        }
        self.names = [*schema.names.all, *self._outputs]
        """What can be a reason: the table's columns, and then outputs."""

    def named(self, table: Table, rows: Rows, score: Ints, count: int) -> dict[str, pa.Array]:
        """`reason_1` and on, as `name=value` or empty. `score` is each row's score column."""
        leading, values = self._leading(rows, score, count)
        cells = self._schema.cells(table)
        n_columns = len(self._schema.names.all)
        titles = [cells[name].names[0] if table.named else name for name in self._schema.names.all]
        outputs = list(self._outputs.values())

        def texts_of(reason: int) -> pa.ChunkedArray:
            if reason < n_columns:
                return pc.utf8_slice_codeunits(
                    pc.utf8_trim_whitespace(cells[self.names[reason]].text(0)), 0, _MOST_LETTERS
                )
            is_named = (leading == reason).any(axis=1)
            return _spelt(
                outputs[reason - n_columns], np.where(is_named, values[:, reason - n_columns], np.nan)
            )

        used = np.unique(leading[leading >= 0])
        texts = end_to_end(map(texts_of, used))
        prefixes = [f"{title}=" for title in titles]
        prefixes += ["" if output.sentence else f"{output.name}=" for output in outputs]
        found = {}
        for rank, reasons in enumerate(leading.T, 1):
            places = used.searchsorted(reasons) * len(rows) + np.arange(len(rows))
            own = pc.utf8_trim_whitespace(texts.take(pa.array(places, mask=reasons < 0)))
            own = pc.if_else(pc.equal(own, ""), EMPTY, own)
            joined = pc.binary_join_element_wise(pa.array(prefixes).take(np.maximum(reasons, 0)), own, "")
            found[f"reason_{rank}"] = joined.fill_null("")
        return found

    def parts(self, rows: Rows, score: Ints) -> Floats:
        """Rows by `names`, in log-odds."""
        return self._explained(rows, score).parts

    def _explained(self, rows: Rows, score: Ints) -> _Explained:
        parts = np.zeros((len(rows), len(self.names)))
        values = np.zeros((len(rows), len(self._outputs)))
        answers = answering(self._cautious, rows)
        for part, column in product(np.unique(answers), np.unique(score)):
            own = (answers == part) & (score == column)
            if not own.any():
                continue
            if part not in self._explainers:
                folds, decision = self._parts[part]
                self._explainers[part] = _Explainer(self._schema, folds, decision, self.names)
            found = self._explainers[part].explained(rows[own], column)
            parts[own] = found.parts
            values[own] = found.values
        return _Explained(parts, values)

    def _leading(self, rows: Rows, score: Ints, count: int) -> tuple[Ints, Floats]:
        """Rows by ranks, with a place in `names` or -1; and the values of the outputs among the `names`."""
        leading = np.full((len(rows), count), -1)
        values = np.zeros((len(rows), len(self._outputs)))

        def fill(some: slice) -> None:
            found = self._explained(rows[some], score[some])
            order = np.argsort(-found.parts, axis=1, kind="stable")[:, :count]
            is_reason = np.take_along_axis(found.parts, order, axis=1) > _LEAST_PART
            leading[some, : order.shape[1]] = np.where(is_reason, order, -1)
            values[some] = found.values

        at_once = int(np.clip(_CELLS_AT_ONCE / len(self.names), _FEWEST_AT_ONCE, _MOST_AT_ONCE))
        list(mapped(fill, slices(len(rows), at_once)))
        return leading, values


def _spelt(output: Output, values: Floats) -> pa.ChunkedArray:
    assert output.spelling
    different, places = np.unique(values, return_inverse=True)
    if output.sentence:
        texts = list(map(output.sentence, different.tolist()))
    else:
        texts = ["" if np.isnan(value) else output.spelling(value) for value in different.tolist()]
    return pa.chunked_array([pa.array(texts, pa.string()).take(places)])
