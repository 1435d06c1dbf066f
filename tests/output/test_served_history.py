"""The logged model of a log: single events, what it remembers and where, and two servers on one database."""

import io
import json
import shutil
import socket
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

import autoimb
from autoimb.errors import RunError
from autoimb.history.memory import STORE_VARIABLE

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]

TRAINING_ROWS = 3000


def card_log():
    """Fraud is a large amount for the card, or any payment in the days after the card was stolen."""
    rng = np.random.default_rng(0)
    count = 3400
    card = rng.integers(40, size=count)
    day = np.sort(rng.uniform(0, 100, count))
    since_theft = (day - rng.uniform(0, 100, 40)[card]) % 100
    is_large = rng.random(count) < 0.03
    usual = np.exp(rng.uniform(1, 7, 40))[card]
    paid_at = pd.Timestamp("2026-01-01") + pd.to_timedelta(day, "D")
    columns = {
        "paid_at": paid_at.strftime("%Y-%m-%d %H:%M:%S"),
        "card": rng.integers(10**17, 10**18, 40)[card],
        "amount": (usual * rng.lognormal(0, 0.3, count) * np.where(is_large, 5, 1)).round(2),
        "fraud": (is_large | (since_theft < 8)) * 1,
    }
    return pd.DataFrame(columns)


@dataclass(frozen=True)
class Logged:
    run: Path
    model: str
    """The folder of the MLflow model."""
    metrics: dict
    new: pd.DataFrame

    def loaded(self):
        from mlflow import pyfunc

        return pyfunc.load_model(self.model)

    def batch(self, cli, rows):
        rows.to_csv("batch.csv", index=False)
        return pd.read_csv(io.StringIO(cli("predict", self.run, "batch.csv").stdout))


@pytest.fixture(scope="module")
def logged_once(cli, empty_store, tmp_path_factory):
    from mlflow import MlflowClient

    folder = tmp_path_factory.mktemp("served")
    shutil.copy(empty_store, folder)
    uri = f"sqlite:///{folder}/mlflow.db"
    log = card_log()
    log[:TRAINING_ROWS].to_csv(folder / "log.csv", index=False)
    roles = ["--target", "fraud", "--order-by", "paid_at", "--entity", "card", "--label-delay", "1d"]
    search = ["--trials", 1, "--methods", "none", "--classifiers", "logistic", "--jobs", 0]
    with chdir(folder):
        done = cli("tune", "log.csv", *roles, *search, "--no-tracking", "--out", "run")
        assert done.exit_code == 0, done.output
        # The store is there while the run is logged, so that it could be uploaded.
        autoimb.load("run").remember(log[TRAINING_ROWS:])
        assert cli("log", "run", "--tracking-uri", uri).exit_code == 0
    (folder / "run" / "history.sqlite").unlink()
    run_id = autoimb.load(folder / "run").result.mlflow["run_id"]
    (model,) = folder.glob("mlruns/**/MLmodel")
    metrics = MlflowClient(uri).get_run(run_id).data.metrics
    return Logged(folder / "run", str(model.parent), metrics, log[TRAINING_ROWS:].reset_index(drop=True))


@pytest.fixture
def logged(logged_once, monkeypatch):
    monkeypatch.delenv(STORE_VARIABLE, raising=False)
    yield logged_once
    (logged_once.run / "history.sqlite").unlink(missing_ok=True)


def test_the_run_has_the_gain_and_the_model_says_what_it_takes_and_gives(logged):
    gain = autoimb.load(logged.run).result.history.gain["roc_auc"]
    assert logged.metrics["history_gain_roc_auc"] == gain.value > 0
    assert logged.metrics["history_gain_roc_auc_low"] == gain.low
    about = logged.loaded().metadata
    assert sorted(about.metadata["columns"]) == ["amount", "card", "paid_at"]
    assert about.signature.outputs.input_names() == ["prediction", "probability", "history"]
    assert not list((logged.run.parent / "mlruns").rglob("history.sqlite*"))


