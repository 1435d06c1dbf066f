"""No name or ID of the training table can be read from a run folder or from MLflow."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]
N = 600


def stored():
    """The bytes of every file but the table, with archives unpacked."""
    for path in Path().rglob("*"):
        if path.is_file() and path.name != "train.csv":
            yield from unpacked(path.read_bytes())


def unpacked(content):
    if not content.startswith(b"PK\x03\x04"):
        yield content
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            yield from unpacked(archive.read(name))


def numbers_in(content):
    if content.startswith(b"\x93NUMPY"):
        return np.load(io.BytesIO(content)).astype(float).ravel()
    return np.array([float(text) for text in re.findall(rb"(?<![.\d])\d+(?:\.\d+)?(?:e\+\d\d)?", content)])


def tuned(cli, *options):
    quick = "--trials", 2, "--folds", 2, "--jobs", 0, "--methods", "none"
    done = cli("tune", "train.csv", *quick, "--out", "run", *options)
    assert done.exit_code == 0, done.output
    assert list(Path().rglob("MLmodel"))
    return done.output


@pytest.mark.parametrize("classifiers", ["additive", "gradient_boosting"])
def test_long_identifiers_are_in_no_stored_array_or_text(cli, local_store, classifiers):
    rng = np.random.default_rng(0)
    holder = rng.integers(60, size=N)
    branch = rng.integers(6, size=N)
    identifiers = pd.DataFrame(
        {
            "a": rng.integers(10**11, 10**12, 60)[holder],
            "b": rng.integers(10**8, 10**9, N),
            "c": rng.integers(10**9, 10**10, 6)[branch],
        }
    )
    income = rng.lognormal(21, 1, N).round()
    label = rng.random(N) < 0.03 + 0.4 * (holder < 8) + 0.4 * (branch == 0)
    identifiers.assign(d=income, label=label).to_csv("train.csv", index=False)
    tuned(cli, "--classifiers", classifiers)
    numbers = np.concatenate([numbers_in(content) for content in stored()])
    assert np.isin(income, numbers).any(), "the search does find what is stored"
    assert not np.isin(identifiers, numbers).any()
    assert not np.isin(identifiers.to_numpy().astype(np.float32), numbers).any()


def test_cells_are_quoted_on_the_terminal_only(cli, local_store):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "patient": [f"Zoé Lefèvre-{row}" for row in range(N)],
            "children": ["ask Quimby"] * 10 + rng.integers(4, size=N - 10).tolist(),
            "born": ["1961-17-43"] * 60 + [f"1970-01-{day:02}" for day in rng.integers(1, 29, N - 60)],
            "x": rng.normal(size=N),
            "label": rng.random(N) < 0.2,
        }
    )
    text = "Ward of Dr Okonkwo\n" + table.to_csv(index=False)
    Path("train.csv").write_bytes(text.encode("cp1252"))
    said = tuned(cli, "--classifiers", "logistic", "--drop", "patient")
    everything = b"".join(stored())
    for cell in ("vre-0", "Quimby", "1961-17-43"):
        assert cell in said
        assert cell.encode() not in everything
    assert b"Okonkwo" not in everything
    assert b"has a cell on line 3 that is not a number" in Path("run/result.json").read_bytes()
