"""Fits a fixed list of strategies once, and keeps their out-of-fold and test scores for portfolio.py.

Each of TABLES is a folder as for peers.py. Give another --seed than the one that is reported, so that nothing
is learnt on the folds that judge it. Run the same command again to continue it.
"""

import pickle
import time
from pathlib import Path

import click
import joblib
import numpy as np
from outer import Split, on_own_cores, splits_of

from autoimb.fitting.evaluator import Task
from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings

_DEEP = {"leaves": 32, "splits": "random"}
CANDIDATES = [
    # method, its parameters, classifier, its parameters, scaling
    ("none", {}, "logistic", {}, "standard"),
    ("class_weight", {}, "logistic", {"C": 0.02}, "quantile"),
    ("class_weight", {}, "logistic", {"C": 5.0}, "standard"),
    ("smote", {"ratio": 0.5}, "logistic", {"C": 0.2}, "quantile"),
    ("class_weight", {}, "discriminant", {}, "quantile"),
    ("class_weight", {}, "discriminant", {"pooling": 0.9, "shrinkage": 0.003}, "standard"),
    ("class_weight", {}, "kernel_ridge", {}, "quantile"),
    ("class_weight", {}, "kernel_ridge", {"kernel": "gaussian", "gamma": 0.5}, "standard"),
    ("class_weight", {}, "svm", {}, "standard"),
    ("class_weight", {}, "svm", {"C": 5.0, "gamma": 0.2}, "standard"),
    ("class_weight", {}, "svm", {"C": 1.0, "gamma": 0.5}, "quantile"),
    ("none", {}, "knn", {"neighbors": 30}, "quantile"),
    ("none", {}, "additive", {"C": 0.5, "bend": 0.4, "words": 4.0}, "standard"),
    ("none", {}, "additive", {"C": 0.03, "bend": 0.7, "words": 14.0}, "standard"),
    ("none", {}, "gradient_boosting", {"rate": 0.15}, "standard"),
    ("none", {}, "gradient_boosting", {"rate": 0.05, "columns": 0.25}, "standard"),
    (
        "none",
        {},
        "gradient_boosting",
        {"leaves": 3, "rate": 0.1, "columns": 0.25, "penalty": 20.0},
        "standard",
    ),
    ("none", {}, "gradient_boosting", {**_DEEP, "columns": 0.5}, "standard"),
    (
        "none",
        {},
        "gradient_boosting",
        {"leaves": 24, "rate": 0.05, "penalty": 30.0, "min_leaf": 5},
        "standard",
    ),
    ("none", {}, "gradient_boosting", {"splits": "random", "rate": 0.1, "min_leaf": 5}, "standard"),
    ("random_under", {"ratio": 0.4}, "gradient_boosting", {"rate": 0.15}, "standard"),
    (
        "class_weight",
        {"ratio": 0.5},
        "gradient_boosting",
        {**_DEEP, "leaves": 16, "penalty": 30.0},
        "standard",
    ),
    ("balanced_forest", {"trees": 60, "max_features": 0.15, "min_leaf": 3}, None, {}, "standard"),
    (
        "balanced_forest",
        {"ratio": 0.4, "trees": 60, "min_leaf": 2, "splitter": "random"},
        None,
        {},
        "quantile",
    ),
    ("class_weight", {}, "extra_trees", {"min_leaf": 2}, "standard"),
    ("none", {}, "random_forest", {"min_leaf": 1}, "standard"),
    ("easy_ensemble", {}, None, {}, "standard"),
    (
        "random_under",
        {"ratio": 0.3},
        "gradient_boosting",
        {**_DEEP, "leaves": 20, "rate": 0.1, "min_leaf": 8},
        "standard",
    ),
    (
        "none",
        {},
        "gradient_boosting",
        {"leaves": 16, "rate": 0.05, "columns": 0.12, "min_leaf": 30},
        "standard",
    ),
    ("random_under", {"ratio": 0.3}, "extra_trees", {"trees": 60, "min_leaf": 1, "columns": 1.5}, "quantile"),
]
_SHALLOW = {"leaves": 4, "rate": 0.1, "columns": 0.15, "min_leaf": 60}
_FOREST = {"trees": 200, "max_features": 0.15}
RARE_CANDIDATES = [
    ("none", {}, "logistic", {}, "standard"),
    ("none", {}, "logistic", {"C": 0.02}, "quantile"),
    ("class_weight", {}, "logistic", {"C": 0.003}, "quantile"),
    ("random_under", {"ratio": 0.1}, "logistic", {"C": 0.02}, "quantile"),
    ("balanced_bagging", {"n_members": 20}, "logistic", {"C": 0.03}, "quantile"),
    ("class_weight", {}, "discriminant", {"pooling": 1.0, "shrinkage": 0.7}, "quantile"),
    ("class_weight", {}, "discriminant", {"shrinkage": 0.3}, "quantile"),
    ("random_under", {"ratio": 0.1}, "kernel_ridge", {"C": 0.3}, "quantile"),
    ("none", {}, "additive", {"C": 0.3}, "standard"),
    ("none", {}, "additive", {"C": 0.03, "bend": 0.7}, "standard"),
    ("random_under", {"ratio": 0.05}, "additive", {"C": 0.05}, "standard"),
    ("none", {}, "scorecard", {}, "standard"),
    ("none", {}, "gradient_boosting", {**_SHALLOW, "splits": "random"}, "standard"),
    ("none", {}, "gradient_boosting", {**_SHALLOW, "leaves": 2, "penalty": 20.0}, "standard"),
    ("none", {}, "gradient_boosting", {"splits": "random", "rate": 0.1, "min_leaf": 5}, "standard"),
    ("random_under", {"ratio": 0.4}, "gradient_boosting", {"rate": 0.15}, "standard"),
    (
        "random_under",
        {"ratio": 0.05},
        "gradient_boosting",
        {**_SHALLOW, "min_leaf": 15, "rate": 0.05},
        "standard",
    ),
    ("random_under", {"ratio": 0.05}, "extra_trees", {"trees": 100, "min_leaf": 5}, "quantile"),
    ("balanced_forest", {**_FOREST, "min_leaf": 3}, None, {}, "standard"),
    ("balanced_forest", {**_FOREST, "ratio": 0.2, "min_leaf": 8}, None, {}, "standard"),
    ("balanced_forest", {**_FOREST, "ratio": 0.4, "min_leaf": 3, "splitter": "random"}, None, {}, "quantile"),
    ("easy_ensemble", {}, None, {}, "standard"),
]
"""For tables whose positives were thinned. With a few dozen of them, these are restrained far more."""
_SLOW = {"class_weight + extra_trees": 3e5, "none + random_forest": 3e5}
"""Above so many cells these take longer than a search could afford, and are not recorded."""


