"""Reading a model that is one scorecard as its `Card`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.blocks.dates import PARTS
from autoimb.blocks.raw import RawOutput, raw_outputs
from autoimb.model.card import Bin, Card, Characteristic
from autoimb.model.model import Model
from autoimb.plugin.blocks import Output
from autoimb.schema.dataset import Dataset
from autoimb.schema.dates import MICROSECONDS_PER_DAY
from autoimb.schema.ranges import EMPTY
from autoimb.scorers.fitted import Points


@dataclass(frozen=True, kw_only=True)
class _Entry:
    """One column of a `Points`, whose points here rise with the risk of the positive class."""

    raw: RawOutput
    output: Output
    cuts: Floats
    points: Ints
    levels: Ints | None
    """Of a category, the schema's code for each of the points but the last."""

    def listed(self) -> dict[int, int]:
        """By code, the points of the values that a card must name: those that differ from unseen ones."""
        assert self.levels is not None
        is_listed = self.points[:-1] != self.points[-1]
        return dict(zip(self.levels[is_listed].tolist(), self.points[:-1][is_listed].tolist(), strict=True))


def card_of(model: Model) -> Card | None:
    """The card that gives the model's own probabilities and decisions. None unless it is one scorecard."""
    scorer = _scorer(model)
    if scorer is None:
        return None
    characteristics = []
    least_total = 0
    for entry in _entries(model, scorer):
        found = _categories(model, entry) if entry.levels is not None else _quantities(model, entry)
        least = min(each.points for each in found.bins)
        least_total += least
        bins = [replace(each, points=each.points - least) for each in found.bins]
        characteristics.append(replace(found, bins=bins))
    characteristics.sort(key=lambda found: -max(each.points for each in found.bins))

    # The sign, the anchors and the calibration are all straight lines, and so make one.
    member = model.folds[0][0]
    zero, step = (0.0, 1.0) if member.anchors is None else member.anchors[:, 0]
    slope, intercept = model.decision.calibration[0, 0]
    least_score = member.signs[0] * scorer.bias + scorer.step * least_total
    card = Card(
        characteristics=characteristics,
        intercept=float(intercept + slope * (least_score - zero) / step),
        slope=float(slope * scorer.step / step),
    )
    return card.at(None if model.decision.alarm_cost else float(model.decision.thresholds[0]))


def ready_for_card(model: Model, dataset: Dataset) -> Model:
    """A model that is one scorecard, made to say and do exactly what its card will. Another is left as it is.

    It keeps the categories that the card lists, which it would otherwise know only as hashes. And it takes no
    number for a gap but the training table's sentinels, which the card lists too.
    """
    scorer = _scorer(model)
    if scorer is None:
        return model
    spellings = dict(zip(dataset.schema.categorical, dataset.categories, strict=True))
    values = [
        (entry.raw.column, code, spellings[entry.raw.column][code])
        for entry in _entries(model, scorer)
        if entry.levels is not None
        for code in entry.listed()
    ]
    return replace(model, card_values=values, schema=replace(model.schema, gap_limits=None))


def _scorer(model: Model) -> Points | None:
    scorers = [each for part in model.parts for fold in part.folds for m in fold for each in m.classifiers]
    return scorers[0] if len(scorers) == 1 and isinstance(scorers[0], Points) else None


def _entries(model: Model, scorer: Points) -> Iterator[_Entry]:
    member = model.folds[0][0]
    like = member.features.transform(model.schema.blank(1))
    raw = raw_outputs(member.features)
    places = [*member.encoder.numeric_places(like).tolist(), *like.places("category").tolist()]
    levels = member.encoder.one_hot_places(like)
    for column, cuts, points in zip(scorer.columns, scorer.cuts, scorer.points, strict=True):
        place = places[column]
        yield _Entry(
            raw=raw[place],
            output=member.features.outputs[place],
            cuts=cuts,
            points=member.signs[0] * points,
            levels=levels.get(place),
        )


def _categories(model: Model, entry: _Entry) -> Characteristic:
    spellings = {code: text for column, code, text in model.card_values if column == entry.raw.column}
    by_points: dict[int, list[str]] = {}
    for code, points in entry.listed().items():
        by_points.setdefault(points, []).append(spellings[code])
    bins = []
    for points, values in sorted(by_points.items()):
        label = ", ".join(value or EMPTY for value in sorted(values))
        bins.append(Bin(kind="values", label=label, points=points, values=sorted(values)))
    bins.append(Bin(kind="other", label="(any other value)", points=int(entry.points[-1])))
    return Characteristic(column=entry.raw.column, kind="category", part=None, bins=bins)


def _quantities(model: Model, entry: _Entry) -> Characteristic:
    column, part = entry.raw
    is_date = column in model.schema.dates
    of_column = _moment if is_date else _digits
    # The model holds some columns to a range, so that no value gets past a cut outside it.
    first, last = entry.cuts.searchsorted([entry.output.low, entry.output.high])
    spelling: Callable[[float], str] = _digits if part else of_column
    if part in ("month", "weekday"):
        spelling = PARTS[part].spelling
    bins = _ranges(entry.cuts[first:last].tolist(), entry.points[first : last + 1].tolist(), spelling)

    sentinels = [value for name, value in model.schema.sentinels if name == column]
    label = ", ".join([EMPTY, *map(of_column, sentinels)])
    bins.append(Bin(kind="missing", label=label, points=int(entry.points[-1]), sentinels=sentinels))
    return Characteristic(
        column=column, kind="date" if is_date and not part else "number", part=part, bins=bins
    )


def _ranges(cuts: Sequence[float], points: Sequence[int], spelling: Callable[[float], str]) -> list[Bin]:
    bins = []
    for above, up_to, own in zip([None, *cuts], [*cuts, None], points, strict=True):
        ends = []
        if above is not None:
            ends.append(f"over {spelling(above)}")
        if up_to is not None:
            ends.append(f"up to {spelling(up_to)}")
        label = ", ".join(ends) or "(any value)"
        bins.append(Bin(kind="range", label=label, points=own, above=above, up_to=up_to))
    return bins


def _digits(value: float) -> str:
    """All of them, since a rounded cut would put some rows in another bin."""
    return repr(float(value)).removesuffix(".0")


def _moment(days: float) -> str:
    return str(np.datetime_as_string(np.datetime64(round(days * MICROSECONDS_PER_DAY), "us"), unit="auto"))
