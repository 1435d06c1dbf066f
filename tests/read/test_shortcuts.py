"""The quick ways through a text file give what the thorough ones do."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from autoimb import read_frame
from autoimb.read.files import read_table
from autoimb.read.layout import Dialect, Expected
from autoimb.read.numbers import decimal_mark, first_ambiguous, needing_mark
from autoimb.read.secrets import masked


def test_each_cell_votes_for_the_mark_that_it_needs():
    wholes = ["0", "00", "1", "-12", "123", "012", "1234", "1.234", "1,234", "$1"]
    for cell in (a + mark + b for a in wholes for mark in ".," for b in ["5", "55", "555", "5555"]):
        cells = pa.chunked_array([[cell]])
        needed = [mark for mark, own in zip(".,", needing_mark(cells, ".,"), strict=True) if own[0]]
        is_settled = needed and first_ambiguous(cells, ".,") is None
        assert decimal_mark(cells) == (needed[0] if is_settled else None), cell


@pytest.mark.parametrize(("points", "commas", "mark"), [(900, 1100, ","), (1100, 900, "."), (0, 1, ",")])
def test_most_cells_decide_the_mark_wherever_they_stand(points, commas, mark):
    assert decimal_mark(pa.chunked_array([["0.5"] * points + ["7"] * 3000 + ["0,5"] * commas])) == mark


def test_japanese_in_ascii_bytes_is_found_far_down():
    Path("t.csv").write_bytes(("a,b\n" + "1,x\n" * 5000 + "2,日本語のテキストです\n").encode("iso2022_jp"))
    assert read_frame("t.csv").b.iloc[-1] == "日本語のテキストです"


def test_known_names_are_data_if_the_user_says_so():
    Path("t.csv").write_text("a;b\n" + "1;2\n" * 5, encoding="utf-8")
    assert len(read_table("t.csv", Dialect(header=False), Expected(names=("a", "b")))) == 6


def test_digits_are_integers_unless_that_would_lose_some():
    rows = [f"{n},{n},{n},{n}" for n in range(300)] + [f"7,007,{10**20},"]
    Path("t.csv").write_text("\n".join(["whole,code,long,gap", *rows]), encoding="utf-8")
    last = read_frame("t.csv").iloc[-1]
    assert list(last[:3]) == [7, "007", str(10**20)]
    assert np.isnan(last.gap)


@pytest.mark.parametrize("spelling", ["p w/1", "p%20w/1", "p+w%2F1"])
def test_a_secret_is_masked_however_it_is_escaped(spelling):
    assert masked(f"user_{spelling} was refused", ["", "p w/1", "as"]) == "user_*** was refused"
