"""For each row, what raised its score most, with the values and by how much."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats, Ints, slices
from autoimb.blocks.codes import Codes
from autoimb.features.columns import Columns
from autoimb.features.features import Features
from autoimb.fitting.fold_model import FoldModel
from autoimb.model.attribution import Attribution, Effort
from autoimb.model.cautious import Cautious, answering
from autoimb.model.rounding import CODE_DIGITS, DIGITS, odds_factors, rounded_cells
from autoimb.model.sentences import Sentences
from autoimb.model.subjects import Subject, Subjects
from autoimb.plugin.blocks import Output
from autoimb.read.table import Table
from autoimb.schema.ranges import EMPTY
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema
from autoimb.scoring.decision import Decision
from autoimb.threads import mapped

_FEWEST_AT_ONCE = 100
_MOST_AT_ONCE = 8000
_CELLS_AT_ONCE = 2_000_000
_FOR_FEW_FOLDS = Effort(groups=3, draws=2)
_FOR_MANY_FOLDS = Effort(groups=4, draws=4)
_LEAST_PART = np.log(1.1)
"""In log-odds. What adds less is no reason."""
_LEAST_SHARE = 0.05
"""Nor is what adds less than this share of the row's leading reason."""
_MOST_LETTERS = 80


@dataclass(frozen=True)
class _Explained:
    parts: Floats
    """Rows by subjects, in log-odds."""
    values: Floats
    """Likewise, the values of the subjects that are outputs."""


@dataclass(frozen=True, kw_only=True)
class _Leading:
    """Each is rows by ranks."""

    places: Ints
    """Of the subjects, or -1 where there is no reason."""
    parts: Floats
    values: Floats


