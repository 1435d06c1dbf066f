"""What the commands print of a run. Plain text, so that labels cannot be read as markup."""

from collections.abc import Iterator
from pathlib import Path

from autoimb.output import phrases
from autoimb.output.aligned import aligned
from autoimb.processes import command_line
from autoimb.read.spelling import listed
from autoimb.results.trade_off import Point
from autoimb.runs.records import Result
from autoimb.scoring.metrics import LABELS


def summary(result: Result, folder: Path, view: str | None) -> Iterator[str]:
    if verdict := phrases.chance_verdict(result):
        yield from (verdict, "")
    yield from (*_winner(result), "", *expectation(result), "", *(() if result.refit else _leaders(result)))
    yield from (phrases.resampling_verdict(result), "", "How the model uses the columns")
    yield from (f"  {use}: {listed(names, 12)}" for use, names in phrases.columns_by_use(result).items())
    yield from (f"Note: {note}" for note in [*result.data.notes, *result.notes])
    if result.skipped:
        yield f"Skipped (the report says why): {listed(result.skipped, 6)}"
    yield from ("", f"Report:   {folder / 'report.html'}")
    yield f"Predict:  {command_line(['autoimb', 'predict', str(folder), 'NEW.csv', '-o', 'predictions.csv'])}"
    if view:
        yield f"Trials:   {view}"


def _winner(result: Result) -> Iterator[str]:
    best, duration = result.best, f"{result.seconds:.0f} s" + ", interrupted" * result.interrupted
    done = "Refitted" if result.refit else f"Best of {phrases.trial_counts(result)}"
    yield f"{done} in {duration}: {best.name}"
    threshold = f", threshold={best.threshold:.3g}" if isinstance(best.threshold, float) else ""
    yield f"  {phrases.parameters(best)}{threshold}"
    if blend := result.blend:
        alone = blend.single_estimate[result.objective.name].value
        yield f"Saved a blend of {', '.join(phrases.members(blend))}"
        yield f"  The threshold and the figures below are the blend's; the best alone would give {alone:.3f}."


def expectation(result: Result) -> Iterator[str]:
    many = len(result.recalls) > 2
    if saved := phrases.money(result, result.estimate):
        yield from (phrases.rule(result), f"Expect that to save {saved}", "")
    yield "Expected on new rows, corrected for the search (95% interval)" + "; means over classes" * many
    rows = {LABELS[n]: phrases.with_interval(n, result.estimate[n]) for n in phrases.shown_measures(result)}
    rows |= {
        f"Recall of {label}": phrases.with_interval("", e) for label, e in result.recalls.items() if many
    }
    yield from aligned([[label, *text.split(" ", 1)] for label, text in rows.items()])
    yield result.validation.scope
    yield from phrases.other_estimates(result)


def _leaders(result: Result) -> Iterator[str]:
    yield f"Search scores ({result.metric.label}; for ranking only), best trial of each leading method"
    rows = {entry.name: entry.score for entry in result.leaderboard[:4]}
    if baseline := result.baseline:
        rows = {e.name: e.score for e in result.leaderboard[:4] if e.trial != baseline.trial}
        rows[f"baseline: {baseline.name}" + ", untuned" * (baseline.name in rows)] = baseline.score
    yield from aligned(
        [[name, f"{score:.3f}"] for name, score in sorted(rows.items(), key=lambda row: -row[1])]
    )


def trade_off(points: list[Point]) -> Iterator[str]:
    head = ["Threshold", "Rows flagged", "Recall", "Precision", "Lift", ""]
    lines = (
        [
            f"{p.threshold:.4g}",
            f"{p.flagged:.2%}",
            f"{p.recall:.3f}",
            f"{p.precision:.3f}",
            f"{p.lift:.1f}",
            "<- chosen" * p.chosen,
        ]
        for p in points
    )
    return aligned([head, *lines], left=0)
