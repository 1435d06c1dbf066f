from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from imblearn.under_sampling import NearMiss

import autoimb
from autoimb.plugin.registry import load_registry

PLUGINS = Path(__file__).parent.parent / "plugins"
PACKAGES = {
    "autoimb-imblearn": [
        "near_miss",
        "one_sided_selection",
        "neighbourhood_cleaning",
        "all_knn",
        "instance_hardness",
        "condensed_nn",
        "cluster_centroids",
        "svm_smote",
        "kmeans_smote",
    ],
    "autoimb-lightgbm": ["lightgbm", "lightgbm_forest"],
}

y = np.repeat([0, 1], [200, 40])
X = np.random.default_rng(0).normal(size=(240, 2)) + 1.5 * y[:, None]


def installed(package):
    try:
        return version(package)
    except PackageNotFoundError:
        pytest.skip(f"needs: pip install ./plugins/{package}")


@pytest.mark.slow
@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_registers_its_methods_and_all_keep_the_contract(package):
    release = installed(package)
    registry = load_registry()
    own = [method for method in registry.everything().values() if method.provider == package]
    assert [method.name for method in own] == PACKAGES[package], registry.problems
    for method in own:
        assert method.version == release
        autoimb.check_method(method)


@pytest.mark.parametrize("name", PACKAGES["autoimb-imblearn"])
def test_each_borrowed_sampler_lessens_the_imbalance(name):
    installed("autoimb-imblearn")
    majority, minority = np.bincount(autoimb.Resampler(name).fit_resample(X, y)[1])
    assert minority >= 40
    assert minority / majority > 40 / 200


def test_near_miss_keeps_the_rows_that_the_library_keeps():
    installed("autoimb-imblearn")
    oracle = NearMiss(version=2, n_neighbors=5, sampling_strategy=0.5)
    oracle.fit_resample(X, y)
    rows, _ = autoimb.Resampler("near_miss", version=2, k=5, ratio=0.5).fit_resample(X, y)
    assert np.array_equal(rows, X[np.sort(oracle.sample_indices_)])


@pytest.mark.parametrize("name", PACKAGES["autoimb-lightgbm"])
def test_a_lightgbm_run_is_saved_and_loads(name, cli, examples):
    installed("autoimb-lightgbm")
    chosen = ["--methods", "class_weight", "--classifiers", name, "--trials", 3, "--jobs", 0]
    done = cli("tune", examples / "thyroid.csv", *chosen, "--no-tracking", "--out", "run")
    assert done.exit_code == 0, done.output
    model = autoimb.load("run")
    assert "LGBMClassifier" in repr(model.folds)
    table = pd.read_csv(examples / "thyroid.csv")
    assert np.mean(model.predict(table) == table["class"]) > 0.9


def test_rose_keeps_the_contract_and_widens_the_minority_by_its_bandwidth():
    rose = load_registry([PLUGINS]).method("rose")
    autoimb.check_method(rose)
    many = np.r_[y, np.zeros(20_000, int)]
    rows, _ = autoimb.Resampler(rose, shrink=1).fit_resample(np.vstack([X, np.zeros((20_000, 2))]), many)
    # Silverman's rule in two dimensions: a bandwidth of n^(-1/6) standard deviations.
    assert rows[len(many) :].var(axis=0) == pytest.approx(
        X[y == 1].var(axis=0) * (1 + 40 ** (-1 / 3)), rel=0.04
    )