def test_events_are_remembered_in_the_run_folder_and_only_when_asked(logged, cli):
    rows = logged.new[:60]
    expected = logged.batch(cli, rows).probability
    model = logged.loaded()
    model.predict(rows)
    assert not (logged.run / "history.sqlite").exists()
    singly = pd.concat([model.predict(rows[i : i + 1], {"remember": True}) for i in range(len(rows))])
    np.testing.assert_allclose(singly.probability, expected, rtol=1e-5)
    assert autoimb.load(logged.run).remember(rows).new_rows == 0


@pytest.mark.parametrize("fate", ["moved", "replaced"])
def test_without_its_run_folder_it_answers_but_refuses_to_remember(logged, fate):
    header = logged.run / "run.json"
    original = header.read_text()
    try:
        header.unlink()
        if fate == "replaced":
            header.write_text(json.dumps(json.loads(original) | {"id": "another"}))
        model = logged.loaded()
    finally:
        header.write_text(original)
    assert list(model.predict(logged.new[:1]).history) == ["complete"]
    with pytest.raises(autoimb.InputError, match=STORE_VARIABLE):
        model.predict(logged.new[:1], {"remember": True})


def test_a_csv_request_in_parts_is_one_table(logged, cli, monkeypatch):
    from autoimb.output.tracking.served import _Csv

    newest_first = logged.new[::-1]
    expected = logged.batch(cli, newest_first).probability
    monkeypatch.setattr("autoimb.read.delimited.PART_LENGTH", 3000)
    request = newest_first.to_csv(index=False)
    assert len(request) > 15_000
    found = logged.loaded().predict(_Csv(io.StringIO(request)))
    np.testing.assert_allclose(found.probability, expected, rtol=1e-5)


def test_a_store_that_is_down_gives_a_message_without_its_password(logged, monkeypatch):
    # The port is this test's own, and nothing listens on it.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        monkeypatch.setenv(STORE_VARIABLE, f"postgresql+psycopg2://team:sesame@127.0.0.1:{port}/history")
        with pytest.raises(RunError, match="Cannot use the history in postgresql") as caught:
            logged.loaded().predict(logged.new[:1])
    assert caught.value.get_http_status_code() == 503
    assert "sesame" not in caught.value.serialize_as_json()


def test_two_servers_on_one_database_answer_as_the_batch_does(logged, cli, postgres, mlflow_command):
    rows = logged.new[:150]
    unlabelled = rows.drop(columns="fraud")
    expected = logged.batch(cli, rows)
    assert not np.allclose(expected.probability, logged.batch(cli, unlabelled).probability, rtol=1e-3)

    def post(address, kind, body):
        answer = requests.post(f"{address}/invocations", body, headers={"Content-Type": kind})
        assert answer.ok, answer.text
        return answer.json()["predictions"]

    def remember(address, records):
        body = {"dataframe_records": records, "params": {"remember": True}}
        return post(address, "application/json", json.dumps(body))

    serve = ("models", "serve", "-m", logged.model, "--env-manager", "local")
    env = {STORE_VARIABLE: postgres}
    answers = []
    from_csv = []
    with mlflow_command(*serve, env=env) as first, mlflow_command(*serve, env=env) as second:
        for number, event in enumerate(unlabelled.to_dict("records")):
            this, other = (first, second) if number % 2 else (second, first)
            from_csv += post(other, "text/csv", unlabelled[number : number + 1].to_csv(index=False))
            answers += remember(this, [event])
            # The labels come in batches, some hours after their events.
            if number % 10 == 9:
                remember(other, rows[number - 9 : number + 1].to_dict("records"))

    for found in map(pd.DataFrame, (answers, from_csv)):
        np.testing.assert_allclose(found.probability, expected.probability, rtol=1e-5)
        assert set(found.history) == {"complete"}
    assert not (logged.run / "history.sqlite").exists()
