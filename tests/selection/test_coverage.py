"""A quick seeded slice of benchmarks/estimate_coverage.py."""

import importlib

import pandas as pd
import pytest

pytestmark = pytest.mark.slow

KINDS = [
    "20 positives",
    "200 positives",
    "few distinct rows",
    "tied scores",
    "copies",
    "groups",
    "time order",
]


def test_the_estimates_are_unbiased_and_their_intervals_cover(examples, monkeypatch):
    monkeypatch.syspath_prepend(examples.parent / "benchmarks")
    outcome = importlib.import_module("estimate_coverage").outcome
    jobs = [(kind, seed) for kind in KINDS for seed in range(3)] + [("sampled, 300 positives in 100,000", 0)]
    quick = {"methods": "none,smote", "classifiers": "logistic,knn,tree", "n_trials": 8}
    rows = pd.DataFrame([row for job in jobs for row in outcome(*job, **quick)])
    rows = rows.eval("error = value - truth\ncovered = low <= truth <= high")
    assert rows.groupby("measure")["covered"].mean().min() >= 0.9
    assert rows.groupby("kind")["covered"].mean().min() >= 0.75
    # So few tables leave a standard error near 0.015.
    assert rows.groupby("measure")["error"].mean().abs().max() < 0.035
    assert (rows["high"] - rows["low"]).mean() < 0.3


def test_so_are_those_of_tables_whose_rows_are_related(examples, monkeypatch):
    monkeypatch.syspath_prepend(examples.parent / "benchmarks")
    outcome = importlib.import_module("estimate_coverage").outcome
    kinds = ["bursts", "outbreaks", "drift", "late labels", "new entities", "near copies", "oversampled"]
    quick = {"methods": "none", "classifiers": "logistic,knn", "n_trials": 2}
    rows = pd.DataFrame([row for kind in kinds for seed in range(2) for row in outcome(kind, seed, **quick)])
    rows = rows.eval("error = value - truth\ncovered = low <= truth <= high")
    assert rows.groupby("measure")["covered"].mean().min() >= 0.9
    assert abs(rows.query("measure == 'g_mean'")["error"].mean()) < 0.035
