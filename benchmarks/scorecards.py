"""Held-out ROC AUC of autoimb's scorecard and of optbinning's, on the same outer folds, each on one core.

TABLES is a folder of CSV files with the label last. A table with free text is left out, since no card can
use that. Run the same command again to continue it.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from fit import cpu_seconds
from side_by_side import chosen_splits, fold_options, print_means, scores_of
from sklearn.metrics import roc_auc_score

from autoimb import AutoImbClassifier, StrategyClassifier
from autoimb.model.as_card import card_of
from autoimb.read.files import read_table
from autoimb.schema.dataset import make_dataset


@click.command(help=__doc__)
@click.argument("tables", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--table", "names", multiple=True, help="Run only this table. Repeatable.")
@click.option("--peers-python", default=sys.executable, help="A Python with optbinning.")
@fold_options
def main(tables, out, names, peers_python, budget, seed, outer, folds, cores):
    splits = chosen_splits(tables, names, seed, outer, folds)
    with_text = {file for file in {split.file for split in splits} if _has_text(file)}
    contenders = {"untuned": untuned, "optbinning": partial(optbinning, peers_python)}
    if budget:
        contenders[f"searched:{budget:g}"] = partial(searched, budget)
    scores = scores_of(contenders, [split for split in splits if split.file not in with_text], out, cores)
    print_means(scores, ["roc_auc", "columns", "bins", "seconds"])


def _has_text(file):
    return bool(make_dataset(read_table(file)).schema.texts)


def searched(budget, split):
    # The test rows are drawn at random, and so are no later ones.
    search = AutoImbClassifier(budget, classifiers=["scorecard"], metric="roc-auc", no_order=True, n_jobs=0)
    return _judged(f"autoimb, {budget:g} s", search, split)


def untuned(split):
    return _judged("autoimb, untuned", StrategyClassifier("none", "scorecard"), split)


def _judged(name, estimator, split):
    X, y, X_test, y_test = split.read()
    begun = cpu_seconds()
    card = card_of(estimator.fit(X, y).model_)
    row = {
        "name": name,
        "seconds": cpu_seconds() - begun,
        "columns": len({each.column for each in card.characteristics}),
        "bins": card.n_bins,
        "roc_auc": roc_auc_score(y_test, estimator.predict_proba(X_test)[:, 1]),
    }
    return [row]


def optbinning(python, split):
    X, y, X_test, y_test = split.read()
    with TemporaryDirectory() as folder:
        train = Path(folder, "train.csv")
        test = Path(folder, "test.csv")
        X.assign(autoimb_label=y).to_csv(train, index=False)
        X_test.to_csv(test, index=False)
        peer = Path(__file__).with_name("optbinning_peer.py")
        said = subprocess.check_output([python, peer, train, test], text=True)
    rows = json.loads(said.splitlines()[-1])
    for row in rows:
        row["roc_auc"] = roc_auc_score(y_test, row.pop("probabilities"))
    return rows


if __name__ == "__main__":
    main()
