"""What MLflow is told about a search, a trial, an evaluation or a comparison."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autoimb.runs.evaluation import Evaluation
    from autoimb.runs.records import Findings, Header, Interval, Result, TrialRecord
    from autoimb.scoring.audit import Audit, Figure, Ratio

FOLDER_TAG = "autoimb.folder_id"
KIND_TAG = "autoimb.kind"
TRIAL_TAG = "autoimb.trial"
PARENT_TAG = "mlflow.parentRunId"
_SOURCE_TAG = "mlflow.source.name"

# MLflow's limits.
_MAX_KEY_LENGTH = 250
_MAX_TEXT_LENGTH = 6000


def now() -> int:
    return milliseconds(time.time())


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


@dataclass(frozen=True, kw_only=True)
class MlflowRun:
    """An MLflow run, or what is added to one. Times are in milliseconds."""

    name: str = ""
    start: int = field(default_factory=now)
    end: int | None = None
    status: str = "FINISHED"
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)


def search_entry(header: "Header", name: str) -> MlflowRun:
    params = {
        **header.settings,
        "table": header.data.name,
        "table_hash": header.data.digest,
        "rows": header.data.rows,
        "target": header.data.target,
        "positive": header.data.positive,
    }
    tags = {FOLDER_TAG: header.id, KIND_TAG: "search", _SOURCE_TAG: "autoimb tune"}
    if header.refit:
        tags[_SOURCE_TAG] = "autoimb refit"
        tags["refit_of"] = header.refit.source
    for package, version in header.versions.items():
        tags[f"version.{package}"] = version
    tags |= _block_tags(header)
    return MlflowRun(name=name, start=milliseconds(header.started), params=texts(params), tags=texts(tags))


def result_entry(result: "Result") -> MlflowRun:
    """A resumed search may change the winner or a block's version, so both are tags and not parameters."""
    metrics: dict[str, float] = {f"trials_{state}": count for state, count in result.trials.items()}
    metrics |= _intervals("estimate", result.estimate) | _audit_metrics(result.audit)
    if result.history:
        metrics |= _intervals("history_gain", result.history.gain)
        metrics |= _intervals("without_history", result.history.without)
    tags = {
        "interrupted": result.interrupted,
        "settled": result.settled,
        "beats_chance": result.beats_chance,
        "strategy": result.best.name,
        **_audit_tags(result.audit),
    }
    if result.findings:
        metrics |= {f"method_score.{each.method}": each.score for each in result.leaderboard}
        metrics |= _findings_metrics(result.findings)
        tags |= _findings_tags(result.findings)
    for key, value in vars(result.best).items():
        # A tag that was left out would keep the value of an earlier winner.
        tags[f"best.{key}"] = "none" if value is None else value
    return MlflowRun(metrics=numbers(metrics), tags=texts(tags | _block_tags(result)))


def _findings_metrics(findings: "Findings") -> dict[str, Any]:
    metrics: dict[str, Any] = {}
    for each in findings.ranges:
        metrics[f"range.{each.method}.{each.parameter}.low"] = each.low
        metrics[f"range.{each.method}.{each.parameter}.high"] = each.high
    return metrics


def _findings_tags(findings: "Findings") -> dict[str, Any]:
    from autoimb.output.findings import good_values

    ranges = {f"range.{each.method}.{each.parameter}": good_values(each) for each in findings.ranges}
    return {"leading_classifier": findings.classifier, **ranges}


def _block_tags(header: "Header") -> dict[str, str]:
    tags = {}
    for name, origin in header.blocks.items():
        tags[f"block.{name}.provider"] = origin["provider"]
        tags[f"block.{name}.version"] = origin["version"]
    return tags


def trial_entry(trial: "TrialRecord") -> MlflowRun:
    params = {
        **trial.params,
        "method": trial.method,
        "classifier": trial.classifier,
        "scaling": trial.scaling,
    }
    params |= {f"classifier.{key}": value for key, value in trial.classifier_params.items()}
    # Parameters are text and sort 10 before 2, so the method's numbers are metrics as well.
    metrics = dict(trial.params)
    metrics |= {f"search_{name}": value for name, value in trial.metrics.items()}
    # A pruned trial's score covers some folds only, so it must not sort among the others.
    score_key = "search_score" if trial.state == "complete" else "partial_score"
    metrics[score_key] = trial.score
    metrics["seconds"] = trial.seconds
    tags = {
        KIND_TAG: "trial",
        TRIAL_TAG: trial.number,
        "strategy": trial.name,
        "state": trial.state,
        "error": trial.error,
        "provider": trial.provider,
        "version": trial.version,
        "train_rows": trial.train_rows,
    }
    return MlflowRun(
        name=f"{trial.number}: {trial.name}",
        start=milliseconds(trial.finished - trial.seconds),
        end=milliseconds(trial.finished),
        status="FAILED" if trial.state == "failed" else "FINISHED",
        params=texts(params),
        metrics=numbers(metrics),
        tags=texts(tags),
    )


