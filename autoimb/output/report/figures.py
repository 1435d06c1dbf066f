"""The report's charts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from autoimb.metrics import LABELS
from autoimb.output.phrases import Json, strategy_name
from autoimb.output.report.chart import Axis, Chart, Series, linear, logarithmic, odds, unit_interval

_COLOURS = ("blue", "orange", "green", "purple")
_EFFECTS = {"k": "Neighbours, k", "sigma": "Boundary threshold, σ", "ratio": "Ratio"}
# A long search is thinned to about this many dots a chart, which keeps the page small and quick.
_DOTS = 500


@dataclass(frozen=True)
class ClassCurves:
    label: Any
    charts: Sequence[Chart]


def class_curves(result: Json) -> list[ClassCurves]:
    """The rarest class first. With more than two, no single threshold decides, so none is marked."""
    threshold = result["best"]["threshold"]
    chosen = None if isinstance(threshold, dict) else threshold
    return [
        ClassCurves(c["label"], [_thresholds(c, chosen), _precision_recall(c, chosen), _calibration(c)])
        for c in reversed(result["diagnostics"]["curves"])
    ]


def progress(records: Sequence[Json]) -> Chart:
    trials = _complete(records)
    last = max(record["number"] for record in records)
    steps: list[tuple[float, float]] = []
    for trial in trials:
        if not steps or trial["score"] > steps[-1][1]:
            steps += [(trial["number"], score) for _, score in steps[-1:]]
            steps.append((trial["number"], trial["score"]))
    scores, caption = _score_axis(trials)
    return Chart(
        "Progress",
        linear("Trial", [0, max(last, 1)], whole=True),
        scores,
        [
            _dots("Complete trial", _thinned(trials), "grey", None),
            Series("Best so far", [*steps, (last, steps[-1][1])], "blue"),
        ],
        caption,
    )


def effects(result: Json, records: Sequence[Json]) -> list[Chart]:
    """A chart for each of k, σ and ratio that took more than one value."""
    charts, trials = [], _complete(records)
    leaders = [entry["method"] for entry in result["leaderboard"]]
    for name, title in _EFFECTS.items():
        having = [t for t in trials if type(t["params"].get(name)) in (int, float)]
        values = [trial["params"][name] for trial in having]
        if len(set(values)) < 2:
            continue
        methods = {trial["method"] for trial in having}
        named = [method for method in leaders if method in methods][: len(_COLOURS)]
        shown = _thinned(having)
        series = [
            _dots(method, [t for t in shown if t["method"] == method], colour, name)
            for method, colour in zip(named, _COLOURS, strict=False)
        ]
        series.append(_dots("other methods", [t for t in shown if t["method"] not in named], "grey", name))
        if name == "sigma" and min(values) > 0:
            axis = logarithmic(title, values)
        else:
            axis = linear(title, values, whole=name == "k")
        scores, caption = _score_axis(having)
        charts.append(Chart(title, axis, scores, [s for s in reversed(series) if s.points], caption))
    return charts


def _thresholds(curve: Json, chosen: float | None) -> Chart:
    thresholds = curve["thresholds"]
    series = [
        Series(LABELS[name], list(zip(thresholds, curve[name], strict=True)), colour)
        for name, colour in zip(("g_mean", "sensitivity", "specificity", "precision"), _COLOURS, strict=True)
    ]
    if chosen is not None:
        series.append(Series(f"Threshold {chosen:.3g}", [(chosen, 0), (chosen, 1)], "guide"))
    axis = odds("Threshold on the probability", [*thresholds, chosen or thresholds[0]])
    caption = "A higher threshold flags fewer rows: fewer false alarms, more misses."
    return Chart("Against the threshold", axis, unit_interval(""), series, caption)


def _precision_recall(curve: Json, chosen: float | None) -> Chart:
    points = list(zip(curve["sensitivity"], curve["precision"], strict=True))
    series = [
        Series("Model", points, "blue"),
        Series("Guessing", [(0, curve["share"]), (1, curve["share"])], "guide"),
    ]
    if chosen in curve["thresholds"]:
        here = points[curve["thresholds"].index(chosen)]
        series.append(Series("At the threshold", [here], "orange large", line=False, dots=True))
    caption = "What finding more of the class costs in precision."
    axes = unit_interval("Recall (sensitivity)"), unit_interval("Precision")
    return Chart("Precision and recall", *axes, series, caption)


def _calibration(curve: Json) -> Chart:
    bins = curve["calibration"]
    points = [(each["predicted"], each["observed"]) for each in bins]
    ends = [0, *(value for point in points for value in point)]
    x, y = linear("Predicted probability", ends), linear("Observed share", ends)
    hints = [f"{each['rows']:,.0f} rows" for each in bins]
    series = [
        Series("Perfect", [(0, 0), (x.high, x.high)], "guide"),
        Series("Model", points, "blue", dots=True, hints=hints),
    ]
    return Chart("Calibration", x, y, series, "Near the diagonal, a probability means what it says.")


def _complete(records: Sequence[Json]) -> list[Json]:
    return sorted((r for r in records if r["state"] == "complete"), key=lambda record: record["number"])


def _thinned(trials: Sequence[Json]) -> list[Json]:
    best = max(trials, key=lambda trial: trial["score"])
    return [t for n, t in enumerate(trials) if n % (1 + len(trials) // _DOTS) == 0 or t is best]


def _score_axis(trials: Sequence[Json]) -> tuple[Axis, str]:
    """The axis and its caption. A few hopeless trials must not squash the rest into a line."""
    scores = sorted(trial["score"] for trial in trials)
    axis = linear("Search score", scores[len(scores) // 10 :])
    remarks = [
        "The lowest scores sit on the bottom edge." if scores[0] < axis.low else "",
        "An even sample of the trials is drawn." if len(trials) >= _DOTS else "",
    ]
    return axis, " ".join(remarks).strip()


def _dots(name: str, trials: Sequence[Json], colour: str, parameter: str | None) -> Series:
    points = [(t["params"][parameter] if parameter else t["number"], t["score"]) for t in trials]
    hints = [f"Trial {t['number']}, {strategy_name(t)}: {t['score']:.3f}" for t in trials]
    return Series(name, points, colour, line=False, dots=True, hints=hints)
