"""The table of what each threshold would give."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from autoimb.errors import InputError
from autoimb.results import diagnostics
from autoimb.runs.records import Result

_RECALLS = (0.25, 0.5, 0.8, 0.9, 0.95)
_OF_POINT = ("flagged", "sensitivity", "precision", "specificity")


@dataclass(frozen=True)
class Point:
    threshold: float
    flagged: float
    recall: float
    precision: float
    lift: float
    specificity: float
    _: KW_ONLY
    chosen: bool


def trade_off(result: Result) -> list[Point]:
    """At round shares of flagged rows and of recall, and at the run's threshold. The highest comes first."""
    require_two_classes(result)
    (curves,) = result.diagnostics.curves
    thresholds, recall, specificity = map(
        np.array, (curves.thresholds, curves.sensitivity, curves.specificity)
    )
    flagged = curves.share * recall + (1 - curves.share) * (1 - specificity)
    lines = (
        thresholds,
        flagged,
        recall,
        curves.precision,
        np.divide(curves.precision, curves.share),
        specificity,
    )
    rows, points = np.column_stack(lines).tolist(), list[Point]()
    if isinstance(result.best.threshold, float):
        share, found, right, passed = (result.estimate[name].value for name in _OF_POINT)
        points.append(
            Point(result.best.threshold, share, found, right, right / curves.share, passed, chosen=True)
        )
    for line, rounds in ((flagged, diagnostics.FLAGGED), (recall, _RECALLS)):
        # Of equally near points, the last flags the fewest rows.
        for i in (len(line) - 1 - int(np.abs(line - value)[::-1].argmin()) for value in rounds):
            new = Point(*rows[i], chosen=False)
            points += [new] * all(_apart(new, point) for point in points)
    return sorted(points, key=lambda point: -point.threshold)


def _apart(a: Point, b: Point) -> bool:
    """Whether both are worth a line. The estimate and the curve can disagree between near thresholds."""
    high, low = sorted([a, b], key=lambda point: -point.threshold)
    return high.threshold > low.threshold and high.flagged < 0.92 * low.flagged and high.recall <= low.recall


def require_two_classes(result: Result) -> None:
    if len(result.data.classes) > 2:
        raise InputError("A threshold needs a model of two classes; tune with --positive to get one.")
