"""The commands of docs/guide.md, typed into a shell."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]


def follow(guide, mlflow_command):
    """Runs each block of code, and gives a function that finds a block's outcome by a part of its text."""
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    outcomes = {}
    address = None
    with ExitStack() as stack:
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", guide, re.DOTALL):
            if block.startswith("mlflow"):
                address = stack.enter_context(mlflow_command(*block.partition("--port")[0].split()[1:]))
                continue
            typed = block.replace("http://127.0.0.1:5001", address) if "curl" in block else block
            runner = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
            outcomes[block] = subprocess.run([*runner, typed], env=env, capture_output=True, text=True)
            assert outcomes[block].returncode == 0, outcomes[block].stderr

    def said(part):
        (outcome,) = [outcome for block, outcome in outcomes.items() if part in block]
        return outcome

    return said


def test_the_script_writes_the_exports_that_are_shipped(examples, tmp_path):
    subprocess.run([sys.executable, examples / "payments.py"], cwd=tmp_path, check=True)
    written = {file.name: file.read_text() for file in tmp_path.glob("*.csv")}
    assert written == {file.name: file.read_text() for file in examples.glob("payments*.csv")}


def test_the_guide_does_what_it_says(examples, local_store, mlflow_command, chromium):
    Path("examples").symlink_to(examples)
    said = follow((examples.parent / "docs/guide.md").read_text(), mlflow_command)

    model = autoimb.load("autoimb-runs/april")
    assert set(model.result.history.entities) == {"card", "shop"}
    assert "History gains more than noise" in said("--target fraud").stdout

    review = pd.read_csv("autoimb-runs/review.csv")
    assert len(review) == 5
    assert set(review.history) == {"complete"}
    assert review[review.card == "C202"].reason_1.str.contains("this card").any()

    labelled = pd.read_csv("examples/payments-labelled.csv")
    is_fraud = labelled.fraud[labelled.paid_at >= "2026-05"].to_numpy() == 1
    without_labels = pd.read_csv("autoimb-runs/without-labels.csv", index_col="paid_at")
    assert set(without_labels.history[without_labels.index >= "2026-05-08"]) == {"missing labels"}
    assert "labels that should be known by then are missing" in said("without-labels.csv").stderr
    assert without_labels.prediction[is_fraud].mean() < 0.25
    with_labels = pd.read_csv("autoimb-runs/with-labels.csv")
    assert set(with_labels.history) == {"complete"}
    assert with_labels.prediction[is_fraud].mean() > 0.6
    assert with_labels.prediction.mean() == pytest.approx(0.05, abs=0.025)

    # The live payments came before any new label, so the batch to match is the one without labels.
    in_batch = without_labels.probability
    live = json.loads(said("predict_frame").stdout)
    assert live["prediction"] == 1
    assert live["history"] == "complete"
    assert live["probability"] == pytest.approx(in_batch["2026-05-02 00:12:00"])

    check = said("--by channel")
    assert "'channel' has moved" in check.stderr
    assert "These figures agree" in check.stdout
    (logged,) = local_store.search_runs(
        [model.result.mlflow["experiment_id"]], "tags.`autoimb.kind` = 'evaluation'"
    )
    assert logged.data.tags["mlflow.parentRunId"] == model.result.mlflow["run_id"]
    assert logged.data.metrics["measured_sensitivity"] == model.predict(labelled)[labelled.fraud == 1].mean()
    for width in (1280, 340):
        page = chromium.new_page(viewport={"width": width, "height": 800})
        page.goto(Path("autoimb-runs/may.html").absolute().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#segments tr").count() == 4
        page.close()

    assert "models:/payments/1" in said("log autoimb-runs/april").stdout
    assert "models:/payments/2" in said("autoimb refit").stdout
    refitted = autoimb.load("autoimb-runs/may").result
    assert refitted.threshold_metric.most_flagged == 0.05
    assert refitted.validation.label_delay == model.result.validation.label_delay
    assert refitted.history.labels
    assert "per 1,000 rows" in said("--miss-cost").stdout

    first_day = pd.DataFrame(json.loads(said("text/csv").stdout)["predictions"])
    np.testing.assert_allclose(first_day.probability, in_batch[in_batch.index < "2026-05-02"])
    (served,) = json.loads(said("dataframe_records").stdout)["predictions"]
    assert served["probability"] == pytest.approx(in_batch["2026-05-02 00:30:00"])
    assert served["history"] == "complete"
    assert "this card" in served["reason_1"]
    # The first day and the two live payments were remembered before the labels came.
    news = f"remembered {len(labelled[labelled.paid_at >= '2026-05-02']) - 2:,} new rows"
    assert news in said("with-labels.csv").stdout