def evaluation_entry(evaluation: "Evaluation", result: "Result", parent_id: str) -> MlflowRun:
    params = {
        "table": evaluation.name,
        "rows": evaluation.rows,
        "by": evaluation.by,
        "threshold": evaluation.threshold,
    }
    metrics = _intervals("measured", evaluation.measured) | _intervals("estimate", evaluation.expected)
    metrics |= {f"psi_{column}": index for column, index in evaluation.psi.items()}
    metrics |= _audit_metrics(evaluation.audit)
    tags = {
        KIND_TAG: "evaluation",
        PARENT_TAG: parent_id,
        _SOURCE_TAG: "autoimb evaluate",
        "agrees": evaluation.agrees,
        "miscalibration": ", ".join(evaluation.miscalibration) or None,
        "drift": " ".join(evaluation.drift) or None,
        "strategy": result.best.name,
        **_audit_tags(evaluation.audit),
    }
    name = _text(f"evaluate {evaluation.name}")
    return MlflowRun(name=name, params=texts(params), metrics=numbers(metrics), tags=texts(tags))


def comparison_entry(name: str, settings: Mapping[str, Any]) -> MlflowRun:
    tags = {KIND_TAG: "comparison", _SOURCE_TAG: "autoimb compare"}
    return MlflowRun(name=name, params=texts(settings), tags=tags)


def row_entry(row: Mapping[str, Any]) -> MlflowRun:
    """One method and classifier on one table of a comparison."""
    params = texts({key: value for key, value in row.items() if not _is_number(value)})
    strategy = " + ".join(filter(None, [row["method"], row.get("classifier")]))
    return MlflowRun(name=f"{row['table']}: {strategy}", end=now(), params=params, metrics=numbers(row))


def texts(values: Mapping[str, Any]) -> dict[str, str]:
    """The values that are not None, as MLflow takes parameters and tags."""
    kept = {key: value for key, value in values.items() if value is not None}
    return {safe: _text(kept[key]) for key, safe in _safe_keys(kept).items()}


def numbers(values: Mapping[str, Any]) -> dict[str, float]:
    """The finite numbers among the values. One None would make MLflow refuse them all."""
    kept = {key: value for key, value in values.items() if _is_number(value) and abs(value) < float("inf")}
    return {safe: float(kept[key]) for key, safe in _safe_keys(kept).items()}


def _audit_metrics(audits: Sequence["Audit"]) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for audit in audits:
        for group in audit.groups:
            prefix = f"audit_{audit.column}_{group.name}"
            ratios = {f"{name}_ratio": each.ratio for name, each in group.figures.items() if each.ratio}
            metrics[f"{prefix}_rows"] = group.rows
            metrics |= _intervals(prefix, group.figures) | _intervals(prefix, ratios)
    return metrics


def _audit_tags(audits: Sequence["Audit"]) -> dict[str, Any]:
    tags: dict[str, Any] = {}
    for audit in audits:
        tags[f"audit.{audit.column}.reference"] = audit.reference
        tags[f"audit.{audit.column}.differs"] = audit.differs
    return tags


def _intervals(prefix: str, measures: Mapping[str, "Interval | Figure | Ratio"]) -> dict[str, float]:
    metrics = {}
    for name, interval in measures.items():
        metrics[f"{prefix}_{name}"] = interval.value
        metrics[f"{prefix}_{name}_low"] = interval.low
        metrics[f"{prefix}_{name}_high"] = interval.high
    return metrics


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # A file name need not be valid Unicode.
    return text.encode(errors="replace").decode()[:_MAX_TEXT_LENGTH]


def _safe_keys(values: Mapping[str, Any]) -> dict[str, str]:
    """Keys that MLflow takes, kept distinct. One like `recall_>50K` would make it refuse a whole batch."""
    safe: dict[str, str] = {}
    for key in values:
        spelt = key.replace("<", "lt").replace(">", "gt").replace("=", "eq")
        spelt = re.sub(r"[^\w.\- ]|^\.", "_", spelt)
        # It leaves room for the number of a copy.
        stem = spelt[: _MAX_KEY_LENGTH - 10] or "_"
        name = stem
        copies = 1
        while name in safe.values():
            copies += 1
            name = f"{stem}_{copies}"
        safe[key] = name
    return safe
