"""What the commands print of a run. Plain text, so that labels cannot be read as markup."""

from collections.abc import Iterator
from pathlib import Path

from autoimb.output import audit, calibration, findings, phrases
from autoimb.output.aligned import aligned
from autoimb.output.joins import join_sentences
from autoimb.processes import command_line
from autoimb.read.spelling import listed
from autoimb.results.trade_off import OperatingPoint
from autoimb.runs.records import Findings, Interval, Result
from autoimb.scoring.metrics import LABELS


def summary(result: Result, folder: Path, view: str | None) -> Iterator[str]:
    if verdict := phrases.chance_verdict(result):
        yield verdict
        yield ""
    yield from _winner(result)
    yield ""
    yield from expectation(result)
    yield ""
    if result.findings:
        yield from _methods(result, result.findings)
    elif not result.refit:
        yield from _leaders(result)
    yield phrases.resampling_verdict(result)
    yield from phrases.history_verdicts(result)
    yield from phrases.constraint_verdicts(result)
    yield from join_sentences(result.data.joins)
    yield ""
    yield "How the model uses the columns"
    for use, names in phrases.columns_by_use(result).items():
        yield f"  {use}: {listed(names, 12)}"
    for note in [*result.data.notes, *result.notes]:
        yield f"Note: {note}"
    if result.skipped:
        yield f"Skipped (the report says why): {listed(result.skipped, 6)}"
    yield ""
    yield f"Report:   {folder / 'report.html'}"
    predict = ["autoimb", "predict", str(folder), "NEW.csv"]
    for join in result.data.joins:
        if join.kind == "summary":
            predict += ["--join", f"NEW-{join.name}.csv"]
    yield f"Predict:  {command_line([*predict, '-o', 'predictions.csv'])}"
    if result.history and result.history.kept:
        remember = command_line(["autoimb", "remember", str(folder), "NEW.csv"])
        yield f"Remember: {remember}   (all later rows and labels, to keep the history whole)"
    if view:
        yield f"Trials:   {view}"


def _winner(result: Result) -> Iterator[str]:
    best = result.best
    done = "Refitted" if result.refit else f"Best of {phrases.trial_counts(result)}"
    duration = f"{result.seconds:.0f} s"
    if result.interrupted:
        duration += ", interrupted"
    yield f"{done} in {duration}: {best.name}"

    parameters = phrases.parameters(best)
    if isinstance(best.threshold, float):
        parameters += f", threshold={best.threshold:.3g}"
    yield f"  {parameters}"

    if result.card:
        yield f"Saved {phrases.card_size(result.card)}."
    if blend := result.blend:
        alone = blend.single_estimate[result.objective.name].value
        yield f"Saved {phrases.model_kind(result)}"
        yield f"  The threshold and the figures below are for that; the best alone would give {alone:.3f}."
    if result.settled:
        yield phrases.SETTLED


def expectation(result: Result) -> Iterator[str]:
    if saved := phrases.money(result, result.estimate):
        yield phrases.rule(result)
        yield f"Expect that to save {saved}"
        yield ""
    heading = "Expected on new rows, corrected for the search (95% interval)"
    lines = []
    for name in phrases.shown_measures(result):
        lines.append(_estimate_cells(LABELS[name], name, result.estimate[name]))
    if len(result.recalls) > 2:
        heading += "; means over classes"
        for label, recall in result.recalls.items():
            lines.append(_estimate_cells(f"Recall of {label}", "recall", recall))
    yield heading
    yield from aligned(lines)
    yield from calibration.expected_lines(result)
    yield result.validation.scope
    yield from phrases.other_estimates(result)
    yield from audit.lines(result.audit, result)


def _estimate_cells(label: str, measure: str, estimate: Interval) -> list[str]:
    value, interval = phrases.with_interval(measure, estimate).split(" ", 1)
    return [label, value, interval]


def _methods(result: Result, found: Findings) -> Iterator[str]:
    yield f"Methods {findings.basis(found)} ({result.metric.label}; for ranking only)"
    leading = findings.leading(result.leaderboard, found)
    lines = aligned([[findings.name(each, found), f"{each.score:.3f}"] for each in leading])
    for line, each in zip(lines, leading, strict=True):
        yield f"{line}  {findings.parameters(each, found)}".rstrip()
    yield findings.verdict(result.leaderboard, found)
    if baseline := result.baseline:
        yield f"The baseline: {baseline.name}, on all rows, has a search score of {baseline.score:.3f}."


def _leaders(result: Result) -> Iterator[str]:
    """For a search that ended before the methods were compared."""
    yield f"Search scores ({result.metric.label}; for ranking only), best trial of each leading method"
    leaders = result.leaderboard[:4]
    if baseline := result.baseline:
        scores = {entry.name: entry.score for entry in leaders if entry.trial != baseline.trial}
        label = f"baseline: {baseline.name}"
        if baseline.name in scores:
            label += ", untuned"
        scores[label] = baseline.score
    else:
        scores = {entry.name: entry.score for entry in leaders}
    ranked = sorted(scores, key=lambda name: -scores[name])
    yield from aligned([[name, f"{scores[name]:.3f}"] for name in ranked])


def trade_off(points: list[OperatingPoint]) -> Iterator[str]:
    lines = [["Threshold", "Rows flagged", "Recall", "Precision", "Lift", ""]]
    for point in points:
        cells = [
            f"{point.threshold:.4g}",
            f"{point.flagged:.2%}",
            f"{point.recall:.3f}",
            f"{point.precision:.3f}",
            f"{point.lift:.1f}",
            "<- chosen" if point.chosen else "",
        ]
        lines.append(cells)
    return aligned(lines, left=0)
