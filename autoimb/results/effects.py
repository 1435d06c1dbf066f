"""How the risk moves with a column: the mean probability and the true share, over its ranges or values."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autoimb.arrays import Floats, Ints, stratified_subsample
from autoimb.concluding.conclusion import Conclusion
from autoimb.features.entities import id_columns
from autoimb.features.features import Features
from autoimb.plugin.blocks import Output
from autoimb.read.table import FEW
from autoimb.runs.diagnostics import Effect, Step
from autoimb.schema.dataset import Dataset
from autoimb.schema.identifiers import holds_long_number, is_named_as_identifier
from autoimb.schema.naming import name_words, names_an_entity
from autoimb.schema.ranges import EMPTY, day, number, ranges
from autoimb.schema.rows import Rows
from autoimb.search.plan import Plan

_ROWS_PER_CLASS = 3000
_STEPS = 7
_NAMED_ROWS = 20
"""The rows that a category needs to be shown by name. A rare one could name a person."""
_PLAIN_NUMBER = re.compile(r"-?[\d,.]+(e[-+]\d+)?")
_FEWEST_ON_AXIS = 3
"""Fewer different numbers read better as bars."""
_CODE_GAIN = 2.0
"""A number is shown as a code only if its values' past risks tell so many times as much as its size."""
_RISKS = {
    2: ["safest", "riskiest"],
    3: ["safest", "middling", "riskiest"],
    4: ["safest", "safer", "riskier", "riskiest"],
    5: ["safest", "safer", "middling", "riskier", "riskiest"],
}


@dataclass(frozen=True)
class _View:
    """One way of sorting the rows into steps."""

    by: str
    step: Ints
    names: list[str]
    values: Floats | None = None
    """Each row's, if they are counts or amounts."""


@dataclass(frozen=True, kw_only=True)
class _Validated:
    """Of the validation rows."""

    rows: Rows
    weight: Floats
    rare: Ints
    risk: Floats
    """Out of fold: the probability of not being the first class."""
    outputs: list[tuple[Output, Floats]]
    """Those that could be shown, with the value that each row's own fold gives it."""

    @property
    def balanced(self) -> Floats:
        """Ranges follow both classes alike, so that a thin tail full of the rare one gets a step."""
        return np.asarray(self.weight / np.bincount(self.rare, self.weight)[self.rare])


def effects(columns: Sequence[str], found: Conclusion, plan: Plan) -> list[Effect]:
    """For each column that can be shown, the view in which the risk moves most."""
    sample = _sample(found, plan)
    topics = {output.name: output.topic for output, _ in sample.outputs if output.topic}
    shown: list[Effect] = []
    for column in columns:
        # An output may be made from several of the columns, and one chart of its topic is enough.
        drawn = {topics[effect.by] for effect in shown if effect.by in topics}
        views = [view for view in _views(column, sample, plan.dataset) if topics.get(view.by) not in drawn]
        if own := [_effect(column, view, sample) for view in views]:
            shown.append(_clearest(own))
    return shown


def _sample(found: Conclusion, plan: Plan) -> _Validated:
    validation = plan.folds.validation
    rare = np.minimum(validation.y, 1)
    picked, weight = stratified_subsample(rare, validation.weight, _ROWS_PER_CLASS)
    rows = plan.folds.rows[validation.rows[picked]]
    p = found.recipe.probabilities[picked]
    outputs = _out_of_fold([model.features for model in found.validated], rows, validation.fold[picked])
    if p.shape[1] == 1:
        risk = p[:, 0]
    else:
        risk = 1 - p[:, 0] / p.sum(axis=1)
        # A column's first encoding then leans to the first class, which is the safe one.
        outputs = [(output, -values if output.kind == "encoding" else values) for output, values in outputs]
    return _Validated(rows=rows, weight=weight, rare=rare[picked], risk=risk, outputs=outputs)


def _out_of_fold(folds: Sequence[Features], rows: Rows, fold: Ints) -> list[tuple[Output, Floats]]:
    """The encodings, which are 0 in a fold that lacks them, and the readable outputs that all folds have."""
    found: dict[str, tuple[Output, Floats]] = {}
    filled: dict[str, int] = {}
    for each in np.unique(fold):
        own = fold == each
        flat = folds[each].transform(rows[own]).flat()
        for output, values in zip(folds[each].outputs, flat.T, strict=True):
            if output.kind == "encoding" or output.is_readable:
                found.setdefault(output.name, (output, np.zeros(len(rows))))[1][own] = values
                filled[output.name] = filled.get(output.name, 0) + len(values)
    return [pair for name, pair in found.items() if pair[0].kind == "encoding" or filled[name] == len(rows)]


