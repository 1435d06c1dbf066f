import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import skops.io

import autoimb
from autoimb.errors import InputError
from autoimb.model.store import load_model, save_model
from autoimb.plugin.kinds import Ensemble
from autoimb.plugin.registry import load_registry

FIXTURES = Path(__file__).parent.parent / "fixtures"
REGISTRY = load_registry()
STORED = [("none", name) for name in REGISTRY.classifiers] + [
    (m.name, "tree" if m.wraps else None) for m in REGISTRY.methods.values() if isinstance(m, Ensemble)
]


@pytest.fixture
def run(tmp_path):
    return Path(shutil.copytree(FIXTURES / "format-1", tmp_path / "run"))


def rewrite(file, about=None, content=None):
    with ZipFile(file) as archive:
        described = json.loads(archive.read("autoimb.json")) | (about or {})
    loaded = skops.io.load(file, trusted=skops.io.get_untrusted_types(file=file))
    skops.io.dump(content(loaded) if content else loaded, file)
    with ZipFile(file, "a") as archive:
        archive.writestr("autoimb.json", json.dumps(described))


@pytest.mark.parametrize(("method", "classifier"), STORED)
def test_every_kind_of_model_predicts_the_same_after_loading(blobs, search, method, classifier):
    X, y = blobs()
    model = search(
        X, y, methods=(method,), classifiers=(classifier,) if classifier else (), trials=1, folds=2
    ).model
    save_model(model, Path("model.skops"))
    pd.testing.assert_frame_equal(
        load_model("model.skops", REGISTRY).predict_frame(X), model.predict_frame(X)
    )


def test_a_run_of_format_1_predicts_as_it_did(run, examples):
    expected = pd.read_csv(FIXTURES / "format-1-predictions.csv")
    found = autoimb.load(run).predict_frame(pd.read_csv(examples / "abalone.csv").iloc[::10])
    assert found["prediction"].tolist() == expected["prediction"].tolist()
    np.testing.assert_allclose(found["probability"], expected["probability"], rtol=1e-6)


def test_a_run_of_format_1_can_be_extended(run, examples, cli):
    before = (run / "trials.jsonl").read_text()
    trials = len(before.splitlines()) + 1
    done = cli(
        "tune",
        examples / "abalone.csv",
        "--resume",
        "--out",
        run,
        "--trials",
        trials,
        "--no-tracking",
        "--jobs=0",
    )
    assert done.exit_code == 0, done.stderr
    after = (run / "trials.jsonl").read_text()
    assert (after.startswith(before), len(after.splitlines())) == (True, trials)


def test_rebuild_restores_a_damaged_model_without_a_new_trial(run, examples, cli):
    table, trials = pd.read_csv(examples / "abalone.csv"), (run / "trials.jsonl").read_text()
    expected = autoimb.load(run).predict(table)
    (run / "model.skops").write_bytes((run / "model.skops").read_bytes()[:2000])
    with pytest.raises(InputError, match=r"damaged.*autoimb rebuild"):
        autoimb.load(run)
    (run / "result.json").write_text("{")
    assert cli("rebuild", run, examples / "abalone.csv", "--jobs", 0).exit_code == 0
    assert (run / "trials.jsonl").read_text() == trials
    assert np.mean(autoimb.load(run).predict(table) == expected) > 0.9


@pytest.mark.parametrize("name", ["run.json", "result.json"])
@pytest.mark.parametrize(
    ("text", "reason"), [('{"format": 2}', "format 2.*upgrade"), ("{", "damaged"), ("[]", "damaged")]
)
def test_a_newer_or_damaged_folder_is_refused(run, name, text, reason):
    (run / name).write_text(text)
    with pytest.raises(InputError, match=reason):
        autoimb.load(run)


def test_a_newer_model_file_is_refused(run):
    rewrite(run / "model.skops", about={"format": 2})
    with pytest.raises(InputError, match="format 2"):
        autoimb.load(run)


def test_an_untrusted_type_is_refused_by_name(run):
    rewrite(run / "model.skops", content=lambda content: content | {"extra": json.JSONEncoder()})
    with pytest.raises(InputError, match=r"outside the trusted list \(json\.encoder\.JSONEncoder\)"):
        autoimb.load(run)


def test_another_scikit_learn_matters_only_if_scores_change(run):
    rewrite(run / "model.skops", about={"scikit-learn": "0.1"})
    assert autoimb.load(run).classes == ["negative", "positive"]
    rewrite(run / "model.skops", content=lambda content: content | {"probe": content["probe"] + 0.01})
    with pytest.raises(InputError, match=r"saved with scikit-learn 0\.1.*autoimb rebuild"):
        autoimb.load(run)
