"""The contents of run.json and result.json."""

import json
import time
import uuid
from collections import Counter
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np

from autoimb.model.store import FORMAT
from autoimb.output.folder import to_json
from autoimb.search.run import Conclusion, Plan
from autoimb.search.space import BASELINE
from autoimb.search.trial import Trial, ranked

_FEW = 30
"""Under this many rows of a class, the summary explains the width of the intervals."""


@dataclass(frozen=True)
class Origin:
    """How a run was asked for."""

    command: str | None = None
    """The command line, without a budget."""
    options: dict[str, Any] = field(default_factory=dict)
    """The options that `--resume` and `rebuild` take over."""


def make_header(plan: Plan, origin: Origin, earlier: dict[str, Any] | None) -> dict[str, Any]:
    searched = {**plan.space.methods, **plan.space.classifiers}
    providers = {name: {"provider": m.provider, "version": m.version} for name, m in searched.items()}
    return {
        "format": FORMAT,
        "id": earlier["id"] if earlier else uuid.uuid4().hex,
        "started": earlier["started"] if earlier else time.time(),
        **asdict(origin),
        "data": plan.dataset.summary(),
        "settings": asdict(plan.settings),
        "versions": {name: version(name) for name in ("autoimb", "scikit-learn", "numpy", "optuna")},
        "providers": (earlier["providers"] if earlier else {}) | providers,
    }


def make_result(
    header: dict[str, Any], plan: Plan, conclusion: Conclusion, *, interrupted: bool, seconds: float
) -> dict[str, Any]:
    trials, members, estimate = conclusion.trials, conclusion.members, conclusion.estimate
    metric, classes = plan.settings.objective.metric, conclusion.model.classes
    states = Counter(trial.state for trial in trials)
    leaders: dict[str, Trial] = {}
    for trial in ranked(trials):
        leaders.setdefault(trial.strategy.method, trial)
    plain = (
        t for t in trials if t.state == "complete" and (t.strategy.method, t.strategy.classifier) == BASELINE
    )
    baseline = next(plain, None)
    blend = {"members": list(map(_entry, members)), "single_estimate": conclusion.single_estimate.measures}
    threshold = conclusion.model.threshold
    result = header | {
        # A count of trials repeats on any machine, where a time limit does not.
        "command": header["command"] and f"{header['command']} --trials {trials[-1].number + 1}",
        "metric": {"label": metric.label, **asdict(metric)},
        "best": {
            "trial": members[0].number,
            **asdict(members[0].strategy),
            "threshold": {str(c): t for c, t in threshold.items()}
            if isinstance(threshold, dict)
            else threshold,
        },
        "blend": blend if plan.settings.blend else None,
        "estimate": estimate.measures,
        "recalls": {str(label): recall for label, recall in zip(classes, estimate.recalls, strict=True)},
        "resampling_gain": conclusion.gain,
        "leaderboard": [_entry(t) | conclusion.score_intervals[t.number] for t in leaders.values()],
        "baseline": _entry(baseline) if baseline else None,
        "trials": {state: states[state] for state in ("complete", "pruned", "failed")},
        "skipped": conclusion.skipped,
        "folds": plan.sample.n_folds,
        "sampled": plan.sample.sampled,
        "notes": [*plan.sample.notes, *_cautions(plan, conclusion)],
        "interrupted": interrupted,
        "seconds": seconds,
        "diagnostics": {
            # Rows are true classes: what the estimate expects on a new table of this one's size.
            "confusion": estimate.rates * np.bincount(plan.dataset.y)[:, None],
            "curves": conclusion.curves,
            "importance": conclusion.importance,
        },
        "mlflow": None,
    }
    # Plain values only, so that the result in memory is the one on disk.
    return dict(json.loads(to_json(result)))


def _entry(trial: Trial) -> dict[str, Any]:
    """`score` and `metrics` are the search's, not estimates."""
    return {
        "trial": trial.number,
        **asdict(trial.strategy),
        "score": trial.score,
        "metrics": trial.metrics,
        "resamples": trial.resamples,
    }


def _cautions(plan: Plan, conclusion: Conclusion) -> list[str]:
    cautions, measures = [], conclusion.estimate.measures
    counts = np.bincount(plan.sample.validation.y)
    if counts.min() < _FEW:
        label = plan.dataset.classes[counts.argmin()]
        cautions.append(
            f"The intervals are wide because only {counts.min()} rows of {label!r} could be validated."
        )
    if measures["roc_auc"]["low"] <= 0.5:
        cautions.append("The interval of ROC-AUC covers 0.5: this model may be no better than chance.")
    least = plan.settings.objective.metric.least_precision
    if least and measures["precision"]["value"] < least:
        cautions.append(
            f"Expect a precision of {measures['precision']['value']:.3f}, short of the {least:g} asked for."
        )
    return cautions
