"""What differs between the versions of the libraries that autoimb allows, or between their installations."""

import ctypes
import subprocess
import sys
from importlib import metadata

import pytest
import sqlalchemy

from autoimb.errors import InputError, RunError
from autoimb.history.database import open_engine
from autoimb.methods.gradient import has_lightgbm
from autoimb.plugin.fingerprints import fingerprints
from autoimb.plugin.registry import load_registry


def boosting_code():
    return fingerprints(load_registry(), [])["gradient_boosting"]


def test_a_trials_hash_follows_the_version_of_lightgbm(monkeypatch):
    before = boosting_code()
    assert boosting_code() == before
    monkeypatch.setattr(type(metadata.distribution("lightgbm")), "version", "99")
    assert boosting_code() != before


def test_a_trials_hash_follows_whether_lightgbm_loads(monkeypatch):
    def without_openmp(path):
        raise OSError("libgomp.so.1: cannot open shared object file")

    if not has_lightgbm():
        pytest.skip("LightGBM does not load here")
    before = boosting_code()
    monkeypatch.setattr(ctypes, "CDLL", without_openmp)
    assert boosting_code() != before


@pytest.mark.slow
def test_the_hash_does_not_import_lightgbm():
    code = "import sys; from autoimb.plugin import fingerprints\n"
    code += "fingerprints._lightgbm(); print('lightgbm' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["postgresql", "postgresql+psycopg", "postgresql+psycopg2"])
def test_a_missing_driver_is_named_with_its_package(scheme, monkeypatch):
    from autoimb.output.tracking.address import ENVIRONMENT

    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    from autoimb.output.tracking.database import check_schema

    for driver in ("psycopg", "psycopg2"):
        monkeypatch.setitem(sys.modules, driver, None)
    url = f"{scheme}://team@127.0.0.1/db"
    is_old = sqlalchemy.make_url(url).get_driver_name() == "psycopg2"
    advice = r"psycopg2-binary.*\+psycopg://" if is_old else r"psycopg\[binary\].*\+psycopg2://"
    # A history store takes whichever driver is there, so with none it names the one that the extra brings.
    with pytest.raises(InputError, match="psycopg2-binary" if scheme == "postgresql" else advice):
        open_engine(url)
    with pytest.raises(RunError, match=advice):
        check_schema(url)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_the_sampler_is_joint_and_quiet_in_every_version_of_optuna():
    import optuna

    from autoimb.search.study import _new_study

    study = _new_study(0, startup_trials=1)
    space = {name: optuna.distributions.FloatDistribution(0, 1) for name in "ab"}
    study.tell(study.ask(space), 0.5)
    assert study.sampler.infer_relative_search_space(study, study.trials[0]) == space
