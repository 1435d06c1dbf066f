"""The report's charts."""

from collections.abc import Sequence

from autoimb.output.report.chart import Axis, Chart, Series, linear, logarithmic, odds
from autoimb.runs.records import Curves, Result, TrialRecord
from autoimb.scoring.metrics import LABELS

_COLOURS = ("blue", "orange", "green", "purple")
_SHARES = (0, 1, (0, 0.25, 0.5, 0.75, 1))
_RARE, _LEAST_RECALL = 0.02, 0.02
_DOTS = 500
"""A long search is thinned to about this many dots a chart, which keeps the page small and quick."""

Scored = list[tuple[TrialRecord, float]]


def class_charts(result: Result, curves: Curves) -> list[Chart]:
    """With more than two classes no single threshold decides, so none is marked."""
    chosen = None if isinstance(result.best.threshold, dict) else result.best.threshold
    return [_thresholds(curves, chosen), _precision_recall(curves, chosen), _calibration(curves)]


def ranking_axis(result: Result) -> Axis:
    return linear("", [x for e in result.leaderboard for x in (e.low, e.score, e.high) if x is not None])


def progress(records: Sequence[TrialRecord]) -> Chart:
    trials, last = _complete(records), max(record.number for record in records)
    steps: list[tuple[float, float]] = []
    for trial, score in trials:
        if not steps or score > steps[-1][1]:
            steps += [*((trial.number, best) for _, best in steps[-1:]), (trial.number, score)]
    best = Series("Best so far", [*steps, (last, steps[-1][1])], "blue")
    series = [_dots("Complete trial", _thinned(trials), "grey", None), best]
    return _scores("Progress", linear("Trial", [0, max(last, 1)], whole=True), trials, series)


def effects(result: Result, records: Sequence[TrialRecord]) -> list[Chart]:
    """A chart for each charted parameter that took more than one value."""
    charts, trials = [], _complete([record for record in records if not record.level])
    for parameter in result.charted:
        name, label = parameter.name, parameter.label
        having = [(t, score) for t, score in trials if type(t.params.get(name)) in (int, float)]
        if len(values := list({t.params[name] for t, _ in having})) < 2:
            continue
        shown, series = _thinned(having), []
        named = [e.method for e in result.leaderboard if any(t.method == e.method for t, _ in having)]
        for method, colour in zip(named, _COLOURS, strict=False):
            series.append(_dots(method, [pair for pair in shown if pair[0].method == method], colour, name))
        series.append(_dots("other methods", [s for s in shown if s[0].method in named[4:]], "grey", name))
        log = parameter.log and min(values) > 0
        axis = logarithmic(label, values) if log else linear(label, values, whole=parameter.whole)
        charts.append(_scores(label, axis, having, [s for s in reversed(series) if s.points]))
    return charts


def _thresholds(curves: Curves, chosen: float | None) -> Chart:
    series = [
        Series(LABELS[name], list(zip(curves.thresholds, getattr(curves, name), strict=True)), colour)
        for name, colour in zip(("g_mean", "sensitivity", "specificity", "precision"), _COLOURS, strict=True)
    ]
    if chosen is not None:
        series.append(Series(f"Threshold {chosen:.3g}", [(chosen, 0), (chosen, 1)], "guide"))
    # Far below the threshold that finds nearly all of the class, nothing is left to choose.
    useful = [
        t for t, recall in zip(curves.thresholds, curves.sensitivity, strict=True) if recall < 0.99
    ] or curves.thresholds
    axis = odds(
        "Threshold on the probability", [min(useful[0], chosen or 1) / 2, *useful, chosen or useful[0]]
    )
    caption = "A higher threshold flags fewer rows: fewer false alarms, more misses."
    return Chart("Against the threshold", axis, Axis("", *_SHARES), series, caption)


def _precision_recall(curves: Curves, chosen: float | None) -> Chart:
    every = list(zip(curves.sensitivity, curves.precision, strict=True))
    # The first few flagged rows say nothing of precision.
    points = [point for point in every if point[0] >= _LEAST_RECALL] or every
    guessing = Series("Guessing", [(0, curves.share), (1, curves.share)], "guide")
    series = [Series("Model", points, "blue"), guessing]
    if chosen is not None and chosen in curves.thresholds:
        here = every[curves.thresholds.index(chosen)]
        series.append(Series("At the threshold", [here], "orange large", line=False, dots=True))
    axes = (
        Axis("Recall (sensitivity)", *_SHARES),
        _shares("Precision", [curves.share, *(p for _, p in points)], curves),
    )
    return Chart("Precision and recall", *axes, series, "What finding more of the class costs in precision.")


def _calibration(curves: Curves) -> Chart:
    points = [(each["predicted"], each["observed"]) for each in curves.calibration]
    ends = [value for point in points for value in point]
    x, y = _shares("Predicted probability", ends, curves), _shares("Observed share", ends, curves)
    hints = [f"{each['rows']:,.0f} rows" for each in curves.calibration]
    perfect = Series("Perfect", [(x.low, x.low), (x.high, x.high)], "guide")
    series = [perfect, Series("Model", points, "blue", dots=True, hints=hints)]
    return Chart("Calibration", x, y, series, "Near the diagonal, a probability means what it says.")


def _shares(title: str, values: list[float], curves: Curves) -> Axis:
    """The shares of a very rare class would all lie on the edge of a linear axis."""
    if curves.share >= _RARE:
        return linear(title, [0, *values])
    return logarithmic(f"{title} (log scale)", [max(value, curves.share / 30) for value in values])


def _complete(records: Sequence[TrialRecord]) -> Scored:
    return [(r, r.score or 0.0) for r in sorted(records, key=lambda r: r.number) if r.state == "complete"]


def _thinned(trials: Scored) -> Scored:
    best = max((score for _, score in trials), default=0)
    return [pair for n, pair in enumerate(trials) if n % (1 + len(trials) // _DOTS) == 0 or pair[1] == best]


def _scores(title: str, x: Axis, trials: Scored, series: list[Series]) -> Chart:
    """A few hopeless trials must not squash the rest into a line."""
    scores = sorted(score for _, score in trials)
    y = linear("Search score", scores[len(scores) // 10 :])
    caption = "The lowest scores sit on the bottom edge. " * (scores[0] < y.low)
    caption += "An even sample of the trials is drawn." * (len(trials) >= _DOTS)
    return Chart(title, x, y, series, caption)


def _dots(name: str, trials: Scored, colour: str, parameter: str | None) -> Series:
    points = [(t.params[parameter] if parameter else t.number, score) for t, score in trials]
    hints = [f"Trial {t.number}, {t.name}: {score:.3f}" for t, score in trials]
    return Series(name, points, colour, line=False, dots=True, hints=hints)
