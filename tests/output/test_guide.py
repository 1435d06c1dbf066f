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


def test_the_guide_does_what_it_says(examples, local_store, mlflow_command, chromium):
    Path("examples").symlink_to(examples)
    blocks = re.findall(r"```sh\n(.*?)```", (examples.parent / "docs/guide.md").read_text(), re.DOTALL)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    said = []
    address = None
    with ExitStack() as stack:
        for block in blocks:
            if block.startswith("mlflow"):
                address = stack.enter_context(mlflow_command(*block.partition("--port")[0].split()[1:]))
                continue
            typed = block.replace("http://127.0.0.1:5001", address) if "curl" in block else block
            said.append(subprocess.run(["bash", "-ec", typed], env=env, capture_output=True, text=True))
            assert said[-1].returncode == 0, said[-1].stderr
    _, _, _, listing, first, asked, check, second, money = said

    may = pd.read_csv("examples/payments-may.csv")
    model = autoimb.load("autoimb-runs/april")
    assert model.predict(may).mean() == pytest.approx(0.05, abs=0.02)
    review = pd.read_csv("autoimb-runs/review.csv")
    assert len(review) == 50
    assert review.fraud.mean() > 5 * may.fraud.mean()
    assert {"abroad=yes", "shop=S65"} <= set(review.filter(like="reason").to_numpy().ravel())
    assert "'channel' has moved" in listing.stderr

    whole, end = json.JSONDecoder().raw_decode(asked.stdout)
    np.testing.assert_array_equal(pd.DataFrame(whole["predictions"]).prediction, model.predict(may))
    (one,) = json.loads(asked.stdout[end:])["predictions"]
    assert one["prediction"] == 0
    assert one["probability"] > model.threshold
    assert "=" in one["reason_2"]

    assert "37 rows of '1'" in check.stdout
    (logged,) = local_store.search_runs(
        [model.result.mlflow["experiment_id"]], "tags.`autoimb.kind` = 'evaluation'"
    )
    assert logged.data.tags["mlflow.parentRunId"] == model.result.mlflow["run_id"]
    assert logged.data.metrics["measured_sensitivity"] == model.predict(may)[may.fraud == 1].mean()
    for width in (1280, 340):
        page = chromium.new_page(viewport={"width": width, "height": 800})
        page.goto(Path("autoimb-runs/may.html").absolute().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#segments tr").count() == 4
        page.close()

    assert "models:/payments/1" in first.stdout
    assert "models:/payments/2" in second.stdout
    assert autoimb.load("autoimb-runs/may").result.threshold_metric.most_flagged == 0.05
    assert "per 1,000 rows" in money.stdout
