"""Named methods side by side: one classifier, fixed parameters, identical folds, no threshold tuning."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from autoimb.arrays import Floats
from autoimb.errors import InputError, RunError
from autoimb.files import atomic, writing
from autoimb.folds.sample import make_folds
from autoimb.output.csv import write_csv
from autoimb.output.pictures import draw_comparison
from autoimb.plugin import calls, values
from autoimb.plugin.kinds import Classifier, Method, mismatch, takes_classifier
from autoimb.plugin.space import Facts
from autoimb.schema.dataset import Dataset
from autoimb.scoring import metrics
from autoimb.search.evaluator import Evaluator, Task, facts_of
from autoimb.search.matrices import Matrices
from autoimb.search.strategy import Strategy

MEASURES = {name: metrics.LABELS[name] for name in ("sensitivity", "specificity", "g_mean", "f_value")}


@dataclass(frozen=True)
class Design:
    methods: Sequence[Method]
    classifier: Classifier
    params: Mapping[str, calls.Params] = field(default_factory=dict)
    """By name of method or classifier: the values that differ from the defaults."""
    folds: int = 5
    repeats: int = 5
    seed: int = 0

    def strategy(self, method: Method, facts: Facts) -> Strategy:
        own = values.settle(method, self.params.get(method.name, {}), facts)
        if not takes_classifier(method):
            return Strategy(method.name, None, own)
        if reason := mismatch(method, self.classifier):
            raise InputError(f"{reason}.")
        theirs = values.settle(self.classifier, self.params.get(self.classifier.name, {}), facts)
        return Strategy(method.name, self.classifier.name, own, theirs)


@dataclass(frozen=True)
class Comparison:
    scores: pd.DataFrame
    """A row per table and method: each measure and its `_sd` over the repeats, or else a `problem`."""

    def ranks(self) -> pd.DataFrame:
        """Per method, its mean rank over the tables on each measure. 1 is best, and a failure is last."""
        ranked = self.scores[list(MEASURES)].round(12).fillna(-1).groupby(self.scores["table"])
        ranks = ranked.rank(ascending=False).groupby(self.scores["method"], sort=False).mean()
        return ranks.sort_values("g_mean", kind="stable")

    def save(self, folder: Path) -> list[Path]:
        files = [folder / name for name in ("comparison.csv", "ranks.csv", "comparison.png")]
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        for file, frame in zip(files, (self.scores, self.ranks().reset_index()), strict=False):
            with atomic(file) as temporary:
                write_csv(temporary, frame.round(6))
        draw_comparison(self.scores, MEASURES, files[-1])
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
    design: Design,
    note: Callable[[str], None] = lambda text: None,
    advance: Callable[[], None] = lambda: None,
) -> Comparison:
    """`advance` is called once per table and repeat."""
    seeds, repeats, rows = np.random.SeedSequence(design.seed).generate_state(design.repeats), {}, []
    # Every table is split first, so that a bad one stops the comparison before any fitting.
    for name, dataset in datasets.items():
        if dataset.y.max() > 1:
            raise InputError(f"{name} has {dataset.y.max() + 1} classes; name the rare ones with --positive.")
        try:
            repeats[name] = [make_folds(dataset, design.folds, int(seed)) for seed in seeds]
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        for text in repeats[name][0].notes:
            note(f"{name}: {text}")
    used = {method.name: method for method in (*design.methods, design.classifier)}
    for name, splits in repeats.items():
        matrices, problems = {m.name: np.zeros((len(splits), 2, 2)) for m in design.methods}, dict[str, str]()
        for repeat, folds in enumerate(splits):
            evaluator, facts = (
                Evaluator(Matrices(folds, design.seed, with_ratios=False), used),
                facts_of(folds),
            )
            with threadpool_limits(1):
                for method in (method for method in design.methods if method.name not in problems):
                    try:
                        strategy = design.strategy(method, facts)
                        matrices[method.name][repeat] = _confusion(evaluator, repeat, strategy)
                    except (InputError, RunError) as error:
                        problems[method.name] = str(error)
            advance()
        rows += [_row(name, m, design, matrices[m.name], problems.get(m.name)) for m in design.methods]
    if all(row["problem"] for row in rows):
        raise RunError(f"No method could be scored. The first cause: {rows[0]['problem']}")
    return Comparison(pd.DataFrame(rows))


def _confusion(evaluator: Evaluator, repeat: int, strategy: Strategy) -> Floats:
    """Pooled over the folds."""
    y, scores = evaluator.folds.validation.y, []
    for fold in evaluator.folds.scored:
        if (result := evaluator.run(Task(repeat, fold, strategy))).error:
            raise RunError(result.error)
        scores += result.scores[:, 0].tolist()
    # A tie goes to the majority, whichever class is positive.
    return metrics.confusion(y, (np.greater_equal if y.mean() > 0.5 else np.greater)(scores, 0) * 1, 2)


def _row(table: str, method: Method, design: Design, matrices: Floats, problem: str | None) -> dict[str, Any]:
    classifier = design.classifier.name if takes_classifier(method) else None
    row: dict[str, Any] = {"table": table, "method": method.name, "classifier": classifier}
    for measure in MEASURES:
        scores = pd.Series([] if problem else metrics.MEASURES[measure](matrices), dtype=float)
        row |= {measure: scores.mean(), f"{measure}_sd": scores.std()}
    given = json.dumps(dict(design.params[method.name])) if method.name in design.params else None
    return row | {"params": given, "provider": method.provider, "version": method.version, "problem": problem}
