"""What MLflow is told about a search, a trial or a row of a comparison."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autoimb.runs.evaluation import Evaluation
    from autoimb.runs.records import Header, Interval, Result, TrialRecord

FOLDER_TAG = "autoimb.folder_id"
KIND_TAG = "autoimb.kind"
TRIAL_TAG = "autoimb.trial"
PARENT_TAG = "mlflow.parentRunId"

_KEY_LENGTH, _TEXT_LENGTH = 250, 6000


def now() -> int:
    return round(time.time() * 1000)


@dataclass(frozen=True)
class Entry:
    """An MLflow run, or what is added to one. Times are in milliseconds."""

    name: str = ""
    start: int = field(default_factory=now)
    end: int | None = None
    status: str = "FINISHED"
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)


def search_entry(header: "Header", name: str) -> Entry:
    data = header.data
    table = {"table": data.name, "table_hash": data.digest, "rows": data.rows, "target": data.target}
    tags = {FOLDER_TAG: header.id, KIND_TAG: "search", "mlflow.source.name": "autoimb tune"}
    if header.refit:
        tags |= {"mlflow.source.name": "autoimb refit", "refit_of": header.refit.source}
    tags |= {f"version.{package}": version for package, version in header.versions.items()}
    params = texts({**header.settings, **table, "positive": data.positive})
    return Entry(name, round(header.started * 1000), params=params, tags=texts(tags))


def result_entry(result: "Result") -> Entry:
    """The winner goes into tags, since a resumed search may change it."""
    metrics: dict[str, float] = {f"trials_{state}": count for state, count in result.trials.items()}
    metrics |= _intervals("estimate", result.estimate)
    tags = {f"best.{key}": "none" if value is None else value for key, value in vars(result.best).items()}
    tags |= {
        "interrupted": result.interrupted,
        "beats_chance": result.beats_chance,
        "strategy": result.best.name,
    }
    return Entry(metrics=numbers(metrics), tags=texts(tags))


def trial_entry(trial: "TrialRecord") -> Entry:
    params = {key: getattr(trial, key) for key in ("method", "classifier", "scaling")}
    params |= {f"classifier.{key}": value for key, value in trial.classifier_params.items()}
    scores = {f"search_{name}": value for name, value in trial.metrics.items()}
    # A pruned trial's score covers some folds only, so it must not sort among the others.
    scores["search_score" if trial.state == "complete" else "partial_score"] = trial.score
    tags = {key: getattr(trial, key) for key in ("state", "error", "provider", "version", "train_rows")}
    return Entry(
        f"{trial.number}: {trial.name}",
        start=round((trial.finished - trial.seconds) * 1000),
        end=round(trial.finished * 1000),
        status="FAILED" if trial.state == "failed" else "FINISHED",
        params=texts(trial.params | params),
        # Parameters are text and sort 10 before 2, so the method's numbers are metrics as well.
        metrics=numbers({**trial.params, **scores, "seconds": trial.seconds}),
        tags=texts({**tags, TRIAL_TAG: trial.number, KIND_TAG: "trial", "strategy": trial.name}),
    )


def evaluation_entry(found: "Evaluation", result: "Result", parent: str) -> Entry:
    params = {"table": found.name, "rows": found.rows, "by": found.by, "threshold": found.threshold}
    tags = {KIND_TAG: "evaluation", PARENT_TAG: parent, "mlflow.source.name": "autoimb evaluate"}
    found_out = {"agrees": found.agrees, "drift": " ".join(found.drift) or None, "strategy": result.best.name}
    metrics = numbers(_intervals("measured", found.measured) | _intervals("estimate", found.expected))
    return Entry(
        _text(f"evaluate {found.name}"), params=texts(params), metrics=metrics, tags=texts(tags | found_out)
    )


def row_entry(row: Mapping[str, Any]) -> Entry:
    params = texts({key: value for key, value in row.items() if not _is_number(value)})
    return Entry(f"{row['table']}: {row['method']}", end=now(), params=params, metrics=numbers(row))


def texts(values: Mapping[str, Any]) -> dict[str, str]:
    kept = {key: value for key, value in values.items() if value is not None}
    return {safe: _text(kept[key]) for key, safe in _safe_keys(kept).items()}


def numbers(values: Mapping[str, Any]) -> dict[str, float]:
    """The finite numbers among the values. One None would make MLflow refuse them all."""
    kept = {key: value for key, value in values.items() if _is_number(value) and abs(value) < float("inf")}
    return {safe: float(kept[key]) for key, safe in _safe_keys(kept).items()}


def _intervals(prefix: str, measures: Mapping[str, "Interval"]) -> dict[str, float]:
    return {
        f"{prefix}_{name}_{part}".removesuffix("_value"): x
        for name, e in measures.items()
        for part, x in vars(e).items()
    }


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # A file name need not be valid Unicode.
    return text.encode(errors="replace").decode()[:_TEXT_LENGTH]


def _safe_keys(values: Mapping[str, Any]) -> dict[str, str]:
    """Keys that MLflow takes, kept distinct. One like `recall_>50K` would make it refuse a whole batch."""
    safe: dict[str, str] = {}
    for key in values:
        spelt = key.replace("<", "lt").replace(">", "gt").replace("=", "eq")
        stem = name = re.sub(r"[^\w.\- ]|^\.", "_", spelt)[: _KEY_LENGTH - 10] or "_"
        copies = 1
        while name in safe.values():
            copies += 1
            name = f"{stem}_{copies}"
        safe[key] = name
    return safe
