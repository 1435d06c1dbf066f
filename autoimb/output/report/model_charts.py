"""The report's charts of the model: how its measures trade against each other, and its calibration."""

from autoimb.output.report.chart import COLOURS, Axis, Chart, Series, odds, share_axis
from autoimb.runs.diagnostics import Curves
from autoimb.runs.records import Result
from autoimb.scoring.metrics import LABELS

_MIN_RECALL = 0.02
"""Below it, so few rows are flagged that their precision says nothing."""


def shuffled_name(result: Result, column: str) -> str:
    """What was shuffled to measure a column's importance."""
    history = result.history
    if not (history and history.kept):
        return column
    is_only_history = result.uses.get(column) == "only in history"
    if column == result.data.order_by:
        return "history of the whole log" if is_only_history else column
    return f"history of {column}" if is_only_history or column in history.entities else column


def class_charts(result: Result, curves: Curves) -> list[Chart]:
    """With more than two classes no single threshold decides, so none is marked."""
    chosen = None if isinstance(result.best.threshold, dict) else result.best.threshold
    charts = [_thresholds(curves, chosen), _precision_recall(curves, chosen)]
    if len(result.data.classes) == 2 and result.diagnostics.calibration_curve:
        # The section on calibration has that class's curve, with its intervals.
        return charts
    return [*charts, _calibration(curves)]


def _thresholds(curves: Curves, chosen: float | None) -> Chart:
    x = _threshold_axis(curves, chosen)
    series = []
    for name, colour in zip(("g_mean", "sensitivity", "specificity", "precision"), COLOURS, strict=True):
        curve = list(zip(curves.thresholds, getattr(curves, name), strict=True))
        # Those beyond the axis would be drawn as a line along its edge.
        points = [point for point in curve if x.low <= point[0] <= x.high] or curve
        series.append(Series(name=LABELS[name], points=points, colour=colour))
    if chosen is not None:
        upright = [(chosen, 0), (chosen, 1)]
        series.append(Series(name=f"Threshold {chosen:.3g}", points=upright, colour="guide"))
    return Chart(
        title="Against the threshold",
        x=x,
        y=_unit_axis(""),
        series=series,
        caption="A higher threshold flags fewer rows: fewer false alarms, more misses.",
    )


def _threshold_axis(curves: Curves, chosen: float | None) -> Axis:
    """It starts just below the threshold that finds nearly all of the class, as none lower is of use."""
    recalls = zip(curves.thresholds, curves.sensitivity, strict=True)
    useful = [threshold for threshold, recall in recalls if recall < 0.99]
    shown = list(useful or curves.thresholds)
    if chosen:
        shown.append(chosen)
    return odds("Threshold on the probability", [min(shown) / 2, max(shown)])


def _precision_recall(curves: Curves, chosen: float | None) -> Chart:
    curve = list(zip(curves.sensitivity, curves.precision, strict=True))
    points = [(recall, precision) for recall, precision in curve if recall >= _MIN_RECALL] or curve
    series = [
        Series(name="Model", points=points, colour="blue"),
        Series(name="Guessing", points=[(0, curves.share), (1, curves.share)], colour="guide"),
    ]
    if chosen is not None and chosen in curves.thresholds:
        point = curve[curves.thresholds.index(chosen)]
        mark = Series(name="At the threshold", points=[point], colour="orange large", line=False, dots=True)
        series.append(mark)
    precisions = [precision for _, precision in points]
    return Chart(
        title="Precision and recall",
        x=_unit_axis("Recall (sensitivity)"),
        y=share_axis("Precision", [curves.share, *precisions], curves.share),
        series=series,
        caption="What finding more of the class costs in precision.",
    )


def _calibration(curves: Curves) -> Chart:
    points = [(group["predicted"], group["observed"]) for group in curves.calibration]
    hints = [f"{group['rows']:,.0f} rows" for group in curves.calibration]
    # Both axes cover all of the values, so that perfect calibration is the diagonal.
    values = [value for point in points for value in point]
    x = share_axis("Predicted probability", values, curves.share)
    y = share_axis("Observed share", values, curves.share)
    return Chart(
        title="Calibration",
        x=x,
        y=y,
        series=[
            Series(name="Perfect", points=[(x.low, x.low), (x.high, x.high)], colour="guide"),
            Series(name="Model", points=points, colour="blue", dots=True, hints=hints),
        ],
        caption="Near the diagonal, a probability means what it says.",
    )


def _unit_axis(title: str) -> Axis:
    return Axis(title, low=0, high=1, ticks=(0, 0.25, 0.5, 0.75, 1))
