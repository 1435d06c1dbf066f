"""Long numbers that name something are never numeric columns, and long measurements always are."""

import numpy as np
import pandas as pd
import pytest

from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles

N = 600
Y = np.arange(N) % 6 == 0


def birthdays(rng, form):
    days = pd.Timestamp("1975-01-01") + pd.to_timedelta(rng.normal(0, 4000, N).astype(int), "D")
    return days.strftime(form).astype("int64").to_numpy()


def prefixed(rng, prefixes, digits):
    return rng.choice(prefixes, N, p=[0.7, 0.2, 0.1]) * 10**digits + rng.integers(10**digits, size=N)


IDENTIFIERS = {
    "eight digits": lambda rng: rng.integers(10**7, 10**8, N),
    "nine digits": lambda rng: rng.integers(10**8, 10**9, N),
    "ten digits": lambda rng: rng.integers(10**9, 10**10, N),
    "twelve digits": lambda rng: rng.integers(10**11, 10**12, N),
    "issuers": lambda rng: prefixed(rng, [411111, 520082, 37828], 10),
    "area codes": lambda rng: prefixed(rng, [212, 415, 917], 7),
    "birthdays": lambda rng: birthdays(rng, "%Y%m%d") * 10**4 + rng.integers(10**4, size=N),
    "mixed lengths": lambda rng: (rng.uniform(1, 10, N) * 10.0 ** rng.integers(7, 13, N)).astype(int),
    "hashes": lambda rng: rng.integers(-(2**63), 2**63 - 1, N),
}
MEASUREMENTS = [
    ("v", lambda rng: rng.lognormal(20, 1, N)),
    ("v", lambda rng: rng.lognormal(18, 3, N)),
    ("v", lambda rng: rng.normal(5e8, 5e7, N)),
    ("v", lambda rng: rng.normal(0, 1e9, N)),
    ("v", lambda rng: rng.lognormal(60, 1, N)),
    ("v", lambda rng: rng.choice(rng.lognormal(21, 1, 100), N)),
    ("v", lambda rng: rng.uniform(1e8, 1e9, N).round(-3)),
    ("v", lambda rng: rng.integers(10**5, 10**6, N) * 4096),
    ("v", lambda rng: rng.uniform(1.6e9, 1.7e9, N)),
    ("v", lambda rng: rng.uniform(1.6e12, 1.7e12, N)),
    ("amount_cents", lambda rng: rng.uniform(1e8, 1e9, N)),
    ("income", lambda rng: rng.uniform(2e7, 9e7, N)),
    ("card_limit", lambda rng: rng.uniform(1e8, 1e9, N)),
    ("bytes_per_account", lambda rng: rng.uniform(1e9, 1e12, N)),
    ("TransactionDT", lambda rng: np.sort(rng.uniform(1e8, 9e8, N))),
]


def dataset(name, values, **roles):
    frame = pd.DataFrame({"x": np.random.default_rng(1).normal(size=N), name: values})
    return make_dataset(table_from(frame), Roles(Y, **roles))


@pytest.mark.parametrize("kind", IDENTIFIERS)
@pytest.mark.parametrize("different", [8, 100, N])
@pytest.mark.parametrize("gaps", [False, True])
def test_long_identifiers_are_no_numbers_under_any_name(kind, different, gaps):
    rng = np.random.default_rng(0)
    values = pd.Series(np.resize(IDENTIFIERS[kind](rng)[:different], N), dtype="Int64")
    data = dataset("v", values.mask(gaps & (rng.random(N) < 0.3)))
    assert data.numeric == ["x"]
    assert data.schema.categorical == (["v"] if different < N else [])


@pytest.mark.parametrize("name", ["phone", "InvoiceNo", "sale_ref", "Kundennummer"])
@pytest.mark.parametrize("low", [10**5, 1_600_000_000])
def test_a_name_marks_shorter_identifiers_and_those_that_look_like_times(name, low):
    values = np.resize(np.random.default_rng(0).integers(low, low + 800_000, 100), N)
    assert dataset(name, values).schema.categorical == [name]


@pytest.mark.parametrize(("name", "draw"), MEASUREMENTS)
def test_long_measurements_and_times_stay_numbers(name, draw):
    assert dataset(name, np.round(draw(np.random.default_rng(0)))).schema.numeric == ["x", name]


def test_the_user_can_overrule_the_guess():
    values = IDENTIFIERS["nine digits"](np.random.default_rng(0))
    assert "--numeric" in dataset("v", values).dropped["v"]
    assert dataset("v", values, numeric=["v"]).schema.numeric == ["x", "v"]
