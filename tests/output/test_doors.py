"""The same awkward rows through every door, whole and one at a time."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

import autoimb

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]


def tune_and_log(cli):
    """One trial on train.csv. Gives the address of the logged model."""
    options = ["--trials", 1, "--methods", "class_weight", "--classifiers", "logistic", "--jobs", 0]
    result = json.loads(cli("tune", "train.csv", *options, "--out", "run", "--json").stdout)
    return f"runs:/{result['mlflow']['run_id']}/model"


def export(rows, seed):
    """Cells as a European export spells them. Each awkward value bears on the label."""
    rng = np.random.default_rng(seed)
    region = rng.choice(["NA", "", "None", "EU"], rows)
    code = rng.choice(["1.1", "1.10", "01", "1", "A2", "B7", "C"], rows)
    amount = rng.uniform(0.2, 1.5, rows)
    day = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(99, size=rows), "D")
    risk = 2 * (region == "NA") + 2 * (code == "1.10") - (code == "01") + amount + day.day_of_year / 40
    cells = {
        " region ": region,
        "code": code,
        "amount": np.where(rng.random(rows) < 0.1, "", [f"{x:.3f}".replace(".", ",") for x in amount]),
        "day": day.strftime("%d/%m/%Y"),
    }
    return pd.DataFrame(cells), (risk + rng.normal(size=rows) > 3.5).astype(int)


def test_every_door_gives_the_same_answers_and_the_same_message(cli, local_store, mlflow_command):
    X, y = export(600, seed=0)
    new, _ = export(40, seed=1)
    X.assign(label=y).to_csv("train.csv", sep=";", index=False)
    model = tune_and_log(cli)
    estimator = autoimb.AutoImbClassifier(
        None, 1, methods="class_weight", classifiers="logistic", n_jobs=0
    ).fit(X, y)
    loaded = autoimb.load("run")

    def command(rows):
        rows.to_csv("new.csv", sep=";", index=False)
        done = cli("predict", "run", "new.csv")
        if done.exit_code:
            raise autoimb.InputError(done.stderr)
        return pd.read_csv(io.StringIO(done.stdout), sep=";", decimal=",")

    def in_python(rows):
        return pd.DataFrame(
            {"prediction": estimator.predict(rows), "probability": estimator.predict_proba(rows)[:, 1]}
        )

    def served(kind, write):
        def send(rows):
            answer = requests.post(
                f"{address}/invocations", write(rows).encode(), headers={"Content-Type": kind}
            )
            if answer.status_code == 400:
                raise autoimb.InputError(answer.json()["message"])
            return pd.DataFrame(answer.json()["predictions"])

        return send

    def as_json(key, orient):
        return served("application/json", lambda rows: json.dumps({key: rows.to_dict(orient)}))

    doors = {
        "predict": command,
        "estimator": in_python,
        "load": loaded.predict_frame,
        "served CSV": served("text/csv", lambda rows: rows.to_csv(sep=";", index=False)),
        "served CSV with commas": served("text/csv", lambda rows: rows.to_csv(index=False)),
        "served records": as_json("dataframe_records", "records"),
        "served split": as_json("dataframe_split", "split"),
        "served inputs": as_json("inputs", "list"),
    }
    expected = command(new)[["prediction", "probability"]].to_numpy()
    assert 0 < expected[:, 0].mean() < 1
    assert {"NA", "", "None"} <= set(new[" region "])
    with mlflow_command("models", "serve", "-m", model, "--env-manager", "local", cwd=Path.cwd()) as address:
        for name, door in doors.items():
            singly = pd.concat([door(new.iloc[[row], ::-1]) for row in range(len(new))])
            for found in (door(new), singly):
                np.testing.assert_allclose(
                    found[["prediction", "probability"]], expected, rtol=1e-6, err_msg=name
                )
            for column, cell in {"amount": "1,5o", "day": "03/25/2025"}.items():
                with pytest.raises(
                    autoimb.InputError, match=rf"Column '{column}' has '{cell}' on (line 3|row 2)"
                ):
                    door(new.head(2).assign(**{column: [new[column][0], cell]}))
            with pytest.raises(autoimb.InputError, match="needs the column 'code'"):
                door(new.drop(columns="code"))


def test_the_server_answers_every_row_whatever_is_missing_beside_it(one_run_of_cards, mlflow_command):
    model, cards = one_run_of_cards
    rows = [{"card": card, "x": 0.5} for card in cards[:8]]
    rows.insert(3, {"card": None, "x": None})
    expected = [autoimb.load("run").predict_proba([row])[0, 1] for row in rows]
    frame = pd.DataFrame(rows, dtype=object)
    with mlflow_command("models", "serve", "-m", model, "--env-manager", "local", cwd=Path.cwd()) as address:
        for kind, body in [
            ("text/csv", frame.to_csv(index=False)),
            ("application/json", json.dumps({"dataframe_records": rows})),
            ("application/json", json.dumps({"dataframe_split": frame.to_dict("split")})),
            ("application/json", json.dumps({"inputs": frame.to_dict("list")})),
            ("application/json", json.dumps({"instances": rows})),
        ]:
            answer = requests.post(f"{address}/invocations", body, headers={"Content-Type": kind})
            found = [row["probability"] for row in answer.json()["predictions"]]
            np.testing.assert_allclose(found, expected, err_msg=body)


@pytest.fixture
def one_run_of_cards(cli, local_store):
    """The address of a logged model in which an 18-digit card bears on the label, and the cards."""
    rng = np.random.default_rng(0)
    cards = rng.integers(10**17, 10**18, 40)
    holder = rng.integers(40, size=800)
    label = rng.random(800) < np.where(holder < 6, 0.5, 0.05)
    table = pd.DataFrame({"card": cards[holder], "x": rng.normal(size=800), "label": label})
    table.to_csv("train.csv", index=False)
    model = tune_and_log(cli)
    return model, cards.tolist()
