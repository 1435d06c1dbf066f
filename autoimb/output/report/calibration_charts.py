"""The calibration curve and the decision curve, of a run or of an evaluation."""

from collections.abc import Sequence

from autoimb.output.report.chart import Chart, Series, linear, odds, share_axis
from autoimb.scoring.reliability import CalibrationPoint, DecisionPoint

_DEPTH = 0.2
"""How far the decision curve's axis goes below 0, as a share of its top. Flagging all rows falls far more."""


def calibration(curve: Sequence[CalibrationPoint]) -> Chart:
    class_share = sum(point.share * point.predicted for point in curve)
    # Both axes cover all of the values, so that perfect calibration is the diagonal.
    values = [value for point in curve for value in (point.predicted, point.observed, point.high)]
    x = share_axis("Predicted probability", values, class_share)
    model = Series(
        name="Model",
        points=[(point.predicted, point.observed) for point in curve],
        colour="blue",
        dots=True,
        hints=[f"{point.share:.2%} of the rows: {point.low:.3g} to {point.high:.3g}" for point in curve],
        intervals=[(point.low, point.high) for point in curve],
    )
    return Chart(
        title="Calibration curve",
        x=x,
        y=share_axis("Observed share", values, class_share),
        series=[Series(name="Perfect", points=[(x.low, x.low), (x.high, x.high)], colour="guide"), model],
        caption="Near the diagonal, a probability means what it says. The bars are 95% intervals.",
    )


def decision(curve: Sequence[DecisionPoint]) -> Chart:
    """Per 1,000 rows, since a rare class's benefit per row has too many zeros to read."""
    thresholds = [point.threshold for point in curve]
    top = 1000 * max(max(point.high, point.treat_all, 0) for point in curve)
    x = odds("Threshold on the probability", thresholds)
    y = linear("Net benefit per 1,000 rows", [-_DEPTH * top, top])
    model = Series(
        name="Model",
        points=[(point.threshold, 1000 * point.net_benefit) for point in curve],
        colour="blue",
        intervals=[(1000 * point.low, 1000 * point.high) for point in curve],
    )
    return Chart(
        title="Decision curve",
        x=x,
        y=y,
        series=[
            model,
            Series(name="Flag all", points=_treat_all(curve, y.low / 1000), colour="orange"),
            Series(name="Flag none", points=[(x.low, 0), (x.high, 0)], colour="guide"),
        ],
        caption="True alarms less false ones, where a false one counts as much as the odds of the threshold.",
    )


def _treat_all(curve: Sequence[DecisionPoint], lowest: float) -> list[tuple[float, float]]:
    """The line ends where it leaves the chart, and does not run along its edge."""
    points = [(point.threshold, 1000 * point.treat_all) for point in curve if point.treat_all > lowest]
    if points and len(points) < len(curve):
        first = curve[0]
        class_share = first.threshold + first.treat_all * (1 - first.threshold)
        points.append(((class_share - lowest) / (1 - lowest), 1000 * lowest))
    return points
