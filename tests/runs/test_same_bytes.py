"""The same seed and trials give the same model file."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.runs.model_file import load_model, save_model

pytestmark = pytest.mark.slow

PLUGIN = """
import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

import autoimb

SHARED = ["by all folds, unless workers fit them"]


class Forest:
    def __init__(self, seed):
        self.seed = seed

    def fit(self, X, y):
        self.forest = RandomForestClassifier(3, random_state=self.seed).fit(X, y)
        self.again = self.forest
        self.classes_ = self.forest.classes_
        self.odds_and_ends = [set("abcdefgh"), b"bytes", sparse.csr_matrix(np.eye(2)), SHARED, {"file": 1}]
        return self

    def predict_proba(self, X):
        assert self.again is self.forest
        return self.forest.predict_proba(X)


@autoimb.hookimpl
def autoimb_methods():
    def fitted(X, y, rng):
        return Forest(int(rng.integers(100)))

    return [autoimb.Classifier("own", fitted, stores=(Forest, sparse.csr_matrix))]
"""


def payments(rows=900):
    """A log in which fraud is a large amount for the card."""
    rng = np.random.default_rng(0)
    card = rng.integers(40, size=rows)
    is_fraud = rng.random(rows) < 0.1
    usual = np.exp(rng.uniform(1, 8, 40))[card]
    words = rng.choice(["late", "box", "fine", "blue", "was", "the", "sent", "big"], (rows, 5))
    columns = {
        "paid_at": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(rows) * 97, "min"),
        "card": [f"K{number}" for number in card],
        "shop": rng.choice(list("abcdefghijkl"), rows),
        "remark": [" ".join(own) for own in words],
        "amount": (usual * rng.lognormal(0, 0.2, rows) * np.where(is_fraud, 5, 1)).round(2),
        "fraud": is_fraud * 1,
    }
    return pd.DataFrame(columns)


CASES = {
    "table": "--no-order --trials 4 --methods none,smote --classifiers logistic,gradient_boosting",
    "log": "--order-by paid_at --entity card --label-delay 1d --trials 1 --classifiers gradient_boosting",
    "plugin": "--no-order --trials 1 --methods none --classifiers own --plugins forest.py",
}


@pytest.mark.parametrize("case", CASES)
def test_other_processes_workers_and_hashes_give_the_same_file(command, case):
    payments().to_csv("t.csv", index=False)
    Path("forest.py").write_text(PLUGIN)
    for jobs in ("0", "2"):
        options = [*CASES[case].split(), "--folds", 2, "--jobs", jobs, "--no-tracking", "--out", jobs]
        done = command("tune", "t.csv", "--target", "fraud", *options, env={"PYTHONHASHSEED": jobs})
        assert done.returncode == 0, done.stderr
    assert Path("0/model.skops").read_bytes() == Path("2/model.skops").read_bytes()

    model = autoimb.load("0", ["forest.py"])
    assert (model.history is not None) == (case == "log")


def test_a_model_that_is_loaded_and_saved_a_year_later_is_the_same_file(blobs, search, monkeypatch):
    search(*blobs(), trials=1, out="run")
    later = time.time() + 365 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    save_model(load_model(Path("run/model.skops")), Path("later.skops"))
    assert Path("later.skops").read_bytes() == Path("run/model.skops").read_bytes()
