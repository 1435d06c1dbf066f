"""What people use on tables with codes, words and dates. peers.py runs this file in the peers' environment.

Each is fitted for log-loss, and flags a row whose probability is at least the share of positives. For a
calibrated model that gives the best balanced accuracy. Like autoimb, none is told which integers are codes.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

from fit import Fit, cpu_seconds, judge
from outer import Split
from sklearn.model_selection import train_test_split


def autogluon(X, y, budgets):
    """The default preset, without the neural networks, which need PyTorch."""
    from autogluon.tabular import TabularPredictor

    for budget in budgets:
        with tempfile.TemporaryDirectory() as folder:
            begun = cpu_seconds()
            tool = TabularPredictor("truth_", eval_metric="log_loss", path=folder, verbosity=0)
            tool.fit(
                X.assign(truth_=y), time_limit=budget, num_cpus=1, excluded_model_types=["NN_TORCH", "FASTAI"]
            )
            yield fit_at_base_rate(
                "AutoGluon", budget, lambda rows, tool=tool: tool.predict_proba(rows).to_numpy(), y, begun
            )


def catboost(X, y, budgets):
    """Its defaults and its own treatment of categories and text, on skrub's date parts, stopped early."""
    from catboost import CatBoostClassifier, Pool
    from skrub import DatetimeEncoder, TableVectorizer

    begun = cpu_seconds()
    kept = dict.fromkeys(("low_cardinality", "high_cardinality"), "passthrough")
    with_parts = TableVectorizer(datetime=DatetimeEncoder(add_weekday=True), **kept).fit(X)

    def pool(rows, labels=None):
        rows = with_parts.transform(rows)
        rows[strings] = rows[strings].astype(object).fillna("").astype(str)
        return Pool(
            rows, labels, cat_features=[c for c in strings if c not in prose], text_features=prose or None
        )

    cells = with_parts.transform(X).select_dtypes(exclude="number").astype(object).fillna("").astype(str)
    strings = list(cells)
    prose = [c for c in strings if cells[c].nunique() > 0.3 * len(X) and cells[c].str.count(" ").mean() >= 2]
    X_fit, X_stop, y_fit, y_stop = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    model = CatBoostClassifier(
        early_stopping_rounds=100, thread_count=1, allow_writing_files=False, verbose=0
    )
    model.fit(pool(X_fit, y_fit), eval_set=pool(X_stop, y_stop))
    yield fit_at_base_rate("CatBoost", 0, lambda rows: model.predict_proba(pool(rows)), y, begun)


def skrub(X, y, budgets):
    """Its pipeline for scikit-learn's histogram boosting, stopped early."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from skrub import tabular_pipeline

    begun = cpu_seconds()
    booster = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    yield fit_at_base_rate("skrub", 0, tabular_pipeline(booster).fit(X, y).predict_proba, y, begun)


def fit_at_base_rate(name, budget, predict_proba, y, begun):
    def predict(rows):
        return (p := predict_proba(rows)[:, 1]), p >= y.mean()

    return Fit(name, budget, predict, cpu_seconds() - begun)


FIELD_PEERS = {peer.__name__: peer for peer in (autogluon, catboost, skrub)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, (file, *place), budgets = json.load(sys.stdin)
    print(json.dumps(judge(FIELD_PEERS[peer], Split(Path(file), *place), budgets)))
