"""Packed files, and the formats that declare their columns or leave out zeros."""

import bz2
import lzma
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import autoimb
from autoimb.errors import InputError
from autoimb.read.files import read_table
from autoimb.schema.dataset import make_dataset

CSV = b"x,label\n" + b"1.5,a\n2.5,b\n0.5,b\n" * 3


def zipped(members):
    with ZipFile("t.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return "t.zip"


def cells(table):
    return dict(zip(table.names, (column.to_pylist() for column in table.columns), strict=True))


def test_packed_files_hold_their_table():
    Path("t.csv").write_bytes(CSV)
    Path("t.bz2").write_bytes(bz2.compress(CSV, 3))
    Path("t.xz").write_bytes(lzma.compress(CSV))
    pd.read_csv("t.csv").to_excel("t.xlsx", index=False)
    pd.read_csv("t.csv").to_parquet("t.parquet")
    digests = [make_dataset(read_table(name)).digest for name in ("t.csv", "t.bz2", "t.xz")]
    for name in ("t.csv", "t.xlsx", "t.parquet"):
        beside = {"data/": b"", f"__MACOSX/._{name}": b"x", "README.md": b"Hello"}
        archive = zipped(beside | {f"data/{name}": Path(name).read_bytes()})
        digests.append(make_dataset(read_table(archive)).digest)
    assert len(set(digests)) == 1


@pytest.mark.parametrize(
    ("members", "message"),
    [({"train.csv": CSV, "test.csv": CSV}, "holds 'train.csv', 'test.csv'"), ({"mimetype": b""}, "not xlsx")],
)
def test_an_archive_without_one_table_is_refused(members, message):
    with pytest.raises(InputError, match=message):
        read_table(zipped(members))


def test_keel_names_its_label_and_arff_its_types():
    head = (
        "@relation r\n"
        "@attribute grade {1, 2}\n"
        "@attribute 'the zip' integer\n"
        "@attribute code string % why\n"
        "@attribute note string\n"
        "@attribute kind {a, b}\n"
        "@inputs kind\n"
        "@outputs grade\n"
        "@data\n"
    )
    rows = """1, 00501, 10, "Reno, NV", a % 5\n2, 7, 20, 'it\\'s 5%', b\n2, 9, 20, O'Brien, b\n"""
    Path("t.dat").write_text(head + rows * 3)
    data = make_dataset(read_table("t.dat"))
    assert data.target == "grade"
    assert data.numeric == ["the zip"]
    assert data.rows.numbers[:3, 0].tolist() == [501, 7, 9]
    found = [[text.strip() for text in own] for own in data.categories]
    assert found == [["10", "20"], ["Reno, NV", "it's 5%", "O'Brien"], ["a", "b"]]


def test_sparse_arff_leaves_out_zeros_and_first_categories():
    head = "@relation r\n@attribute x numeric\n@attribute city {'New York',Reno}\n@attribute z real\n"
    rows = "{0 1.5, 3 yes}\n% a comment\n{}\n{1 Reno,2 ?} % another\n{ 1 'New York', 2 -4 }\n"
    Path("t.arff").write_text(head + "@attribute class {no,yes}\n@data\n" + rows)
    found = cells(read_table("t.arff"))
    assert list(found) == ["x", "city", "z", "class"]
    np.testing.assert_array_equal([found["x"], found["z"]], [[1.5, 0, 0, 0], [0, 0, np.nan, -4]])
    assert found["city"] == ["New York", "New York", "Reno", "New York"]
    assert found["class"] == ["yes", "no", "no", "no"]


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("density", [0.5, 1])
def test_libsvm_is_the_matrix_that_was_saved(blobs, cli, one_trial, zero_based, density):
    X, y = blobs()
    X = X.to_numpy() * (np.random.default_rng(0).random(X.shape) < density)
    dump_svmlight_file(X, y, "t.txt", zero_based=zero_based, comment="made up")
    np.testing.assert_allclose(make_dataset(read_table("t.txt")).rows.numbers, X)

    # A few new rows may lack the first and the last column.
    one_trial("t.txt", "--out", "run")
    new = X[:5] * [0, 1, 1, 0]
    dump_svmlight_file(new, y[:5], "new.txt", zero_based=zero_based)
    cli("predict", "run", "new.txt", "-o", "said.csv")
    expected = autoimb.load("run").predict_proba(new)[:, 1]
    np.testing.assert_allclose(pd.read_csv("said.csv").probability, expected)
    np.testing.assert_allclose(autoimb.load("run").predict_proba(sparse.csr_matrix(new))[:, 1], expected)


def test_parquet_is_believed():
    frame = pd.DataFrame(
        {
            "price": [Decimal("4.238"), Decimal("1.500"), Decimal("2.125")] * 20,
            "grade": pd.Categorical([1, 2, 7] * 20),
            "code": ["1.1", "1.10", "2"] * 20,
            "amount": [f"{i * i}.5" for i in range(60)],
            "label": ["a", "b", "b", "b"] * 15,
        }
    )
    frame.to_parquet("t.parquet")
    data = make_dataset(read_table("t.parquet"))
    assert data.numeric == ["price", "amount"]
    assert data.rows.numbers[0].tolist() == [4.238, 0.5]
    assert data.categories == [("1", "2", "7"), ("1.1", "1.10", "2")]
