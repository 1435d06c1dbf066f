"""What people use on event logs. peers.py runs this file in the peers' environment.

Each is tuned on the newest fifth of the training rows and then fitted to all. Like the field's peers, it
flags a row whose probability is at least the share of positives.
"""

import json
import sys
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

from field_peers import fit_at_base_rate
from fit import cpu_seconds, judge
from logs import LogSplit
from windows import window_features

OLDER_SHARE = 0.8


def lightgbm(X, y, budgets, log):
    """On the parts of dates, with other text as categories."""
    from lightgbm import LGBMClassifier, early_stopping
    from skrub import DatetimeEncoder, TableVectorizer, ToCategorical

    begun = cpu_seconds()
    vectorizer = TableVectorizer(
        low_cardinality=ToCategorical(),
        high_cardinality=ToCategorical(),
        datetime=DatetimeEncoder(add_weekday=True, add_total_seconds=False),
    ).fit(X)

    def encoded(rows):
        table = vectorizer.transform(rows)
        # LightGBM refuses some column names.
        return table.rename(columns={name: f"c{i}" for i, name in enumerate(table)})

    booster = LGBMClassifier(
        n_estimators=1000,
        learning_rate=0.05,
        num_leaves=16,
        min_child_samples=40,
        colsample_bytree=0.5,
        reg_lambda=10,
        n_jobs=1,
        verbose=-1,
    )
    table = encoded(X)
    older = int(OLDER_SHARE * len(y))
    newest = (table.iloc[older:], y[older:])
    booster.fit(
        table.iloc[:older], y[:older], eval_set=[newest], callbacks=[early_stopping(40, verbose=False)]
    )
    # More rows bear a few more trees.
    booster.set_params(n_estimators=max(30, int(1.1 * booster.best_iteration_)))
    booster.fit(table, y)
    yield fit_at_base_rate("LightGBM", 0, lambda rows: booster.predict_proba(encoded(rows)), y, begun)


def autogluon(X, y, budgets, log):
    """Its three boosters and their ensemble. On a long log, its forests would overrun the budget."""
    from autogluon.tabular import TabularPredictor

    table = X.assign(truth_=y)
    older = int(OLDER_SHARE * len(y))
    for budget in budgets:
        with tempfile.TemporaryDirectory() as folder:
            begun = cpu_seconds()
            tool = TabularPredictor("truth_", eval_metric="log_loss", path=folder, verbosity=0)
            tool.fit(
                table.iloc[:older],
                tuning_data=table.iloc[older:],
                time_limit=budget,
                num_cpus=1,
                included_model_types=["GBM", "CAT", "XGB"],
                refit_full="best",
                set_best_to_refit_full=True,
            )
            yield fit_at_base_rate(
                "AutoGluon", budget, partial(tool.predict_proba, as_pandas=False), y, begun
            )


def with_windows(peer, X, y, budgets, log):
    """The peer with an expert's history features. The time to make them counts."""
    begun = cpu_seconds()
    features = window_features(log)
    seconds = cpu_seconds() - begun
    for fit in peer(X.join(features), y, budgets, log):
        yield replace(
            fit,
            name=f"{fit.name} with windows",
            predict=lambda rows, fit=fit: fit.predict(rows.join(features)),
            seconds=fit.seconds + seconds,
        )


EVENT_PEERS = {
    "lightgbm": lightgbm,
    "lightgbm_windows": partial(with_windows, lightgbm),
    "autogluon": autogluon,
    "autogluon_windows": partial(with_windows, autogluon),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, (file, cut), budgets = json.load(sys.stdin)
    split = LogSplit(Path(file), cut)
    print(json.dumps(judge(partial(EVENT_PEERS[peer], log=split.log), split, budgets)))
