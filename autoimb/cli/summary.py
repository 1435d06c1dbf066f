"""What `tune` prints before and after the search. Plain text, so that labels cannot be read as markup."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from autoimb.metrics import LABELS
from autoimb.output import phrases

Json = Mapping[str, Any]

_LEADING = 4
_LISTED = 6


def understood(data: Json, detected: str) -> Iterator[str]:
    yield f"{data['name']}: {data['rows']:,} rows ({detected})"
    counts = ", ".join(f"{label} {n:,} ({n / data['rows']:.1%})" for label, n in data["class_counts"].items())
    rare = "" if data["positive"] is None else f"; positive: {data['positive']}"
    yield f"Target {data['target']}: {counts}{rare}"
    yield f"Columns: {_columns(data['numeric'], 'numeric')}; {_columns(data['categorical'], 'categorical')}"
    if data["dropped"]:
        yield f"Dropped: {_some([f'{name} ({reason})' for name, reason in data['dropped'].items()])}"
    for reason, rows in data["left_out"].items():
        yield f"Left out: {rows:,} rows ({reason})"
    for note in data["notes"]:
        yield f"Note: {note}"


def summary(result: Json, folder: Path, view: str | None) -> Iterator[str]:
    yield from _winner(result)
    yield ""
    yield from _estimate(result)
    yield ""
    yield from _leaders(result)
    yield phrases.resampling_verdict(result)
    for note in [*result["data"]["notes"], *result["notes"]]:
        yield f"Note: {note}"
    if result["skipped"]:
        yield f"Skipped (the report says why): {_some(list(result['skipped']))}"
    yield ""
    yield f"Report:   {folder / 'report.html'}"
    predict = ["autoimb", "predict", str(folder), "NEW.csv", "-o", "predictions.csv"]
    yield f"Predict:  {shlex.join(predict)}"
    if view:
        yield f"Trials:   {view}"


def printable(line: str) -> str:
    """A label or column name must not move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def _winner(result: Json) -> Iterator[str]:
    best, threshold = result["best"], result["best"]["threshold"]
    duration = f"{result['seconds']:.0f} s" + (", interrupted" if result["interrupted"] else "")
    yield f"Best of {phrases.trial_counts(result)} in {duration}: {phrases.strategy_name(best)}"
    yield f"  {phrases.parameters(best)}" + (
        "" if isinstance(threshold, dict) else f", threshold={threshold:.3g}"
    )
    if blend := result["blend"]:
        alone = blend["single_estimate"][result["metric"]["name"]]["value"]
        yield f"Saved a blend of {', '.join(map(phrases.strategy_name, blend['members']))}"
        yield f"  The threshold and the figures below are the blend's; the best alone would give {alone:.3f}."


def _estimate(result: Json) -> Iterator[str]:
    many = len(result["recalls"]) > 2
    yield "Expected on new rows, corrected for the search (95% interval)" + (
        "; means over classes" if many else ""
    )
    rows = {LABELS[name]: result["estimate"][name] for name in phrases.shown_measures(result)}
    if many:
        rows |= {f"Recall of {label}": recall for label, recall in result["recalls"].items()}
    width = max(map(len, rows))
    for label, e in rows.items():
        yield f"  {label:<{width}}  {e['value']:.3f}  ({e['low']:.3f} to {e['high']:.3f})"


def _leaders(result: Json) -> Iterator[str]:
    yield f"Search scores ({result['metric']['label']}; for ranking only), best trial of each leading method"
    rows = [(phrases.strategy_name(entry), entry["score"]) for entry in result["leaderboard"][:_LEADING]]
    if baseline := result["baseline"]:
        rows.append((f"baseline: {phrases.strategy_name(baseline)}", baseline["score"]))
    width = max(len(name) for name, _ in rows)
    for name, score in rows:
        yield f"  {name:<{width}}  {score:.3f}"


def _columns(names: Sequence[str], kind: str) -> str:
    return f"{len(names):,} {kind}" + (f" ({_some(names, 3)})" if names else "")


def _some(items: Sequence[str], most: int = _LISTED) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
