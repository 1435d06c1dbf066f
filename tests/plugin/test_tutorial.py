"""The code and commands of docs/plugins.md, as printed."""

import json
import re
import runpy
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from autoimb import check_method
from autoimb.plugin.registry import load_registry

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text(encoding="utf-8")


def save_files():
    for name, code in re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(code, encoding="utf-8")


def trials(folder):
    return [json.loads(line) for line in Path(folder, "trials.jsonl").read_text().splitlines()]


def test_the_tutorial_works_from_an_empty_folder(cli, command):
    save_files()
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        program, *args = shlex.split(line)
        if program == "python":
            runpy.run_path(*args)
        elif args[:2] == ["predict", "run"]:
            Path("jitter.py").unlink()
            done = command(*args)
            assert done.returncode == 0, done.stderr
        else:
            done = cli(*args)
            assert done.exit_code == 0, done.output

    own = [trial for trial in trials("run") if trial["method"] == "jitter"]
    assert len({trial["params"]["noise"] for trial in own}) > 3
    assert all(trial["state"] != "failed" and trial["provider"] == "jitter.py" for trial in own)
    assert json.loads(Path("run/result.json").read_text())["best"]["method"] == "jitter"
    predictions = pd.read_csv("predictions.csv")
    assert (predictions.prediction == predictions.label).mean() > 0.8
    with closing(sqlite3.connect("mlflow.db")) as store:
        logged = {
            value for (value,) in store.execute("select value from params union select value from tags")
        }
    assert {"jitter.py", own[0]["version"]} <= logged

    result = json.loads(Path("invoices/result.json").read_text())
    assert result["uses"] == {"amount": "number (amount is round)"}
    assert [effect["by"] for effect in result["diagnostics"]["effects"]] == ["amount is round"]
    flagged = pd.read_csv("flagged.csv").query("prediction")
    assert flagged.fake.all()
    assert set(flagged.reason_1) == {"amount is round=1"}


def test_the_adapter_example_keeps_the_contract():
    save_files()
    check_method(load_registry(["borrowed.py"]).method("borrowed"))


MIXED = """
import autoimb

class Midpoint:
    def fit(self, X, y, sample_weight=None):
        low, high = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
        self.middle, self.direction = (low + high) / 2, high - low
        return self

    def decision_function(self, X):
        return (X - self.middle) @ self.direction

@autoimb.hookimpl
def autoimb_methods():
    return [
        autoimb.Sampler("gives_nan", lambda X, y, rng: (X * float("nan"), y)),
        autoimb.Sampler("too_narrow", lambda X, y, rng: (X[:, 1:], y)),
        autoimb.Sampler("one_class", lambda X, y, rng: (X[y == 1], y[y == 1])),
        autoimb.Classifier("midpoint", lambda X, y, rng: Midpoint(), stores=[Midpoint]),
    ]
"""


def test_bad_output_fails_its_own_trial_and_a_stored_class_loads_with_its_plugin(cli, command, examples):
    Path("mixed.py").write_text(MIXED)
    table = examples / "thyroid.csv"
    causes = {"gives_nan": "NaN", "too_narrow": "columns", "one_class": "one class"}
    chosen = ["--methods", ",".join([*causes, "smote"]), "--classifiers", "midpoint", "--plugins", "mixed.py"]
    done = cli("tune", table, *chosen, "--trials", 8, "--jobs", 1, "--no-tracking", "--out", "run")
    assert done.exit_code == 0, done.output

    errors = {trial["method"]: trial["error"] for trial in trials("run") if trial["state"] == "failed"}
    assert errors.keys() == causes.keys()
    for name, cause in causes.items():
        assert f"{name} (from mixed.py)" in errors[name]
        assert cause in errors[name]

    assert json.loads(Path("run/result.json").read_text())["best"]["classifier"] == "midpoint"
    refused = cli("predict", "run", table)
    assert refused.exit_code == 2
    assert "Midpoint" in refused.stderr
    done = command("predict", "run", table, "--plugins", "mixed.py")
    assert len(done.stdout.splitlines()) == 216, done.stderr
