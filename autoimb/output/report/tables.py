"""The report's tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from autoimb.output.phrases import Json
from autoimb.output.report.chart import Axis, linear

_IMPORTANT = 12
_FAILURES = 10


@dataclass(frozen=True)
class Ranking:
    entries: Sequence[Json]
    axis: Axis
    plain: Json | None
    """The best trial without resampling."""
    has_intervals: bool

    def at(self, score: float) -> str:
        return f"{3 + 94 * self.axis.share(score):.1f}%"


def percent(share: float) -> str:
    """With a decimal near the ends, so that 99.7% does not read as all, nor 0.3% as none."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def confusion(result: Json) -> list[tuple[Any, list[tuple[float, float]]]]:
    """Per true class, the rows expected in each predicted class and their share of the true class."""
    rows = zip(result["data"]["classes"], result["diagnostics"]["confusion"], strict=True)
    return [(label, [(cell, cell / sum(cells)) for cell in cells]) for label, cells in rows]


def ranking(result: Json, records: Sequence[Json]) -> Ranking:
    entries = result["leaderboard"]
    unresampled = (r for r in records if r["state"] == "complete" and not r["resamples"])
    plain = max(unresampled, key=lambda record: record["score"], default=None)
    values = [entry.get(key, entry["score"]) for entry in entries for key in ("low", "score", "high")]
    axis = linear("", [*values, *([plain["score"]] if plain else [])])
    return Ranking(entries, axis, plain, any("low" in entry for entry in entries))


def importance(result: Json) -> list[tuple[str, float, float]]:
    """The columns whose shuffling hurt, with the fall and its share of the largest."""
    found = [entry for entry in result["diagnostics"]["importance"] if entry["drop"] >= 0.0005]
    return [
        (entry["column"], entry["drop"], entry["drop"] / found[0]["drop"]) for entry in found[:_IMPORTANT]
    ]


def failures(records: Sequence[Json]) -> list[tuple[tuple[str, str], int]]:
    """The commonest pairs of method and cause, with their counts."""
    return Counter((r["method"], r["error"]) for r in records if r["state"] == "failed").most_common(
        _FAILURES
    )
