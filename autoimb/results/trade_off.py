"""The table of what each threshold would give."""

from dataclasses import dataclass

from autoimb.errors import InputError
from autoimb.results import diagnostics
from autoimb.runs.diagnostics import Curves
from autoimb.runs.records import Result

_RECALLS = (0.25, 0.5, 0.8, 0.9, 0.95)
_NEARLY_AS_MANY = 0.92
"""A higher threshold gets a line of its own only if it flags less than this share of a lower one's rows."""


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    threshold: float
    flagged: float
    recall: float
    precision: float
    lift: float
    specificity: float
    chosen: bool


def trade_off(result: Result) -> list[OperatingPoint]:
    """At round shares of flagged rows and of recall, and at the run's threshold. The highest comes first."""
    require_two_classes(result)
    (curves,) = result.diagnostics.curves
    points = []
    if isinstance(result.best.threshold, float):
        points.append(_chosen_point(result.best.threshold, result, curves.share))

    on_curve = _curve_points(curves)
    # Of equally near points `min` takes the first, which in this order flags the fewest rows.
    on_curve.reverse()
    wanted = [min(on_curve, key=lambda point: abs(point.flagged - share)) for share in diagnostics.FLAGGED]
    wanted += [min(on_curve, key=lambda point: abs(point.recall - recall)) for recall in _RECALLS]
    for new in wanted:
        if all(_apart(new, point) for point in points):
            points.append(new)
    return sorted(points, key=lambda point: -point.threshold)


def _chosen_point(threshold: float, result: Result, rare_share: float) -> OperatingPoint:
    """It has the figures of the estimate, and not those of the curve."""
    estimate = result.estimate
    return OperatingPoint(
        threshold=threshold,
        flagged=estimate["flagged"].value,
        recall=estimate["sensitivity"].value,
        precision=estimate["precision"].value,
        lift=estimate["precision"].value / rare_share,
        specificity=estimate["specificity"].value,
        chosen=True,
    )


def _curve_points(curves: Curves) -> list[OperatingPoint]:
    """The lowest threshold comes first."""
    points = []
    for i, threshold in enumerate(curves.thresholds):
        recall = curves.sensitivity[i]
        specificity = curves.specificity[i]
        point = OperatingPoint(
            threshold=threshold,
            flagged=curves.share * recall + (1 - curves.share) * (1 - specificity),
            recall=recall,
            precision=curves.precision[i],
            lift=curves.precision[i] / curves.share,
            specificity=specificity,
            chosen=False,
        )
        points.append(point)
    return points


def _apart(a: OperatingPoint, b: OperatingPoint) -> bool:
    """Whether both are worth a line. The estimate and the curve can disagree between near thresholds."""
    high, low = sorted([a, b], key=lambda point: -point.threshold)
    flags_fewer = high.flagged < _NEARLY_AS_MANY * low.flagged
    return high.threshold > low.threshold and flags_fewer and high.recall <= low.recall


def require_two_classes(result: Result) -> None:
    if len(result.data.classes) > 2:
        raise InputError("A threshold needs a model of two classes; tune with --positive to get one.")
