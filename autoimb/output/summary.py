"""What the commands print of a table and of a run. Plain text, so that labels cannot be read as markup."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from autoimb.output import phrases
from autoimb.read.spelling import listed
from autoimb.runs.records import Data, Result
from autoimb.scoring.metrics import LABELS


def introduction(data: Data, detected: str) -> Iterator[str]:
    yield f"{data.name}: {data.rows:,} rows ({detected})"
    counts = ", ".join(f"{label} {n:,} ({n / data.rows:.1%})" for label, n in data.class_counts.items())
    yield f"Target {data.target}: {counts}" + f"; positive: {data.positive}" * (data.positive is not None)
    kinds = {"numeric": data.numeric, "categorical": data.categorical, "text": data.text}
    yield "Columns: " + "; ".join(f"{len(c):,} {kind} ({listed(c, 3)})" for kind, c in kinds.items() if c)
    if data.dropped:
        yield f"Dropped: {listed((f'{name} ({reason})' for name, reason in data.dropped.items()), 6)}"
    yield from (f"Left out: {rows:,} rows ({reason})" for reason, rows in data.left_out.items())
    yield from (f"Note: {note}" for note in data.notes)


def summary(result: Result, folder: Path, view: str | None) -> Iterator[str]:
    if verdict := phrases.chance_verdict(result):
        yield from (verdict, "")
    yield from (*_winner(result), "", *_estimate(result), "", *_leaders(result))
    yield from (phrases.resampling_verdict(result), "", "How the model uses the columns")
    yield from (f"  {use}: {listed(names, 12)}" for use, names in phrases.columns_by_use(result).items())
    yield from (f"Note: {note}" for note in [*result.data.notes, *result.notes])
    if result.skipped:
        yield f"Skipped (the report says why): {listed(result.skipped, 6)}"
    yield from ("", f"Report:   {folder / 'report.html'}")
    yield f"Predict:  {shlex.join(['autoimb', 'predict', str(folder), 'NEW.csv', '-o', 'predictions.csv'])}"
    if view:
        yield f"Trials:   {view}"


def _winner(result: Result) -> Iterator[str]:
    best, duration = result.best, f"{result.seconds:.0f} s" + ", interrupted" * result.interrupted
    yield f"Best of {phrases.trial_counts(result)} in {duration}: {best.name}"
    threshold = "" if isinstance(best.threshold, dict) else f", threshold={best.threshold:.3g}"
    yield f"  {phrases.parameters(best)}{threshold}"
    if blend := result.blend:
        alone = blend.single_estimate[result.metric.name].value
        members = (f"{w:.0%} {member.name}" for member, w in zip(blend.members, blend.weights, strict=True))
        yield f"Saved a blend of {', '.join(members)}"
        yield f"  The threshold and the figures below are the blend's; the best alone would give {alone:.3f}."


def _estimate(result: Result) -> Iterator[str]:
    many = len(result.recalls) > 2
    yield "Expected on new rows, corrected for the search (95% interval)" + "; means over classes" * many
    rows = {LABELS[name]: result.estimate[name] for name in phrases.shown_measures(result)}
    rows |= {f"Recall of {label}": recall for label, recall in result.recalls.items() if many}
    for label, e in rows.items():
        yield f"  {label:<{max(map(len, rows))}}  {e.value:.3f}  ({e.low:.3f} to {e.high:.3f})"
    yield from phrases.unseen_values(result)


def _leaders(result: Result) -> Iterator[str]:
    yield f"Search scores ({result.metric.label}; for ranking only), best trial of each leading method"
    rows = {entry.name: entry.score for entry in result.leaderboard[:4]}
    if result.baseline:
        rows[f"baseline: {result.baseline.name}"] = result.baseline.score
    yield from (f"  {name:<{max(map(len, rows))}}  {score:.3f}" for name, score in rows.items())
