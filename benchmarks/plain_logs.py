"""What a user would write instead of the commands of speed_logs.py: `python plain_logs.py COMMAND FILE`.

As in plain.py, each works in the current folder and prints the seconds of its work in memory.
"""

import sys

import joblib
import pandas as pd
from plain import pipeline, timed

TRIALS = 3
WINDOWS = ("1D", "7D", "30D")
NO_FEATURES = ["ordered_at", "account", "region", "label"]


def read(file):
    return pd.read_csv(file, parse_dates=["ordered_at"])


def with_windows(orders):
    """Counts and mean amounts of each account's earlier orders."""
    ordered = orders.sort_values("account", kind="stable")
    columns = {}
    for window in WINDOWS:
        earlier = ordered.groupby("account").rolling(window, on="ordered_at", closed="left")["amount"]
        columns[f"count {window}"] = earlier.count().to_numpy()
        columns[f"mean {window}"] = earlier.mean().to_numpy()
    return orders.join(pd.DataFrame(columns, index=ordered.index))


def with_side_tables(orders):
    """The account's own row, and the same windows over its visits as they stood at the last one."""
    visits = pd.read_csv("visits.csv", parse_dates=["visited_at"])
    visits = with_windows(visits.rename(columns={"visited_at": "ordered_at", "pages": "amount"}))
    orders = orders.merge(pd.read_csv("accounts.csv"), how="left", on="account")
    return pd.merge_asof(orders, visits, on="ordered_at", by="account", allow_exact_matches=False)


def _tune(name, file, features, monotone=False):
    import optuna
    from sklearn.model_selection import TimeSeriesSplit, cross_val_score

    orders = read(file)
    with timed():
        X = features(orders).drop(columns=NO_FEATURES)
        signs = [int(monotone and column == "amount") for column in X]

        def model(trial):
            leaves = trial.suggest_int("leaves", 4, 64, log=True)
            return pipeline(X, num_leaves=leaves, monotone_constraints=signs)

        def score(trial):
            return cross_val_score(model(trial), X, orders.label, cv=TimeSeriesSplit()).mean()

        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(score, TRIALS)
        best = model(study.best_trial).fit(X, orders.label)
    joblib.dump(best, f"{name}.joblib")


def tune(file):
    _tune("history", file, with_windows)


def tune_joined(file):
    _tune("joined", file, with_side_tables)


def tune_monotone(file):
    _tune("monotone", file, pd.DataFrame, monotone=True)


def _predict(name, orders, features, new):
    model = joblib.load(f"{name}.joblib")
    with timed():
        found = model.predict_proba(features(orders)[-len(new) :].drop(columns=NO_FEATURES))
    new.assign(prediction=found.argmax(axis=1), probability=found[:, 1]).to_csv("plain.csv", index=False)


def predict(file):
    new = read(file)
    _predict("history", pd.concat([read("orders.csv"), new], ignore_index=True), with_windows, new)


def predict_joined(file):
    new = read(file)
    _predict("joined", new, with_side_tables, new)


def remember(file):
    """With a key, so that twice is as once."""
    import sqlite3

    new = read(file)
    with timed(), sqlite3.connect("plain.db") as store:
        new.to_sql("new", store, index=False)
        store.execute("create unique index once on new (account, ordered_at, amount)")


def audit(file):
    """With intervals, as autoimb gives them."""
    from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

    new = read(file)
    model = joblib.load("monotone.joblib")
    with timed():
        MetricFrame(
            metrics={
                each.__name__: each for each in (selection_rate, true_positive_rate, false_positive_rate)
            },
            y_true=new.label,
            y_pred=model.predict(new.drop(columns=NO_FEATURES)),
            sensitive_features=new.region,
            n_boot=20,
            ci_quantiles=[0.025, 0.975],
        )


def compare(file):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import RandomizedSearchCV, cross_validate
    from sklearn.preprocessing import StandardScaler

    orders = read(file)
    with timed():
        plain = make_pipeline(StandardScaler(), LogisticRegression())
        smote = make_pipeline(StandardScaler(), SMOTE(), LogisticRegression())
        tuned = RandomizedSearchCV(smote, {"smote__k_neighbors": range(1, 16)}, n_iter=TRIALS, cv=3)
        for model in (plain, tuned):
            cross_validate(model, orders.drop(columns=NO_FEATURES), orders.label, scoring="roc_auc")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
