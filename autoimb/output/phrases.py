"""Sentences about a result that the terminal summary and the report share. All take result.json's values."""

from collections.abc import Mapping
from typing import Any

from autoimb.model.strategy import Strategy

Json = Mapping[str, Any]


def strategy_name(entry: Json) -> str:
    """Of `best`, a leaderboard entry or a trial record."""
    return Strategy.from_json(entry).name


def parameters(entry: Json) -> str:
    values = [*entry["params"].items(), *entry["classifier_params"].items(), ("scaling", entry["scaling"])]
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}" for name, value in values
    )


def shown_measures(result: Json) -> list[str]:
    """The keys of `estimate` to show, the objective first."""
    usual = ["g_mean", "sensitivity", "specificity", "precision", "f_value", "flagged"]
    costs = ["cost"] if "cost" in result["estimate"] else []
    return list(dict.fromkeys([result["metric"]["name"], *costs, *usual]))


def resampling_verdict(result: Json) -> str:
    gain = result["resampling_gain"]
    if gain is None:
        return "Resampling was not compared with no resampling: trials of both kinds are needed."
    figures = "{label} {value:+.3f}, interval {low:+.3f} to {high:+.3f}".format(
        label=result["metric"]["label"], **gain
    )
    where = " on the sampled rows" if result["sampled"] else ""
    if gain["low"] > 0:
        return f"Resampling beat no resampling{where} by more than noise ({figures})."
    if gain["high"] < 0:
        return f"Resampling did worse than no resampling{where} ({figures})."
    return f"Resampling did not beat no resampling{where} by more than noise ({figures})."


def trial_counts(result: Json) -> str:
    counts = result["trials"]
    kinds = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
    total = sum(counts.values())
    return f"{total} trial{'s' * (total != 1)} ({kinds})"
