"""The report's charts of the search: its progress, and the score against each parameter."""

from collections.abc import Sequence

from autoimb.output.report.chart import COLOURS, Axis, Chart, Series, linear, logarithmic
from autoimb.runs.records import Charted, Result, TrialRecord

_MAX_DOTS = 500
"""A long search is thinned to about this many dots a chart, which keeps the page small and quick."""


def ranking_axis(result: Result) -> Axis:
    scores = []
    for entry in result.leaderboard:
        scores += [entry.low, entry.score, entry.high]
    return linear("", [score for score in scores if score is not None])


def progress(records: Sequence[TrialRecord]) -> Chart:
    trials = _complete(records)
    last = max(record.number for record in records)
    series = [
        _dots("Complete trial", _thinned(trials), "grey"),
        Series(name="Best so far", points=_best_so_far(trials, last), colour="blue"),
    ]
    axis = linear("Trial", [0, max(last, 1)], whole=True)
    return _score_chart("Progress", axis, trials, series)


def _best_so_far(trials: list[TrialRecord], last: int) -> list[tuple[float, float]]:
    """The corners of a staircase that rises at each new best score, and ends at the trial numbered `last`."""
    best = _score(trials[0])
    corners: list[tuple[float, float]] = [(trials[0].number, best)]
    for trial in trials:
        if _score(trial) > best:
            corners.append((trial.number, best))
            best = _score(trial)
            corners.append((trial.number, best))
    corners.append((last, best))
    return corners


def effects(result: Result, records: Sequence[TrialRecord]) -> list[Chart]:
    """A chart for each charted parameter that took more than one value."""
    first_stage = _complete([record for record in records if record.level == 0])
    ranked_methods = [entry.method for entry in result.leaderboard]
    charts = []
    for parameter in result.charted:
        trials = [trial for trial in first_stage if type(trial.params.get(parameter.name)) in (int, float)]
        values = list({trial.params[parameter.name] for trial in trials})
        if len(values) > 1:
            series = _dots_by_method(trials, ranked_methods, parameter.name)
            charts.append(_score_chart(parameter.label, _parameter_axis(parameter, values), trials, series))
    return charts


def _parameter_axis(parameter: Charted, values: list[float]) -> Axis:
    if parameter.log and min(values) > 0:
        return logarithmic(parameter.label, values)
    return linear(parameter.label, values, whole=parameter.whole)


def _dots_by_method(trials: list[TrialRecord], ranked_methods: list[str], parameter: str) -> list[Series]:
    """The leading methods get a colour each. The best comes last, so that it is drawn on top."""
    present = {trial.method for trial in trials}
    methods = [method for method in ranked_methods if method in present]
    shown = _thinned(trials)
    series = []
    for method, colour in zip(methods, COLOURS, strict=False):
        own = [trial for trial in shown if trial.method == method]
        series.append(_dots(method, own, colour, parameter))
    other_methods = methods[len(COLOURS) :]
    others = [trial for trial in shown if trial.method in other_methods]
    series.append(_dots("other methods", others, "grey", parameter))
    return [each for each in reversed(series) if each.points]


def _complete(records: Sequence[TrialRecord]) -> list[TrialRecord]:
    complete = [record for record in records if record.state == "complete"]
    return sorted(complete, key=lambda record: record.number)


def _score(trial: TrialRecord) -> float:
    return trial.score or 0.0


def _thinned(trials: list[TrialRecord]) -> list[TrialRecord]:
    """An even sample of the trials, and the best of them."""
    best = max(map(_score, trials), default=0)
    stride = 1 + len(trials) // _MAX_DOTS
    return [trial for i, trial in enumerate(trials) if i % stride == 0 or _score(trial) == best]


def _score_chart(title: str, x: Axis, trials: list[TrialRecord], series: list[Series]) -> Chart:
    scores = sorted(map(_score, trials))
    # The axis ignores the worst tenth, or a few hopeless trials would squash the rest into a line.
    y = linear("Search score", scores[len(scores) // 10 :])
    remarks = []
    if scores[0] < y.low:
        remarks.append("The lowest scores sit on the bottom edge.")
    if len(trials) >= _MAX_DOTS:
        remarks.append("An even sample of the trials is drawn.")
    return Chart(title=title, x=x, y=y, series=series, caption=" ".join(remarks))


def _dots(name: str, trials: list[TrialRecord], colour: str, parameter: str | None = None) -> Series:
    """Each trial's score against that parameter, or else against the trial's number."""
    points = []
    hints = []
    for trial in trials:
        x = trial.params[parameter] if parameter else trial.number
        points.append((x, _score(trial)))
        hints.append(f"Trial {trial.number}, {trial.name}: {_score(trial):.3f}")
    return Series(name=name, points=points, colour=colour, line=False, dots=True, hints=hints)