class _Explainer:
    """For a part of a model. It asks one fold, and spends what others would cost on more ordinary values."""

    def __init__(
        self, schema: Schema, folds: list[list[FoldModel]], decision: Decision, subjects: Subjects
    ) -> None:
        self._members = folds[-1]
        self._effort = _FOR_MANY_FOLDS if len(folds) > 2 else _FOR_FEW_FOLDS
        self._subjects = subjects
        self._attributions = [Attribution(member, schema.blank(1), subjects) for member in self._members]
        self._scales = decision.weights[:, None] * decision.calibration[..., 0]
        self._unlimited = {each.features: replace(each.features, limits=None) for each in self._members}
        self._named = {features: self._named_outputs(features) for features in self._unlimited}
        at_hand = {place for _, places in self._named.values() for place in places}
        topics = ([subjects.places[subject] for subject in group] for group in subjects.topics.values())
        self._topics = [(own, np.array(speakers)) for own in topics if (speakers := sorted(at_hand & {*own}))]
        """The places of each topic's subjects, and of those among them that this part has."""

    def explained(self, rows: Rows, score: int) -> _Explained:
        shape = (len(rows), len(self._subjects.all))
        values = np.full(shape, np.nan)
        columns = {features: self._columns(features, rows, values) for features in self._unlimited}
        parts = np.zeros(shape)
        alone = np.zeros(shape)
        each = zip(self._members, self._attributions, self._scales[:, score], strict=True)
        for member, attribution, scale in each:
            by_subject, by_output = attribution.of(columns[member.features], score, self._effort)
            outputs, places = self._named[member.features]
            parts += scale * by_subject
            alone[:, places] += scale * by_output[:, outputs]

        for places, speakers in self._topics:
            together = parts[:, places].sum(axis=1)
            parts[:, places] = 0
            parts[np.arange(len(rows)), speakers[alone[:, speakers].argmax(axis=1)]] = together
        return _Explained(parts, values)

    def _named_outputs(self, features: Features) -> tuple[list[int], list[int]]:
        """Of the outputs that are subjects: their places among the outputs, and among the subjects."""
        outputs = [
            place
            for place, output in enumerate(features.outputs)
            if output.is_own_reason and output.name in self._subjects.outputs
        ]
        subjects = [Subject("output", features.outputs[place].name) for place in outputs]
        return outputs, [self._subjects.places[subject] for subject in subjects]

    def _columns(self, features: Features, rows: Rows, values: Floats) -> Columns:
        """What the classifiers get. It also fills in the `values` of these features."""
        true = self._unlimited[features].transform(rows)
        held = true if features.limits is None else replace(true, numbers=true.numbers.clip(*features.limits))
        outputs, places = self._named[features]
        if outputs:
            # A sentence states a fact, which is no less true for being beyond all that training saw.
            is_fact = [features.outputs[place].sentence is not None for place in outputs]
            values[:, places] = np.where(is_fact, true.flat()[:, outputs], held.flat()[:, outputs])
        return held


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
        asked = list(dict.fromkeys(member.features for own, _ in self._parts for member in own[-1]))
        self._sentences = Sentences.of(schema, asked, [part.column for part in cautious if part.column])
        self._subjects = Subjects(schema.names.all, asked, split_dates=self._sentences is not None)
        blocks = [block for features in asked for block in features.blocks if isinstance(block, Codes)]
        self._coded = {column for block in blocks for code in block.codes for column in code.columns}

    def named(self, table: Table, rows: Rows, score: Ints, count: int) -> dict[str, pa.Array]:
        """`reason_1` and on, and then `odds_factor_1` and on. `score` is each row's score column."""
        leading = self._leading(rows, score, count)
        reasons = {f"reason_{rank}": own for rank, own in enumerate(self._texts(leading, table, rows), 1)}
        factors = odds_factors(leading.parts)
        return reasons | {f"odds_factor_{rank}": pa.array(own) for rank, own in enumerate(factors.T, 1)}

    def _texts(self, leading: _Leading, table: Table, rows: Rows) -> list[pa.Array]:
        """For each rank: `name=value`, a sentence, or empty."""
        count = leading.places.shape[1]
        cells = self._schema.cells(table)
        by_subject = np.argsort(leading.places, axis=None, kind="stable")
        used, starts = np.unique(leading.places.ravel()[by_subject], return_index=True)
        pieces = [pa.array([], pa.string())]
        for place, own in zip(used, np.split(by_subject, starts)[1:], strict=True):
            if place < 0:
                pieces.append(pa.repeat("", len(own)))
                continue
            subject = self._subjects.all[place]
            if subject.kind == "column":
                pieces.append(self._of_column(subject.name, cells[subject.name], rows, own // count))
            elif subject.kind == "output":
                say = partial(self._of_output, self._subjects.outputs[subject.name])
                pieces.append(_said(leading.values.ravel()[own], say))
            else:
                assert self._sentences
                pieces.append(_said(*self._sentences.of_dates(subject, rows[own // count])))
        texts = pa.chunked_array(pieces)
        places = by_subject.argsort().reshape(leading.places.shape)
        return [texts.take(own) for own in places.T]

    def _of_column(self, name: str, column: Table, rows: Rows, own: Ints) -> pa.Array:
        title = column.names[0] if column.named else name
        cells = pc.utf8_trim_whitespace(column.text(0).take(own))
        cells = pc.utf8_trim_whitespace(pc.utf8_slice_codeunits(cells, 0, _MOST_LETTERS))
        cells = cells.cast(pa.string()).fill_null("").combine_chunks()
        if name in rows.names.numbers:
            cells = rounded_cells(
                cells, rows.column(name)[own], CODE_DIGITS if name in self._coded else DIGITS
            )
        elif pa.types.is_floating(column.columns[0].type):
            cells = rounded_cells(cells, column.columns[0].take(own).to_numpy(), CODE_DIGITS)
        if self._sentences:
            return pa.array(self._sentences.of_column(name, title, cells.to_pylist(), rows[own]), pa.string())
        shown = pc.if_else(pc.equal(cells, ""), EMPTY, cells)
        return pc.binary_join_element_wise(f"{title}=", shown, "")

    def _of_output(self, output: Output, value: float) -> str:
        assert output.spelling
        if output.sentence:
            return output.sentence(value).strip()
        text = "" if np.isnan(value) else output.spelling(value).strip()
        return f"{output.name} is {text or 'empty'}" if self._sentences else f"{output.name}={text or EMPTY}"

    def _explained(self, rows: Rows, score: Ints) -> _Explained:
        parts = np.zeros((len(rows), len(self._subjects.all)))
        values = np.zeros_like(parts)
        answers = answering(self._cautious, rows)
        for part, column in product(np.unique(answers), np.unique(score)):
            own = (answers == part) & (score == column)
            if not own.any():
                continue
            if part not in self._explainers:
                folds, decision = self._parts[part]
                self._explainers[part] = _Explainer(self._schema, folds, decision, self._subjects)
            found = self._explainers[part].explained(rows[own], column)
            parts[own] = found.parts
            values[own] = found.values
        return _Explained(parts, values)

    def _leading(self, rows: Rows, score: Ints, count: int) -> _Leading:
        shape = (len(rows), count)
        leading = _Leading(places=np.full(shape, -1), parts=np.zeros(shape), values=np.zeros(shape))

        def fill(some: slice) -> None:
            found = self._explained(rows[some], score[some])
            order = np.argsort(-found.parts, axis=1, kind="stable")[:, :count]
            parts = np.take_along_axis(found.parts, order, axis=1)
            is_reason = parts > np.maximum(_LEAST_PART, _LEAST_SHARE * parts[:, :1])
            ranks = slice(order.shape[1])
            leading.places[some, ranks] = np.where(is_reason, order, -1)
            leading.parts[some, ranks] = np.where(is_reason, parts, 0)
            leading.values[some, ranks] = np.take_along_axis(found.values, order, axis=1)

        at_once = int(np.clip(_CELLS_AT_ONCE / len(self._subjects.all), _FEWEST_AT_ONCE, _MOST_AT_ONCE))
        list(mapped(fill, slices(len(rows), at_once)))
        return leading


def _said(values: Floats, say: Callable[[float], str]) -> pa.Array:
    different, places = np.unique(values, return_inverse=True)
    return pa.array(map(say, different.tolist()), pa.string()).take(places)