def _views(column: str, sample: _Validated, dataset: Dataset) -> Iterator[_View]:
    rows = sample.rows
    is_id = rows.past is not None and column in id_columns(dataset.schema, rows.past.signals)
    kind, place = (None, 0) if is_id else rows.names.places.get(column, (None, 0))
    named = _by_name(dataset, place, rows.column(column)) if kind == "categories" else None
    if named:
        yield named
    elif kind == "numbers":
        yield _by_size("value", rows.column(column), sample, number)
    elif kind == "dates":
        yield _View("date", *ranges(rows.column(column), sample.balanced, _STEPS, day))

    own = [(output, values) for output, values in sample.outputs if column in output.sources]
    for output, values in own:
        if output.is_readable and output.spelling:
            yield _by_size(output.name, values, sample, output.spelling)

    # The encoding of a pair of columns would not be this column's effect, but all texts share their score.
    encodings = [
        values
        for output, values in own
        if output.kind == "encoding" and (len(output.sources) == 1 or kind == "texts")
    ]
    if encodings and not named and kind != "dates":
        step, names = ranges(encodings[0], sample.balanced, max(_RISKS))
        what = "wording" if kind == "texts" else "values"
        if len(names) in _RISKS:
            yield _View("past risk", step, [f"{risk} {what}" for risk in _RISKS[len(names)]])


def _by_size(by: str, values: Floats, sample: _Validated, spelling: Callable[[float], str]) -> _View:
    step, names = ranges(values, sample.balanced, _STEPS, spelling)
    filled = ~np.isnan(values)
    has_steps = len(np.unique(step[filled])) >= _FEWEST_ON_AXIS
    # A weekday, a span or a percentage would lose its meaning on an axis of plain numbers.
    is_on_axis = has_steps and _PLAIN_NUMBER.fullmatch(spelling(values[filled].max()))
    return _View(by, step, names, values if is_on_axis else None)


def _by_name(dataset: Dataset, column: int, codes: Ints) -> _View | None:
    """A categorical column's commonest values. None for an identifier, or where those cover too little."""
    texts = dataset.categories[column]
    counts = np.bincount(dataset.rows.categories[:, column])
    common = [code for code in np.argsort(-counts, kind="stable")[: FEW // 2] if counts[code] >= _NAMED_ROWS]
    name = dataset.schema.categorical[column]
    is_identifier = names_an_entity(name) or is_named_as_identifier(name_words(name))
    if len(texts) > FEW / 2 and (is_identifier or counts[common].sum() < counts.sum() / 2):
        return None
    # However few they are, and however often they occur, card and phone numbers are not shown.
    if any(holds_long_number(texts[code]) for code in common):
        return None
    step = np.full(len(texts), len(common))
    step[common] = np.arange(len(common))
    names = [texts[code].strip() or EMPTY for code in common]
    return _View("value", step[codes], [*names, "other values"])


def _effect(column: str, view: _View, sample: _Validated) -> Effect:
    steps = []
    for place, name in enumerate(view.names):
        own = view.step == place
        weight = sample.weight[own]
        if weight.any():
            step = Step(
                values=name,
                share=float(weight.sum() / sample.weight.sum()),
                predicted=float(np.average(sample.risk[own], weights=weight)),
                observed=float(np.average(sample.rare[own], weights=weight)),
                median=None if view.values is None else _median(view.values[own], weight),
            )
            steps.append(step)
    return Effect(column, view.by, steps)


def _median(values: Floats, weight: Floats) -> float | None:
    if np.isnan(values).any():
        return None
    return float(np.quantile(values, 0.5, weights=weight, method="inverted_cdf"))


def _clearest(effects: list[Effect]) -> Effect:
    """A count or an amount may be encoded too, and sorted by risk its values always spread a bit more."""
    by_view = {effect.by: effect for effect in effects}
    by_value = by_view.get("value")
    by_risk = by_view.get("past risk")
    if by_value and by_risk and _variance(by_risk) < _CODE_GAIN * _variance(by_value):
        del by_view["past risk"]
    return max(by_view.values(), key=_spread)


def _variance(effect: Effect) -> float:
    mean = sum(step.share * step.predicted for step in effect.steps)
    return sum(step.share * (step.predicted - mean) ** 2 for step in effect.steps)


def _spread(effect: Effect) -> float:
    """A view with more steps needs a little more."""
    return sum(step.share * step.predicted**2 for step in effect.steps) * (1 - 0.002 * len(effect.steps))
