"""How the values in reasons read."""

import re
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest

from autoimb.history import wording
from autoimb.model.rounding import CODE_DIGITS, DIGITS, odds_factors, rounded_cells
from autoimb.schema.past import Signal, SignalKind


@pytest.mark.parametrize(
    ("cell", "value", "shown"),
    [
        ("0.30000000004", 0.30000000004, "0.3"),
        ("-0.000123456", -0.000123456, "-0.0001235"),
        ("12,34567", 12.34567, "12,35"),
        ("123456.78", 123456.78, "123457"),
        ("1.50", 1.5, "1.50"),
        ("2019", 2019, "2019"),
        ("4000123412341234", 4000123412341234, "4000123412341234"),
        ("123,456", 123456, "123,456"),
        ("$1,234.56", 1234.56, "$1,234.56"),
        ("-999.999", np.nan, "-999.999"),
        ("", np.nan, ""),
    ],
)
def test_only_a_long_bare_fraction_is_rounded(cell, value, shown):
    assert rounded_cells(pa.array([cell]), np.array([value], float), DIGITS).to_pylist() == [shown]


def test_a_code_keeps_its_digits_but_not_the_noise_of_a_float():
    cells = pa.array(["250.83", "250.8300018310547"])
    assert (
        rounded_cells(cells, cells.cast(pa.float64()).to_numpy(), CODE_DIGITS).to_pylist() == ["250.83"] * 2
    )


def test_a_factor_is_the_float_that_its_two_digits_spell():
    parts = np.random.default_rng(0).uniform(0, 25, 2000)
    assert odds_factors(parts).tolist() == [float(f"{factor:.2g}") for factor in np.exp(parts)]


@pytest.mark.parametrize("kind", get_args(SignalKind))
def test_no_sentence_says_once_the_usual_or_by_nothing(kind):
    signal = Signal(kind, "card_id", "amount", unit="seconds")
    values = [0, 1] if kind in ("rows", "last label") else [0, 1e-6, 0.001, 0.999, 1, 1.04]
    for value in values:
        said = wording.sentence(signal, value)
        assert not re.search(r"(?<![\d.])(1 times|[01] standard deviations|0 rows|by 0(?!\.)|0%)|\de-", said)


def test_a_deviation_has_short_labels():
    signal = Signal("deviation", "card", "amount")
    labels = [wording.value_text(signal, value) for value in (-2.345, -0.000123, 0.4567, 1234.5)]
    assert labels == ["-2.3", "0", "0.5", "1,234"]
