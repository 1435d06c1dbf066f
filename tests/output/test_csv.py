import csv
from pathlib import Path

import numpy as np
import pandas as pd

from autoimb.output.csv import with_columns, write_csv
from autoimb.read.files import read_table
from autoimb.schema.categories import hashed
from autoimb.schema.dataset import make_dataset


def rows(sep=","):
    with Path("out.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, delimiter=sep))


def test_formulas_stay_text_and_read_back():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "=cmd|' /C calc'!A0"]
    frame = pd.DataFrame({"=A1": formulas * 3, "class": ["=1+1"] * 5 + ["<script>"] * 10})
    write_csv("out.csv", frame)
    assert [row[0] for row in rows()[:6]] == ["'" + text for text in ["=A1", *formulas]]
    data = make_dataset(read_table("out.csv"))
    assert data.schema.categorical == ["=A1"]
    assert np.array_equal(data.schema.categories, [hashed("=A1", formulas)])
    assert data.labels.classes == ["<script>", "=1+1"]


def test_plain_cells_are_unchanged():
    cells = [
        "-1",
        "-1.50",
        "+3",
        "-1e-5",
        "-1,234.5",
        "-",
        "007",
        'say "hi"',
        "a\nb",
        "'-1'",
        "",
        "é",
        "+ve",
        "-ve",
    ]
    write_csv("out.csv", pd.DataFrame({"a": cells, "b": "x"}))
    assert [row[0] for row in rows()[1:]] == cells


def test_new_numbers_follow_the_dialect():
    Path("in.csv").write_bytes("x;café\n-1,50;blé\n1.234,5;thé\n".encode("cp1252"))
    write_csv("out.csv", with_columns(read_table("in.csv"), {"p": np.array([0.125, np.nan])}))
    assert Path("out.csv").read_bytes().decode() == "\ufeffx;café;p\n-1,50;blé;0,125\n1.234,5;thé;\n"


def test_floats_read_back_exactly():
    values = np.random.default_rng(0).normal(size=60) * 10.0 ** np.arange(-30, 30)
    write_csv("out.csv", pd.DataFrame({"x": values, "class": [0, 1] * 30}))
    assert np.array_equal(make_dataset(read_table("out.csv")).rows.numbers[:, 0], values)
