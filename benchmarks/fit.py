"""What a contender hands in, and how that is judged."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

MEASURES = {"g_mean": "G-mean", "roc_auc": "ROC AUC", "pr_auc": "PR AUC"}


@dataclass(frozen=True)
class Fit:
    name: str
    budget: float
    predict: Callable
    """From a table to a score per row, and whether each row is flagged."""
    seconds: float
    """Of the processor, for the search and the final fit."""
    trials: int = 1
    claimed: dict = field(default_factory=dict)
    """By measure, what the tool tells its user to expect."""
    intervals: dict = field(default_factory=dict)
    """By measure, the low and the high end of that claim."""


def cpu_seconds():
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def rates_mean(truth, flagged):
    return float(np.sqrt(flagged[truth].mean() * (1 - flagged[~truth].mean())))


def judge(contender, split, budgets):
    """A row of figures per fit."""
    X, y, X_test, y_test = split.read()
    rows = []
    for fit in contender(X, y, budgets):
        score, flagged = map(np.asarray, fit.predict(X_test))
        row = {
            **split.key,
            "name": fit.name,
            "budget": fit.budget,
            "seconds": fit.seconds,
            "trials": fit.trials,
            "g_mean": rates_mean(y_test == 1, flagged),
            "roc_auc": float(roc_auc_score(y_test, score)),
            "pr_auc": float(average_precision_score(y_test, score)),
        }
        for measure, value in fit.claimed.items():
            row[f"claimed_{measure}"] = value
        for measure, (low, high) in fit.intervals.items():
            row[f"low_{measure}"] = low
            row[f"high_{measure}"] = high
        rows.append(row)
    return rows
