import json
import re
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import autoimb
from autoimb.errors import InputError
from autoimb.model.privacy import holds_rows
from autoimb.plugin.kinds import Ensemble
from autoimb.plugin.registry import load_registry
from autoimb.runs.model_file import load_model, save_model

REGISTRY = load_registry()
STORED = [("none", name) for name, c in REGISTRY.classifiers.items() if c.provider == "autoimb"] + [
    (m.name, "svm" if m.wraps else None) for m in REGISTRY.methods.values() if isinstance(m, Ensemble)
]
MODEL = Path("run/model.skops")


class Stranger(GaussianNB):
    pass


def contents(file=MODEL):
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(name, change):
    entries = contents()
    with ZipFile(MODEL, "w") as archive:
        for entry, content in entries.items():
            archive.writestr(entry, change(content) if entry == name else content)


def with_plugin(search, table, model, **options):
    plugins = [autoimb.Classifier("own", lambda X, y, rng: model(), **options)]
    return search(
        *table, plugins=plugins, methods=("none",), classifiers=("own",), trials=1, folds=2, out="run"
    )


@pytest.mark.parametrize(("method", "classifier"), STORED)
def test_a_built_in_model_is_arrays_alone_and_predicts_the_same_after_loading(
    blobs, search, method, classifier
):
    X, y = blobs()
    model = search(
        X, y, methods=(method,), classifiers=(classifier,) if classifier else (), trials=1, folds=2
    ).model
    save_model(model, file := Path("model.skops"))
    pd.testing.assert_frame_equal(load_model(file).predict_frame(X), model.predict_frame(X))
    assert not any(b"sklearn" in content for content in contents(file).values())
    assert holds_rows(model) == (classifier in ("svm", "knn", "kernel_ridge"))


@pytest.mark.parametrize(
    ("model", "holds"),
    [
        (GaussianNB, False),
        (lambda: RandomForestClassifier(3), False),
        (lambda: HistGradientBoostingClassifier(max_iter=3), False),
        (KNeighborsClassifier, True),
        (lambda: make_pipeline(MinMaxScaler(), SVC()), True),
    ],
)
def test_training_rows_are_found_inside_a_plugins_model(blobs, search, model, holds):
    assert holds_rows(with_plugin(search, blobs(), model).model) == holds


def test_a_run_holds_no_category_in_the_clear(blobs, search):
    X, y = blobs()
    X["doctor"] = [f"Dr Secret{n}" for n in np.arange(len(y)) % 70]
    model = search(X, y, out="run").model
    stored = [*contents().values(), *(file.read_bytes() for file in Path("run").glob("*.*"))]
    assert not any(b"secret" in content.lower() for content in stored)
    assert len(np.unique(model.predict_proba(X.assign(x0=0, x1=0, x2=0, x3=0))[:, 1])) > 20


@pytest.mark.parametrize("name", ["run.json", "result.json"])
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"format": 99}', "format 99.*upgrade"),
        ('{"format": 2}', "damaged"),
        ("{", "damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_newer_or_damaged_folder_is_refused(blobs, search, name, text, reason):
    search(*blobs(), trials=1, out="run")
    Path("run", name).write_text(text)
    with pytest.raises(InputError, match=reason):
        autoimb.load("run")


def test_a_newer_model_file_is_refused(blobs, search):
    search(*blobs(), trials=1, out="run")
    rewrite("autoimb.json", lambda about: json.dumps(json.loads(about) | {"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        autoimb.load("run")


def test_an_untrusted_type_is_refused_by_name(blobs, search):
    with_plugin(search, blobs(), Stranger)
    with pytest.raises(InputError, match=r"outside the trusted list \(.*Stranger\)"):
        autoimb.load("run")


def test_another_scikit_learn_matters_only_if_scores_change(blobs, search):
    with_plugin(search, blobs(), GaussianNB)
    rewrite("autoimb.json", lambda about: json.dumps(json.loads(about) | {"scikit-learn": "0.1"}))
    assert autoimb.load("run").classes == [0, 1]
    rewrite("model.json", lambda parts: re.sub(rb'"signs": \[1\]', b'"signs": [-1]', parts))
    with pytest.raises(InputError, match=r"saved with scikit-learn 0\.1.*autoimb rebuild"):
        autoimb.load("run")
