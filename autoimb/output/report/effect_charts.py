"""The report's charts of how the risk moves with a count or an amount."""

from dataclasses import replace
from math import nan
from statistics import median

from autoimb.output.report.chart import Axis, Chart, Series, compact, linear, log_like
from autoimb.runs.diagnostics import Effect, Step

_CROWDED = 0.2
"""If half of the points lie within this share of an even axis from its end, the axis is log-like."""


def numeric(effect: Effect) -> Chart | None:
    """None unless its steps lie on an axis of numbers."""
    medians = [step.median for step in effect.steps if step.median is not None]
    if not medians:
        return None
    x = _axis(effect.column if effect.by == "value" else "", medians)
    if len(medians) < len(effect.steps):
        x = replace(x, apart="empty")
    hints = [f"{step.values}: {step.share:.1%} of the rows" for step in effect.steps]
    observed = [(_position(step), 100 * step.observed) for step in effect.steps]
    predicted = [(_position(step), 100 * step.predicted) for step in effect.steps]
    return Chart(
        title=effect.column if effect.by == "value" else f"{effect.column}, by {effect.by}",
        x=x,
        y=linear("Risk, %", [0, *(risk for _, risk in observed + predicted)]),
        series=[
            Series(name="Observed", points=observed, colour="blue", dots=True, hints=hints),
            Series(name="Predicted", points=predicted, colour="orange", dots=True, hints=hints),
        ],
    )


def _position(step: Step) -> float:
    return nan if step.median is None else step.median


def _axis(name: str, values: list[float]) -> Axis:
    """A long name is in the chart's heading, and would not fit beneath it."""
    title = name if len(name) <= 30 else ""
    middle = (median(values) - min(values)) / (max(values) - min(values))
    nearest_to_zero = min(abs(value) for value in values if value)
    spans_magnitudes = max(map(abs, values)) >= 10 * nearest_to_zero
    if spans_magnitudes and not _CROWDED < middle < 1 - _CROWDED:
        return log_like(f"{title} (log scale)".strip(), values, unit=nearest_to_zero)
    is_whole = not any(value % 1 for value in values)
    return replace(linear(title, values, whole=is_whole), spelling=compact)
