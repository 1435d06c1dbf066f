"""The commands and options for logs, side tables, approval and export, on a made-up log of orders."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from plain_logs import TRIALS
from timing import command, python, seconds

import autoimb
from autoimb.workers import launch

LOG_ROWS = (3_000, 300_000)
_DAYS = 365
_ORDERS_PER_ACCOUNT = 30
_JOINS = ["accounts.csv:account", "visits.csv:account"]


def draw_orders(rows):
    """Orders, their accounts, and the accounts' visits. An order is risky if it is large for its account."""
    rng = np.random.default_rng(0)
    names = np.array([f"A{number:06}" for number in range(rows // _ORDERS_PER_ACCOUNT)])
    accounts = pd.DataFrame({"account": names, "rating": rng.normal(size=len(names)).round(2)})

    def moments():
        since_start = np.sort(rng.integers(_DAYS * 86_400, size=rows))
        return pd.Timestamp("2026-01-01") + pd.to_timedelta(since_start, "s")

    account = rng.integers(len(names), size=rows)
    excess = rng.normal(size=rows)
    others = pd.DataFrame(rng.normal(size=(rows, 8)).round(3)).add_prefix("x")
    risk = 1.5 * excess + others.x0 + 0.5 * accounts.rating.to_numpy()[account] + rng.logistic(0, 0.5, rows)
    orders = others.assign(
        ordered_at=moments(),
        account=names[account],
        region=np.array(["north", "south", "east", "west"])[account % 4],
        amount=np.exp(rng.normal(3, 1.2, len(names))[account] + 0.5 * excess).round(2),
        label=(risk > np.quantile(risk, 0.95)).astype(int),
    )
    visits = {"visited_at": moments(), "account": rng.choice(names, rows), "pages": rng.poisson(4, rows)}
    return orders, accounts, pd.DataFrame(visits)


def every_log_command(rows):
    """Rows as of `every_command` in speed.py. Models learn from `rows` orders, and get a third as many."""
    orders, accounts, visits = draw_orders(rows + rows // 3)
    past, new = orders[:rows], orders[rows:]
    for name, table in {"orders": past, "new": new, "accounts": accounts, "visits": visits}.items():
        table.to_csv(f"{name}.csv", index=False)
    X = past.drop(columns="label")
    sides = {"accounts": (accounts, "account"), "visits": (visits, "account")}
    models = {}

    def tuning(run, words, **options):
        def fit():
            estimator = autoimb.AutoImbClassifier(n_trials=TRIALS, **options)
            models[run] = estimator.fit(X, past.label, order_by="ordered_at").model_

        given = ["--order-by", "ordered_at", "--trials", TRIALS, "--out", run, "--no-tracking"]
        return ["tune", "orders.csv", *given, *words], fit

    def exporting(run, file):
        return ["export", run, "orders.csv", "-o", file], lambda: models[run].export(past, f"again-{file}")

    by_itself = ["--no-history", "--drop", "account", "--audit", "region"]
    as_options = {"no_history": True, "drop": ["account"], "audit": ["region"]}
    joins = [word for join in _JOINS for word in ("--join", join)]
    two = ["--methods", "none,smote", "--classifier", "logistic", "--repeats", 1, "--no-tracking"]
    cases = {
        "tune a log": (*tuning("history", ["--label-delay", "7d"], label_delay="7d"), "tune", "orders.csv"),
        "predict a log": (
            ["predict", "history", "new.csv", "-o", "out.csv"],
            lambda: models["history"].predict_frame(new),
            "predict",
            "new.csv",
        ),
        "remember": (
            ["remember", "history", "new.csv"],
            lambda: autoimb.load("unchanged").remember(new),
            "remember",
            "new.csv",
        ),
        "tune --join": (
            *tuning("joined", ["--no-history", *joins], no_history=True, join=sides),
            "tune_joined",
            "orders.csv",
        ),
        "predict --join": (
            ["predict", "joined", "new.csv", "--join", "visits.csv", "-o", "out.csv"],
            lambda: models["joined"].predict_frame(new, join="visits.csv"),
            "predict_joined",
            "new.csv",
        ),
        "tune --increasing --audit": (
            *tuning("monotone", [*by_itself, "--increasing", "amount"], **as_options, increasing=["amount"]),
            "tune_monotone",
            "orders.csv",
        ),
        "evaluate --audit": (
            ["evaluate", "monotone", "new.csv", "--no-tracking"],
            lambda: models["monotone"].evaluate(new, "label"),
            "audit",
            "new.csv",
        ),
        "export to ONNX": exporting("monotone", "model.onnx"),
        "tune a scorecard": tuning(
            "card", [*by_itself, "--classifiers", "scorecard"], **as_options, classifiers=["scorecard"]
        ),
        "export to SQL": exporting("card", "model.sql"),
        "compare --trials": (
            ["compare", "orders.csv", *two, "--trials", TRIALS, "--no-order", "--drop", "account"],
            None,
            "compare",
            "orders.csv",
        ),
    }
    launch.stop()
    for name, (words, twin, *script) in cases.items():
        if name == "remember":
            shutil.copytree("history", "unchanged")
        whole = inner = None
        if script:
            plain = python(Path(__file__).with_name("plain_logs.py"), *script)
            whole, inner = plain.seconds, float(plain.printed.split()[-1])
        yield name, command(*words).seconds, whole, twin and seconds(twin), inner
