"""A model that is one scorecard, exported as its `Card`. It needs only the card's own columns and values."""

import numpy as np

from autoimb.exporting.answers import Answers, class_index, sigmoid
from autoimb.exporting.engine import Curve, Matrix
from autoimb.exporting.inputs import Inputs
from autoimb.exporting.spellings import category_spellings
from autoimb.model.card import Card, Characteristic
from autoimb.model.model import Model
from autoimb.read.table import Table


def card_answers(model: Model, card: Card, table: Table, inputs: Inputs) -> Answers:
    points = inputs.engine.stack(_points(model, each, table, inputs) for each in card.characteristics)
    total = points.sums([points.width]) if points.width else inputs.zeros()
    p = sigmoid(total * card.slope + card.intercept)
    if card.cutoff is None:
        return Answers(probabilities=p, class_index=class_index(model.decision, p, inputs))
    return Answers(probabilities=p, class_index=(total >= card.cutoff).choose(1, 0))


def quantity(characteristic: Characteristic, inputs: Inputs) -> Matrix:
    """The number, day or part of a date that the ranges are of."""
    if characteristic.part:
        return inputs.date_part(characteristic.column, characteristic.part)
    return inputs.quantities([characteristic.column])


def listed_spellings(model: Model, table: Table, name: str) -> dict[str, str]:
    """By each spelling that an export knows, the value that the card lists for it."""
    schema = model.schema
    listed = {code: value for column, code, value in model.card_values if column == name}
    categories = schema.categories[schema.categorical.index(name)]
    codes = category_spellings(name, schema.cells(table)[name], categories, listed.values())
    return {spelling: listed[code] for spelling, code in codes.items() if code in listed}


def _points(model: Model, characteristic: Characteristic, table: Table, inputs: Inputs) -> Matrix:
    *bins, last = characteristic.bins
    if characteristic.kind == "category":
        by_value = {value: own.points for own in bins for value in own.values}
        spellings = listed_spellings(model, table, characteristic.column)
        # ONNX wants at least one key.
        points = {"": last.points} | {spelling: by_value[value] for spelling, value in spellings.items()}
        return inputs.engine.category(characteristic.column, points, last.points)
    cuts = np.array([own.up_to for own in bins[:-1]], float)
    steps = Curve.of_steps(cuts, np.array([own.points for own in bins], float), gap=last.points)
    return inputs.engine.curves(quantity(characteristic, inputs), [steps])
