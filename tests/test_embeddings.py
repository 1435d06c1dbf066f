"""plugins/autoimb-embeddings, with a real model from the Hugging Face hub."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import autoimb

network = pytest.importorskip(
    "autoimb_embeddings.network", reason="needs: pip install ./plugins/autoimb-embeddings"
)
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("embeddings")]

MODEL = "Xenova/all-MiniLM-L6-v2"
FEATURES = (f"embeddings={MODEL}",)
THINGS = ["parcel", "order", "coat", "lamp", "phone", "chair", "kettle", "watch", "printer", "bicycle"]
WORDS = {
    "training": (["fine", "great", "lovely", "perfect"], ["broken", "awful", "damaged", "terrible"]),
    "new": (["excellent", "superb", "delightful", "splendid"], ["cracked", "horrible", "faulty", "lousy"]),
}


def remarks(words, rows=300):
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.2).astype(int)
    good, bad = WORDS[words]
    verdicts = [rng.choice(bad if label else good) for label in y]
    texts = [
        f"the {rng.choice(THINGS)} that came after {rng.integers(2, 30)} days was {it}" for it in verdicts
    ]
    return pd.DataFrame({"remark": texts}), y


@pytest.fixture(scope="module")
def source():
    return network.Source.named(MODEL)


def test_the_vectors_are_those_of_sentence_transformers(source):
    texts = ["This is an example sentence", "Each sentence is converted", " ", "word " * 100_000]
    vectors = network.load_network(source).embed(texts)
    np.testing.assert_allclose(
        vectors[:2, :3], [[0.0677, 0.0635, 0.0487], [0.0864, 0.1028, 0.0054]], atol=1e-4
    )
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 0, 1], atol=1e-5)


def test_it_knows_words_that_training_never_had(search):
    new, truth = remarks("new")
    areas = [
        roc_auc_score(truth, search(*remarks("training"), features=features).model.predict_proba(new)[:, 1])
        for features in ((), FEATURES)
    ]
    assert areas[0] < 0.8 < 0.97 < areas[1]


def test_each_text_is_embedded_once(search, source, monkeypatch):
    loaded = network.load_network(source)
    embedded = []
    pooled = loaded._pooled
    monkeypatch.setattr(loaded, "_pooled", lambda texts: embedded.extend(texts) or pooled(texts))
    X, y = remarks("training")
    assert X.remark.duplicated().any()
    search(X, y, features=FEATURES, out="run")
    assert sorted(text for text in embedded if text.startswith("the")) == sorted(set(X.remark))

    embedded.clear()
    autoimb.load("run").predict_frame(X, reasons=1)
    assert sorted(embedded) == sorted(set(X.remark))


def test_a_run_predicts_in_another_process_without_the_network(cli, command):
    X, y = remarks("training")
    X.assign(label=y).to_csv("t.csv", index=False)
    options = ["--features", *FEATURES, "--trials", 2, "--jobs", 1, "--no-tracking", "--out", "run"]
    assert "Text (meaning): remark" in cli("tune", "t.csv", *options).stdout
    assert Path("run/model.skops").stat().st_size < 10**6
    assert FEATURES[0] in json.loads(Path("run/result.json").read_text())["command"]
    done = command("predict", "run", "t.csv", "--reasons", 1, "-o", "said.csv", env={"HF_HUB_OFFLINE": "1"})
    assert done.returncode == 0, done.stderr
    said = pd.read_csv("said.csv")
    assert (said.prediction == y).mean() > 0.95
    assert said.reason_1[y == 1].str.startswith("remark=the").all()


def test_a_folder_serves_until_it_moves_or_changes(search, source, monkeypatch):
    shutil.copytree(source.folder(), "mine")
    X, y = remarks("training")
    said = search(X, y, features=("embeddings=mine",), trials=1, out="run").model.predict_proba(X)

    def predicted():
        network.load_network.cache_clear()
        return autoimb.load("run").predict_proba(X)

    Path("mine").rename("moved")
    with pytest.raises(autoimb.InputError, match="set AUTOIMB_EMBEDDINGS_FOLDER"):
        predicted()
    monkeypatch.setenv("AUTOIMB_EMBEDDINGS_FOLDER", "moved")
    np.testing.assert_allclose(predicted(), said, atol=1e-5)
    with Path("moved/tokenizer.json").open("a") as file:
        file.write(" ")
    with pytest.raises(autoimb.InputError, match="does not hold the embedding model"):
        predicted()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("embeddings", "Name a model"),
        ("embeddings=.", "in ONNX form"),
        ("embeddings=./no/such/folder", "is no folder"),
    ],
)
def test_a_wrong_model_is_refused_before_anything_is_written(search, choice, message):
    with pytest.raises(autoimb.InputError, match=message):
        search(*remarks("training"), features=(choice,), out="run")
    assert not Path("run").exists()


def test_unless_it_is_named_it_is_not_used(search):
    assert "embeddings" not in search(*remarks("training"), trials=1).result["blocks"]


def test_it_keeps_the_contract():
    autoimb.check_method(FEATURES[0])
