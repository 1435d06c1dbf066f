"""How the risk moves with a column: the mean probability and the true share, over its ranges or values."""

import calendar
from collections.abc import Iterator, Sequence

import numpy as np

from autoimb.arrays import Floats, Ints, thinned
from autoimb.features.dates import PARTS, date_parts
from autoimb.features.features import Features
from autoimb.model.conclusion import Conclusion
from autoimb.read.table import FEW
from autoimb.runs.records import Effect, Step
from autoimb.schema.columns import name_words, names_an_entity
from autoimb.schema.dataset import Dataset
from autoimb.schema.identifiers import holds_long_number, is_named_as_identifier
from autoimb.schema.ranges import EMPTY, day, number, ranges
from autoimb.schema.rows import Rows
from autoimb.search.plan import Plan

_ROWS, _STEPS = 3000, 7
_NAMED = 20
"""The rows that a category needs to be shown by name. A rare one could name a person."""
_PART_NAMES = (
    lambda month: calendar.month_abbr[int(month)],
    number,
    lambda weekday: calendar.day_abbr[int(weekday)],
    lambda hours: f"{int(hours):02}:{int(hours % 1 * 60):02}",
)

View = tuple[str, Ints, list[str]]
"""What the rows are sorted by, each row's step, and the steps' names."""


def effects(columns: Sequence[str], found: Conclusion, plan: Plan) -> list[Effect]:
    """The risk is that of not being the first class. Probabilities and rates are out of fold."""
    valid, schema = plan.folds.validation, plan.dataset.schema
    picked, weight = thinned(np.minimum(valid.y, 1), valid.weight, _ROWS)
    rows, rare, p = (
        plan.folds.rows[valid.rows[picked]],
        valid.y[picked] > 0,
        found.recipe.probabilities[picked],
    )
    risk = p[:, 0] if p.shape[1] == 1 else 1 - p[:, 0] / p.sum(axis=1)
    # Ranges follow both classes alike, so that a thin tail full of the rare one gets a step.
    even = weight / np.bincount(rare, weight)[rare * 1]
    leans = _leans([model.features for model in found.validated], rows, valid.fold[picked])
    leans = {i: values if p.shape[1] == 1 else -values for i, values in leans.items()}

    def effect(name: str, by: str, place: Ints, names: list[str]) -> Effect:
        sums = zip(names, *(np.bincount(place, weight * v, len(names)) for v in (1, risk, rare)), strict=True)
        return Effect(
            name, by, [Step(text, n / weight.sum(), said / n, seen / n) for text, n, said, seen in sums if n]
        )

    def spread(effect: Effect) -> float:
        """A view with more steps needs a little more."""
        return sum(step.share * step.predicted**2 for step in effect.steps) * (1 - 0.002 * len(effect.steps))

    places = {name: i for i, name in enumerate(schema.described + schema.texts)}
    views = ((name, _views(plan.dataset, rows, places[name], leans, even)) for name in columns)
    each = ([effect(name, *view) for view in own] for name, own in views)
    return [max(own, key=spread) for own in each if own]


def _views(dataset: Dataset, rows: Rows, i: int, leans: dict[int, Floats], weight: Floats) -> Iterator[View]:
    numbers, quantities = rows.numbers.shape[1], rows.quantities.shape[1]
    if i < numbers:
        yield "value", *ranges(rows.numbers[:, i], weight, _STEPS)
    elif i < quantities:
        yield "date", *ranges(rows.columns[i], weight, _STEPS, day)
        for part, values, spelt in zip(
            PARTS, date_parts(rows.columns[i][:, None]).T, _PART_NAMES, strict=True
        ):
            yield part, *ranges(values, weight, _STEPS, spelt)
        return
    elif i < len(rows.columns) and (named := _named(dataset, rows, i - quantities)):
        yield named
        return
    if i in leans:
        place, names = ranges(leans[i], weight, 5)
        between = {2: [], 3: ["middling"], 4: ["safer", "riskier"], 5: ["safer", "middling", "riskier"]}
        if len(names) in between:
            what = "wording" if i >= len(rows.columns) else "values"
            yield (
                "past risk",
                place,
                [f"{name} {what}" for name in ("safest", *between[len(names)], "riskiest")],
            )


def _named(dataset: Dataset, rows: Rows, column: int) -> View | None:
    """None for an identifier, or where the commonest values cover too little."""
    texts, counts = dataset.categories[column], np.bincount(dataset.rows.categories[:, column])
    common = [code for code in np.argsort(-counts, kind="stable")[: FEW // 2] if counts[code] >= _NAMED]
    name = dataset.schema.categorical[column]
    identifier = names_an_entity(name) or is_named_as_identifier(name_words(name))
    if len(texts) > FEW / 2 and (identifier or counts[common].sum() < counts.sum() / 2):
        return None
    # However few they are, and however often they occur, card and phone numbers are not shown.
    if any(holds_long_number(texts[code]) for code in common):
        return None
    place = np.full(len(texts), len(common))
    place[common] = np.arange(len(common))
    return (
        "value",
        place[rows.categories[:, column]],
        [*(texts[c].strip() or EMPTY for c in common), "other values"],
    )


def _leans(folds: Sequence[Features], rows: Rows, fold: Ints) -> dict[int, Floats]:
    """By column, what each row's fold learnt of its value or its words, for the first score column."""
    found: dict[int, Floats] = {}
    for f in np.unique(fold):
        columns, origins = folds[f].transform(rows[fold == f]), folds[f].origins(rows)
        own = list(zip(columns.learnt.T, origins[columns.numbers.shape[1] :], strict=False))
        for values, origin in reversed(own):
            for i in origin if len(origin) == 1 or origin[0] >= len(rows.columns) else ():
                found.setdefault(i, np.zeros(len(rows)))[fold == f] = values
    return found
