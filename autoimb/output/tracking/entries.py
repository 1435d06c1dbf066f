"""What MLflow is told about a search, a trial or a row of a comparison. Plain values in and out."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

FOLDER_TAG = "autoimb.folder_id"
KIND_TAG = "autoimb.kind"
TRIAL_TAG = "autoimb.trial"
PARENT_TAG = "mlflow.parentRunId"

_KEY_LENGTH = 250
_TEXT_LENGTH = 6000


@dataclass(frozen=True)
class Entry:
    """One MLflow run. Times are in milliseconds."""

    name: str
    start: int
    end: int | None = None
    status: str = "FINISHED"
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)


def now() -> int:
    return round(time.time() * 1000)


def search_entry(header: Mapping[str, Any], name: str) -> Entry:
    data = header["data"]
    table = {"table": data["name"], "table_hash": data["digest"]}
    table |= {key: data.get(key) for key in ("rows", "target", "positive")}
    tags = {FOLDER_TAG: header["id"], KIND_TAG: "search", "mlflow.source.name": "autoimb tune"}
    tags |= {f"version.{package}": version for package, version in header.get("versions", {}).items()}
    params = texts(header["settings"]) | texts(table)
    return Entry(name[:_KEY_LENGTH], round(header["started"] * 1000), params=params, tags=texts(tags))


def outcome(result: Mapping[str, Any]) -> tuple[dict[str, float], dict[str, str]]:
    """The parent's metrics and tags. The winner goes into tags: a resumed search may change it."""
    metrics = {f"trials_{state}": count for state, count in result["trials"].items()}
    for name, estimate in result["estimate"].items():
        for part, suffix in (("value", ""), ("low", "_low"), ("high", "_high")):
            metrics[f"estimate_{name}{suffix}"] = estimate.get(part)
    tags = {f"best.{key}": "none" if value is None else value for key, value in result["best"].items()}
    return numbers(metrics), texts(tags | {"interrupted": bool(result.get("interrupted"))})


def trial_entry(record: Mapping[str, Any]) -> Entry:
    strategy = {key: record.get(key) for key in ("method", "classifier", "scaling")}
    classifier_params = {f"classifier.{key}": value for key, value in record["classifier_params"].items()}
    scores = {f"search_{name}": value for name, value in record["metrics"].items()}
    # A pruned trial's score covers some folds only, so it must not sort among the others.
    scores["search_score" if record["state"] == "complete" else "partial_score"] = record["score"]
    tags = {key: record.get(key) for key in ("state", "error", "provider", "version", "train_rows")}
    label = " + ".join(filter(None, (record["method"], record["classifier"])))
    return Entry(
        f"{record['number']}: {label}"[:_KEY_LENGTH],
        start=round((record["finished"] - record["seconds"]) * 1000),
        end=round(record["finished"] * 1000),
        status="FAILED" if record["state"] == "failed" else "FINISHED",
        params=texts({**record["params"], **classifier_params, **strategy}),
        # Parameters are text and sort 10 before 2, so the method's numbers are metrics as well.
        metrics=numbers({**record["params"], **scores, "seconds": record["seconds"]}),
        tags=texts({**tags, TRIAL_TAG: record["number"], KIND_TAG: "trial"}),
    )


def row_entry(row: Mapping[str, Any]) -> Entry:
    name = ": ".join(str(row[key]) for key in ("table", "method") if key in row) or "row"
    params = texts({key: value for key, value in row.items() if not _is_number(value)})
    return Entry(name[:_KEY_LENGTH], now(), now(), params=params, metrics=numbers(row))


def texts(values: Mapping[str, Any]) -> dict[str, str]:
    kept = {key: value for key, value in values.items() if value is not None}
    return {safe: _text(kept[key]) for key, safe in _safe_keys(kept).items()}


def numbers(values: Mapping[str, Any]) -> dict[str, float]:
    """The finite numbers among the values. One None would make MLflow refuse them all."""
    kept = {key: value for key, value in values.items() if _is_number(value) and abs(value) < float("inf")}
    return {safe: float(kept[key]) for key, safe in _safe_keys(kept).items()}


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
