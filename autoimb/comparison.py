"""Named methods side by side: one classifier, fixed parameters, identical folds, no threshold tuning."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from autoimb import metrics
from autoimb.arrays import Floats, Ints, Mask
from autoimb.data.dataset import Dataset
from autoimb.data.encode import Encoder
from autoimb.data.folds import Folds, make_folds
from autoimb.data.write import write_csv
from autoimb.errors import InputError, MethodError, RunError
from autoimb.model.strategy import Strategy, fit_strategy, takes_classifier
from autoimb.nearest import NeighborCache
from autoimb.output.files import atomic, writing
from autoimb.output.pictures import draw_comparison
from autoimb.plugin import calls, values
from autoimb.plugin.kinds import Classifier, Method, Weighting
from autoimb.plugin.space import Facts

MEASURES = {name: metrics.LABELS[name] for name in ("sensitivity", "specificity", "g_mean", "f_value")}


@dataclass(frozen=True)
class Plan:
    methods: Sequence[Method]
    classifier: Classifier
    params: Mapping[str, calls.Params] = field(default_factory=dict)
    """By name of method or classifier: the values that differ from the defaults."""
    folds: int = 5
    repeats: int = 5
    seed: int = 0


@dataclass(frozen=True)
class Comparison:
    rows: list[dict[str, Any]]
    """One per table and method: each measure and its `_sd` over the repeats, or else a `problem`."""

    def ranks(self) -> pd.DataFrame:
        """Per method, its mean rank over the tables on each measure. 1 is best, and a failure is last."""
        frame = pd.DataFrame(self.rows)
        ranked = frame[list(MEASURES)].astype(float).round(12).fillna(-1).groupby(frame["table"])
        ranks = ranked.rank(ascending=False).groupby(frame["method"], sort=False).mean()
        return ranks.sort_values("g_mean", kind="stable")

    def save(self, folder: Path) -> list[Path]:
        files = [folder / name for name in ("comparison.csv", "ranks.csv", "comparison.png")]
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        for file, frame in zip(files, (pd.DataFrame(self.rows), self.ranks().reset_index()), strict=False):
            with atomic(file) as temporary:
                write_csv(temporary, frame.round(6))
        draw_comparison(self.rows, MEASURES, files[-1])
        return files


def parse_settings(settings: Iterable[str], used: Sequence[Method]) -> dict[str, dict[str, Any]]:
    """Values by method, from "bmrm.sigma=0.1" for one method or "ratio=0.5" for all that have a ratio."""
    params: dict[str, dict[str, Any]] = {}
    # General settings go first, so that those for one method win.
    for setting in sorted(settings, key=lambda text: "." in text.partition("=")[0]):
        key, equals, text = setting.partition("=")
        owner, _, name = key.strip().rpartition(".")
        owners = [m for m in used if (m.name == owner if owner else name in m.space)]
        if not owners:
            raise InputError(
                f"--set {setting} applies to nothing in this comparison; write METHOD.NAME=VALUE, "
                f"where METHOD is one of {', '.join(method.name for method in used)}."
            )
        for method in owners:
            params.setdefault(method.name, {}).update(values.parse(method, [name + equals + text]))
    return params


def compare(
    datasets: Mapping[str, Dataset],
    plan: Plan,
    note: Callable[[str], None] = lambda text: None,
    advance: Callable[[], None] = lambda: None,
) -> Comparison:
    """`advance` is called once per table and repeat."""
    # Every table is split first, so that a bad one stops the comparison before any fitting.
    folds = {name: _folds(name, dataset, plan) for name, dataset in datasets.items()}
    for name, repeats in folds.items():
        for text in repeats[0].notes:
            note(f"{name}: {text}")
    with threadpool_limits(1):
        rows = [row for name in datasets for row in _rows(name, datasets[name], folds[name], plan, advance)]
    if all(row["problem"] for row in rows):
        raise RunError(f"No method could be scored. The first cause: {rows[0]['problem']}")
    return Comparison(rows)


def _folds(name: str, dataset: Dataset, plan: Plan) -> list[Folds]:
    if len(dataset.classes) > 2:
        raise InputError(f"{name} has {len(dataset.classes)} classes; name the rare ones with --positive.")
    seeds = np.random.SeedSequence(plan.seed).generate_state(plan.repeats)
    try:
        return [make_folds(dataset, plan.folds, int(seed)) for seed in seeds]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _rows(
    name: str, dataset: Dataset, repeats: list[Folds], plan: Plan, advance: Callable[[], None]
) -> list[dict[str, Any]]:
    # One confusion matrix per repeat, pooled over its folds.
    matrices = {method.name: np.zeros((len(repeats), 2, 2)) for method in plan.methods}
    problems: dict[str, str] = {}
    for repeat, folds in enumerate(repeats):
        for fold, (train, valid) in enumerate(folds.splits):
            encoder = Encoder.fit(dataset.features[train])
            X, held_out = (encoder.transform(dataset.features[rows]) for rows in (train, valid))
            with NeighborCache(X).active():
                for method in (m for m in plan.methods if m.name not in problems):
                    rng = np.random.default_rng([plan.seed, repeat, fold])
                    try:
                        flagged = _flagged(method, plan, X, dataset.y[train], held_out, rng)
                    except Exception as error:
                        known = isinstance(error, InputError | MethodError)
                        problems[method.name] = str(error) if known else f"{method.name} failed: {error!r}"
                    else:
                        matrices[method.name][repeat] += metrics.confusion(dataset.y[valid], flagged * 1, 2)
        advance()
    return [
        _row(name, method, plan, matrices[method.name], problems.get(method.name)) for method in plan.methods
    ]


def _flagged(
    method: Method, plan: Plan, X: Floats, y: Ints, held_out: Floats, rng: np.random.Generator
) -> Mask:
    classifier, facts = plan.classifier, Facts.of(X, y)
    if isinstance(method, Weighting) and not classifier.weighted:
        raise InputError(f"{method.name} gives weights, which {classifier.name} does not take.")
    own, classifiers = (values.settle(m, plan.params.get(m.name, {}), facts) for m in (method, classifier))
    strategy = Strategy(method.name, classifier.name, own, classifiers)
    scores = calls.score(fit_strategy(strategy, method, classifier, X, y, rng).model, held_out)
    if np.isnan(scores).any():
        raise MethodError(f"{calls.describe(method)} gave a model whose scores are NaN")
    return scores > 0


def _row(table: str, method: Method, plan: Plan, matrices: Floats, problem: str | None) -> dict[str, Any]:
    row: dict[str, Any] = {
        "table": table,
        "method": method.name,
        "classifier": plan.classifier.name if takes_classifier(method) else None,
    }
    for measure in MEASURES:
        scores = getattr(metrics, measure)(matrices)
        row[measure] = None if problem else float(scores.mean())
        row[f"{measure}_sd"] = None if problem or len(scores) < 2 else float(scores.std(ddof=1))
    given = json.dumps(dict(plan.params[method.name])) if method.name in plan.params else None
    return row | {"params": given, "provider": method.provider, "version": method.version, "problem": problem}