@click.command(help=__doc__)
@click.argument("out", type=click.Path(path_type=Path))
@click.argument("tables", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=1, show_default=True, help="Of the outer folds.")
@click.option("--outer", default=5, show_default=True, help="Into how many outer folds a table is cut.")
@click.option("--folds", default=5, show_default=True, help="Run only so many of them.")
@click.option("--positives", "shares", multiple=True, type=float, help="As for peers.py.")
@click.option("--cores", default=joblib.cpu_count(), help="Tables side by side.  [default: one per core]")
def main(out, tables, seed, outer, folds, shares, cores):
    out.mkdir(parents=True, exist_ok=True)
    jobs = [
        (split, out / f"{split.name}.pickle")
        for each in tables
        for split in splits_of(each, [seed], outer, folds, shares)
    ]
    for name in on_own_cores(_record, jobs, cores):
        click.echo(name, err=True)


def _record(job: tuple[Split, Path]):
    split, file = job
    X, y, X_test, y_test = split.read()
    plan = make_plan(make_dataset(table_from(X), Roles(y, no_order=True)), Settings(), load_registry())
    evaluator = plan.evaluator()
    folds = plan.folds
    test = plan.dataset.schema.rows(table_from(X_test))
    kept = pickle.loads(file.read_bytes()) if file.exists() else {"trials": {}}
    candidates = RARE_CANDIDATES if split.share else CANDIDATES
    missing = [candidate for candidate in candidates if repr(candidate) not in kept["trials"]]
    cells = folds.size(0) * plan.facts.n_columns
    tests = [evaluator.matrices.featured(0, fold).features.transform(test) for fold in folds.scored]
    for candidate in missing:
        strategy = plan.space.strategy(*candidate)
        if strategy is None or cells > _SLOW.get(strategy.name, np.inf):
            continue
        # A search shares the matrices among its trials, so they count for none of them.
        for fold in folds.scored:
            evaluator.matrices.encoded(0, fold, strategy.scaling, "dense")
        begun = time.process_time()
        number = candidates.index(candidate)
        results = [evaluator.run(Task(number, fold, strategy, wanted="model")) for fold in folds.scored]
        seconds = time.process_time() - begun
        if errors := [result.error for result in results if result.error]:
            click.echo(f"{split.name}: {errors[0]}", err=True)
            continue
        models = [pickle.loads(result.model) for result in results]
        on_test = [m.matrix_scores(m.encoder.transform(own)) for m, own in zip(models, tests, strict=True)]
        scores = np.concatenate([result.scores for result in results])
        microseconds = sum(result.microseconds for result in results)
        kept["trials"][repr(candidate)] = (
            strategy,
            seconds,
            microseconds,
            scores,
            np.array(on_test, np.float32),
        )
    kept |= {"table": split.table, "validation": folds.validation, "y": y_test, "rows": folds.size(0)}
    kept["thinned"] = bool(split.share)
    file.with_suffix(".part").write_bytes(pickle.dumps(kept))
    file.with_suffix(".part").replace(file)
    return split.name


if __name__ == "__main__":
    main()
