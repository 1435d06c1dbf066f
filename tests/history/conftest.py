import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.history.memory import STORE_VARIABLE

START = pd.Timestamp("2024-01-01")
TRAINING_DAYS = 60


@pytest.fixture(autouse=True)
def _no_store_from_outside(monkeypatch):
    monkeypatch.delenv(STORE_VARIABLE, raising=False)


@pytest.fixture(scope="session")
def payments():
    """Makes a log on whole hours, so with many ties. Some rows lack their card or their amount.

    Each card has its own usual amount. A stolen one pays more than that, and stays stolen for ten days.
    """

    def make(days, per_day=40, cards=60, seed=0):
        rng = np.random.default_rng(seed)
        count = days * per_day
        hours = np.sort(rng.integers(0, days * 24, count))
        card = rng.integers(0, cards, count)
        usual = np.exp(rng.normal(4, 1.5, cards))
        period = (hours + rng.integers(0, 240, cards)[card]) // 240
        fraud = (rng.random((cards, period.max() + 1)) < 0.1)[card, period]
        amount = (usual[card] * np.exp(rng.normal(0, 0.3, count) + 0.9 * fraud)).round(2)
        return pd.DataFrame(
            {
                "time": START + pd.to_timedelta(hours, "h"),
                "card_id": pd.Series(48_213_000 + 137 * card, dtype="Int64").mask(rng.random(count) < 0.02),
                "shop": rng.choice(["food", "fuel", "travel", "online"], count),
                "amount": np.where(rng.random(count) < 0.02, np.nan, amount),
                "noise": rng.normal(size=count).round(3),
                "fraud": fraud.astype(int),
            }
        )

    return make


@pytest.fixture(scope="session")
def log(payments, tmp_path_factory):
    """The training rows, also as a file, the 30 days after them, and all 600 days after them."""
    rows = payments(TRAINING_DAYS + 600)
    day = (rows.time - START).dt.days
    training = rows[day < TRAINING_DAYS]
    file = tmp_path_factory.mktemp("log") / "payments.csv"
    training.to_csv(file, index=False)
    later = rows[day >= TRAINING_DAYS]
    return SimpleNamespace(training=training, file=file, month=later[day[later.index] < 90], later=later)


@pytest.fixture(scope="session")
def tuned(log, one_trial, tmp_path_factory):
    """A run whose labels are known after two days. Tests that write to it take `run` instead."""
    folder = tmp_path_factory.mktemp("tuned") / "run"
    done = one_trial(log.file, "--target", "fraud", "--label-delay", "2d", "--out", folder)
    assert done.exit_code == 0, done.output
    return SimpleNamespace(folder=folder, output=done.output, delay=pd.Timedelta(days=2))


@pytest.fixture(scope="session")
def undelayed(log, one_trial, tmp_path_factory):
    """A run that was not told when labels are known."""
    folder = tmp_path_factory.mktemp("undelayed") / "run"
    done = one_trial(log.file, "--target", "fraud", "--out", folder)
    assert done.exit_code == 0, done.output
    return SimpleNamespace(folder=folder, output=done.output)


@pytest.fixture(scope="session")
def model(tuned):
    """It is never told to remember anything."""
    return autoimb.load(tuned.folder)


@pytest.fixture(scope="session")
def featureless(log, one_trial, tmp_path_factory):
    """A model to which the time and the card are no features."""
    folder = tmp_path_factory.mktemp("featureless") / "run"
    roles = "--order-by", "time", "--entity", "card_id", "--drop", "time", "--drop", "card_id"
    done = one_trial(log.file, "--target", "fraud", *roles, "--out", folder)
    assert done.exit_code == 0, done.output
    return autoimb.load(folder)


@pytest.fixture
def run(tuned, tmp_path):
    return shutil.copytree(tuned.folder, tmp_path / "run")


@pytest.fixture
def saved(tmp_path):
    """Writes a frame as a CSV file."""

    def save(frame, name="rows.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save
