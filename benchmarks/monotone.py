"""Held-out ROC AUC under constraints: autoimb beside a monotone LightGBM, on the same outer folds.

TABLES is a folder of CSV files with the label last. CONSTRAINTS is a JSON file that gives, by table, lists
of `increasing` and `decreasing` columns; constraints.json beside this script has those of a credit modeller.

`violations` is the share of held-out rows whose risk goes the wrong way somewhere, as each constrained column
is swept across its deciles and far beyond. Run the same command again to continue it.
"""

import json
from functools import partial
from pathlib import Path

import click
import lightgbm
import numpy as np
import pandas as pd
from fit import cpu_seconds
from side_by_side import chosen_splits, fold_options, print_means, scores_of
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from autoimb import AutoImbClassifier

_SWEPT_ROWS = 300
_ROUNDING = 1e-12


@click.command(help=__doc__)
@click.argument("tables", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("constraints", type=click.File())
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--table", "names", multiple=True, help="Run only this table. Repeatable.")
@click.option("--free", is_flag=True, help="Also run autoimb without the constraints.")
@fold_options
def main(tables, constraints, out, names, free, budget, seed, outer, folds, cores):
    by_table = json.load(constraints)
    if absent := set(names) - set(by_table):
        raise click.BadParameter(f"{constraints.name} has no table {min(absent)}")
    learners = {f"autoimb, {budget:g} s": partial(autoimb, budget), "LightGBM, monotone": monotone_lightgbm}
    if free:
        learners[f"autoimb, {budget:g} s, free"] = partial(autoimb_free, budget)
    contenders = {name: partial(_judged, name, learn, by_table) for name, learn in learners.items()}
    splits = chosen_splits(tables, names or list(by_table), seed, outer, folds)
    print_means(scores_of(contenders, splits, out, cores), ["roc_auc", "violations", "seconds"])


def autoimb(budget, X, y, directions):
    search = AutoImbClassifier(
        budget,
        increasing=[name for name, way in directions.items() if way > 0],
        decreasing=[name for name, way in directions.items() if way < 0],
        metric="roc-auc",
        n_jobs=0,
    )
    return search.fit(X, y).predict_proba


def autoimb_free(budget, X, y, directions):
    return autoimb(budget, X, y, {})


def monotone_lightgbm(X, y, directions):
    """Stopped early on a fifth of the rows, and then fitted to all of them for as many rounds."""
    categories = {
        name: pd.CategoricalDtype(X[name].dropna().unique()) for name in X.select_dtypes(exclude="number")
    }

    def typed(table):
        # LightGBM refuses some column names.
        return table.astype(categories).set_axis([f"x{i}" for i in range(table.shape[1])], axis=1)

    params = {
        "objective": "binary",
        "learning_rate": 0.03,
        "monotone_constraints": [directions.get(name, 0) for name in X],
        "num_threads": 1,
        "verbose": -1,
    }
    X_fit, X_stop, y_fit, y_stop = train_test_split(typed(X), y, test_size=0.2, stratify=y, random_state=0)
    scout = lightgbm.train(
        params,
        lightgbm.Dataset(X_fit, y_fit),
        num_boost_round=3000,
        valid_sets=[lightgbm.Dataset(X_stop, y_stop)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    model = lightgbm.train(params, lightgbm.Dataset(typed(X), y), num_boost_round=scout.best_iteration)

    def predict_proba(table):
        p = model.predict(typed(table))
        return np.column_stack([1 - p, p])

    return predict_proba


def _judged(name, learn, by_table, split):
    lists = by_table[split.table]
    directions = dict.fromkeys(lists.get("increasing", []), 1) | dict.fromkeys(
        lists.get("decreasing", []), -1
    )
    X, y, X_test, y_test = split.read()
    begun = cpu_seconds()
    predict_proba = learn(X, y, directions)
    row = {
        "name": name,
        "seconds": cpu_seconds() - begun,
        "roc_auc": roc_auc_score(y_test, predict_proba(X_test)[:, 1]),
        "violations": _violations(predict_proba, X_test, directions),
    }
    return [row]


def _violations(predict_proba, X, directions):
    rows = X.sample(min(len(X), _SWEPT_ROWS), random_state=0)
    is_wrong = np.zeros(len(rows), bool)
    for name, direction in directions.items():
        values = np.unique([-1e9, -999, *X[name].quantile(np.linspace(0, 1, 11)), 99_999, 1e9])
        swept = pd.concat([rows.assign(**{name: value}) for value in values], ignore_index=True)
        risk = predict_proba(swept)[:, 1].reshape(len(values), len(rows))
        is_wrong |= np.any(direction * np.diff(risk, axis=0) < -_ROUNDING, axis=0)
    return float(is_wrong.mean())


if __name__ == "__main__":
    main()
